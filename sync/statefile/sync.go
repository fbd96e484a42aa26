// Package statefile is how bromure writes a file that a later bromure must read.
//
// A [Format] gives a file its version and encoding, and replaces it in one step that
// outlasts a power cut. A reader gets [ErrNewer] or [ErrDamaged], never a guess.
//
// A file that nothing else could replace is written with a checksum, and has a spare
// beside it. A reader that finds the file damaged reads the spare.
package statefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// syncsAtOnce lets a file system serve many syncs with one commit.
const syncsAtOnce = 32

// Sync makes the content of files, and the names in folders, durable.
func Sync(paths ...string) error {
	var group errgroup.Group
	group.SetLimit(syncsAtOnce)
	for _, path := range paths {
		group.Go(func() error {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			return errors.Join(file.Sync(), file.Close())
		})
	}
	return group.Wait()
}

// SyncTree syncs dir with all the files and folders in it, but not its own name.
func SyncTree(dir string) error {
	var paths []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		return err
	}
	return Sync(paths...)
}

// MkdirAll makes a private folder and its parents, and syncs the names that it made.
func MkdirAll(dir string) error {
	var parents []string
	for missing := dir; missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		if _, err := os.Stat(missing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(missing))
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return Sync(parents...)
}

// RemoveWhere removes the entries of dir that picks chooses, with all that they hold.
// A folder that cannot be listed has none.
func RemoveWhere(dir string, picks func(name string) bool) (err error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if picks(entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
