package terminal

import (
	"errors"
	"io"
	"strings"
	"testing"
)

// reads gives one piece for each Read, and marks in the transcript each time
// that it is asked for more.
type reads struct {
	pieces     []string
	transcript *strings.Builder
}

func (r *reads) Read(p []byte) (int, error) {
	if len(r.pieces) == 0 {
		return 0, io.EOF
	}
	r.transcript.WriteString("|")
	n := copy(p, r.pieces[0])
	r.pieces = r.pieces[1:]
	return n, nil
}

func TestHotkeys(t *testing.T) {
	for name, c := range map[string]struct{ input, want string }{
		"a control character":   {"a\x1db\x1c", "a<Ctrl-]>b<Ctrl-\\>"},
		"kitty":                 {"a\x1b[93;5ub", "a<Ctrl-]>b"},
		"with lock keys":        {"\x1b[93;197u", "<Ctrl-]>"},
		"press, repeat, let go": {"\x1b[92;5:1u\x1b[92;5:2u\x1b[92;5:3u", "<Ctrl-\\>"},
		"another alphabet":      {"\x1b[1098::93;5u", "<Ctrl-]>"},
		"modifyOtherKeys":       {"\x1b[27;5;93~", "<Ctrl-]>"},
		"split":                 {"a\x1b[9|3;|5u", "a||<Ctrl-]>"},
		"Escape does not wait":  {"\x1b|\x1d", "\x1b|<Ctrl-]>"},
		"other keys":            {"\x03\x1a\x1b[13;2u\x1b[27;2;13~\x1b[93u\x1b[93;7u\x1b\x1d\x1b[A\x1b[<0;1;1M\x1b[;u\x1b[u\x1b[~é", ""},
		"pasted":                {"\x1b[200~\x1d\x1b[93;5u\x1b|[201~\x1d", "\x1b[200~\x1d\x1b[93;5u\x1b|[201~<Ctrl-]>"},
		"unfinished":            {"\x1b[93;", ""},
		"endless":               {"\x1b[" + strings.Repeat("9", 200) + "|a", ""},
	} {
		var got strings.Builder
		h := NewHotkeys(&reads{strings.Split(c.input, "|"), &got}, DetachKey, ReviewKey)
		for {
			key, err := h.Copy(&got)
			if errors.Is(err, io.EOF) {
				break
			}
			must(t, err)
			got.WriteString("<" + key.String() + ">")
		}
		if c.want == "" {
			c.want = c.input
		}
		if got.String() != "|"+c.want {
			t.Errorf("%s: got %q, want %q", name, got.String()[1:], c.want)
		}
	}
}
