package apply

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/hostfs"
)

// syncEachUpTo is the most files that are synced one by one. Beyond it one
// flush of the whole disk is quicker, though it waits for others' writes too.
const syncEachUpTo = 16

// stage makes all that is new under temporary names, which takes the space that
// the apply needs before any file of the project is touched.
func (t *transaction) stage(ctx context.Context, pl *plan) error {
	for _, folder := range t.loosened {
		// If the user may not, the writes in it fail, and say so.
		if err := t.tree.Chmod(folder.Path, folder.After.Mode); err != nil && !concernsOnePath(err) {
			return err
		}
	}
	ops := slices.DeleteFunc(t.ops(), func(o *op) bool { return o.temp == "" || o.After.Type == delta.Absent || o.task.held != "" })
	s := stager{transaction: t, ctx: ctx, plan: pl, durable: len(ops) <= syncEachUpTo, movedFrom: t.movedFolders()}
	folders := map[string]bool{}
	for n, o := range ops {
		t.project.options.progress("Writing", int64(n), int64(len(ops)))
		if err := o.holdBackOn(s.stage(o)); err != nil {
			return err
		}
		folders[delta.Parent(o.temp)] = true
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	holdTogether(t.tasks)
	return t.tree.Sync(slices.Sorted(maps.Keys(folders)), !s.durable)
}

type stager struct {
	*transaction
	ctx     context.Context
	plan    *plan
	durable bool // each file is synced as it is made
	// movedFrom has the folder that each renamed one was.
	movedFrom map[string]string
}

// movedFolders pairs each folder that goes with the one that its files move to.
func (t *transaction) movedFolders() map[string]string {
	gone, movedFrom := map[string]bool{}, map[string]string{}
	for _, task := range t.tasks {
		if len(task.writes) == 1 && task.writes[0].Before.Type == delta.Folder && task.writes[0].After.Type == delta.Absent {
			gone[task.writes[0].Path] = true
		}
	}
	for _, task := range t.tasks {
		if len(task.writes) != 2 || t.undoes != "" {
			continue
		}
		for to, from := task.writes[0].Path, task.writes[1].Path; delta.Name(to) == delta.Name(from) && gone[delta.Parent(from)]; {
			to, from = delta.Parent(to), delta.Parent(from)
			movedFrom[to] = from
		}
	}
	return movedFrom
}

func (s stager) stage(o *op) error {
	if o.After.Type == delta.Symlink {
		err := s.tree.Symlink(o.temp, o.After.Target)
		s.tree.Adopt(o.temp, o.Path)
		return err
	}
	rights, model, err := s.rightsFor(o)
	if err != nil {
		return err
	}
	if o.After.Type == delta.Folder {
		granted, err := s.tree.Mkdir(o.temp, rights)
		return s.granted(o, rights, granted, err)
	}
	if linked, err := s.link(o, rights.Like, model); linked || err != nil {
		return err
	}
	granted, err := s.create(o.temp, o.After, rights)
	if err != nil {
		return err
	}
	// Only the file itself has its other names, or an owner that the user cannot give.
	if model == o.Path && (rights.Like.Linked || granted.Unlike) {
		err := s.tree.CanOverwrite(o.Path)
		o.inPlace = err == nil
		if o.inPlace || rights.Like.Linked {
			return err
		}
	}
	return s.granted(o, rights, granted, nil)
}

// rightsFor returns the access that a new state is to have, and the host's file that has it now, if any.
func (s stager) rightsFor(o *op) (rights hostfs.Rights, model string, err error) {
	rights = hostfs.Rights{Mode: o.After.Mode, Defaults: s.undoes == ""}
	switch source := o.task.ops[len(o.task.ops)-1]; {
	case o.After.Type == delta.File && o.Before.Type == delta.File:
		model = o.Path
	case o.After.Type == delta.File && source.Before.Type == delta.File:
		model = source.Path
	case o.After.Type == delta.Folder && s.movedFrom[o.Path] != "":
		model = s.movedFrom[o.Path]
	case s.plan.copies[o.Path] != "":
		model = s.plan.copies[o.Path]
	case o.task.original != nil:
		rights.Like = o.task.original.Removed
	}
	if model != "" {
		rights.Like, err = s.tree.Access(model)
	}
	return rights, model, err
}

func (s stager) create(path string, n delta.Node, rights hostfs.Rights) (hostfs.Granted, error) {
	content, err := s.plan.open(n)
	if err != nil {
		return hostfs.Granted{}, err
	}
	defer content.Close()
	granted, err := s.tree.Create(path, rights, cancellable{s.ctx, content}, s.durable)
	if concernsOnePath(err) {
		// Half of a file would later pass for another program's work.
		_ = s.tree.Remove(path)
	}
	return granted, err
}

func (s stager) granted(o *op, rights hostfs.Rights, granted hostfs.Granted, err error) error {
	if err != nil {
		return err
	}
	o.grant(granted.Mode)
	if rights.Like == nil {
		s.tree.Adopt(o.temp, o.temp)
	}
	return nil
}

// link stages a file that has other names as one more of them: a file that is
// moved, or one that an undo brings back.
func (s stager) link(o *op, access *delta.Access, model string) (linked bool, err error) {
	if access == nil || !access.Linked || model == o.Path || s.plan.copies[o.Path] != "" {
		return false, nil
	}
	if model == "" {
		return s.linkBack(o, access.Link)
	}
	if s.tree.Link(model, o.temp) != nil {
		return false, nil
	}
	o.linked = true
	if o.task.ops[1].Before == o.After {
		return true, nil
	}
	o.inPlace = true
	if _, err := s.create(o.draft(), o.After, hostfs.Rights{Mode: 0o600}); err != nil {
		return true, err
	}
	return true, s.tree.CanOverwrite(model)
}

// linkBack reports false if the file has been changed under another name.
func (s stager) linkBack(o *op, link string) (bool, error) {
	if link == "" || s.tree.LinkIn(filepath.Join(s.plan.set.Store.LinksDir(), link), o.temp) != nil {
		return false, nil
	}
	if now, err := s.tree.Look(o.temp); err == nil && now == o.After {
		return true, nil
	}
	return false, s.tree.Remove(o.temp)
}

// rollBack ends a transaction that has touched no file of the project.
func (t *transaction) rollBack() error {
	// The journal may say staged already, and must not once the content is gone.
	if t.phase != staging {
		if err := t.dropJournal(); err != nil {
			return err
		}
	}
	for _, o := range t.ops() {
		if o.temp == "" || o.After.Type == delta.Absent {
			continue
		}
		// The journal does not say yet which of them have a second name.
		for _, temp := range []string{o.temp, o.temp + "-new"}[:len(o.task.ops)] {
			if err := t.tree.Remove(temp); err != nil && !concernsOnePath(err) {
				return err
			}
		}
	}
	if err := t.setFolderModes(nil); err != nil {
		return err
	}
	if err := t.syncFolders(t.ops()); err != nil {
		return err
	}
	return t.dropJournal()
}
