package apply

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/hostfs"
)

// No file is overwritten or removed in one step. It is moved to a temporary
// name and looked at there, and goes only once every path is final. So a write
// by another program, however it is timed, is in a file that can be put back.

// displace calls move, which takes the op's old state to temp, and then checks what it took.
func (t *transaction) displace(o *op, temp string, move, moveBack func() error) error {
	intact := func() bool {
		n, err := t.tree.Look(temp)
		return err == nil && n == o.Before
	}
	if o.Before.Type == delta.File {
		lease, err := t.tree.Lease(o.Path)
		if err != nil {
			return err
		}
		defer lease.Close()
		intact = func() bool { return lease.Covers(temp) }
	}
	if host, err := t.tree.Look(o.Path); err != nil || host != o.Before {
		return cmp.Or(err, errChangedMeanwhile)
	}
	if err := move(); err != nil || intact() {
		return err
	}
	return cmp.Or(moveBack(), errChangedMeanwhile)
}

// vacate takes away what the plan found at the path, if that is still what is there.
func (t *transaction) vacate(o *op) error {
	host, err := t.tree.Stat(o.Path)
	switch {
	case err != nil, host.Type == delta.Absent:
	case host.Type != o.Before.Type:
		err = errChangedMeanwhile
	case host.Type == delta.Folder:
		if err = t.tree.Remove(o.Path); errors.Is(err, fs.ErrExist) && !o.early {
			return nil // a file has just been put in the folder, which stays for it
		}
	default:
		t.ensureTemp(o)
		err = t.displace(o, o.aside(),
			func() error { return t.tree.Rename(o.Path, o.aside()) },
			func() error { return t.tree.Rename(o.aside(), o.Path) })
	}
	if err == nil {
		o.state = vacated
	}
	return err
}

// ensureTemp names a temporary file for an op of a version 1 journal.
func (t *transaction) ensureTemp(o *op) {
	if o.temp == "" {
		o.temp = fmt.Sprintf(".bromure-%s-%x", t.id, sha256.Sum256([]byte(o.Path)))
	}
}

// place puts the new state at the path, if what the plan found is still there.
func (t *transaction) place(o *op) error {
	host, err := t.tree.Stat(o.Path)
	if err == nil && host.Type == delta.File && (t.resumed || host.Size == o.After.Size) {
		host, err = t.tree.Look(o.Path)
	}
	switch {
	case err != nil:
	case host == o.After, o.linked && t.resumed && t.isGone(o.temp):
	case host.Type == delta.Folder && o.After.Type == delta.Folder:
		// Its mode is set last, since it may shut us out.
		if o.Before.Type == delta.Folder && host.Mode != o.Before.Mode && host.Mode != o.Before.Mode|0o700 {
			err = errChangedMeanwhile
		}
	case host.Type != o.now().Type, modeOnly(*o.Step) && host != o.Before:
		err = errChangedMeanwhile
	case modeOnly(*o.Step):
		err = t.tree.Chmod(o.Path, o.After.Mode)
	case o.temp == "":
		_, err = t.tree.Mkdir(o.Path, hostfs.Rights{Mode: o.After.Mode})
	case t.resumed && !t.stillStaged(o):
		err = errChangedMeanwhile
	case host.Type == delta.Absent:
		err = t.tree.Rename(o.temp, o.Path)
	default:
		exchange := func() error { return t.tree.Exchange(o.temp, o.Path) }
		err = t.displace(o, o.temp, exchange, exchange)
	}
	if err == nil {
		o.state = placed
	}
	return err
}

func (t *transaction) isGone(path string) bool {
	n, err := t.tree.Stat(path)
	return err == nil && n.Type == delta.Absent
}

// staged is the state that the op's temp was made with.
func (o *op) staged() delta.Node {
	if o.linked {
		return o.task.ops[1].Before
	}
	return o.After
}

// stillStaged checks a temp after a crash, since when anything may have happened to it.
func (t *transaction) stillStaged(o *op) bool {
	waiting, err := t.tree.Look(o.temp)
	return err == nil && delta.SameContent(waiting, o.staged()) && (waiting.Type == delta.Folder || waiting == o.staged())
}

func (t *transaction) finishExchange(o *op) error { return t.tree.FinishExchange(o.temp, o.Path) }

// overwrite puts the new content into the file that is there.
func (t *transaction) overwrite(o *op) error {
	old := o.Before
	if o.linked {
		old = o.staged()
	}
	host, err := t.tree.Look(o.Path)
	if err != nil {
		return err
	}
	if host != o.After {
		if draft, err := t.tree.Look(o.draft()); err != nil || !delta.SameContent(draft, o.After) {
			return cmp.Or(err, errChangedMeanwhile)
		}
		err = t.tree.Overwrite(hostfs.Overwrite{Path: o.Path, Draft: o.draft(), Old: old, Resumed: t.resumed, Mode: o.After.Mode})
	}
	if err == nil {
		o.state = placed
	}
	return err
}

// takeBack reverses an op of a task that cannot land whole. What it cannot
// reverse is recorded as written, for undo.
func (t *transaction) takeBack(o *op) error {
	t.tree.Forget()
	if t.resumed {
		t.inferState(o)
	}
	if o.state == placed && (!o.inPlace || o.linked) && o.After.Type != delta.Folder {
		if err := t.unplace(o); err != nil {
			return err
		}
	}
	if o.state != vacated || o.Before.Type == delta.Folder || t.isGone(o.aside()) {
		return nil
	}
	err := t.tree.Rename(o.aside(), o.Path)
	if err == nil {
		o.state = untouched
	}
	return err
}

// inferState finds out what a process that crashed had done of an op.
func (t *transaction) inferState(o *op) {
	if o.state == placed || o.temp == "" || o.inPlace && !o.linked || o.After.Type == delta.Folder {
		return
	}
	host, err := t.tree.Look(o.Path)
	switch {
	case err != nil:
	case o.After.Type == delta.Absent:
		if host.Type == delta.Absent && !t.isGone(o.aside()) {
			o.state = vacated
		}
	case host == o.staged() && !t.stillStaged(o):
		o.state = placed
	}
}

func (t *transaction) unplace(o *op) error {
	if host, err := t.tree.Look(o.Path); err != nil || host != o.staged() {
		return err
	}
	var err error
	state := untouched
	switch {
	case modeOnly(*o.Step):
		err = t.tree.Chmod(o.Path, o.Before.Mode)
	case t.stillStaged(o):
		// The host had come to the same state by itself.
	case o.Before.Type == delta.Absent:
		err = t.tree.Rename(o.Path, o.temp)
	case o.early:
		state, err = vacated, t.tree.Rename(o.Path, o.temp)
	default:
		err = t.tree.Exchange(o.temp, o.Path)
	}
	if err == nil {
		o.state = state
	}
	return err
}

// retire removes an op's temporary files, unless one holds what nobody has kept.
func (t *transaction) retire(o *op) error {
	if o.temp == "" {
		return nil
	}
	temps := []string{o.temp}
	if o.early && o.aside() != o.temp {
		temps = append(temps, o.aside())
	}
	if o.inPlace && o.linked {
		temps = append(temps, o.draft())
	}
	for _, temp := range temps {
		if err := t.retireOne(o, temp); err != nil && !concernsOnePath(err) {
			return err
		}
	}
	return nil
}

func (t *transaction) retireOne(o *op, temp string) error {
	n, err := t.tree.Stat(temp)
	if err != nil || n.Type == delta.Absent {
		return err
	}
	// Only a name that stood in the project can have been written to.
	stoodInProject := !o.inPlace && !o.task.ops[0].linked
	if n.Type != delta.File || !stoodInProject {
		return t.tree.Remove(temp)
	}
	lease, err := t.tree.Lease(temp)
	if errors.Is(err, hostfs.ErrOpenForWriting) {
		return t.rescue(o, temp)
	}
	if err == nil {
		defer lease.Close()
		n, err = t.tree.Look(temp)
	}
	if err == nil && !delta.SameContent(n, o.Before) && !delta.SameContent(n, o.After) {
		return t.rescue(o, temp)
	}
	return t.tree.Remove(temp)
}

// savedSuffix ends the name under which a version of the user's is left beside its file.
const savedSuffix = ".bromure-saved"

// freeName returns a name for a saved version of the file at path.
func freeName(tree *hostfs.Tree, file string, planned func(string) bool) string {
	const longestStem = 200
	dir, name := path.Split(file)
	stem := dir + name[:min(len(name), longestStem)] + savedSuffix
	for n, saved := 2, stem; ; n, saved = n+1, fmt.Sprint(stem, "-", n) {
		if taken, err := tree.Stat(saved); err != nil || taken.Type == delta.Absent && !planned(saved) {
			return saved
		}
	}
}

func (t *transaction) rescue(o *op, temp string) error {
	saved := freeName(t.tree, path.Join(delta.Parent(temp), delta.Name(o.Path)), func(string) bool { return false })
	err := t.tree.Rename(temp, saved)
	if err == nil {
		t.notices = append(t.notices, fmt.Sprintf("another program wrote to %q as it was being replaced; that version is in %q", o.Path, saved))
	}
	return err
}
