package review

import (
	"slices"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/tree"
	"bromure/sync/apply"
)

// The Files tab. Drawing reads only what is copied here, and never waits for the session.
type filesTab struct {
	panes
	m       *model
	session *apply.Session
	rows    []apply.Row
	facts   []facts
	tree    *tree.Tree
	nodeOf  []int // by row

	// open is the current row's content. It is nil on a folder, and until a big file has been read.
	open *content
	// reading says that a big file is being read, and whenRead is what to do once it shows.
	reading  bool
	whenRead func()

	choices         int // counts them, so that a read from before the latest is not shown
	saving, unsaved bool
}

func newFilesTab(m *model) *filesTab {
	f := &filesTab{m: m}
	f.panes = panes{list: f, doc: document.New(m.theme)}
	return f
}

// load shows a session, staying on the same path if it is still there.
func (f *filesTab) load(session *apply.Session) {
	path := ""
	if f.count > 0 {
		path = f.tree.Nodes[f.node()].Path
	}
	f.session, f.rows = session, session.Rows()
	f.facts, f.nodeOf = make([]facts, len(f.rows)), make([]int, len(f.rows))
	f.tree, f.inDoc = tree.New(f.rows), false
	start := -1
	for i, node := range f.tree.Nodes {
		if node.Row < 0 {
			continue
		}
		f.nodeOf[node.Row] = i
		f.retotal(node.Row)
		if start < 0 || node.Path == path {
			start = i
		}
	}
	f.count, f.cursor = len(f.tree.Shown), max(start, 0)
	f.m.arrange()
	f.picked()
	f.scan(0)
}

// node is the index of the node under the cursor, in a list that is not empty.
func (f *filesTab) node() int { return f.tree.Shown[f.cursor] }

// row is the row under the cursor, or negative.
func (f *filesTab) row() int {
	if f.count == 0 {
		return -1
	}
	return f.tree.Nodes[f.node()].Row
}

// goTo shows a node, and calls then once its content is there.
func (f *filesTab) goTo(node int, then func()) {
	f.cursor = f.tree.Reveal(node)
	f.count = len(f.tree.Shown)
	f.picked()
	if f.open != nil {
		then()
	} else {
		f.whenRead = then
	}
}

// neighbour finds the nearest row in a direction from a node that suits, or returns -1.
func (f *filesTab) neighbour(from, direction int, suits func(tree.Node) bool) int {
	for i := from + direction; i >= 0 && i < len(f.tree.Nodes); i += direction {
		if node := f.tree.Nodes[i]; node.Row >= 0 && suits(node) {
			return i
		}
	}
	return -1
}

func anyRow(tree.Node) bool { return true }

// stepFile moves to the nearest file from a node, and reports whether there was one.
func (f *filesTab) stepFile(from, direction int) bool {
	next := f.neighbour(from, direction, anyRow)
	if next >= 0 {
		f.goTo(next, func() {
			if f.inDoc {
				f.doc.StepIn()
			}
		})
	}
	return next >= 0
}

// stepHunk moves to the nearest hunk, in the next file if need be.
func (f *filesTab) stepHunk(direction int) bool {
	if !f.inDoc && f.open != nil && direction > 0 {
		f.m.focusDoc(&f.panes)
		return true
	}
	if f.inDoc = true; f.doc.Step(direction) {
		return true
	}
	if direction > 0 {
		return f.stepFile(f.node(), 1)
	}
	previous := f.neighbour(f.node(), -1, anyRow)
	if previous >= 0 {
		f.goTo(previous, func() {
			f.doc.End()
			f.doc.Step(-1)
		})
	}
	return previous >= 0
}

func (f *filesTab) stepToAttention() {
	needsIt := func(n tree.Node) bool { return n.Conflicts+n.Guarded+n.Flagged > 0 }
	next := f.neighbour(f.node(), 1, needsIt)
	if next < 0 {
		next = f.neighbour(-1, 1, needsIt)
	}
	if next < 0 {
		f.m.inform("no conflict, guarded path or flagged line has been found")
		return
	}
	f.goTo(next, func() {})
}

func (f *filesTab) fold(folded bool) {
	f.tree.Fold(f.node(), folded)
	f.count = len(f.tree.Shown)
}

func (f *filesTab) changeContext(direction int) {
	const own = 3
	steps := []int{0, 10 - own, 30 - own, 100 - own, document.WholeFile}
	context := &f.m.diffLayout.Context
	*context = steps[min(max(slices.Index(steps, *context)+direction, 0), len(steps)-1)]
	if *context == document.WholeFile {
		f.m.inform("context: the whole file")
	} else {
		f.m.inform("context: " + count(*context+own, "line"))
	}
}

func (f *filesTab) enter() {}

func (f *filesTab) press(k tea.KeyPressMsg) bool {
	if f.count == 0 {
		return false
	}
	keys, node := &f.m.keys, f.tree.Nodes[f.node()]
	onFolder := node.Row < 0 && !f.inDoc
	switch {
	case key.Matches(k, keys.enter) && onFolder:
		f.fold(!node.Folded)
	case key.Matches(k, keys.open) && onFolder:
		f.fold(false)
	case key.Matches(k, keys.escape) && !f.inDoc:
	case key.Matches(k, keys.back) && onFolder && !node.Folded:
		f.fold(true)
	case key.Matches(k, keys.back) && !f.inDoc && node.Parent >= 0:
		f.moveTo(f.tree.Reveal(node.Parent))
	case key.Matches(k, keys.nextFile):
		f.stepFile(f.node(), 1)
	case key.Matches(k, keys.priorFile):
		f.stepFile(f.node(), -1)
	case key.Matches(k, keys.nextHunk):
		f.stepHunk(1)
	case key.Matches(k, keys.previousHunk):
		f.stepHunk(-1)
	case key.Matches(k, keys.attention):
		f.stepToAttention()
	case key.Matches(k, keys.more):
		f.changeContext(1)
	case key.Matches(k, keys.less):
		f.changeContext(-1)
	default:
		return f.pressToChoose(k)
	}
	return true
}

// hints puts the keys that speak to the sandbox early, where they fit.
func (f *filesTab) hints() []hint {
	var sandbox []hint
	if f.m.backend.SendEdits != nil {
		sandbox = append(sandbox, hint{"i", "send edits in"})
	}
	if len(f.m.backend.notebook.Comments) > 0 {
		sandbox = append(sandbox, hint{"R", "send feedback"})
	} else if f.m.backend.Comments != "" {
		sandbox = append(sandbox, hint{"r", "comment"})
	}
	hints := f.choiceHints()
	return slices.Insert(hints, min(len(hints), 3), sandbox...)
}

func (f *filesTab) choiceHints() []hint {
	row := f.row()
	switch {
	case f.count == 0:
		return nil
	case row < 0:
		return []hint{{"space", "toggle"}, {"a", "all"}, {"enter", "fold"}, {"/", "search"}}
	case f.rows[row].Never != "":
		return []hint{{"a", "all"}, {"/", "search"}}
	}
	var hints []hint
	if f.open != nil && f.open.status.Conflict != "" {
		hints = []hint{{"m", "mine"}, {"t", "theirs"}}
		if f.open.status.Markers {
			hints = append(hints, hint{"e", "edit markers"})
		}
	}
	if !f.inDoc {
		return append(hints, []hint{{"space", "toggle"}, {"a", "all"}, {"enter", "hunks"}, {"y/n", "accept/reject"}, {"A", "none"}, {"/", "search"}, {"v", "view"}}...)
	}
	hints = append(hints, hint{"y/n", "accept/reject"})
	if h := f.hunk(); h >= 0 && f.open.status.Conflict == "" {
		if f.open.diff.Hunks[h].Splittable {
			hints = append(hints, hint{"s", "split"})
		}
		hints = append(hints, hint{"e", "edit"})
	}
	return append(hints, []hint{{"esc", "back"}, {"J/K", "hunk"}, {"+/-", "context"}, {"v", "view"}}...)
}
