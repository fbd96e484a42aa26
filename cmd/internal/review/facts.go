package review

import (
	"errors"
	"time"

	"bromure/cmd/internal/review/internal/tree"
	"bromure/sync/apply"
	"bromure/sync/change"
)

const (
	// Content up to this size is read within the keypress, so that keys typed
	// ahead find it there. Anything bigger is read in the background.
	quickBytes = 96 << 10
	// The scan reports this often, and lets writers in between.
	scanSlice = 50 * time.Millisecond
)

// facts is what the list shows about a row beyond its name.
type facts struct {
	known          bool
	added, removed int
	binary         bool
	flagged        bool
	status         apply.Status
}

// content is what the diff pane shows about a row.
type content struct {
	diff    apply.Diff
	flags   []apply.Flag
	status  apply.Status
	clashes []apply.Hunk
	err     error
}

func hasContent(row apply.Row) bool {
	return row.Never == "" && !row.Withheld && (row.Old.Type == change.File || row.New.Type == change.File)
}

func readContent(session *apply.Session, index int) *content {
	var c content
	var diffErr, flagsErr, statusErr, markersErr error
	row := session.Rows()[index]
	if hasContent(row) {
		if c.diff, diffErr = session.Diff(index); diffErr == nil {
			c.flags, flagsErr = session.Flags(index)
		}
	}
	if row.Never == "" && diffErr == nil {
		c.status, statusErr = session.Status(index)
	}
	if c.status.Markers {
		var markers []byte
		markers, markersErr = session.Markers(index)
		c.clashes = clashesIn(string(markers))
	}
	c.err = errors.Join(diffErr, flagsErr, statusErr, markersErr)
	return &c
}

func (f *filesTab) isBig(row int) bool {
	r := f.rows[row]
	return r.Old.Size+r.New.Size > quickBytes || r.Files > 1 && !r.Withheld
}

func (f *filesTab) picked() {
	f.open, f.whenRead = nil, nil
	if row := f.row(); row >= 0 && f.isBig(row) {
		f.readInBackground()
	} else if row >= 0 {
		f.learn(row, readContent(f.session, row))
	}
	f.doc.Show(f.parts()...)
}

func (f *filesTab) refresh() { f.doc.Update(f.parts()...) }

// reread shows the current row after a choice. A big file's hunks are at hand,
// but how it meets the project takes longer to find.
func (f *filesTab) reread() {
	f.choices++
	if row := f.row(); row >= 0 && !f.isBig(row) {
		f.learn(row, readContent(f.session, row))
	} else if f.open != nil {
		if hasContent(f.rows[row]) {
			f.open.diff, f.open.err = f.session.Diff(row)
		}
		f.readInBackground()
	}
	f.refresh()
}

// readInBackground reads one file at a time, so that running down a list of big ones piles up no work.
func (f *filesTab) readInBackground() {
	if f.reading {
		return
	}
	f.reading = true
	session, row, choices := f.session, f.row(), f.choices
	f.m.background(func() func() {
		c := &content{}
		err := f.m.backend.reading(session, func() error {
			c = readContent(session, row)
			return nil
		})
		return func() {
			f.reading = false
			switch now := f.row(); {
			case f.m.job != nil:
				// The job may replace the session, and shows the row afresh when it ends.
			case err == nil && session == f.session && now == row && choices == f.choices:
				f.arrived(row, c)
			case now >= 0 && f.isBig(now):
				f.readInBackground()
			}
		}
	})
}

func (f *filesTab) arrived(row int, c *content) {
	first := f.open == nil
	if f.learn(row, c); !first {
		f.refresh()
		return
	}
	f.doc.Show(f.parts()...)
	if then := f.whenRead; then != nil {
		f.whenRead = nil
		then()
	} else if f.inDoc {
		f.doc.StepIn()
	}
}

func (f *filesTab) learn(row int, c *content) {
	f.open = c
	f.facts[row] = facts{true, c.diff.Added, c.diff.Removed, c.diff.Binary, len(c.flags) > 0, c.status}
	f.retotal(row)
}

func (f *filesTab) retotal(row int) {
	one := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	r, known, state := &f.rows[row], &f.facts[row], f.session.State(row)
	unresolved := known.status.Conflict != "" && known.status.Resolution == apply.Unresolved
	wanted := !r.Ignored || state != apply.Unselected
	f.tree.Set(f.nodeOf[row], tree.Totals{
		Rows: 1, Selected: one(state == apply.Selected), Partial: one(state == apply.Partial),
		Added: known.added, Removed: known.removed,
		Conflicts: one(unresolved && wanted),
		Guarded:   one(r.Guarded && r.Never == ""), Flagged: one(known.flagged),
	})
}

// scan learns the facts of every row in the background, a slice at a time.
func (f *filesTab) scan(from int) {
	session, rows := f.session, f.rows
	if from >= len(rows) {
		return
	}
	f.m.background(func() func() {
		var found []facts
		err := f.m.backend.reading(session, func() error {
			for began := time.Now(); from+len(found) < len(rows) && time.Since(began) < scanSlice; {
				found = append(found, readFacts(session, from+len(found)))
			}
			return nil
		})
		return func() {
			if err != nil || session != f.session {
				return
			}
			f.scanned(from, found)
			f.scan(from + len(found))
		}
	})
}

func (f *filesTab) scanned(from int, found []facts) {
	for i, fact := range found {
		if row := from + i; !f.facts[row].known {
			f.facts[row] = fact
			f.retotal(row)
		}
	}
	if f.row() < 0 {
		f.refresh()
	}
}

// readFacts leaves errors for readContent to show when the row is opened.
func readFacts(session *apply.Session, index int) facts {
	found, row := facts{known: true}, session.Rows()[index]
	if hasContent(row) {
		stat, _ := session.Stat(index)
		found.added, found.removed, found.binary = stat.Added, stat.Removed, stat.Binary
		flags, _ := session.Flags(index)
		found.flagged = len(flags) > 0
	}
	if isWork(row) && !row.Withheld {
		found.status, _ = session.Status(index)
	}
	return found
}
