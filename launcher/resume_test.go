package launcher

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"bromure/detect/config"
	"bromure/guest/wire"
	"bromure/launcher/internal/dev/statetest"
	"bromure/launcher/internal/state"
	"bromure/sync/mirror"
)

// stopped returns a sandbox with a disk, as edit leaves its record.
func stopped(u *statetest.User, edit func(*state.Record)) *Sandbox {
	stored := u.Sandbox("job", nil)
	u.Write(stored.Disk(), "")
	edit(&stored.Record)
	statetest.Must(u.T, stored.Save())
	return (&Launcher{dirs: u.Dirs}).wrap(stored)
}

func wantRefused(t *testing.T, s *Sandbox, how Resumption, reason string) {
	t.Helper()
	_, resumeErr := s.Resume(t.Context(), how)
	_, _, forkErr := s.Fork(t.Context(), "", how)
	for _, err := range []error{resumeErr, forkErr} {
		if !errors.As(err, new(*UsageError)) || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want a refusal with %q", err, reason)
		}
	}
	if points, _ := s.Checkpoints(); len(points) > 0 {
		t.Errorf("the refused fork saved %v", points)
	}
}

func TestANewHideIsRefusedWhereverItComesFrom(t *testing.T) {
	s := stopped(statetest.NewUser(t), func(r *state.Record) { r.Hide = []string{"*.pem"} })
	wantRefused(t, s, Resumption{Request: Request{Config: config.Config{Hide: []string{"*.pem", "README"}}}}, `too late to hide "README"`)
	wantRefused(t, s, Resumption{Request: Request{Flags: []Flag{{Name: "hide", Value: "!a.pem"}}}}, "too late to hide")
}

func TestWhichPatternsHideMore(t *testing.T) {
	for _, c := range []struct{ before, now, want string }{
		{"a b", "b a a", ""},
		{"a b", "a !c", ""},
		{"a !b a", "a !b a", ""},
		{"a !b", "", ""},
		{"a", "a b", "b"},
		{"a !b c", "a c", "a"},
		{"a !b", "!b a", "a"},
	} {
		if got := hiddenBeyond(strings.Fields(c.before), strings.Fields(c.now)); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("from %q to %q: %q, want %q", c.before, c.now, got, c.want)
		}
	}
}

func TestTheHostsEditsLeaveOutWhatWasHiddenThenOrIsNow(t *testing.T) {
	u := statetest.NewUser(t)
	s := stopped(u, func(r *state.Record) { r.Hide = []string{"then"} })
	shared := map[string]bool{"then": false, "now": false, "plain": true}
	for name := range shared {
		u.Write(u.Project.Root+"/"+name, "x")
	}
	dir, release, err := s.mirrorNow(t.Context(), config.Config{Hide: []string{"now"}})
	statetest.Must(t, err)
	defer release()
	m, err := mirror.Open(dir)
	statetest.Must(t, err)
	for name, want := range shared {
		if _, err := os.Stat(m.Tree() + "/" + name); (err == nil) != want {
			t.Errorf("%s is sent in: %t", name, !want)
		}
	}
}

func TestAServedSandboxHasNoCommandToRunAgain(t *testing.T) {
	s := stopped(statetest.NewUser(t), func(r *state.Record) { r.Command = []string{wire.HoldCommand, "e2b"} })
	wantRefused(t, s, Resumption{}, "name one after --")
	_, _, err := s.checkResumption(Resumption{Request: Request{Project: s.Project(), Args: []string{"sh"}}})
	statetest.Must(t, err)
	if summary := s.Summary(); len(summary.Command) > 0 || summary.Served != "e2b" {
		t.Errorf("it is listed as %+v", summary)
	}
}

func TestOnlyAnAgentOnItsOwnScreenTakesTyping(t *testing.T) {
	for _, c := range []struct {
		command             string
		aside, agent, typed bool
	}{
		{"claude --model opus fix-it", false, true, true},
		{"codex -p work resume --last", false, true, true},
		{"claude", true, true, false},
		{"claude -p fix-it", false, true, false},
		{"codex -m o3 exec fix-it", false, true, false},
		{"opencode serve", false, true, false},
		{"claude mcp list", false, false, false},
		{"bash", false, false, false},
	} {
		s := &Sandbox{stored: &state.Sandbox{Record: state.Record{Command: strings.Fields(c.command), Aside: c.aside}}}
		if s.HasAgent() != c.agent || s.TakesTyping() != c.typed {
			t.Errorf("%+v: has an agent: %t, takes typing: %t", c, s.HasAgent(), s.TakesTyping())
		}
	}
}
