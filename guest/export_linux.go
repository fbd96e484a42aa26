package guest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
	"bromure/sync/change"
)

// settled is how long ago a file must have changed for its times to vouch for
// its content.
const settled = 2 * time.Second

// export sends every path of the project that may differ from the mirror, but for those in the worktrees.
func (box *sandbox) export(stream *wire.Stream, worktrees []wire.Worktree) {
	merged, mergedErr := os.OpenRoot(mergedRoot(0))
	upper, upperErr := os.OpenRoot(rootStorage(0) + "/upper")
	if err := errors.Join(mergedErr, upperErr); err != nil {
		fmt.Fprintln(os.Stderr, "bromure-guest: export:", err)
		return
	}
	defer merged.Close()
	defer upper.Close()
	project := box.setup.Roots[0].Path
	// The project's own commits go home as objects.
	walk := walker{skip: map[string]bool{".git": box.mirrored(project + "/.git")}}
	for _, worktree := range worktrees {
		if name, inside := strings.CutPrefix(worktree.Path, project+"/"); inside && worktree.Problem == "" {
			walk.skip[name] = true
		}
	}
	items := func(yield func(change.Item, error) bool) {
		walk.yield = yield
		if err := walk.changed(upper, merged, ""); err != nil && !errors.Is(err, errStopped) {
			yield(change.Item{}, err)
		}
	}
	open := func(name string) (io.ReadCloser, error) {
		return merged.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	}
	git := gitReader{box: box, indexes: map[string][]string{}}
	if err := change.Send(stream, change.Source{Items: items, Open: open, Tracked: git.tracked, Exclude: git.exclude}); err != nil {
		fmt.Fprintln(os.Stderr, "bromure-guest: export:", err)
	}
}

var errStopped = errors.New("the listing was not wanted")

// A walker turns an overlay's upper layer into items.
type walker struct {
	skip  map[string]bool
	yield func(change.Item, error) bool
}

// changed lists what the upper layer has in one folder that merges with the
// mirror's folder of the same path.
func (w *walker) changed(upper, merged *os.Root, dir string) error {
	return w.each(upper, dir, func(name string, info fs.FileInfo, item change.Item) error {
		if isWhiteout(info) {
			return w.emit(change.Item{Path: item.Path, Type: change.Absent})
		}
		if !info.IsDir() {
			return w.emit(item)
		}
		upperChild, err := upper.OpenRoot(name)
		if err != nil {
			return err
		}
		defer upperChild.Close()
		mergedChild, err := merged.OpenRoot(name)
		if err != nil {
			return err
		}
		defer mergedChild.Close()
		if item.Replaced, err = hidesLower(upperChild); err != nil {
			return err
		}
		if err := w.emit(item); err != nil {
			return err
		}
		if item.Replaced {
			return w.whole(mergedChild, item.Path)
		}
		return w.changed(upperChild, mergedChild, item.Path)
	})
}

// whole lists all that a folder holds, as a command sees it.
func (w *walker) whole(merged *os.Root, dir string) error {
	return w.each(merged, dir, func(name string, info fs.FileInfo, item change.Item) error {
		// A file that was only moved keeps the mirror's times, which say
		// nothing about what else stood at its new path before.
		item.Stamp = 0
		if err := w.emit(item); err != nil || !info.IsDir() {
			return err
		}
		child, err := merged.OpenRoot(name)
		if err != nil {
			return err
		}
		defer child.Close()
		return w.whole(child, item.Path)
	})
}

func (w *walker) each(folder *os.Root, dir string, visit func(string, fs.FileInfo, change.Item) error) error {
	listing, err := folder.Open(".")
	if err != nil {
		return err
	}
	names, err := listing.Readdirnames(-1)
	listing.Close()
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if w.skip[path.Join(dir, name)] {
			continue
		}
		info, err := folder.Lstat(name)
		if err == nil {
			item := describe(path.Join(dir, name), info)
			if item.Type == change.Folder && len(item.Path) > change.MaxFolderPath {
				item.Type = change.Special
				if err := w.emit(item); err != nil {
					return err
				}
				continue
			}
			if item.Type == change.Symlink {
				item.Target, err = folder.Readlink(name)
			}
			if err == nil {
				err = visit(name, info, item)
			}
		}
		// A running command may remove what we have just listed.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (w *walker) emit(item change.Item) error {
	if !w.yield(item, nil) {
		return errStopped
	}
	return nil
}

func describe(name string, info fs.FileInfo) change.Item {
	item := change.Item{Path: name, Type: change.Special, Mode: info.Mode()}
	switch info.Mode().Type() {
	case fs.ModeDir:
		item.Type = change.Folder
	case fs.ModeSymlink:
		item.Type = change.Symlink
	case 0:
		item.Type, item.Size, item.ModTime = change.File, info.Size(), info.ModTime().UnixNano()
		stat := info.Sys().(*syscall.Stat_t)
		if changed := time.Unix(stat.Ctim.Unix()); time.Since(changed) > settled {
			item.Stamp = uint64(changed.UnixNano()) ^ stat.Ino<<40
		}
	}
	return item
}

func isWhiteout(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev == 0
}

// hidesLower reports whether an upper folder was made afresh or moved here, so
// that the mirror's folder of the same path no longer shows through it.
func hidesLower(upper *os.Root) (bool, error) {
	folder, err := upper.Open(".")
	if err != nil {
		return false, err
	}
	defer folder.Close()
	for _, mark := range []string{"trusted.overlay.opaque", "trusted.overlay.redirect"} {
		if _, err := unix.Fgetxattr(int(folder.Fd()), mark, nil); !errors.Is(err, unix.ENODATA) {
			return err == nil, err
		}
	}
	return false, nil
}
