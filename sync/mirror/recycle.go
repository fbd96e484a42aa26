package mirror

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"bromure/sync/statefile"
)

// recycle completes the generation in work, which holds only what changed, with
// the tree of the unleased generation old. That costs a rename for each change,
// where linking would cost one for each file. All that can fill the disk has
// been written by now, and old stops being a generation before it is touched.
func recycle(old, work string, top *node) error {
	scrap := filepath.Join(work, "scrap")
	tree, changes := filepath.Join(scrap, shareName), filepath.Join(work, shareName)
	if err := os.Rename(old, scrap); err != nil {
		return err
	}
	if err := statefile.Sync(filepath.Dir(old)); err != nil {
		return err
	}
	if err := moveChanges(top, changes, tree); err != nil {
		return err
	}
	if err := os.Rename(changes, filepath.Join(scrap, "changes")); err != nil {
		return err
	}
	if err := os.Rename(tree, changes); err != nil {
		return err
	}
	return removeTree(scrap)
}

// moveChanges turns the folder tree, which holds n.old, into n.
func moveChanges(n *node, changes, tree string) error {
	if err := moveEntries(n, changes, tree); err != nil {
		return err
	}
	for i := range n.children {
		if child := &n.children[i]; child.changed && child.isFolder() && child.old != nil {
			if err := moveChanges(child, changes+"/"+child.name, tree+"/"+child.name); err != nil {
				return err
			}
		}
	}
	return nil
}

func moveEntries(n *node, changes, tree string) error {
	from, err := openPath(changes, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(from)
	to, err := openPath(tree, unix.O_DIRECTORY|unix.O_NOFOLLOW)
	if err != nil {
		return err
	}
	defer unix.Close(to)
	if err := unix.Fchmod(to, 0o700); err != nil {
		return err
	}
	for i := range n.old.children {
		name := n.old.children[i].name
		if child := n.child(name); child == nil || child.old == nil {
			if err := removeAt(to, name); err != nil {
				return err
			}
		}
	}
	for i := range n.children {
		// A file is replaced, never rewritten: other generations may link to it.
		if child := &n.children[i]; child.changed && (!child.isFolder() || child.old == nil) {
			if err := unix.Renameat(from, child.name, to, child.name); err != nil {
				return err
			}
		}
	}
	return nil
}
