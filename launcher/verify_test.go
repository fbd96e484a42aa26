package launcher

import (
	"errors"
	"os"
	"strings"
	"testing"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/launcher/internal/dev/statetest"
	"bromure/launcher/internal/plan"
	"bromure/launcher/netlog"
)

// approvedProject has a hook, and returns the approvals of a claude that was allowed it.
func approvedProject(t *testing.T) (*statetest.User, *Launcher, plan.Approvals) {
	u := statetest.NewUser(t)
	u.Write(u.Project.Root+"/.claude/hooks/check", "fine\n")
	statetest.Must(t, os.Chmod(u.Project.Root+"/.claude/hooks/check", 0o755))
	u.Write(u.Project.Root+"/.claude/hooks/.env", "A=1\n")
	l := &Launcher{dirs: u.Dirs}
	claude, _ := agent.Find(agent.Profiles(), "claude")
	files, _, err := l.checkCapabilities(u.Project, &claude, nil)
	statetest.Must(t, err)
	return u, l, plan.Approvals{Files: files}
}

func TestAHookThatChangesBeforeTheMirrorStopsTheRun(t *testing.T) {
	u, l, approved := approvedProject(t)
	s := l.wrap(u.Sandbox("same", nil))
	u.Write(u.Project.Root+"/.claude/hooks/check", "pulled\n")
	logged, err := s.verifyCapabilities(approved, s.stored.MirrorDir(), false)
	if err != nil || len(logged) != 1 || logged[0].Path != ".claude/hooks" {
		t.Errorf("logged %v, %v", logged, err)
	}
	s = l.wrap(u.Sandbox("pulled", nil))
	if _, err := s.verifyCapabilities(approved, s.stored.MirrorDir(), false); err == nil || !strings.Contains(err.Error(), ".claude/hooks/check") {
		t.Errorf("got %v", err)
	}
}

func TestAResumeNamesTheCapabilitiesThatTheSandboxWrote(t *testing.T) {
	u, l, approved := approvedProject(t)
	said := ""
	l.Notice = func(line string) { said += line }
	s := l.wrap(u.Sandbox("s", map[string]string{".mcp.json": "{}", "other": ""}))
	for intake, want := range map[string]int{"": 1, s.stored.MirrorDir(): 2} {
		logged, err := s.verifyCapabilities(approved, intake, true)
		if err != nil || len(logged) != want || logged[0] != (netlog.Capability{Path: ".mcp.json", Hash: netlog.Unreviewed}) {
			t.Errorf("with the intake %q, logged %v, %v", intake, logged, err)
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
