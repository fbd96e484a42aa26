package hostfs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/holes"
)

// An Overwrite puts a draft's content into an existing file, which so keeps its
// owner, its attributes and its other names.
type Overwrite struct {
	Path, Draft string
	// Old is what the file must still hold.
	Old delta.Node
	// Resumed also accepts the part of the draft that an interrupted Overwrite left.
	Resumed bool
	Mode    fs.FileMode
}

// Overwrite returns once the file is durable. It fails with ErrChanged if the file holds something else.
func (t *Tree) Overwrite(o Overwrite) error {
	draft, _, err := t.OpenFile(o.Draft)
	if err != nil {
		return err
	}
	defer draft.Close()
	file, info, err := t.openToOverwrite(o.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	keepOthersOut(file)
	sum := sha256.New()
	if _, err := io.CopyBuffer(sum, struct{ io.Reader }{file}, t.scratch()); err != nil {
		return err
	}
	intact := delta.Hash(sum.Sum(nil)) == o.Old.Hash
	if !intact && (!o.Resumed || !isPartOf(file, draft)) {
		return ErrChanged
	}
	if err := t.fill(file, draft, o, info.Mode()&specialBits); err != nil {
		return &TornError{o.Path, err}
	}
	return nil
}

// A TornError means that a file is half written, until the same Overwrite is resumed.
type TornError struct {
	Path string
	Err  error
}

func (e *TornError) Error() string { return fmt.Sprintf("write %s: %v", e.Path, e.Err) }
func (e *TornError) Unwrap() error { return e.Err }

func (t *Tree) fill(file, draft *os.File, o Overwrite, special fs.FileMode) error {
	// Emptied first, so that whatever a crash leaves can be told from a later edit.
	if err := errors.Join(file.Truncate(0), file.Sync()); err != nil {
		return err
	}
	if err := t.Fault("write", o.Path); err != nil {
		return err
	}
	if err := holes.Copy(file, draft, t.scratch()); err != nil {
		return err
	}
	// A write clears the special bits, and only the owner can set them again.
	if info, err := file.Stat(); err == nil && info.Mode() != o.Mode|special {
		_ = file.Chmod(o.Mode | special) // for anyone else the content still lands
	}
	return file.Sync()
}

// CanOverwrite says why Overwrite would fail to open the file, if it would.
func (t *Tree) CanOverwrite(path string) error {
	file, _, err := t.openToOverwrite(path)
	if err == nil {
		file.Close()
	}
	return err
}

func (t *Tree) openToOverwrite(path string) (*os.File, fs.FileInfo, error) {
	lease, err := t.Lease(path)
	if err != nil {
		return nil, nil, err
	}
	lease.Close()
	dir, name, err := t.writable("overwrite", path)
	if err != nil {
		return nil, nil, err
	}
	// The owner of a read-only file could replace it, and so may write to it.
	if mode := lease.info.Mode(); mode&0o200 == 0 && dir.Chmod(name, mode|0o200) == nil {
		defer func() { _ = dir.Chmod(name, mode) }() // a later apply shows a mode that stayed
	}
	file, err := dir.OpenFile(name, os.O_RDWR|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	if info, err := file.Stat(); err != nil || !os.SameFile(info, lease.info) {
		file.Close()
		return nil, nil, ErrChanged
	}
	return file, lease.info, nil
}

// isPartOf reports whether file is the start of draft, less any blocks that a power cut left as zeros.
func isPartOf(file, draft *os.File) bool {
	have, want := make([]byte, bufferSize), make([]byte, bufferSize)
	for offset := int64(0); ; offset += bufferSize {
		n, err := file.ReadAt(have, offset)
		if m, _ := draft.ReadAt(want[:n], offset); m < n { // a failed read is a short one
			return false
		}
		for i, b := range have[:n] {
			if b != want[i] && b != 0 {
				return false
			}
		}
		if err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}
