package delta

import (
	"slices"

	"bromure/sync/internal/codec"
)

// The files in a store's folder.
const (
	resultFile   = "result"
	baseFile     = "base"
	heldFile     = "held"
	incomingFile = "incoming" // the edits of an intake that is under way
	arrivedFile  = "arrived"  // empty; the next base and result are complete
	nextSuffix   = ".next"
	packsFolder  = "packs"
	writersLock  = "write.lock" // held alone to replace base or result, and shared to read both
	readersLock  = "read.lock"  // shared by everyone who relies on the packs
)

var (
	resultFormat   = codec.Format{Name: "result", Version: 1}
	baseFormat     = codec.Format{Name: "base", Version: 2, Spared: true}
	heldFormat     = codec.Format{Name: "held", Version: 1}
	incomingFormat = codec.Format{Name: "incoming", Version: 1}
)

// Entry is one path of a delta. It carries the mirror's own state of the path,
// so that working out what is pending never reads the mirror.
type Entry struct {
	Path        string
	Lower, Node Node
	Stamp       uint64 // the guest's token for this content
	Traits
}

// Result is the latest export.
type Result struct {
	Entries []Entry  // in ComparePaths order
	Wanted  []string // ignored output that the user asked to fetch
}

// Step takes one path from one state to another.
type Step struct {
	Path          string
	Before, After Node
}

// Unit is a change that landed as a whole: what was written on the host, and
// how base moved. The two differ where the host had edits of its own.
type Unit struct {
	Writes, Moves []Step
	// Removed is the access of the file or folder that a write took away.
	Removed *Access
	// Together is the same, and not empty, for units that are undone all or not at all.
	Together string
}

// Record is one apply, as undo needs it.
type Record struct {
	ID    string
	Time  int64 // nanoseconds since 1970
	Units []Unit
	// Tried is set once an undo has had to leave these units.
	Tried bool
}

// base is what has been accepted. It shares a file with the history so that
// the two change together.
type base struct {
	entries []Entry // in ComparePaths order
	history []Record
	last    string // the ID of the latest commit
}

func (r *Result) put(e *codec.Encoder) {
	codec.PutList(e, r.Entries, PutEntry)
	codec.PutList(e, r.Wanted, (*codec.Encoder).String)
}

func (r *Result) get(d *codec.Decoder) {
	r.Entries = codec.GetList(d, GetEntry)
	r.Wanted = codec.GetList(d, (*codec.Decoder).String)
}

func (b *base) put(e *codec.Encoder) {
	codec.PutList(e, b.entries, PutEntry)
	codec.PutList(e, b.history, func(e *codec.Encoder, r Record) {
		e.String(r.ID)
		e.Int(r.Time)
		codec.PutList(e, r.Units, PutUnit)
		e.Bool(r.Tried)
	})
	e.String(b.last)
}

func (b *base) get(d *codec.Decoder) {
	b.entries = codec.GetList(d, GetEntry)
	b.history = codec.GetList(d, func(d *codec.Decoder) Record {
		return Record{d.String(), d.Int(), codec.GetList(d, GetUnit), d.Version >= 2 && d.Bool()}
	})
	b.last = d.String()
}

// PutEntry encodes x.
func PutEntry(e *codec.Encoder, x Entry) {
	e.String(x.Path)
	PutNode(e, x.Lower)
	PutNode(e, x.Node)
	e.Uint(x.Stamp)
	e.Bool(x.Ignored)
	e.Bool(x.LeftOut)
	e.Bool(x.Withheld)
	e.Bool(x.Setuid)
	e.String(x.Never)
	e.Int(int64(len(x.Group)))
	e.Int(x.Files)
	e.Int(x.Bytes)
}

// GetEntry decodes what PutEntry wrote.
func GetEntry(d *codec.Decoder) Entry {
	x := Entry{Path: d.String(), Lower: GetNode(d), Node: GetNode(d), Stamp: d.Uint()}
	x.Traits = Traits{
		Ignored: d.Bool(), LeftOut: d.Bool(), Withheld: d.Bool(), Setuid: d.Bool(), Never: d.String(),
		Group: x.Path[:d.Below(uint64(len(x.Path))+1)], Files: d.Int(), Bytes: d.Int(),
	}
	return x
}

// PutStep encodes s.
func PutStep(e *codec.Encoder, s Step) {
	e.String(s.Path)
	PutNode(e, s.Before)
	PutNode(e, s.After)
}

// GetStep decodes what PutStep wrote.
func GetStep(d *codec.Decoder) Step { return Step{d.String(), GetNode(d), GetNode(d)} }

// PutUnit encodes u.
func PutUnit(e *codec.Encoder, u Unit) {
	codec.PutList(e, u.Writes, PutStep)
	codec.PutList(e, u.Moves, PutStep)
	PutAccess(e, u.Removed)
	e.String(u.Together)
}

// GetUnit decodes what PutUnit wrote, in a base or a journal.
func GetUnit(d *codec.Decoder) Unit {
	u := Unit{Writes: codec.GetList(d, GetStep), Moves: codec.GetList(d, GetStep)}
	if slices.Equal(u.Writes, u.Moves) {
		u.Moves = u.Writes // to save memory
	}
	if d.Version >= 2 {
		u.Removed, u.Together = GetAccess(d), d.String()
	}
	return u
}
