package apply

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"bromure/sync/internal/delta"
)

// finish takes a staged transaction to its end. It can be cut short anywhere and run again.
func (t *transaction) finish() error {
	if err := t.rollForward(); err != nil {
		return fmt.Errorf("the %s stopped part way: %w; put that right, and the next bromure command here finishes it", t.verb(), err)
	}
	return nil
}

func (t *transaction) rollForward() error {
	ops := t.ops()
	if t.resumed && t.phase < written {
		if err := t.each(slices.All(ops), func(o *op) bool { return o.temp != "" }, t.finishExchange); err != nil {
			return err
		}
	}
	// The journal records this phase's end, because on a disk that ignores
	// case a second removal of Notes.md would take the new notes.md.
	if t.phase == staged && slices.ContainsFunc(ops, func(o *op) bool { return o.early }) {
		if err := t.each(slices.Backward(ops), func(o *op) bool { return o.early }, t.vacate); err != nil {
			return err
		}
		if err := t.advance(ops, cleared); err != nil {
			return err
		}
	}
	if t.phase < written {
		if err := t.write(ops); err != nil {
			return err
		}
		if err := t.advance(ops, written); err != nil {
			return err
		}
	}
	t.tree.ForgetWriters()
	for _, o := range ops {
		if err := t.retire(o); err != nil {
			return err
		}
	}
	if err := t.setFolderModes(ops); err != nil {
		return err
	}
	if err := t.syncFolders(ops); err != nil {
		return err
	}
	if err := t.tree.Fault("commit", ""); err != nil {
		return err
	}
	if store := (delta.Store{Dir: t.store}); store.Exists() {
		commit := t.commit()
		commit.Time = t.project.options.Moment
		if err := store.Commit(commit); err != nil {
			return err
		}
	}
	return t.dropJournal()
}

// write makes every path final. What cannot be taken back comes last.
func (t *transaction) write(ops []*op) error {
	removesLate := func(o *op) bool { return o.After.Type == delta.Absent && !o.early }
	for _, step := range []struct {
		order iter.Seq2[int, *op]
		picks func(*op) bool
		do    func(*op) error
	}{
		{slices.All(ops), func(o *op) bool { return o.After.Type != delta.Absent && (!o.inPlace || o.linked) }, t.place},
		{slices.All(ops), func(o *op) bool { return removesLate(o) && o.Before.Type != delta.Folder }, t.vacate},
		{slices.All(ops), func(o *op) bool { return o.inPlace }, t.overwrite},
		{slices.Backward(ops), func(o *op) bool { return removesLate(o) && o.Before.Type == delta.Folder }, t.vacate},
	} {
		if err := t.each(step.order, step.picks, step.do); err != nil {
			return err
		}
		holdTogether(t.tasks)
		for _, o := range slices.Backward(ops) {
			if o.task.held == "" {
				continue
			}
			if err := o.holdBackOn(t.takeBack(o)); err != nil {
				return err
			}
		}
	}
	t.keepFoldersOfFailures()
	return nil
}

func (t *transaction) each(ops iter.Seq2[int, *op], picks func(*op) bool, do func(*op) error) error {
	for _, o := range ops {
		if o.task.held == "" && picks(o) {
			t.tree.Forget()
			if err := o.holdBackOn(do(o)); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance makes the writes so far durable, and then says so in the journal.
func (t *transaction) advance(ops []*op, next phase) error {
	if err := t.syncFolders(ops); err != nil {
		return err
	}
	return t.enter(next)
}

func (t *transaction) syncFolders(ops []*op) error {
	folders := map[string]bool{}
	for _, o := range ops {
		folders[delta.Parent(o.Path)], folders[delta.Parent(cmp.Or(o.temp, o.Path))] = true, true
	}
	// Deepest first: a file's new name must be durable before the loss of its temporary one.
	deepestFirst := slices.SortedFunc(maps.Keys(folders), func(a, b string) int { return delta.ComparePaths(b, a) })
	return t.tree.Sync(deepestFirst, len(folders) > syncEachUpTo)
}

// keepFoldersOfFailures keeps in base the folders above what could not be removed.
func (t *transaction) keepFoldersOfFailures() {
	staying := map[string]bool{}
	for _, task := range t.tasks {
		for _, move := range task.moves {
			if task.held != "" && move.Before.Type != delta.Absent {
				markAbove(staying, move.Path)
			}
		}
	}
	for _, task := range t.tasks {
		if task.held == "" && staying[task.path] && slices.ContainsFunc(task.moves, unmakesFolder) {
			task.held = "some of what the folder holds was not applied"
		}
	}
}

// setFolderModes gives the folders among ops their modes, and the loosened ones theirs back, deepest first.
func (t *transaction) setFolderModes(ops []*op) error {
	last := map[string]*op{}
	for _, folder := range t.loosened {
		if host, err := t.tree.Stat(folder.Path); err == nil && sameButForUmask(host, folder.After) {
			last[folder.Path] = &op{Step: &delta.Step{Path: folder.Path, After: folder.Before}, task: &task{}}
		}
	}
	for _, o := range ops {
		if o.task.held == "" && o.After.Type == delta.Folder {
			last[o.Path] = o
		}
	}
	for _, path := range slices.Backward(slices.SortedFunc(maps.Keys(last), delta.ComparePaths)) {
		if err := last[path].holdBackOn(t.tree.Chmod(path, last[path].After.Mode)); err != nil {
			return err
		}
	}
	return nil
}
