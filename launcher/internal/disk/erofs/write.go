package erofs

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	goerofs "github.com/erofs/go-erofs"
)

// Write writes the tree as it stands to a new, uncompressed image file, or
// leaves no file. It does not sync. The Builder stays usable.
func (b *Builder) Write(file string) (err error) {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := out.Close(); err == nil {
			err = closeErr
		}
		if err != nil {
			os.Remove(file)
		}
	}()
	buffered := bufferedFile{bufio.NewWriterSize(out, 1<<20), out}
	image := goerofs.Create(buffered, goerofs.WithBuildTime(0, 0))
	if err := image.CopyFrom(b.Files()); err != nil {
		return err
	}
	if err := image.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

type bufferedFile struct {
	*bufio.Writer
	file *os.File
}

func (f bufferedFile) Seek(offset int64, whence int) (int64, error) {
	if err := f.Flush(); err != nil {
		return 0, err
	}
	return f.file.Seek(offset, whence)
}

// Files is a view of the tree, for fs.ReadFile, fs.ReadDir, fs.Stat, fs.Lstat,
// fs.ReadLink and fs.WalkDir.
func (b *Builder) Files() fs.FS { return view{b} }

type view struct{ *Builder }

func (v view) Open(name string) (fs.File, error) {
	found, err := v.find(name, true)
	if err != nil {
		return nil, err
	}
	return openFile{io.NewSectionReader(v.spool, found.offset, found.size), info{path.Base(name), found}}, nil
}

func (v view) Lstat(name string) (fs.FileInfo, error) {
	found, err := v.find(name, false)
	if err != nil {
		return nil, err
	}
	return info{path.Base(name), found}, nil
}

func (v view) ReadLink(name string) (string, error) {
	found, err := v.find(name, false)
	if err == nil && found.target == "" {
		err = &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return found.target, err
}

func (v view) ReadDir(name string) ([]fs.DirEntry, error) {
	folder, err := v.find(name, true)
	if err != nil {
		return nil, err
	}
	if !folder.mode.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: errors.New("not a folder")}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	var entries []fs.DirEntry
	for _, child := range slices.Sorted(maps.Keys(folder.children)) {
		entries = append(entries, fs.FileInfoToDirEntry(info{child, *folder.children[child]}))
	}
	return entries, nil
}

type openFile struct {
	*io.SectionReader
	info info
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f openFile) Close() error               { return nil }

type info struct {
	name string
	node node
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.node.size }
func (i info) Mode() fs.FileMode  { return i.node.mode }
func (i info) ModTime() time.Time { return i.node.modTime }
func (i info) IsDir() bool        { return i.node.mode.IsDir() }

// Sys hands the owner and the time to the image writer.
func (i info) Sys() any {
	stat := &goerofs.Stat{UID: uint32(i.node.uid), GID: uint32(i.node.gid), Mtime: uint64(i.node.modTime.Unix()), Nlink: 1}
	if i.IsDir() {
		stat.Nlink = 2
		for _, child := range i.node.children {
			if child.mode.IsDir() {
				stat.Nlink++
			}
		}
	}
	return stat
}
