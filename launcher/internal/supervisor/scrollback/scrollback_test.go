package scrollback

import (
	"strings"
	"testing"
)

func TestReplayDrawsButDoesNotAskOrRingAgain(t *testing.T) {
	const drawing = "\x1b[?2004h\x1b[1;31mrød\x1b[0m\r\n\x1b[2 q\x1b]8;;https://example.com\x1b\\link\x1b7\x1b(B\x1b[>1u"
	for _, once := range []string{
		"\a", "\x1b[6n", "\x1b[c", "\x1b[>c", "\x1b[>0q", "\x1b[?u", "\x1b[?2026$p", "\x1b[14t",
		"\x1b]11;?\a", "\x1b]52;c;aGk=\x1b\\", "\x1b]9;done\a", "\x1bP+q544e\x1b\\", "\x1b_Ga=q\x1b\\",
	} {
		var b Buffer
		for _, c := range []byte(drawing + once + "end\x1b[3") {
			b.Add([]byte{c})
		}
		if got := string(b.Replay()); got != drawing+"end\x1b[3" {
			t.Errorf("after %q the replay is %q", once, got)
		}
	}
}

func TestModesOutliveTheOutputThatSetThem(t *testing.T) {
	var b Buffer
	b.Add([]byte("first\x1b[?1049;2004h\x1b[>1u\x1b[>5u\x1b[<u\x1b[?1000h\x1b[?1000l\x1b[>4;2m"))
	for range 4 * kept / 10 {
		b.Add([]byte("\x1b[1mline\r\n"))
	}
	got := string(b.Replay())
	modes, rest, _ := strings.Cut(strings.ReplaceAll(strings.ReplaceAll(got, "\r", ""), "\n", ""), "\x1b[1mline")
	if want := "\x1b[?1049h\x1b[?2004h\x1b[>1u\x1b[?1000l\x1b[>4;2m"; modes != want {
		t.Errorf("the replay starts with %q, want %q", modes, want)
	}
	if len(got) < kept-20 || len(got) > 2*kept+100 || strings.Contains(rest, "first") {
		t.Errorf("the replay has %d bytes", len(got))
	}
}

func TestAFloodOfModesIsBounded(t *testing.T) {
	var b Buffer
	b.Add([]byte(strings.Repeat("\x1b[>1u", kept)))
	if len(b.modes) != mostModes {
		t.Errorf("%d modes are kept", len(b.modes))
	}
}

func TestAnswersFollowTheQuestions(t *testing.T) {
	if got := string(Answers([]byte("a\x1b[?u\x1b[6nb\x1b[c\x1b"))); got != "\x1b[1;1R\x1b[?62;22c" {
		t.Errorf("the answers are %q", got)
	}
}
