package agent

import (
	"strings"
	"testing"
)

func TestWhichCommandsWantAnEarlierConversation(t *testing.T) {
	const id = "0199a1b2-0000-4000-8000-000000000000"
	for command, want := range map[string]Selection{
		"claude -p latest":             {},
		"claude -p -- -c":              {},
		"claude -c":                    {Kind: Latest},
		"claude -c --session-id " + id: {Kind: Latest},
		"claude -r -p hi":              {Kind: Picked},
		"claude --resume=abc":          {Named, "abc"},
		"codex -c model=x":             {},
		"codex resume":                 {Kind: Picked},
		"codex resume -m big " + id:    {Named, id},
		"codex exec resume --last hi":  {Kind: Latest},
		"gemini latest":                {},
		"gemini --resume latest":       {Kind: Latest},
		"gemini --resume=latest":       {Kind: Latest},
		"gemini --list-sessions":       {Kind: Printed},
		"opencode run --continue text": {Kind: Latest},
		"opencode -s ses_1":            {Named, "ses_1"},
	} {
		args := strings.Fields(command)
		profile, _ := Find(Profiles(), args[0])
		if got := profile.Conversations.Selects(args[1:]); got != want {
			t.Errorf("%s: got %v, want %v", command, got, want)
		}
	}
}

func TestPlacesAreNamedAsTheAgentsNameThem(t *testing.T) {
	got := PlaceFields("/home/a b/My_App é😀&", "/main").Replace("{cwd_dashed} {cwd_slug} {cwd_json} {main_dashed}")
	if want := `-home-a-b-My-App----- my-app "/home/a b/My_App é😀&" -main`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestResumingAnAgentThatTakesItsPromptInAFlag(t *testing.T) {
	for command, want := range map[string]string{
		"gemini -p first -m pro":   "--resume latest -m pro --prompt=next",
		"gemini -y first":          "--resume latest -y --prompt-interactive=next",
		"opencode --prompt=first":  "--continue --prompt=next",
		"opencode run first -m ab": "run -m ab --continue -- next",
	} {
		args := strings.Fields(command)
		p, _ := Find(Profiles(), args[0])
		if got := strings.Join(p.Resume.Again(p.CommandLine, args[1:], "next"), " "); got != want {
			t.Errorf("%s became %s, want %s", command, got, want)
		}
	}
}
