// Package hostfs reads and writes below one folder and follows no symlink.
//
// An os.Root alone still follows links that stay inside it, such as one into
// .git, so each folder on the way is opened, and checked, by itself.
package hostfs

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"bromure/sync/internal/delta"
)

const bufferSize = 128 << 10

// ErrChanged reports a path that changed while it was being read.
var ErrChanged = errors.New("it is being changed on the host")

// Simulation makes a Tree act like a disk that the machine does not have.
type Simulation struct {
	// Spell returns the name under which the disk finds name in dir.
	Spell func(dir *os.Root, name string) string
	// Fault is called before each write, and its error is that write's.
	Fault func(op, path string) error
	// NoExchange makes it lack the rename that swaps two names.
	NoExchange bool
}

// Tree is a folder. It is for one goroutine at a time.
type Tree struct {
	root *os.Root
	sim  Simulation

	// The folders on the way to the latest path stay open.
	names []string
	dirs  []*os.Root

	spellings      map[string]*spelling
	buffer         []byte
	lastAccess     *delta.Access
	openForWriting map[identity]bool
}

// Open opens the folder at path.
func Open(path string, sim Simulation) (*Tree, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Tree{root: root, sim: sim, spellings: map[string]*spelling{}}, nil
}

// Close releases the tree.
func (t *Tree) Close() error {
	t.Forget()
	return t.root.Close()
}

// Forget drops what is remembered of the folders, so that the next call sees
// any that were moved or swapped for links meanwhile.
func (t *Tree) Forget() {
	t.climb(0)
	clear(t.spellings)
}

func (t *Tree) climb(depth int) {
	for _, dir := range t.dirs[depth:] {
		dir.Close()
	}
	t.names, t.dirs = t.names[:depth], t.dirs[:depth]
}

func (t *Tree) scratch() []byte {
	if t.buffer == nil {
		t.buffer = make([]byte, bufferSize)
	}
	return t.buffer
}

func (t *Tree) spell(dir *os.Root, name string) string {
	if t.sim.Spell != nil {
		return t.sim.Spell(dir, name)
	}
	return name
}

// folder opens path, which is valid until the next call.
func (t *Tree) folder(path string) (*os.Root, error) {
	dir := t.root
	if path == "" {
		return dir, nil
	}
	for depth, name := range strings.Split(path, "/") {
		if depth >= len(t.names) || t.names[depth] != name {
			t.climb(depth)
			next, err := openFolder(dir, t.spell(dir, name))
			if err != nil {
				return nil, err
			}
			t.names, t.dirs = append(t.names, name), append(t.dirs, next)
		}
		dir = t.dirs[depth]
	}
	return dir, nil
}

func openFolder(parent *os.Root, name string) (*os.Root, error) {
	named, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !named.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOTDIR}
	}
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	opened, err := dir.Stat(".")
	if err == nil && !os.SameFile(named, opened) {
		err = ErrChanged
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// at returns the folder that holds path, and path's name in it.
func (t *Tree) at(path string) (*os.Root, string, error) {
	dir, err := t.folder(delta.Parent(path))
	if err != nil {
		return nil, "", err
	}
	return dir, t.spell(dir, delta.Name(path)), nil
}

func (t *Tree) lstat(path string) (fs.FileInfo, error) {
	dir, name, err := t.at(path)
	if err != nil {
		return nil, err
	}
	return dir.Lstat(name)
}

// Stat describes path, without its hash. What lies behind a link is absent.
func (t *Tree) Stat(path string) (delta.Node, error) {
	if path == "" {
		info, err := t.root.Stat(".")
		if err != nil {
			return delta.Node{}, err
		}
		return delta.Node{Type: delta.Folder, Mode: info.Mode().Perm()}, nil
	}
	info, err := t.lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return delta.Node{}, nil
	}
	if err != nil {
		return delta.Node{}, err
	}
	n := delta.Node{Type: delta.TypeOf(info.Mode())}
	switch n.Type {
	case delta.File:
		n.Mode, n.Size = info.Mode().Perm(), info.Size()
	case delta.Folder:
		n.Mode = info.Mode().Perm()
	case delta.Symlink:
		dir, name, err := t.at(path)
		if err != nil {
			return delta.Node{}, err
		}
		n.Target, err = dir.Readlink(name)
		return n, err
	}
	return n, nil
}

// Look is Stat with the hash.
func (t *Tree) Look(path string) (delta.Node, error) {
	n, err := t.Stat(path)
	if err != nil || n.Type != delta.File {
		return n, err
	}
	return t.Copy(io.Discard, path)
}

// Copy writes the file at path to w and describes what it wrote. It fails with
// ErrChanged if the file was written to or replaced meanwhile.
func (t *Tree) Copy(w io.Writer, path string) (delta.Node, error) {
	file, before, err := t.OpenFile(path)
	if err != nil {
		return delta.Node{}, err
	}
	defer file.Close()
	sum := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(sum, w), io.LimitReader(file, before.Size()+1), t.scratch())
	if err != nil {
		return delta.Node{}, err
	}
	after, err := t.lstat(path)
	if err != nil || !unchanged(before, after) || size != after.Size() {
		return delta.Node{}, ErrChanged
	}
	return delta.Node{Type: delta.File, Mode: after.Mode().Perm(), Size: size, Hash: delta.Hash(sum.Sum(nil))}, nil
}

// OpenFile opens the regular file at path for reading.
func (t *Tree) OpenFile(path string) (*os.File, fs.FileInfo, error) {
	dir, name, err := t.at(path)
	if err != nil {
		return nil, nil, err
	}
	// O_NONBLOCK, or a named pipe put in the file's place would hang the open.
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = ErrChanged
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// folderFile opens the folder at path as a file, which the caller must close.
func (t *Tree) folderFile(path string) (*os.File, error) {
	dir, err := t.folder(path)
	if err != nil {
		return nil, err
	}
	return dir.Open(".")
}

// Names lists a folder, in no order.
func (t *Tree) Names(path string) ([]string, error) {
	file, err := t.folderFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(-1)
}
