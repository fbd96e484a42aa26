package boot

import (
	"errors"
	"os"
	"path/filepath"

	"bromure/launcher/internal/disk/sparse"
)

// cloneDisk makes path a clone of the packed disk, which it unpacks once, beside
// the pack. It reports false where the two folders cannot share blocks.
func cloneDisk(packed, path string, clone func(source, target string) error) bool {
	if clone == nil {
		return false
	}
	template := packed + ".raw"
	pack, err := os.Stat(packed)
	if err != nil {
		return false
	}
	// The template takes the pack's time, and any write to it would change that.
	if info, err := os.Stat(template); err != nil || !info.ModTime().Equal(pack.ModTime()) {
		draft, err := os.CreateTemp(filepath.Dir(packed), ".draft")
		if err != nil {
			return false
		}
		defer os.Remove(draft.Name())
		err = errors.Join(sparse.Unpack(packed, draft), draft.Sync(), draft.Close(), os.Chtimes(draft.Name(), pack.ModTime(), pack.ModTime()))
		if err != nil || os.Rename(draft.Name(), template) != nil {
			return false
		}
	}
	return clone(template, path) == nil
}
