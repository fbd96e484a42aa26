package paste

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const png = "\x89PNG\r\n\x1a\n and so on"

func pasted(text string) string { return pasteStart + text + pasteEnd }

// typeIn returns what the guest's terminal gets, and how often the clipboard was read.
func typeIn(t *testing.T, clipboard string, reads ...string) (sent string, looks int) {
	var out strings.Builder
	synctest.Test(t, func(*testing.T) {
		w := NewWriter(&out, Options{
			Clipboard: func() []byte { looks++; return []byte(clipboard) },
			Put: func(name string, image []byte) (string, error) {
				if string(image) != png || name == "full.png" {
					return "", errors.New("no room")
				}
				return "/guest/" + name, nil
			},
		})
		for _, read := range append(reads, "") {
			if read == "" {
				time.Sleep(time.Second)
			} else {
				_, _ = w.Write([]byte(read))
			}
		}
	})
	return out.String(), looks
}

func TestDraggedImages(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"a.png": png, "Shot 9.41\u202fAM.PNG": png, "it's.png": png, "full.png": png, "key.png": "not one", "image.txt": png} {
		if err := os.WriteFile(dir+"/"+name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const shot = "/guest/Shot-9-41-AM.png"
	for text, want := range map[string]string{
		"DIR/a.png":                             pasted("/guest/a.png"),
		"DIR/Shot 9.41\u202fAM.PNG":             pasted(shot),
		`DIR/Shot\ 9.41` + "\u202fAM.PNG ":      pasted(shot),
		"file://DIR/Shot%209.41%E2%80%AFAM.PNG": pasted(shot),
		`'DIR/it'\''s.png' "DIR/a.png"` + "\r":  pasted("/guest/it-s.png") + " " + pasted("/guest/a.png"),
		"see DIR/a.png":                         "",
		"DIR/key.png":                           "",
		"DIR/image.txt":                         "",
		"DIR/missing.png":                       "",
		"DIR/full.png":                          "",
		"a.png":                                 "",
	} {
		input := pasted(strings.ReplaceAll(text, "DIR", dir))
		if want == "" {
			want = input
		}
		for cut := len("\x1b[2"); cut < len(input); cut++ {
			if got, _ := typeIn(t, "", "x"+input[:cut], input[cut:]+"y"); got != "x"+want+"y" {
				t.Fatalf("%q, cut at %d, became %q, want %q", input, cut, got, want)
			}
		}
	}
	// A terminal's answer to the guest is no paste.
	for _, input := range []string{dir + "/a.png", "\x1b]l" + dir + "/a.png\x1b\\"} {
		if got, _ := typeIn(t, "", input); got != input {
			t.Errorf("%q became %q", input, got)
		}
	}
}

func TestOnlyThePasteKeyReadsTheClipboard(t *testing.T) {
	for _, key := range append(pasteKeys(), pasted("")) {
		if got, _ := typeIn(t, png, key); got != pasted("/guest/clipboard.png") {
			t.Errorf("%q with an image became %q", key, got)
		}
		if got, _ := typeIn(t, "a password", key); got != key {
			t.Errorf("%q with text became %q", key, got)
		}
	}
	long := strings.Repeat("x", longestPaste+1)
	for _, reads := range [][]string{
		{"v", "\x1b", "\x1b[A", "\x1b[2", "", "\x1b[2", "~"},
		{"\x1bP\x16\x1b\\"},
		{pasteStart, "\x16", pasteEnd},
		{pasteStart + long, "\x16", "\x1b[2", "01~"},
		{pasteStart + "slow", "", "\x16", pasteEnd},
	} {
		got, looks := typeIn(t, png, append(slices.Clone(reads), "\x16")...)
		if want := strings.Join(reads, "") + pasted("/guest/clipboard.png"); got != want || looks != 1 {
			t.Errorf("%.30q became %.60q, with %d looks at the clipboard", reads, got, looks)
		}
	}
}

func TestAppleScriptsData(t *testing.T) {
	if got := fromAppleScript(fmt.Appendf(nil, "«data PNGf%X»\n", png)); string(got) != png || fromAppleScript([]byte("abcd")) != nil {
		t.Errorf("decoded %q", got)
	}
}
