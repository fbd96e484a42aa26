package change_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"bromure/sync/apply"
	"bromure/sync/change"
	"bromure/sync/internal/treetest"
)

// A pair is a host and a guest that began with the same tree, as real folders.
type pair struct {
	t           treetest.T
	mirror      tree
	store       *change.Store
	host, guest string
	// meddle runs in the guest just before the edits arrive.
	meddle   func()
	updating sync.WaitGroup
}

func newPair(t treetest.T, mirror, host, guest tree) *pair {
	dir := treetest.TempDir(t)
	p := &pair{t: t, mirror: mirror, store: newStore(t, mirror), host: dir + "/host", guest: dir + "/guest", meddle: func() {}}
	treetest.Write(t, p.host, host)
	treetest.Write(t, p.guest, guest)
	return p
}

func (p *pair) asGuest() change.Guest {
	return change.Guest{Update: p.update, Export: p.export, Flush: func() error { return nil }}
}

func (p *pair) export(into *change.Store) error {
	guest := treetest.Read(p.t, p.guest)
	return treetest.Export(into, treetest.Items(p.mirror, guest), guest.Open, change.Limits{})
}

func (p *pair) update() (io.ReadWriteCloser, error) {
	p.meddle()
	root, err := os.OpenRoot(p.guest)
	ours, theirs := net.Pipe()
	p.updating.Go(func() {
		defer theirs.Close()
		defer root.Close()
		_ = change.Update(theirs, root, os.Getuid(), os.Getgid())
	})
	return ours, err
}

func (p *pair) takeIn() change.Intake {
	p.t.Helper()
	now := change.Lower{Tree: p.host, LeftOut: func(path string) bool { return path == "hidden" }}
	intake, err := p.store.TakeIn(context.Background(), now, p.asGuest())
	must(p.t, err)
	return intake
}

func (p *pair) options() apply.Options {
	return apply.Options{Store: p.store, Project: p.host, StateDir: p.host + "-state"}
}

func (p *pair) applyAll() apply.Result {
	p.t.Helper()
	session, err := apply.Open(context.Background(), p.options())
	must(p.t, err)
	defer session.Close()
	for row := range session.Rows() {
		session.Select(row, true)
	}
	result, err := session.Apply(context.Background())
	must(p.t, err)
	return result
}

func (p *pair) pendingPaths() (paths []string) {
	for _, c := range pending(p.t, p.store).Changes() {
		paths = append(paths, c.Path)
	}
	return paths
}

func TestTheHostsEditsAreMergedInAndAreNotPending(t *testing.T) {
	const lines = "1\n2\n3\n4\n5\n"
	mirror := tree{}.With(tree{
		"both": file(lines), "clash": file(lines), "gone/a": file("a"), "mode": file("m"), "swap": file("s"), "hidden": file("h"), ".git/HEAD": file("old"),
	})
	host := mirror.With(tree{
		"both": file("host\n2\n3\n4\n5\n"), "clash": file("host\n"), "gone": {}, "mode": file("m").Perm(0o755), "hidden": {},
		"swap": treetest.Folder(), "swap/in": treetest.Link("../both"), "new/é\n": file("new"), ".git/HEAD": file("new"), "link/through": file("t"),
	})
	guest := mirror.With(tree{"both": file("1\n2\n3\n4\nguest\n"), "clash": file("guest\n"), "mode": file("guest"), "link": treetest.Link("new")})
	p := newPair(t, mirror, host, guest)

	intake := p.takeIn()
	if intake.Taken != 6 || intake.Merged != 2 || !slices.Equal(intake.Conflicts, []string{"clash", "link/through"}) {
		t.Errorf("the intake is %+v", intake)
	}
	treetest.Equal(t, "the guest", treetest.Read(t, p.guest), host.With(tree{
		"both": file("host\n2\n3\n4\nguest\n"), "clash": file("guest\n"), "mode": file("guest").Perm(0o755),
		"hidden": file("h"), ".git/HEAD": file("old"), "link": treetest.Link("new"),
	}))
	treetest.Equal(t, "pending", p.pendingPaths(), []string{"both", "clash", "link", "mode"})
	if again := p.takeIn(); again.Taken != 0 || len(again.Conflicts) != 2 {
		t.Errorf("the second intake is %+v", again)
	}

	p.applyAll()
	treetest.Equal(t, "the host", treetest.Read(t, p.host), host.With(tree{"both": file("host\n2\n3\n4\nguest\n"), "mode": file("guest").Perm(0o755)}))
}

func TestWhatTheGuestWritesDuringAnIntakeIsKept(t *testing.T) {
	mirror := tree{"a": file("old")}
	p := newPair(t, mirror, tree{"a": file("host"), "b": file("host")}, mirror)
	late := tree{"a": file("new"), "b": file("late")}
	p.meddle = func() { treetest.Write(t, p.guest, late) }
	treetest.Equal(t, "conflicts", p.takeIn().Conflicts, []string{"a", "b"})
	treetest.Equal(t, "the guest", treetest.Read(t, p.guest), late)
	treetest.Equal(t, "held back", len(p.applyAll().HeldBack), 2)
}

// cutOff is a stream to a guest that dies after so many bytes.
type cutOff struct {
	io.ReadWriteCloser
	left int
}

var errCut = errors.New("the VM has ended")

func (c *cutOff) Write(b []byte) (int, error) {
	n, _ := c.ReadWriteCloser.Write(b[:min(len(b), c.left)])
	if c.left -= n; n < len(b) {
		return n, errCut
	}
	return n, nil
}

func TestAnIntakeThatIsCutShortAnywhereIsNothingAndThenAll(t *testing.T) {
	const lines = "1\n2\n3\n4\n5\n"
	mirror := tree{}.With(tree{"a": file("old"), "both": file(lines), "gone/x": file("x"), "swap": file("s"), "mode": file("m")})
	host := mirror.With(tree{
		"a": file("host"), "both": file("host\n2\n3\n4\n5\n"), "gone": {}, "new/y": file("y"), "swap/in": file("in"), "mode": file("m").Perm(0o755),
	})
	guest := mirror.With(tree{"both": file("1\n2\n3\n4\nguest\n")})
	for sent, whole := 0, false; !whole; sent += 7 {
		p := newPair(t, mirror, host, guest)
		dying, exports := p.asGuest(), 0
		dying.Update = func() (io.ReadWriteCloser, error) {
			stream, err := p.update()
			return &cutOff{stream, sent}, err
		}
		dying.Export = func(into *change.Store) error {
			if exports++; exports > 1 {
				whole = true
				return errCut
			}
			return p.export(into)
		}
		if _, err := p.store.TakeIn(t.Context(), change.Lower{Tree: p.host}, dying); !errors.Is(err, errCut) {
			t.Fatalf("after %d bytes, the error is %v", sent, err)
		}
		p.updating.Wait()
		treetest.Equal(t, "pending at once", p.pendingPaths(), []string{"both"})
		must(t, p.store.TakeBack(t.Context(), p.asGuest()))
		treetest.Equal(t, "the guest", treetest.Read(t, p.guest), guest)

		treetest.Equal(t, "conflicts", p.takeIn().Conflicts, nil)
		treetest.Equal(t, "the guest", treetest.Read(t, p.guest), host.With(tree{"both": file("host\n2\n3\n4\nguest\n")}))
		treetest.Equal(t, "pending afterwards", p.pendingPaths(), []string{"both"})
	}
}

func TestUndoAfterAnIntakeKeepsTheEditAndLeavesOnlyTheGuestsPending(t *testing.T) {
	const lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	mirror := tree{"a": file(lines), "old": file("o" + lines)}
	p := newPair(t, mirror, mirror, tree{"a": file("guest" + lines), "new": file("o" + lines)})
	must(t, p.export(p.store))
	p.applyAll()
	treetest.Write(t, p.host, tree{"a": file("guest" + lines + "host\n"), "new": file("o" + lines + "host\n")})
	p.takeIn()
	result, err := apply.Undo(t.Context(), p.options(), apply.UndoRequest{})
	must(t, err)
	treetest.Equal(t, "held back", result.HeldBack, nil)
	treetest.Equal(t, "the host", treetest.Read(t, p.host), tree{"a": file(lines + "host\n"), "old": file("o" + lines + "host\n")})
	wantChanges(t, p.store, "modified a", "renamed old new")
	if patch, _ := patchOf(t, p.store, change.PatchOptions{}); strings.Contains(patch, "+host") {
		t.Errorf("the user's edit is pending:\n%s", patch)
	}
}

func TestTheHostsJournalIsNotSentToADatabaseThatTheGuestChanged(t *testing.T) {
	page := func(fill string) treetest.Entry { return file(strings.Repeat(fill, 512)) }
	mirror := tree{"app.db": page("0")}
	guest := tree{"app.db": page("g")}
	p := newPair(t, mirror, tree{"app.db": page("0"), "app.db-wal": file("host")}, guest)
	treetest.Equal(t, "conflicts", p.takeIn().Conflicts, []string{"app.db-wal"})
	treetest.Equal(t, "the guest", treetest.Read(t, p.guest), guest)
}

func TestRandomIntakesLoseNobodysWork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c"}
		mirror := (&treetest.Author{Name: "base", Names: names}).Project(t)
		user, agent := &treetest.Author{Name: "host", Names: names}, &treetest.Author{Name: "guest", Names: names}
		p := newPair(t, mirror, mirror, mirror)
		var seen map[string]bool
		for range 2 {
			seen = treetest.Read(t, p.guest).Work("host")
			host, guest := user.Edit(t, treetest.Read(t, p.host)), agent.Edit(t, treetest.Read(t, p.guest))
			treetest.Write(t, p.host, host)
			treetest.Write(t, p.guest, guest)
			p.takeIn()
			treetest.Equal(t, "the guest's work", treetest.Read(t, p.guest).Work("guest"), guest.Work("guest"))
		}
		work := treetest.Read(t, p.host).Work("host")
		p.applyAll()
		left := treetest.Read(t, p.host).Work("host")
		for line := range work {
			// What the guest was given in the first round, it may delete on purpose.
			if !seen[line] && !left[line] {
				t.Fatalf("the host lost %q", line)
			}
		}
	})
}

func TestAGuestThatChangedNothingBecomesTheHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		user := &treetest.Author{Name: "host", Names: treetest.OddNames()[:4]}
		mirror := user.Project(t)
		p := newPair(t, mirror, mirror, mirror)
		for host, round := mirror, 0; round < 2; round++ {
			host = user.Edit(t, host)
			treetest.Write(t, p.host, host)
			p.takeIn()
			treetest.Equal(t, "the guest", treetest.Read(t, p.guest), host)
			treetest.Equal(t, "pending", p.pendingPaths(), nil)
		}
	})
}

func TestACopyHasTheSameChangesAndALifeOfItsOwn(t *testing.T) {
	mirror := tree{"a": file("old")}
	p := newPair(t, mirror, mirror, tree{"a": file("new")})
	must(t, p.export(p.store))
	dir := p.store.Dir() + "-copy"
	must(t, p.store.CopyTo(dir))
	must(t, os.RemoveAll(p.store.Dir()))
	var err error
	p.store, err = change.OpenStore(dir, p.store.Lower())
	must(t, err)
	p.applyAll()
	treetest.Equal(t, "the host", treetest.Read(t, p.host), tree{"a": file("new")})
}
