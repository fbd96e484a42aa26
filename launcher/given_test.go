package launcher

import (
	"errors"
	"os"
	"strings"
	"testing"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/launcher/internal/dev/statetest"
	"bromure/launcher/internal/supervisor"
	"bromure/launcher/netlog"
)

// approvedProject has a hook, and returns the kit of a claude that was allowed it.
func approvedProject(t *testing.T) (*statetest.User, *Launcher, *kit) {
	u := statetest.NewUser(t)
	u.Write(u.Project.Root+"/.claude/hooks/check", "fine\n")
	statetest.Must(t, os.Chmod(u.Project.Root+"/.claude/hooks/check", 0o755))
	u.Write(u.Project.Root+"/.claude/hooks/.env", "A=1\n")
	l := &Launcher{dirs: u.Dirs}
	claude, _ := agent.Find(agent.Profiles(), "claude")
	approved, err := l.checkCapabilities(Run{Project: u.Project}, &claude)
	statetest.Must(t, err)
	return u, l, &kit{approved: approved, begin: supervisor.Begin{Agent: &supervisor.Agent{}}}
}

func TestAHookThatChangesBeforeTheMirrorStopsTheRun(t *testing.T) {
	u, l, kit := approvedProject(t)
	kit.sandbox = u.Sandbox("same", nil)
	u.Write(u.Project.Root+"/.claude/hooks/check", "pulled\n")
	statetest.Must(t, l.confirmCapabilities(kit))
	if logged := kit.begin.Agent.Capabilities; len(logged) != 1 || logged[0].Path != ".claude/hooks" {
		t.Errorf("logged %v", logged)
	}
	kit.sandbox = u.Sandbox("pulled", nil)
	if err := l.confirmCapabilities(kit); err == nil || !strings.Contains(err.Error(), ".claude/hooks/check") {
		t.Errorf("got %v", err)
	}
}

func TestAResumeNamesTheCapabilitiesThatTheSandboxWrote(t *testing.T) {
	u, l, kit := approvedProject(t)
	said := ""
	l.Notice = func(line string) { said += line }
	kit.sandbox = u.Sandbox("s", map[string]string{".mcp.json": "{}", "other": ""})
	kit.begin.Resumed = &kit.sandbox.Record
	for intake, want := range map[string]int{"": 1, kit.sandbox.MirrorDir(): 2} {
		kit.begin.Intake = intake
		statetest.Must(t, l.confirmCapabilities(kit))
		if logged := kit.begin.Agent.Capabilities; len(logged) != want || logged[0] != (netlog.Capability{Path: ".mcp.json", Hash: netlog.Unreviewed}) {
			t.Errorf("with the intake %q, logged %v", intake, logged)
		}
	}
	if !strings.Contains(said, "own .mcp.json, with changes") {
		t.Errorf("said %q", said)
	}
}

func TestEditsSentToARunningAgentNeedApproval(t *testing.T) {
	u, l, _ := approvedProject(t)
	s := l.wrap(u.Sandbox("s", nil))
	s.stored.Agent = "claude"
	statetest.Must(t, s.checkEdits(config.Default(), s.stored.MirrorDir()))
	u.Write(u.Project.Root+"/.claude/hooks/check", "pulled\n")
	if err := s.checkEdits(config.Default(), u.Sandbox("now", nil).MirrorDir()); !errors.As(err, new(*CapabilityChanges)) {
		t.Errorf("got %v", err)
	}
}
