package fake

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"bromure/sync/change"
)

// save writes the project to the disk.
func (g *guest) save() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lower == "" || g.life.Err() != nil {
		return nil
	}
	archive := tar.NewWriter(io.NewOffsetWriter(g.disk, 0))
	return errors.Join(archive.AddFS(os.DirFS(g.dir)), archive.Close())
}

// load takes the project from the disk, or from the mirror if the disk is new.
func (g *guest) load() error {
	archive := tar.NewReader(io.NewSectionReader(g.disk, 0, math.MaxInt64))
	header, err := archive.Next()
	if errors.Is(err, io.EOF) {
		return os.CopyFS(g.dir, os.DirFS(g.lower))
	}
	for ; err == nil; header, err = archive.Next() {
		if err := unpack(filepath.Join(g.dir, header.Name), header, archive); err != nil {
			return err
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func unpack(path string, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return os.Mkdir(path, 0o755)
	}
	data, err := io.ReadAll(content)
	return errors.Join(err, os.WriteFile(path, data, header.FileInfo().Mode()))
}

// source lists every file, and every deletion at the top. The host drops what equals the mirror.
func (g *guest) source() change.Source {
	project := os.DirFS(g.dir)
	items := func(yield func(change.Item, error) bool) {
		before, _ := os.ReadDir(g.lower) // it was read at the set-up
		for _, entry := range before {
			if _, gone := fs.Stat(project, entry.Name()); gone != nil && !yield(change.Item{Path: entry.Name(), Type: change.Absent}, nil) {
				return
			}
		}
		_ = filepath.Walk(g.dir, func(path string, info fs.FileInfo, err error) error { // its errors go to yield
			var item change.Item
			switch name, _ := filepath.Rel(g.dir, path); {
			case err != nil:
			case name == ".":
				return nil
			case name == ".git":
				return fs.SkipDir
			case info.IsDir():
				item = change.Item{Path: name, Type: change.Folder, Mode: info.Mode(), Replaced: true}
			default:
				item = change.Item{Path: name, Type: change.File, Mode: info.Mode(), Size: info.Size()}
			}
			if !yield(item, err) {
				return fs.SkipAll
			}
			return nil
		})
	}
	return change.Source{Items: items, Open: func(path string) (io.ReadCloser, error) { return project.Open(path) }}
}
