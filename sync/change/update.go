package change

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"

	"bromure/sync/internal/delta"
)

// The exchange that sends the host's edits in, encoded as an export is:
//
//	host:  (tagItem, old item, its hash, new item, the new file's bytes)..., tagEnd
//	guest: for each, 1 if it was made and 0 if not

// draftName is where an edit waits, beside its place in the guest. No export lists it.
const draftName = ".bromure-incoming"

func (e encoder) node(path string, n Node) error {
	return e.item(Item{Path: path, Type: n.Type, Mode: n.Mode, Size: n.Size, Target: n.Target})
}

func (d *decoder) node() (path string, n Node) {
	if d.tag(tagItem) == tagEnd {
		return "", n
	}
	item := d.item()
	return item.Path, Node{Type: item.Type, Mode: item.Mode, Size: item.Size, Target: item.Target}
}

// Update makes, in the guest's copy of the project, the edits that
// [Store.TakeIn] sends. It passes over a path that a running command has
// changed since the export. What it makes belongs to uid and gid.
func Update(rw io.ReadWriter, project *os.Root, uid, gid int) error {
	in := &decoder{r: bufio.NewReaderSize(rw, 32<<10)}
	var made []byte
	for {
		var e delta.Step
		if e.Path, e.Before = in.node(); e.Path == "" {
			break
		}
		copy(e.Before.Hash[:], in.string("a hash's length", sha256.Size))
		if _, e.After = in.node(); in.err != nil {
			break
		}
		content := &io.LimitedReader{R: in.r, N: e.After.Size}
		if makeEdit(project, e, content, uid, gid) == nil {
			made = append(made, 1)
		} else {
			made = append(made, 0)
		}
		_, _ = io.CopyN(io.Discard, content, math.MaxInt64) // the next read meets the same error
	}
	if in.err != nil {
		return in.err
	}
	_, err := rw.Write(append(made, tagEnd))
	return err
}

var errMovedOn = errors.New("it has changed since the export")

// makeEdit takes a step, if its Before is what stands at the path.
func makeEdit(project *os.Root, e delta.Step, content io.Reader, uid, gid int) error {
	draft := path.Join(path.Dir(e.Path), draftName)
	// Usually there is no draft to remove. One that a crash left would keep its folder from being removed.
	_ = project.Remove(draft)
	_ = project.Remove(path.Join(e.Path, draftName))
	if e.After.Type == File || e.After.Type == Symlink {
		// Written first, so that the check comes as late as it can.
		defer func() { _ = project.Remove(draft) }() // it is gone once it has been renamed
		if err := writeDraft(project, draft, e.After, content); err != nil {
			return err
		}
		if err := project.Lchown(draft, uid, gid); err != nil {
			return err
		}
	}
	if !stands(project, e.Path, e.Before) {
		return errMovedOn
	}
	switch {
	case e.After.Type == Absent:
		return project.Remove(e.Path)
	case e.After.Type != Folder:
		return project.Rename(draft, e.Path)
	case e.Before.Type == Absent:
		if err := errors.Join(project.Mkdir(e.Path, 0o700), project.Lchown(e.Path, uid, gid)); err != nil {
			return err
		}
	}
	return project.Chmod(e.Path, e.After.Mode)
}

func writeDraft(project *os.Root, name string, n Node, content io.Reader) error {
	if n.Type == Symlink {
		return project.Symlink(n.Target, name)
	}
	file, err := project.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, content, n.Size)
	return errors.Join(err, file.Chmod(n.Mode), file.Close())
}

// stands reports whether n, apart from its mode, is what the project has at name.
func stands(project *os.Root, name string, n Node) bool {
	info, err := project.Lstat(name)
	switch {
	case err != nil:
		return n.Type == Absent && errors.Is(err, fs.ErrNotExist)
	case n.Type == Symlink:
		target, err := project.Readlink(name)
		return err == nil && target == n.Target
	case n.Type == File && info.Mode().IsRegular() && info.Size() == n.Size:
		file, err := project.Open(name)
		if err != nil {
			return false
		}
		defer file.Close()
		sum := sha256.New()
		_, err = io.Copy(sum, file)
		return err == nil && [sha256.Size]byte(sum.Sum(nil)) == n.Hash
	}
	return n.Type == Folder && info.IsDir()
}
