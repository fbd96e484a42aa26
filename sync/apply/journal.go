package apply

import (
	"io/fs"
	"slices"

	"bromure/sync/internal/codec"
	"bromure/sync/internal/delta"
)

var journalFormat = codec.Format{Name: "journal", Version: 2, Spared: true}

// phase is how far a transaction has come. Every step can be repeated.
type phase uint8

const (
	staging phase = iota // new content is being written under temporary names; rolls back
	staged               // from here on, it rolls forward
	cleared              // what stood in the way of new paths is gone
	written              // every path is final; what they replaced has yet to go, and base to move
)

// journal is all that is needed to finish an apply or an undo, even after its
// sandbox has been discarded.
type journal struct {
	id       string
	store    string // the folder of the sandbox's changes
	undoes   string // the record that this takes back
	phase    phase
	loosened []delta.Step
	tasks    []*task // in path order
	// entries are base's for the tasks' paths, in path order. After commit they are those that moved.
	entries []delta.Entry
}

// op is one write, as it is carried out.
type op struct {
	*delta.Step
	task *task
	// temp is where the new state waits, and where the old one then does.
	temp  string
	state opState
	early bool // what is there must go before any new path is made
	// inPlace is set if the content goes into the file that is there, and so replaces none.
	inPlace bool
	// linked is set if temp is another name of the file that is moved here.
	linked bool
}

type opState uint8

const (
	untouched opState = iota
	vacated           // the old state is gone
	placed
)

// now is what the transaction has left at the path.
func (o *op) now() delta.Node {
	return [...]delta.Node{untouched: o.Before, vacated: {}, placed: o.After}[o.state]
}

// aside is where a file waits that must go before a folder can take its place.
func (o *op) aside() string {
	if o.After.Type == delta.Absent {
		return o.temp
	}
	return o.temp + "-old"
}

// draft is where the content waits that goes into a file in place.
func (o *op) draft() string {
	if o.linked {
		return o.temp + "-new"
	}
	return o.temp
}

// grant records the mode that the host gives the path. Base still gets the guest's.
func (o *op) grant(mode fs.FileMode) {
	if o.After.Mode != mode {
		o.task.moves = slices.Clone(o.task.moves) // which may share the writes' memory
		o.After.Mode = mode
	}
}

func (j *journal) put(e *codec.Encoder) {
	e.String(j.id)
	e.String(j.store)
	e.String(j.undoes)
	e.Uint(uint64(j.phase))
	codec.PutList(e, j.loosened, delta.PutStep)
	codec.PutList(e, j.tasks, putTask)
	codec.PutList(e, j.entries, delta.PutEntry)
}

func putTask(e *codec.Encoder, t *task) {
	e.String(t.label)
	e.String(t.path)
	e.String(t.held)
	e.String(t.together)
	codec.PutList(e, t.ops, func(e *codec.Encoder, o op) {
		delta.PutStep(e, *o.Step)
		e.String(o.temp)
		e.Uint(uint64(o.state))
		e.Bool(o.early)
		e.Bool(o.inPlace)
		e.Bool(o.linked)
	})
	codec.PutList(e, t.moves, delta.PutStep)
	delta.PutAccess(e, t.removed)
	if e.Bool(t.original != nil); t.original != nil {
		delta.PutUnit(e, *t.original)
	}
}

func (j *journal) get(d *codec.Decoder) {
	j.id, j.store, j.undoes, j.phase = d.String(), d.String(), d.String(), phase(d.Below(uint64(written)+1))
	j.loosened = codec.GetList(d, delta.GetStep)
	if d.Version == 1 {
		j.tasks = codec.GetList(d, j.getTaskOfVersion1)
		delta.SortEntries(j.entries)
		return
	}
	j.tasks = codec.GetList(d, getTask)
	j.entries = codec.GetList(d, delta.GetEntry)
}

func getTask(d *codec.Decoder) *task {
	t := &task{label: d.String(), path: d.String(), held: d.String(), together: d.String()}
	t.ops = codec.GetList(d, func(d *codec.Decoder) op {
		return op{new(delta.GetStep(d)), t, d.String(), opState(d.Below(uint64(placed) + 1)), d.Bool(), d.Bool(), d.Bool()}
	})
	t.moves, t.removed = codec.GetList(d, delta.GetStep), delta.GetAccess(d)
	if d.Bool() {
		t.original = new(delta.GetUnit(d))
	}
	return t
}

// getTaskOfVersion1 leaves removals and folders with no temporary name.
func (j *journal) getTaskOfVersion1(d *codec.Decoder) *task {
	t := &task{label: d.String(), path: d.String(), held: d.String()}
	t.ops = codec.GetList(d, func(d *codec.Decoder) op {
		o := op{Step: new(delta.GetStep(d)), task: t, temp: d.String(), early: d.Bool()}
		switch now := delta.GetNode(d); {
		case now == o.Before:
		case now.Type == delta.Absent:
			o.state = vacated
		default:
			o.state = placed
		}
		return o
	})
	t.moves = codec.GetList(d, delta.GetStep)
	j.entries = append(j.entries, codec.GetList(d, delta.GetEntry)...)
	if original := delta.GetUnit(d); j.undoes != "" {
		t.original = &original
	}
	return t
}

func (j *journal) verb() string {
	if j.undoes != "" {
		return "undo"
	}
	return "apply"
}

// commit is how base and the history move for what was really written.
func (j *journal) commit() delta.Commit {
	c := delta.Commit{ID: j.id, Undoes: j.undoes}
	if j.undoes == "" {
		c.Units = make([]delta.Unit, 0, len(j.tasks))
	}
	moved := make([]bool, len(j.entries))
	for _, t := range j.tasks {
		unit := t.landed()
		happened := len(unit.Writes)+len(unit.Moves) > 0
		for _, move := range t.moves {
			i, found := delta.Search(j.entries, move.Path)
			if found && happened {
				moved[i] = true
			}
			if found && t.held == "" {
				j.entries[i].Node = move.After
			}
		}
		if j.undoes == "" && happened {
			c.Units = append(c.Units, unit)
		} else if t.held != "" && t.original != nil {
			c.Units = append(c.Units, *t.original)
		}
	}
	c.Entries = j.entries[:0]
	for i := range j.entries {
		if moved[i] {
			c.Entries = append(c.Entries, j.entries[i])
		}
	}
	j.entries = c.Entries
	return c
}

// landed is what a task has done.
func (t *task) landed() delta.Unit {
	unit := delta.Unit{Removed: t.removed, Together: t.together}
	for i := range t.ops {
		if o := &t.ops[i]; o.state != untouched {
			unit.Writes = append(unit.Writes, delta.Step{Path: o.Path, Before: o.Before, After: o.now()})
		}
	}
	if slices.Equal(unit.Writes, t.writes) {
		unit.Writes = t.writes // to save memory
	}
	if t.held == "" {
		unit.Moves = t.moves
	}
	return unit
}
