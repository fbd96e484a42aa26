package agent

import (
	"strings"
	"testing"
)

func TestAConversationIsContinuedWithTheSameFlagsAndANewPrompt(t *testing.T) {
	for _, c := range []struct{ began, prompt, want string }{
		{"claude", "", "--continue"},
		{"claude fix-it --model opus", "", "--continue --model opus"},
		{"claude --model=opus -p fix-it", "", "--continue --model=opus -p -- " + continuePrompt},
		{"claude -p --add-dir a b -- fix-it", "-next", "--continue -p --add-dir a b -- -next"},
		{"claude --resume 1234 --verbose fix-it", "next", "--continue --verbose -- next"},
		{"claude mcp list", "", "mcp list"},
		{"codex -m o3 fix-it", "", "resume --last -m o3"},
		{"codex exec --json -c a=b fix-it", "next", "exec --json -c a=b resume --last -- next"},
		{"codex exec resume --last fix-it", "", "exec resume --last -- " + continuePrompt},
	} {
		args := strings.Fields(c.began)
		p, _ := Find(Profiles(), args[0])
		if got := strings.Join(p.Resume.Again(p.CommandLine, args[1:], c.prompt), " "); got != c.want {
			t.Errorf("%q continues as %q, want %q", c.began, got, c.want)
		}
	}
}

func TestTypedArgumentsContinueUnlessTheyChooseAConversation(t *testing.T) {
	for typed, want := range map[string]string{
		"claude -p more":       "--continue -p -- more",
		"claude --resume=1234": "--resume=1234",
		"claude --version":     "--version",
		"codex exec more":      "exec resume --last -- more",
		"codex resume 1234":    "resume 1234",
	} {
		args := strings.Fields(typed)
		p, _ := Find(Profiles(), args[0])
		if got := strings.Join(p.Resume.Continuing(p.CommandLine, args[1:]), " "); got != want {
			t.Errorf("%q continues as %q, want %q", typed, got, want)
		}
	}
}
