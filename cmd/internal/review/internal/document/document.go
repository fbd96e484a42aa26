// Package document is a scrolling pane of notes and diffs with a cursor.
//
// A document is indexed once, as a flat list of small entries. Folding long
// lines, comparing words and colouring syntax happen only for what is on the
// screen, so the cost of a frame does not grow with the diff.
package document

import (
	"math"

	"bromure/cmd/internal/review/internal/paint"
	"bromure/cmd/internal/review/internal/theme"
	"bromure/sync/apply"
)

// A Note is a paragraph, with a mark hanging at its left.
type Note struct {
	Mark, Text paint.Line
	Under      paint.Pen
	// Item, unless zero, makes the note a stop for the cursor, like a hunk.
	Item int
}

// A Part is some notes followed by one file's hunks, if any.
type Part struct {
	Notes []Note
	Path  string // chooses the syntax colours
	Hunks []apply.Hunk
	// Old and New are the whole file. Without them there is no more context.
	Old, New []string
	// Boxes says that the hunks can be chosen.
	Boxes bool
	// Fresh marks hunks as new, by their index.
	Fresh map[int]bool
	// Title, unless empty, replaces the line numbers above each hunk.
	Title string
	// BelowLine holds notes on added lines, by their new number.
	BelowLine map[int][]Note
	// BelowHunk holds notes on whole hunks, by their index.
	BelowHunk map[int][]Note
}

// Layout is how diffs are arranged.
type Layout struct {
	SideBySide bool
	Context    int // lines on each side of a hunk, beyond its own
}

// WholeFile is a Context that hides nothing.
const WholeFile = math.MaxInt32

// A Place says what the cursor is on.
type Place struct {
	Part   int
	Hunk   int  // negative outside hunks
	Item   int  // of a note
	Header bool // the row above a hunk
}

// A View shows one document at a time.
type View struct {
	theme         *theme.Theme
	layout        Layout
	width, height int
	query         string

	parts   []Part
	entries []entry
	notes   []Note
	digits  int
	opened  map[gap]bool

	top, cursor position

	folds   map[foldKey][]int
	changed map[lineKey]changedWords
	colours map[chunk]classes
}

// New returns an empty view.
func New(t *theme.Theme) *View {
	v := &View{theme: t, width: 80, height: 1}
	v.Show()
	return v
}

// Show starts at the top of a new document.
func (v *View) Show(parts ...Part) {
	v.parts, v.top, v.cursor = parts, position{}, position{}
	v.opened, v.folds = map[gap]bool{}, map[foldKey][]int{}
	v.changed, v.colours = map[lineKey]changedWords{}, map[chunk]classes{}
	v.index()
}

// Update replaces the document with a newer state of itself, keeping the cursor's place.
func (v *View) Update(parts ...Part) {
	v.keepPlace(func() {
		kept := map[chunk]classes{}
		for c, known := range v.colours {
			if c.source < 0 && known != nil && len(parts) == len(v.parts) {
				kept[c] = known
			}
		}
		v.parts, v.colours = parts, kept
		clear(v.changed)
		v.index()
	})
}

// Arrange sets the size and the layout.
func (v *View) Arrange(width, height int, layout Layout) {
	if width == v.width && height == v.height && layout == v.layout {
		return
	}
	v.keepPlace(func() {
		v.width, v.height = width, height
		if layout != v.layout {
			v.layout = layout
			clear(v.opened)
			v.index()
		}
	})
}

// Here says what the cursor is on.
func (v *View) Here() Place {
	e := v.entries[v.cursor.entry]
	place := Place{Part: int(e.part), Hunk: int(e.hunk), Header: e.kind == header}
	if e.kind == note {
		place.Item = v.notes[e.a].Item
	}
	return place
}

// Reveal shows the unchanged lines that the row under the cursor stands for, if it does.
func (v *View) Reveal() bool {
	e := v.entries[v.cursor.entry]
	if e.kind != hidden {
		return false
	}
	v.opened[gap{e.part, e.b}] = true
	v.index()
	v.cursor.row = 0
	return true
}

// keepPlace runs change, then puts the cursor on the same line at the same height.
func (v *View) keepPlace(change func()) {
	was, wasParts, above := v.entries[v.cursor.entry], len(v.parts), v.distance(v.top, v.cursor)
	before, after := v.numbers(was)
	change()
	at := min(v.cursor.entry, len(v.entries)-1)
	if was.kind != note {
		// Parts come and go at the start, as a conflict does.
		was.part += int32(len(v.parts) - wasParts)
		if found, ok := v.locate(was, before, after); ok {
			at = found
		}
	}
	v.cursor = position{at, min(v.cursor.row, v.rows(at)-1)}
	v.top = v.advance(v.cursor, -above)
	v.follow()
}

// locate finds the entry with these line numbers, or else the header of its hunk.
func (v *View) locate(was entry, before, after int) (at int, ok bool) {
	for i, e := range v.entries {
		switch {
		case e.part != was.part || e.kind == note:
		case e.kind == header && e.hunk == was.hunk:
			if at, ok = i, true; was.kind == header {
				return at, ok
			}
		case was.kind != header:
			if b, a := v.numbers(e); before > 0 && b == before || after > 0 && a == after {
				return i, true
			}
		}
	}
	return at, ok
}
