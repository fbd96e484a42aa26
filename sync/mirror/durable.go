package mirror

import (
	"path/filepath"

	"bromure/sync/statefile"
)

// syncEachUpTo is the most paths that are synced one by one. Beyond it one flush
// of the whole disk is quicker, though it waits for others' writes too.
const syncEachUpTo = 256

// sync makes the generation in work durable, so that a power cut leaves it whole or not at all.
func (b *builder) sync(work string, described []string) error {
	paths := append(described, work, b.share)
	var collect func(n *node, path string)
	collect = func(n *node, path string) {
		for i := 0; i < len(n.children) && len(paths) <= syncEachUpTo; i++ {
			child := &n.children[i]
			if child.kind == kindSymlink || !child.changed && (b.recycling || !child.isFolder()) {
				continue
			}
			paths = append(paths, filepath.Join(path, child.name))
			collect(child, filepath.Join(path, child.name))
		}
	}
	collect(b.scan.top, b.share)
	// A copy has its file's mode, and so may be closed even to its owner.
	if len(paths) <= syncEachUpTo && statefile.Sync(paths...) == nil {
		return nil
	}
	return syncDisk(work)
}
