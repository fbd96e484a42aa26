package visible

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ name, in, want string }{
		{"plain code", `a\b "c"`, `a\b "c"`},
		{"other scripts", "naïve 日本語 🙂 e\u0301 \ufffd", "naïve 日本語 🙂 e\u0301 \ufffd"},
		{"clear screen", "\x1b[2J", `\x1b[2J`},
		{"window title", "\x1b]0;x\a", `\x1b]0;x\x07`},
		{"layout", "a\r\n\tb", `a\r\n\tb`},
		{"delete and nul", "\x7f\x00", `\x7f\x00`},
		{"eight-bit control", "\u009b2J\x9b", `\u009b2J\x9b`},
		{"latin-1", "caf\xe9", `caf\xe9`},
		{"direction", "a\u202eb\u2066", `a\u202eb\u2066`},
		{"zero width", "\ufeffa\u200b\u00ad", `\ufeffa\u200b\u00ad`},
		{"blank letters", "\u3164\u2800\u00a0", `\u3164\u2800\u00a0`},
		{"tags and selectors", "\U000e0041\ufe0f\U000e0100", `\U000e0041\ufe0f\U000e0100`},
	} {
		if got := String(c.in); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTextKeepsLayout(t *testing.T) {
	if got, want := Text("a\tb\r\n"), "a\tb\\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzWriterAgreesWithText(f *testing.F) {
	f.Add("a\u202e日本\xe2\x80\x1b[2J\n🙂\xf0\x9f", uint8(0))
	f.Add("🙂🙂\xff\x80\x80\x80\x80", uint8(2))
	f.Fuzz(func(t *testing.T, in string, step uint8) {
		var out strings.Builder
		w := Writer(&out)
		for rest := in; rest != ""; {
			n := min(len(rest), int(step)+1)
			if _, err := w.Write([]byte(rest[:n])); err != nil {
				t.Fatal(err)
			}
			rest = rest[n:]
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		if out.String() != Text(in) {
			t.Errorf("got %q, want %q", out.String(), Text(in))
		}
		if s := String(in); !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%q is not safe to print", s)
		}
	})
}
