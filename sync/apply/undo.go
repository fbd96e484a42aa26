package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"bromure/sync/internal/delta"
)

// ErrNothingToUndo is returned by Undo when the apply no longer stands.
var ErrNothingToUndo = errors.New("nothing of this sandbox has been applied, so there is nothing to undo")

// Applied is one apply that can be undone.
type Applied struct {
	ID   string
	Time time.Time
	// Tried is set once an undo has had to leave a part of it.
	Tried bool
}

// Standing lists the applies that can be undone, oldest first.
func Standing(options Options) ([]Applied, error) {
	_, history, err := options.store().Accepted()
	standing := make([]Applied, len(history))
	for i, record := range history {
		standing[i] = Applied{record.ID, time.Unix(0, record.Time), record.Tried}
	}
	return standing, err
}

// An UndoRequest says what to take back.
type UndoRequest struct {
	// ID names the apply. Without one it is the latest.
	ID string
	// Force also takes back a file whose later edits clash with the undo. The file as it was is left beside it.
	Force bool
	// What the project's Others have applied since stays.
	Others []Other
}

// Other is another store of changes to the same project.
type Other struct {
	Sandbox string
	Options
}

// Undo takes an apply back and makes its changes pending again. Edits made since
// are kept. A file in which they clash with the undo is held back, and stays in
// the apply for another try.
func Undo(ctx context.Context, options Options, request UndoRequest) (Result, error) {
	return options.exclusively(ctx, func(p *project) (Result, error) { return p.undo(ctx, request) })
}

func (project *project) undo(ctx context.Context, request UndoRequest) (Result, error) {
	set, err := project.options.store().OpenAnyway()
	if err != nil {
		return Result{}, err
	}
	defer set.Close()
	set.TrimResult()
	history := set.History()
	at := slices.IndexFunc(history, func(r delta.Record) bool { return r.ID == request.ID })
	if request.ID == "" {
		at = len(history) - 1
	}
	if at < 0 {
		return Result{}, ErrNothingToUndo
	}
	p, err := newPlanner(project.options, set)
	if err != nil {
		return Result{}, err
	}
	defer p.close()
	u := undoPlanner{planner: p, record: history[at], force: request.Force}
	defer u.readLaterApplies(request.Others)()
	pl := p.arrange(u.tasks(), map[string]bool{})
	t := project.newTransaction(pl, u.record.ID)
	if t.allHeld() && !u.record.Tried {
		err = set.Store.Commit(delta.Commit{ID: t.id, Undoes: u.record.ID, Units: u.record.Units})
	} else {
		t.whenStaged = set.Forget
		err = t.run(ctx, pl)
	}
	if err != nil {
		return Result{}, err
	}
	return resultOf(t.tasks, t.notices).With(Result{Notices: slices.Concat(pl.notices, u.savedNotices(), set.Notices())}), nil
}

// An undoPlanner reverses one record.
type undoPlanner struct {
	*planner
	record delta.Record
	force  bool
	// later holds what other sandboxes have applied since, by path.
	later  map[string][]laterMove
	saved  []*task
	writes map[string]*delta.Step // the record's, once they are needed
}

type laterMove struct {
	sandbox string
	delta.Step
}

// readLaterApplies passes over a store that cannot be read, since an undo must not depend on it.
func (u *undoPlanner) readLaterApplies(others []Other) (release func()) {
	u.later = map[string][]laterMove{}
	for _, other := range others {
		standing, _ := Standing(other.Options)
		if len(standing) == 0 || standing[len(standing)-1].Time.UnixNano() < u.record.Time {
			continue
		}
		set, err := other.store().OpenAnyway()
		if err != nil {
			continue
		}
		u.others = append(u.others, set)
		for _, record := range set.History() {
			for _, unit := range record.Units {
				for _, move := range unit.Moves {
					if record.Time >= u.record.Time {
						u.later[move.Path] = append(u.later[move.Path], laterMove{other.Sandbox, move})
					}
				}
			}
		}
	}
	return func() {
		for _, set := range u.others {
			set.Close()
		}
	}
}

func (u *undoPlanner) tasks() (tasks []*task) {
	above := map[string]bool{}
	var foldersOnly []*task
	for i := range u.record.Units {
		for _, unit := range separate(&u.record.Units[i]) {
			j := reverse(unit)
			if j.before.Type == delta.Absent || j.after.Type == delta.Absent {
				foldersOnly = append(foldersOnly, j.task)
			}
			for _, j := range append(u.merge(j), j) {
				tasks = append(tasks, j.planned())
			}
			for _, steps := range [...][]delta.Step{unit.Writes, unit.Moves} {
				for _, step := range steps {
					markAbove(above, step.Path)
				}
			}
		}
	}
	// A folder that comes or goes with its content gets no line of its own.
	for _, t := range foldersOnly {
		if above[t.path] {
			t.label = ""
		}
	}
	return tasks
}

const clashesWithUndo = "it was changed since the apply, in a way that the undo would lose; --force takes it back, and keeps your version beside it"

// merge resolves a reversed job, and returns any others that must land with it.
func (u *undoPlanner) merge(j *job) (more []*job) {
	if len(j.original.Writes) > 0 {
		if u.force {
			j.settlement.how = Theirs
		}
		u.look(j)
		u.findDatabase(j, u.sides)
		more = u.resolveAny(j)
	}
	switch {
	case j.status.Conflict == "":
	case !u.force:
		j.held = clashesWithUndo
	case j.held == "":
		for _, forced := range append(slices.Clone(more), j) {
			more = append(more, u.saveMine(forced)...)
		}
	}
	if j.held == "" {
		j.held = u.takesFromAnother(j)
	}
	u.rebase(j)
	return more
}

// sides is a path's state as the apply left it, and as it found it.
func (u *undoPlanner) sides(path string) (before, after delta.Node) {
	if u.writes == nil {
		u.writes = map[string]*delta.Step{}
		for _, unit := range u.record.Units {
			for i := range unit.Writes {
				u.writes[unit.Writes[i].Path] = &unit.Writes[i]
			}
		}
	}
	if write := u.writes[path]; write != nil {
		return write.After, write.Before
	}
	entry, _ := u.set.Base(path)
	return entry.Node, entry.Node
}

// saveMine returns jobs that copy what a forced job replaces, to a name beside it.
func (u *undoPlanner) saveMine(j *job) (copies []*job) {
	for _, write := range j.writes {
		hasContent := write.Before.Type == delta.File || write.Before.Type == delta.Symlink
		if !hasContent || modeOnly(write) {
			continue
		}
		j.together = cmp.Or(j.together, j.path)
		saved := &job{task: &task{path: u.savedName(write.Path), together: j.together}, after: write.Before}
		u.copies[saved.path] = write.Path
		saved.write(saved.path, delta.Node{}, write.Before)
		if write.Before.Type == delta.File {
			u.onHost[write.Before.Hash] = write.Path
		}
		copies, u.saved = append(copies, saved), append(u.saved, saved.task)
	}
	return copies
}

// savedName is in the nearest folder that the undo does not remove.
func (u *undoPlanner) savedName(file string) string {
	folder := delta.Parent(file)
	for ; folder != ""; folder = delta.Parent(folder) {
		if now, then := u.sides(folder); now.Type == then.Type {
			break
		}
	}
	return freeName(u.tree, path.Join(folder, delta.Name(file)), func(name string) bool {
		return slices.ContainsFunc(u.saved, func(t *task) bool { return t.path == name })
	})
}

func (u *undoPlanner) savedNotices() (notices []string) {
	for _, t := range u.saved {
		if t.held == "" {
			notices = append(notices, fmt.Sprintf("your version of %q is now %q", u.copies[t.path], t.path))
		}
	}
	return notices
}

// takesFromAnother says why a job must wait if it would take away what another sandbox has applied since.
func (u *undoPlanner) takesFromAnother(j *job) string {
	for _, write := range j.writes {
		for _, later := range u.later[write.Path] {
			if write.Before.Type == delta.Folder || write.After.Type == delta.Folder {
				continue // its content decides
			}
			if write.Before.Type == delta.File {
				u.onHost[write.Before.Hash] = write.Path
			}
			if u.includes(write.Before, later.Step) && !u.includes(write.After, later.Step) {
				return fmt.Sprintf("sandbox %s has applied the same change since; undo that first", later.sandbox)
			}
		}
	}
	return ""
}

// includes reports whether a state already has a step's change.
func (u *undoPlanner) includes(state delta.Node, step delta.Step) bool {
	merged, agree := u.mergeStored(step.Before, state, step.After)
	return agree && sameButForUmask(merged, state)
}

// rebase fits a job's moves to base as it is now. Base has moved if the guest
// was given the host's edits since, and these must not become pending.
func (u *undoPlanner) rebase(j *job) {
	if len(j.moves) == 2 && j.moves[0].After.Type == delta.Absent && j.moves[1].Before.Type == delta.Absent {
		// The edits follow a renamed file back to its old name.
		renamed, _ := u.set.Base(j.moves[0].Path)
		if merged, agree := u.mergeStored(j.moves[0].Before, renamed.Node, j.moves[1].After); agree {
			j.moves[1].After = merged
		}
	}
	for i := range j.moves {
		move := &j.moves[i]
		now, known := u.set.Base(move.Path)
		if !known || now.Node == move.Before {
			continue
		}
		if merged, agree := u.mergeStored(move.Before, now.Node, move.After); agree {
			move.After = merged
		}
		move.Before = now.Node
	}
}

// separate divides a rename that overwrote a file, since each of its paths has
// its own earlier content to get back.
func separate(unit *delta.Unit) []*delta.Unit {
	if len(unit.Writes) < 2 || unit.Writes[0].Before.Type == delta.Absent {
		return []*delta.Unit{unit}
	}
	half, together := len(unit.Moves)/2, cmp.Or(unit.Together, unit.Writes[0].Path)
	return []*delta.Unit{
		{Writes: unit.Writes[:1], Moves: unit.Moves[:half], Together: together},
		{Writes: unit.Writes[1:], Moves: unit.Moves[half:], Together: together, Removed: unit.Removed},
	}
}

func reverse(unit *delta.Unit) *job {
	j := &job{task: &task{original: unit, together: unit.Together}}
	for _, move := range unit.Moves {
		j.moves = append(j.moves, delta.Step{Path: move.Path, Before: move.After, After: move.Before})
	}
	// With no write to take back, only base moves.
	steps := unit.Writes
	if len(steps) == 0 {
		steps = unit.Moves
	}
	step := steps[0]
	j.path, j.before, j.after = step.Path, step.After, step.Before
	if len(unit.Writes) == 2 {
		j.from, j.path, j.after = step.Path, unit.Writes[1].Path, unit.Writes[1].Before
	}
	if len(unit.Moves) > 0 || unit.Together == "" {
		j.label = j.path
	}
	return j
}
