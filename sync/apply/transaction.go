package apply

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"bromure/sync/internal/blob"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/hostfs"
	"bromure/sync/statefile"
)

// transaction carries out a plan under a journal.
type transaction struct {
	journal
	project *project
	tree    *hostfs.Tree
	resumed bool
	notices []string
	// whenStaged, if set, is called once nothing more is read from the plan.
	whenStaged func()
}

func (p *project) newTransaction(pl *plan, undoes string) *transaction {
	t := &transaction{project: p, tree: pl.tree}
	t.journal = journal{id: strings.ToLower(rand.Text()[:12]), store: pl.set.Store.Dir, undoes: undoes, loosened: pl.loosened, tasks: pl.tasks}
	t.entries = make([]delta.Entry, 0, len(pl.byPath))
	contested, temps := pl.contested(), 0
	for _, task := range pl.tasks {
		if task.held != "" {
			task.moves = nil
			continue
		}
		for _, move := range task.moves {
			entry, _ := pl.set.Base(move.Path)
			entry.Node = move.Before
			t.entries = append(t.entries, entry)
		}
		task.ops = make([]op, len(task.writes))
		for i, w := range task.writes {
			o := op{Step: &task.writes[i], task: task}
			clearsTheWay := w.After.Type == delta.Absent && len(contested) > 0 && within(contested, pl.folding.fold(w.Path))
			o.early = swaps(w) || clearsTheWay
			temps++
			if !modeOnly(w) {
				o.temp = path.Join(pl.lastingFolder(w.Path), fmt.Sprintf(".bromure-%s-%d", t.id, temps))
			}
			task.ops[i] = o
		}
	}
	delta.SortEntries(t.entries)
	pl.byPath = nil // to save memory
	return t
}

// swaps reports a write that a rename cannot do in one step.
func swaps(w delta.Step) bool {
	return w.Before.Type != delta.Absent && w.After.Type != delta.Absent && (makesFolder(w) || unmakesFolder(w))
}

// contested returns the folded paths at which something must go before something else can come.
func (pl *plan) contested() map[string]bool {
	paths := map[string]bool{}
	for _, t := range pl.tasks {
		if t.held == "" && len(t.writes) > 0 && (t.aliased || swaps(t.writes[0])) {
			paths[pl.folding.fold(t.path)] = true
		}
	}
	return paths
}

// lastingFolder returns the nearest folder above path that exists now and is to
// stay. Content waits there, on the same disk as its place.
func (pl *plan) lastingFolder(path string) string {
	for path = delta.Parent(path); path != ""; path = delta.Parent(path) {
		write, planned := pl.writeAt(path)
		goes := planned && unmakesFolder(write)
		if pl.above(path).Type == delta.Folder && !goes {
			break
		}
	}
	return path
}

// ops lists every write, in path order.
func (t *transaction) ops() []*op {
	ops := make([]*op, 0, len(t.tasks))
	for _, task := range t.tasks {
		for i := range task.ops {
			ops = append(ops, &task.ops[i])
		}
	}
	slices.SortFunc(ops, func(a, b *op) int { return delta.ComparePaths(a.Path, b.Path) })
	return ops
}

func (t *transaction) allHeld() bool {
	return !slices.ContainsFunc(t.tasks, func(task *task) bool { return task.held == "" })
}

func (t *transaction) run(ctx context.Context, pl *plan) error {
	if t.allHeld() {
		return nil
	}
	err := t.keepForUndo(ctx, pl)
	if err == nil {
		err = t.enter(staging)
	}
	if err == nil {
		err = t.stage(ctx, pl)
	}
	if err == nil {
		err = t.enter(staged)
	}
	if err != nil {
		// If even this fails, the journal stays for the next command.
		_ = t.rollBack()
		if ctx.Err() != nil {
			return fmt.Errorf("the %s changed nothing: %w", t.verb(), context.Cause(ctx))
		}
		return fmt.Errorf("the %s changed nothing: %w; put that right and run it again", t.verb(), err)
	}
	if t.whenStaged != nil {
		t.whenStaged()
	}
	return t.finish()
}

func (t *transaction) enter(next phase) error {
	if err := t.tree.Fault("journal", ""); err != nil {
		return err
	}
	t.phase = next
	return journalFormat.Save(t.project.journal, t.put)
}

func (t *transaction) dropJournal() error {
	if err := t.tree.Fault("journal", ""); err != nil {
		return err
	}
	statefile.DropSpare(t.project.journal)
	if err := os.Remove(t.project.journal); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A journal that came back after a power cut would be carried out again.
	return statefile.Sync(t.project.options.StateDir)
}

var errChangedMeanwhile = errors.New("it changed on the host while the changes were being written")

// concernsOnePath tells a fault that holds back one path from one, like a full
// disk, that stops everything.
func concernsOnePath(err error) bool {
	if _, torn := errors.AsType[*hostfs.TornError](err); torn {
		return false
	}
	return slices.ContainsFunc([]error{
		errChangedMeanwhile, hostfs.ErrChanged, hostfs.ErrOpenForWriting, fs.ErrPermission, fs.ErrNotExist, fs.ErrExist,
		statefile.ErrDamaged, blob.ErrMissing,
		syscall.ENOTDIR, syscall.EISDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EILSEQ, syscall.EINVAL, syscall.EWOULDBLOCK,
		syscall.EROFS, syscall.EBUSY, syscall.EXDEV, syscall.ETXTBSY, syscall.EMLINK, syscall.EFBIG, errors.ErrUnsupported,
	}, func(known error) bool { return errors.Is(err, known) })
}

// holdBackOn holds back the op's task for an error that concerns only it, and returns any other.
func (o *op) holdBackOn(err error) error {
	if err == nil || !concernsOnePath(err) {
		return err
	}
	if o.task.held == "" {
		o.task.held = plain(err)
	}
	return nil
}
