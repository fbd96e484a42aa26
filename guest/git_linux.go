package guest

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
	"bromure/sync/change"
)

// PID 1 reads git's files itself, because starting git would add much to every export.

// outsideDir is where a pristine command sees what was written outside the project.
const outsideDir = "/outside"

// locate returns the root that holds a path of the workspace, and the path within it.
func (box *sandbox) locate(path string) (root int, below string, found bool) {
	roots := box.setup.Roots
	for _, i := range slices.Backward(byPathLength(roots)) {
		if rest, ok := strings.CutPrefix(path+"/", roots[i].Path+"/"); ok {
			return i, rest, true
		}
	}
	return 0, "", false
}

// ours returns where PID 1 sees a path of the workspace.
func (box *sandbox) ours(path string) string {
	if root, below, found := box.locate(path); found {
		return filepath.Join(mergedRoot(root), below)
	}
	return filepath.Join(systemStorage, "upper", path)
}

// inShare calls read with the mirror's own version of a path of the workspace.
func (box *sandbox) inShare(path string, read func(path string) error) error {
	root, below, found := box.locate(path)
	if !found {
		return fs.ErrNotExist
	}
	return box.asMounter(box.setup.Share, func() error { return read(filepath.Join(shareDir, box.setup.Roots[root].Name, below)) })
}

func (box *sandbox) mirrored(path string) bool {
	return box.inShare(path, func(path string) error {
		_, err := os.Lstat(path)
		return err
	}) == nil
}

// readRegular returns nothing for anything else, which could block.
func readRegular(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := os.ReadFile(path) // what cannot be read counts as empty
	return content
}

// follow returns the path that a pointer file of git's holds, or "".
func (box *sandbox) follow(file string) string {
	target := strings.TrimPrefix(strings.TrimRight(string(readRegular(box.ours(file))), "\r\n"), "gitdir: ")
	if target == "" || filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(file), target)
}

// gitDir returns the git folder of a work tree, or "" if the folder is not the top of one.
func (box *sandbox) gitDir(workTree string) string {
	if info, err := os.Stat(box.ours(workTree + "/.git")); err == nil && info.IsDir() {
		return workTree + "/.git"
	}
	return box.follow(workTree + "/.git")
}

// surveyGit reports whether anything may have been committed, so that the host
// can skip asking git, and finds the worktrees that were made here.
func (box *sandbox) surveyGit() (refsTouched bool, worktrees []wire.Worktree) {
	for i, root := range box.setup.Roots {
		upper := rootStorage(i) + "/upper"
		top := upper
		if i == 0 {
			top += "/.git"
		}
		_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error { // the callback returns no failure
			if err != nil {
				return nil
			}
			switch base := entry.Name(); {
			case entry.IsDir() && (strings.HasSuffix(base, "refs") || base == "reftable"):
				refsTouched = true
				return fs.SkipDir
			case entry.IsDir() && base == "objects" && filepath.Base(filepath.Dir(name)) != "worktrees":
				return fs.SkipDir
			case base == "HEAD" || base == "packed-refs":
				refsTouched = true
			case base == "gitdir" && filepath.Base(filepath.Dir(filepath.Dir(name))) == "worktrees":
				if worktree, ok := box.worktreeOf(root.Path + strings.TrimPrefix(filepath.Dir(name), upper)); ok {
					worktrees = append(worktrees, worktree)
				}
			}
			return nil
		})
	}
	if len(worktrees) > wire.MaxWorktrees {
		worktrees = worktrees[:wire.MaxWorktrees]
		worktrees[wire.MaxWorktrees-1].Problem = fmt.Sprintf("the sandbox has more than %d worktrees", wire.MaxWorktrees)
	}
	return refsTouched, worktrees
}

// worktreeOf reports false for a worktree that is gone, or whose files an export lists anyway.
func (box *sandbox) worktreeOf(gitDir string) (wire.Worktree, bool) {
	w := wire.Worktree{GitDir: gitDir, Path: filepath.Dir(box.follow(gitDir + "/gitdir"))}
	if filepath.IsAbs(w.Path) && !exists(box.ours(w.Path)) && !box.mirrored(gitDir) {
		w.Path = cmp.Or(box.findMoved(gitDir), w.Path)
	}
	root, _, inRoot := box.locate(w.Path)
	mirrored := inRoot && root == 0 && box.mirrored(gitDir)
	if !filepath.IsAbs(w.Path) || mirrored {
		return w, false
	}
	if w.View = w.Path; !inRoot {
		w.View = outsideDir + w.Path
	}
	if !exists(box.ours(w.Path)) {
		w.Problem = "it is in memory, not on the sandbox's disk, and goes when the VM does"
		return w, box.workspace != nil && box.workspace.do(func() error { return unix.Access(w.Path, unix.F_OK) }) == nil
	}
	if own := box.gitDir(box.setup.Roots[0].Path); filepath.Dir(filepath.Dir(gitDir)) != cmp.Or(box.follow(own+"/commondir"), own) {
		w.Problem = "it is a submodule's; resume the sandbox, and commit it there"
	}
	return w, true
}

// findMoved looks for a worktree that was moved without telling git.
func (box *sandbox) findMoved(gitDir string) (found string) {
	for upper, place := range map[string]string{rootStorage(0) + "/upper": box.setup.Roots[0].Path, systemStorage + "/upper": ""} {
		_ = filepath.WalkDir(upper, func(name string, entry fs.DirEntry, err error) error { // the callback returns no failure
			switch path := place + strings.TrimPrefix(name, upper); {
			case err != nil:
			case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
				return fs.SkipDir
			case entry.Name() == ".git" && box.follow(path) == gitDir:
				found = filepath.Dir(path)
				return fs.SkipAll
			}
			return nil
		})
	}
	return found
}

// A gitReader answers one export's questions.
type gitReader struct {
	box *sandbox
	// indexes holds what each work tree tracks, sorted, by its path in the project.
	indexes map[string][]string
}

func (g gitReader) tracked(path string) (found []string) {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		index := g.index(dir)
		below := strings.TrimPrefix(path, dir+"/")
		if _, exact := slices.BinarySearch(index, below); exact {
			found = append(found, path)
		}
		at, _ := slices.BinarySearch(index, below+"/")
		for ; at < len(index) && strings.HasPrefix(index[at], below+"/"); at++ {
			found = append(found, filepath.Join(dir, index[at]))
		}
		if dir == "." {
			return found
		}
	}
}

// index is empty unless the guest has written it, since the host knows what the mirror's tracks.
func (g gitReader) index(dir string) []string {
	paths, known := g.indexes[dir]
	if known {
		return paths
	}
	gitDir := g.box.gitDir(filepath.Join(g.box.setup.Roots[0].Path, dir))
	if root, below, found := g.box.locate(gitDir); found && exists(filepath.Join(rootStorage(root), "upper", below, "index")) {
		paths = change.IndexPaths(readRegular(g.box.ours(gitDir+"/index")), g.box.ours(gitDir))
	}
	g.indexes[dir] = paths
	return paths
}

func (g gitReader) exclude() (was, now string) {
	own := g.box.gitDir(g.box.setup.Roots[0].Path)
	file := cmp.Or(g.box.follow(own+"/commondir"), own) + "/info/exclude"
	if root, below, found := g.box.locate(file); !found || !exists(filepath.Join(rootStorage(root), "upper", below)) {
		return "", ""
	}
	_ = g.box.inShare(file, func(path string) error { // outside the share it had no earlier content
		was = string(readRegular(path))
		return nil
	})
	return was, string(readRegular(g.box.ours(file)))
}
