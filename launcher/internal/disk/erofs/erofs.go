// Package erofs turns streams of files into a read-only disk image for the
// guest. No name from a stream ever reaches the host's file system, so it needs
// no root, and it keeps owners, modes and names that differ only in case.
package erofs

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// FS is the image's file system, as mount(2) names it.
const FS = "erofs"

// Bounds on one image, whose input may be hostile.
const (
	maxBytes   = 16 << 30
	maxEntries = 1_000_000
	maxName    = 255
	maxPath    = 4095
	maxLinks   = 40
	maxDepth   = 256
)

// A Builder holds a tree of files: names in memory, and content in one unnamed
// scratch file. Several goroutines may add to it at once.
//
// Names are slash-separated and relative to the image's root. Symlinks among a
// name's folders are followed within the image, and missing folders are made.
type Builder struct {
	spool    *os.File
	reserved atomic.Int64

	mu      sync.Mutex
	root    *node
	entries int
}

type node struct {
	mode     fs.FileMode
	uid, gid int
	modTime  time.Time
	offset   int64 // of a file's content in the spool
	size     int64
	target   string
	children map[string]*node
}

func newFolder() *node {
	return &node{mode: fs.ModeDir | 0o755, modTime: time.Unix(0, 0), children: map[string]*node{}}
}

// New returns an empty Builder whose scratch file is on the disk of scratchDir.
func New(scratchDir string) (*Builder, error) {
	spool, err := os.CreateTemp(scratchDir, "spool-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(spool.Name()); err != nil {
		spool.Close()
		return nil, err
	}
	return &Builder{spool: spool, root: newFolder()}, nil
}

// Close frees the scratch file.
func (b *Builder) Close() error { return b.spool.Close() }

// AddTar adds a tar stream's entries. If edit is not nil it sees each header
// first, may change it, and returns false to leave the entry out.
func (b *Builder) AddTar(stream io.Reader, edit func(*tar.Header) bool) error {
	return EachEntry(stream, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag == tar.TypeXGlobalHeader || (edit != nil && !edit(header)) {
			return nil
		}
		return b.Add(header, content)
	})
}

// EachEntry calls visit for each entry of a tar stream, until either fails.
func EachEntry(stream io.Reader, visit func(*tar.Header, io.Reader) error) error {
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(header, archive)
		}
		if err != nil {
			return err
		}
	}
}

// Add adds a file, folder, symlink or hard link, replacing what has that name.
// A folder merges with an existing folder, or with a symlink to one. A hard
// link becomes a copy. Only a file reads content, for header.Size bytes.
func (b *Builder) Add(header *tar.Header, content io.Reader) error {
	if err := b.add(header, content); err != nil {
		return fmt.Errorf("add %.200q to the disk image: %w", header.Name, err)
	}
	return nil
}

func (b *Builder) add(header *tar.Header, content io.Reader) error {
	if err := checkName(header.Name); err != nil {
		return err
	}
	permissions := header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky)
	added := &node{mode: permissions, uid: header.Uid, gid: header.Gid, modTime: header.ModTime}
	if added.modTime.Unix() < 0 {
		added.modTime = time.Unix(0, 0)
	}
	switch header.Typeflag {
	case tar.TypeReg:
		if err := b.store(added, header.Size, content); err != nil {
			return err
		}
	case tar.TypeDir:
		added.mode, added.children = permissions|fs.ModeDir, map[string]*node{}
	case tar.TypeSymlink:
		if header.Linkname == "" || len(header.Linkname) > maxPath {
			return errors.New("the link's target is empty or too long")
		}
		added.mode, added.target = fs.ModeSymlink|fs.ModePerm, header.Linkname
	case tar.TypeLink:
		original, err := b.find(header.Linkname, false)
		if err != nil || original.mode.IsDir() {
			return fmt.Errorf("it links to %.200q, which is not an earlier file", header.Linkname)
		}
		added = &original
		// The copy takes room in the image.
		if _, err := b.reserve(added.size); err != nil {
			return err
		}
	default:
		return errors.New("it is not a file, folder or link")
	}
	return b.place(clean(header.Name), added)
}

func (b *Builder) reserve(size int64) (offset int64, err error) {
	if size >= 0 && size <= maxBytes {
		if end := b.reserved.Add(size); end <= maxBytes {
			return end - size, nil
		}
	}
	return 0, fmt.Errorf("the image would exceed %d GiB", maxBytes>>30)
}

func (b *Builder) store(file *node, size int64, content io.Reader) (err error) {
	if file.offset, err = b.reserve(size); err != nil || size == 0 {
		return err
	}
	file.size, err = io.CopyN(io.NewOffsetWriter(b.spool, file.offset), content, size)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (b *Builder) place(name string, added *node) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries >= maxEntries {
		return fmt.Errorf("the image would have more than %d entries", maxEntries)
	}
	if added.mode.IsDir() {
		if existing, err := b.walk(name, true, false); err == nil && existing.mode.IsDir() {
			added.children = existing.children
			*existing = *added
			return nil
		}
	} else if name == "/" {
		return errors.New("the root must be a folder")
	}
	parent, err := b.walk(path.Dir(name), true, true)
	if err != nil {
		return err
	}
	if !parent.mode.IsDir() {
		return errNotFolder
	}
	parent.children[path.Base(name)] = added
	b.entries++
	return nil
}

// AddFile adds a file that root owns.
func (b *Builder) AddFile(name string, mode fs.FileMode, data []byte) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(mode.Perm()), Size: int64(len(data)), ModTime: time.Now()}
	return b.Add(header, bytes.NewReader(data))
}

// AddFolder adds a folder that root owns.
func (b *Builder) AddFolder(name string) error {
	return b.Add(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755, ModTime: time.Now()}, nil)
}

// AddSymlink adds a symlink.
func (b *Builder) AddSymlink(name, target string) error {
	return b.Add(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, ModTime: time.Now()}, nil)
}

// Remove removes a name and all below it, if it is there.
func (b *Builder) Remove(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	name = clean(name)
	if parent, err := b.walk(path.Dir(name), true, false); err == nil {
		delete(parent.children, path.Base(name))
	}
}

func clean(name string) string { return path.Clean("/" + name) }

func checkName(name string) error {
	if len(name) > maxPath || strings.ContainsRune(name, 0) {
		return errors.New("the name is too long or holds a NUL")
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == ".." {
			return errors.New(`the name has a ".." part`)
		}
		if err := checkPart(part); err != nil {
			return err
		}
	}
	return nil
}

var errNotFolder = errors.New("one of its folders is a file")

// find returns a copy, which is safe to read without the lock but for its children.
func (b *Builder) find(name string, follow bool) (node, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	found, err := b.walk(clean(name), follow, false)
	if err != nil {
		return node{}, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return *found, nil
}

// walk resolves a name as the guest will. It follows a final symlink if follow
// is set, and makes missing folders if create is.
func (b *Builder) walk(name string, follow, create bool) (*node, error) {
	trail := []*node{b.root}
	links := 0
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		here := trail[len(trail)-1]
		switch {
		case part == "" || part == ".":
			continue
		case !here.mode.IsDir():
			return nil, errNotFolder
		case part == "..":
			trail = trail[:max(len(trail)-1, 1)]
			continue
		}
		if create && len(trail) > maxDepth {
			return nil, fmt.Errorf("it lies more than %d folders deep", maxDepth)
		}
		next := here.children[part]
		if next == nil {
			if !create {
				return nil, fs.ErrNotExist
			}
			if err := checkPart(part); err != nil {
				return nil, err
			}
			next = newFolder()
			here.children[part] = next
			b.entries++
		}
		if next.target == "" || (rest == "" && !follow) {
			trail = append(trail, next)
			continue
		}
		if links++; links > maxLinks {
			return nil, errors.New("too many levels of symlinks")
		}
		if path.IsAbs(next.target) {
			trail = trail[:1]
		}
		rest = next.target + "/" + rest
	}
	return trail[len(trail)-1], nil
}

func checkPart(part string) error {
	if len(part) > maxName {
		return fmt.Errorf("a part of the name is longer than %d bytes", maxName)
	}
	return nil
}
