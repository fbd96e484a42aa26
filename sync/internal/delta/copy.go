package delta

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"bromure/sync/statefile"
)

// CopyTo makes dir a store with the same base and result, and nothing to undo.
// The two share their packs, which never change.
func (s *Set) CopyTo(dir string) error {
	if s.lock == nil {
		return nil
	}
	copied := Store{Dir: dir}
	if err := statefile.MkdirAll(copied.path(packsFolder)); err != nil {
		return err
	}
	packs, err := os.ReadDir(s.Store.path(packsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, pack := range packs {
		if name := filepath.Join(packsFolder, pack.Name()); filepath.Ext(name) != ".draft" {
			if err := os.Link(s.Store.path(name), copied.path(name)); err != nil {
				return err
			}
		}
	}
	if err := statefile.Sync(copied.path(packsFolder)); err != nil {
		return err
	}
	incoming, err := s.Store.Incoming()
	if err == nil && len(incoming) > 0 {
		err = copied.Expect(incoming)
	}
	if err != nil {
		return err
	}
	b := base{entries: s.base.entries}
	return errors.Join(baseFormat.Save(copied.path(baseFile), b.put), copied.SaveResult(s.Result))
}
