// Package apply lands a sandbox's pending changes in the project, and takes
// them back, without losing the guest's work or the host's.
//
// A [Session] is a frozen view of what was pending when it was opened, with the
// user's choices. The review screen and the apply command both work through it.
// Rows are named by their index in [Session.Rows]. All methods may be called
// from several goroutines.
package apply

import (
	"time"

	"bromure/sync/change"
	"bromure/sync/internal/hostfs"
)

// Options says which sandbox to apply to which project.
type Options struct {
	Store   *change.Store
	Project string // the live project's root
	// StateDir holds each project's lock and journal. All sandboxes share it.
	StateDir string
	Progress func(step string, done, total int64)
	// Moment, if set, is recorded as the time of an apply. Applies of one moment are undone together.
	Moment time.Time
	// Watch, unless nil, is called just before an apply or an undo writes to the
	// project, and what it returns just after. Its failure is only a notice.
	Watch func() (done func() error)

	simulation hostfs.Simulation // of the project's disk
}

// Row is one line of the review: a file, a symlink, a rename, a folder that no
// other row implies, or a whole ignored folder (then Files is its count).
type Row struct {
	*change.Change
	// Tie is set on rows that land together or not at all, such as a database
	// and its journal. They share one box. It is the first one's path.
	Tie     string
	Guarded bool   // runs on the host by itself, so it starts unselected
	Label   string // why the row is guarded, or else what deserves a look
}

// State is how much of a row is selected.
type State uint8

// The states of a row's box.
const (
	Unselected State = iota
	Partial
	Selected
)

// Diff is a row's content, as hunks. It is a snapshot: after a change of
// selection, a split or an edit, ask the session for it again, which is cheap.
type Diff struct {
	Binary         bool // no hunks: not text
	TooLarge       bool // no hunks: past the size that is compared by line
	Added, Removed int
	Hunks          []Hunk
	// Old and New are the base's and the guest's text, for showing more
	// context. Line n is Old[n-1]. They are shared, and must not be changed.
	Old, New []string
	// ModeSelected is the choice for a change of mode that comes with hunks.
	ModeSelected bool
}

// Hunk is a run of changes with up to three lines of context. After a split,
// neighbours divide the context between them, so no line is in two hunks.
type Hunk struct {
	OldStart, OldLines int // OldStart is the number of the first line, from 1, even when OldLines is 0
	NewStart, NewLines int
	Lines              []Line
	Selected           bool
	Splittable         bool
	Edited             bool // Lines shows the user's version
}

// Line is one line of a hunk.
type Line struct {
	Op       byte   // ' ', '-' or '+'
	Old, New int    // line numbers from 1, or 0 on the side that lacks the line
	Text     string // with its line ending, if it has one; UTF-16 is decoded
}

// Flag marks an added line that deserves a second look.
type Flag struct {
	Line   int // as in Line.New
	Reason string
}

// Resolution settles a conflict. Edits that do not clash are merged whichever is chosen.
type Resolution uint8

// The resolutions.
const (
	Unresolved Resolution = iota // the row is held back
	Mine                         // the host's side wins
	Theirs                       // the guest's side wins
	Edited                       // the user's own text, from ResolveWith
)

// Status is how a row's selected part, or all of an unselected row, meets the project now.
type Status struct {
	Conflict   string // what clashes, or ""; it stays set once resolved
	Resolution Resolution
	Markers    bool // the conflict is between lines, so Markers works
	Merged     bool // the host changed the file too, and both edits will be kept
	Done       bool // the host already has this change
}

// Skip is a path that was not applied or undone, and why.
type Skip struct {
	Path, Reason string
}

// Result says what an apply or an undo did, or would do.
type Result struct {
	Applied []string // paths of the rows that landed, whole or in part
	Merged  []string // those among them that were merged with edits on the host
	// HeldBack was asked for and did not land, or is guarded and was not
	// named. It stays pending, and the command should exit 1.
	HeldBack []Skip
	// Skipped is ignored output and what can never be applied. It is no failure.
	Skipped []Skip
	Notices []string
}
