package apply

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"bromure/sync/internal/treetest"
)

// randomRun makes a project, and has the guest edit it. Half the time the
// project is on a disk that folds names, though none of these names collide.
func randomRun(t *rapid.T) (b *sandbox, guest, host *treetest.Author) {
	names := treetest.OddNames()[:rapid.SampledFrom([]int{3, 2, 8}).Draw(t, "names")]
	b = newSandbox(t, (&treetest.Author{Name: "base", Names: names}).Project(t))
	if rapid.Bool().Draw(t, "folding") {
		b.options.simulation.Spell = treetest.FoldNames
	}
	guest, host = &treetest.Author{Name: "guest", Names: names}, &treetest.Author{Name: "host", Names: names}
	b.guest = guest.Edit(t, b.guest)
	b.inGuest(nil)
	return b, guest, host
}

func chooseAtRandom(t *rapid.T, s *Session) *Session {
	for row := range selectAll(s).Rows() {
		switch rapid.SampledFrom([]string{"all", "hunks", "hunks", "none"}).Draw(t, "choice") {
		case "none":
			s.Select(row, false)
		case "hunks":
			d, err := s.Diff(row)
			must(t, err)
			if len(d.Hunks) > 0 && d.Hunks[0].Splittable {
				must(t, s.Split(row, 0))
				d, _ = s.Diff(row)
			}
			for hunk := range d.Hunks {
				must(t, s.SelectHunk(row, hunk, rapid.Bool().Draw(t, "hunk")))
			}
			if s.rows[row].hasOwnMode() {
				must(t, s.SelectMode(row, rapid.Bool().Draw(t, "mode")))
			}
		}
	}
	return s
}

func wantWork(t *rapid.T, author string, before, after tree) {
	t.Helper()
	kept := after.Work(author)
	for line := range before.Work(author) {
		if !kept[line] {
			t.Fatalf("the line %q was lost\nbefore: %q\nafter: %q", line, before, after)
		}
	}
}

func (b *sandbox) undoAll() {
	b.t.Helper()
	for {
		result, err := Undo(context.Background(), b.options, UndoRequest{})
		if errors.Is(err, ErrNothingToUndo) {
			return
		}
		must(b.t, err)
		wantHeld(b.t, result)
	}
}

func TestAcceptingEverythingInStepsGivesTheGuestsTree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, guest, _ := randomRun(t)
		for range rapid.IntRange(0, 2).Draw(t, "rounds") {
			b.apply(chooseAtRandom(t, b.open()))
			b.guest = guest.Edit(t, b.guest)
			b.inGuest(nil)
		}
		wantHeld(t, b.apply(selectAll(b.open())))
		b.wantHost(b.guest)
		b.wantPending()

		b.undoAll()
		b.wantHost(b.mirror)
		wantHeld(t, b.apply(selectAll(b.open())))
		b.wantHost(b.guest)
	})
}

func TestNoHostEditIsLostAndUndoRestoresTheTree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, _, host := randomRun(t)
		pending := b.pending()
		s := chooseAtRandom(t, b.open())
		before := host.Edit(t, b.mirror)
		treetest.Write(t, b.options.Project, before)

		preview, err := s.Preview()
		must(t, err)
		b.wantHost(before)
		treetest.Equal(t, "the result, against the preview", b.apply(s), preview)
		wantWork(t, "host", before, b.host())

		// What has not landed is still there to take.
		rest := b.apply(selectAll(b.open()))
		wantWork(t, "host", before, b.host())
		if len(rest.HeldBack) == 0 {
			wantWork(t, "guest", b.guest, b.host())
			b.wantPending()
		} else if len(b.pending()) == 0 {
			t.Fatalf("%q was held back, but nothing is pending", rest.HeldBack)
		}

		b.undoAll()
		b.wantHost(before)
		b.wantPending(pending...)
	})
}

func TestUndoRestoresWhatAResolutionOverwrote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, _, host := randomRun(t)
		before := host.Edit(t, b.mirror)
		treetest.Write(t, b.options.Project, before)
		s := selectAll(b.open())
		for row := range s.Rows() {
			if status, _ := s.Status(row); status.Conflict != "" {
				must(t, s.Resolve(row, rapid.SampledFrom([]Resolution{Theirs, Mine}).Draw(t, "side")))
			}
		}
		b.apply(s)
		b.inGuest(nil) // which sweeps the store
		b.undoAll()
		b.wantHost(before)
	})
}

func TestUndoKeepsEveryLaterEdit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, _, host := randomRun(t)
		if len(b.apply(chooseAtRandom(t, b.open())).Applied) == 0 {
			return
		}
		later := host.Edit(t, b.host())
		treetest.Write(t, b.options.Project, later)
		b.undo()
		wantWork(t, "host", later, b.host())
	})
}

func TestAFaultAtAnyStepOfARandomApplyLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, _, host := randomRun(t)
		before := host.Edit(t, b.mirror)
		treetest.Write(t, b.options.Project, before)
		must(t, chooseAtRandom(t, b.open()).Save())
		choices, err := os.ReadFile(filepath.Join(b.options.Store.Dir(), choicesFile))
		if err != nil {
			return // the guest changed nothing
		}
		steps := b.countSteps(func() { b.apply(b.open()) })
		after, pending := b.host(), b.pending()
		if steps == 0 {
			return
		}
		b.undoAll()
		must(t, os.WriteFile(filepath.Join(b.options.Store.Dir(), choicesFile), choices, 0o600))

		b.cutShort(rapid.IntRange(1, steps).Draw(t, "step"), rapid.SampledFrom(faults).Draw(t, "fault"), b.applySaved)
		if b.recover(); !maps.Equal(b.host(), after) || !slices.Equal(b.pending(), pending) {
			b.wantHost(before)
			b.apply(b.open())
		}
		b.wantHost(after)
		b.undoAll()
		b.wantHost(before)
	})
}
