package review

import (
	"context"
	"slices"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
	"bromure/cmd/internal/review/internal/tree"
	"bromure/sync/apply"
)

// A verdict says whether to accept something, given whether all of it is accepted now.
type verdict func(accepted bool) bool

func flip(accepted bool) bool { return !accepted }
func yes(bool) bool           { return true }
func no(bool) bool            { return false }

// modeItem marks the note whose box is a file's change of mode.
const modeItem = 1

func (f *filesTab) pressToChoose(k tea.KeyPressMsg) bool {
	switch keys := &f.m.keys; {
	case key.Matches(k, keys.toggle):
		f.decide(flip, false)
	case key.Matches(k, keys.accept):
		f.decide(yes, true)
	case key.Matches(k, keys.reject):
		f.decide(no, true)
	case key.Matches(k, keys.all):
		f.decideMany(f.tree.Nodes, yes, false)
	case key.Matches(k, keys.none):
		f.decideMany(f.tree.Nodes, no, false)
	case key.Matches(k, keys.split):
		f.split()
	case key.Matches(k, keys.edit):
		f.edit()
	case key.Matches(k, keys.mine):
		f.resolve(apply.Mine)
	case key.Matches(k, keys.theirs):
		f.resolve(apply.Theirs)
	case key.Matches(k, keys.revert):
		f.revert()
	case key.Matches(k, keys.fetch):
		f.fetch()
	default:
		return false
	}
	return true
}

// hunk is the hunk under the cursor, or negative.
func (f *filesTab) hunk() int {
	if f.open == nil || !f.inDoc {
		return -1
	}
	// The diff is the last part. A conflict's lines come before it.
	if here := f.doc.Here(); here.Part > 0 || len(f.open.clashes) == 0 {
		return here.Hunk
	}
	return -1
}

// decide accepts or rejects what the cursor is on.
func (f *filesTab) decide(choose verdict, advance bool) {
	at, row := f.node(), f.row()
	if node := f.tree.Nodes[at]; row < 0 {
		ignored := f.rows[f.tree.Nodes[node.End-1].Row].Ignored
		f.decideMany(f.tree.Nodes[at:node.End], choose, ignored)
		if advance {
			f.stepFile(node.End-1, 1)
		}
		return
	}
	if reason := f.rows[row].Never; reason != "" {
		f.m.warn("this is never applied: " + reason)
		return
	}
	on, set, next := f.target(row, choose)
	if set == nil {
		return
	}
	f.guard(row, on, func() {
		if !f.chose(row, set()) || !advance {
			return
		}
		if moved := next(); !moved {
			f.inDoc = false
			f.m.inform("that was the last change; c applies what is accepted")
		}
	})
}

// target works out whether the cursor means a hunk, a mode or the whole row.
func (f *filesTab) target(row int, choose verdict) (on bool, set func() error, next func() bool) {
	next = func() bool { return f.stepHunk(1) }
	switch hunk := f.hunk(); {
	case hunk >= 0:
		on = choose(f.open.diff.Hunks[hunk].Selected)
		return on, func() error { return f.session.SelectHunk(row, hunk, on) }, next
	case f.inDoc && f.open == nil:
		f.m.inform("still reading this file")
		return false, nil, nil
	case f.inDoc && f.doc.Here().Item == modeItem:
		on = choose(f.open.diff.ModeSelected)
		return on, func() error { return f.session.SelectMode(row, on) }, next
	case f.inDoc && len(f.open.diff.Hunks) > 0:
		// Taking this for the whole file would undo the choices made hunk by hunk.
		if !f.doc.Step(1) {
			f.doc.Step(-1)
		}
		f.m.inform("moved to the nearest hunk; press again to decide it")
		return false, nil, nil
	}
	on = choose(f.allTicked(f.tree.Nodes[f.node()]))
	return on, func() error { f.session.Select(row, on); return nil }, func() bool { return f.stepFile(f.node(), 1) }
}

// allTicked is also true of a row that is partial only because a hunk was edited.
func (f *filesTab) allTicked(node tree.Node) bool {
	if node.Partial == 0 {
		return node.Selected > 0
	}
	row := f.rows[node.Row]
	diff, err := f.session.Diff(node.Row)
	changesMode := row.Old.Type == row.New.Type && row.Old.Mode != row.New.Mode
	modeRejected := changesMode && !diff.ModeSelected
	hunkRejected := slices.ContainsFunc(diff.Hunks, func(h apply.Hunk) bool { return !h.Selected })
	return err == nil && !modeRejected && !hunkRejected
}

// guard asks first if act would accept something of a guarded row for the first time.
func (f *filesTab) guard(row int, accepting bool, act func()) {
	r := f.rows[row]
	if !accepting || !r.Guarded || f.session.State(row) != apply.Unselected {
		act()
		return
	}
	f.m.confirm("Accept a guarded path?", []document.Note{
		say(f.m.theme.Strong, r.Path), say(f.m.theme.Warning, r.Label), {},
		say(paint.Pen{}, "Once applied, it can take effect on this machine, outside the sandbox, without your running anything."),
	}, "(capital) accept it", act)
}

// decideMany accepts all the rows among nodes that need no choice of their own, or rejects every one.
func (f *filesTab) decideMany(nodes []tree.Node, choose verdict, withIgnored bool) {
	ordinary := func(row *apply.Row) bool { return row.Never == "" && !row.Guarded && (withIgnored || !row.Ignored) }
	accepted, anyOrdinary, anyAccepted := true, false, false
	for i := range nodes {
		if node := &nodes[i]; node.Row >= 0 {
			anyAccepted = anyAccepted || node.Accepted() > 0
			if ordinary(&f.rows[node.Row]) {
				anyOrdinary, accepted = true, accepted && f.allTicked(*node)
			}
		}
	}
	allAccepted := accepted && (anyOrdinary || anyAccepted)
	on, skipped := choose(allAccepted), 0
	for i := range nodes {
		switch node := &nodes[i]; {
		case node.Row < 0, on && node.Selected > 0:
		case !on || ordinary(&f.rows[node.Row]):
			f.session.Select(node.Row, on)
			f.retotalTied(node.Row)
		default:
			skipped += node.Guarded
		}
	}
	if skipped > 0 {
		f.m.warn("left out " + count(skipped, "guarded path") + ": press ! to find and accept each")
	}
	f.reread()
	f.save()
}

// chose shows and saves a choice about a row, and reports whether it was made.
func (f *filesTab) chose(row int, err error) bool {
	if f.m.failed("That did not work", err) {
		return false
	}
	f.retotalTied(row)
	f.reread()
	f.save()
	return true
}

func (f *filesTab) retotalTied(row int) {
	for _, row := range f.session.Tied(row) {
		f.retotal(row)
	}
}

// save stores the choices in the background, so that they outlive even a kill.
func (f *filesTab) save() {
	f.unsaved = f.saving
	if f.saving {
		return
	}
	f.saving = true
	session := f.session
	f.m.background(func() func() {
		err := f.m.backend.reading(session, session.Save)
		return func() {
			if f.saving = false; f.unsaved {
				f.save()
			} else if err != nil && session == f.session && f.m.job == nil {
				f.m.warn("your choices are not saved yet: " + err.Error())
			}
		}
	})
}

// needHunk moves onto a hunk if the list has the focus. It returns -1 after saying that there is none.
func (f *filesTab) needHunk() int {
	if !f.inDoc && f.open != nil && len(f.open.diff.Hunks) > 0 {
		f.m.focusDoc(&f.panes)
	}
	hunk := f.hunk()
	if hunk < 0 {
		f.m.inform("the cursor is not on a hunk")
	}
	return hunk
}

func (f *filesTab) split() {
	hunk := f.needHunk()
	if hunk < 0 {
		return
	}
	before := f.open.diff.Hunks
	if !before[hunk].Splittable {
		f.m.inform("this hunk cannot be split further; e edits it")
	} else if f.chose(f.row(), f.session.Split(f.row(), hunk)) {
		f.m.inform("split into " + count(len(f.open.diff.Hunks)-len(before)+1, "hunk"))
	}
}

func (f *filesTab) resolve(how apply.Resolution) {
	row := f.row()
	if f.open == nil || f.open.status.Conflict == "" {
		f.m.inform("there is no conflict here")
		return
	}
	f.guard(row, true, func() { f.chose(row, f.session.Resolve(row, how)) })
}

func (f *filesTab) revert() {
	switch row, hunk := f.row(), f.hunk(); {
	case hunk >= 0 && f.open.diff.Hunks[hunk].Edited:
		f.chose(row, f.session.ResetHunk(row, hunk))
	case f.open != nil && f.open.status.Resolution != apply.Unresolved:
		f.chose(row, f.session.Resolve(row, apply.Unresolved))
	default:
		f.m.inform("there is no edit or settled conflict to undo here")
	}
}

func (f *filesTab) fetch() {
	row := f.row()
	if row < 0 || !f.rows[row].Withheld {
		f.m.inform("there is nothing to fetch here")
		return
	}
	paths := []string{f.rows[row].Path}
	f.m.run("fetching from the sandbox", "Could not fetch it", func(ctx context.Context, _ progressFunc) error {
		return f.m.backend.fetch(ctx, paths)
	}, func() {})
}
