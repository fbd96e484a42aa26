package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/gitcmd"
	"bromure/sync/mirror/internal/clone"
	"bromure/sync/statefile"
)

// scanClones gives each repository the objects and refs of its clone.
func (s *scanner) scanClones() error {
	leftOut, held := s.omittedPaths(), map[string]bool{}
	isLeftOut := func(path string) bool {
		_, found := slices.BinarySearch(leftOut, path)
		return found
	}
	withheld := func(path string) bool { return delta.AtOrAbove(path, isLeftOut) || matchesOrAbove(s.filter.hide, path) }
	var used []string
	for _, f := range s.commonDirs {
		request := clone.Request{
			Dir: hashedDir(filepath.Join(s.storeDir, clonesName), f.source), CommonDir: f.source, WorkTrees: s.workTreesOf(f.source),
			LeftOut: leftOut, Withheld: withheld, Terms: s.filter.terms + bootID(),
		}
		used = append(used, filepath.Base(request.Dir))
		s.add(func() error {
			result, err := clone.Update(s.ctx, request)
			s.found.Lock()
			if _, isDisk := errors.AsType[unix.Errno](err); err != nil && !isDisk && f.source != s.project.CommonDir {
				s.warnings = append(s.warnings, fmt.Sprintf("left out the history in %q, which cannot be read: %v", s.shown(f.source), err))
				s.found.Unlock()
				return nil
			}
			for _, path := range result.Held {
				held[path] = true
			}
			maps.Copy(s.indexEdits, result.Indexes)
			if result.StashesLeft > 0 {
				s.warnings = append(s.warnings, fmt.Sprintf("left out %d of the stashes in %s, which hold untracked, hidden or secret content", result.StashesLeft, s.shown(f.source)))
			}
			s.found.Unlock()
			if err != nil {
				return historyError(f.source, err)
			}
			return s.scanClone(f, request.Dir)
		})
	}
	if err := s.wait(); err != nil {
		return err
	}
	s.warnHeld(held)
	return statefile.RemoveWhere(filepath.Join(s.storeDir, clonesName), func(name string) bool { return !slices.Contains(used, name) })
}

func historyError(gitDir string, err error) error {
	if _, isDisk := errors.AsType[unix.Errno](err); err == nil || isDisk && !errors.Is(err, os.ErrPermission) {
		return err
	}
	if errors.Is(err, gitcmd.ErrNoGit) {
		return fmt.Errorf("%w, or run without history by --hide .git", gitcmd.ErrNoGit)
	}
	return fmt.Errorf("cannot read the history in %q: %s; see what 'git fsck' says, or run without history by --hide .git", gitDir, err.Error())
}

func (s *scanner) workTreesOf(commonDir string) (trees []clone.WorkTree) {
	for _, r := range s.repositories {
		if r.CommonDir == commonDir {
			trees = append(trees, clone.WorkTree{GitDir: r.GitDir, Path: r.path, Hash: r.hash()})
		}
	}
	slices.SortFunc(trees, func(a, b clone.WorkTree) int { return cmp.Compare(a.Path, b.Path) })
	return trees
}

// scanClone adds the parts of the clone in source to the git folder f.
func (s *scanner) scanClone(f folder, source string) error {
	dir, err := openPath(source, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	for _, name := range clone.Parts {
		n := node{name: name, from: source}
		if err := s.stat(dir, &n); err == nil {
			s.keep(f, dir, &n)
		} else if !isGone(err) {
			return err
		}
	}
	slices.SortFunc(f.children, func(a, b node) int { return strings.Compare(a.name, b.name) })
	for i := range f.children {
		if n := &f.children[i]; n.from != "" && n.isFolder() {
			place := inGitData
			if n.name == "objects" || n.name == "lfs" {
				place = inObjects
			}
			s.add(func() error { return s.scanGit(f.enter(n), place) })
		}
	}
	return nil
}

// warnHeld names what is left out, but can be read from a commit.
func (s *scanner) warnHeld(held map[string]bool) {
	var names []string
	for _, o := range s.omitted {
		if held[o.path] && o.reason != omitEncrypted && o.reason != omitDependency {
			names = append(names, o.name())
		}
	}
	if len(names) > 0 {
		s.warnings = append(s.warnings, "left out, but git's commits hold them: "+listNames(names)+" (--hide .git keeps the history out too)")
	}
}
