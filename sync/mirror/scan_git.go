package mirror

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bromure/sync/mirror/internal/clone"

	"golang.org/x/sys/unix"
)

// A gitPlace is a part of a git folder, named for how its files are mirrored.
type gitPlace uint8

const (
	inGitTop       gitPlace = iota // the git folder itself
	inGitFolders                   // modules and worktrees: more git folders, at any depth
	inGitData                      // copied as it is
	inGitText                      // may quote a credential
	inWorkTreeRefs                 // a linked work tree's own refs
	inObjects
	notNeeded // locks, temporary files, and what describes the host
	notGits   // another tool's, which may be a key or a copy of the config
)

// placeOf sorts the entries at the top of a git folder. It is an allowlist,
// since tools keep credentials there under any name.
func placeOf(name string) gitPlace {
	switch name {
	case "modules", "worktrees":
		return inGitFolders
	case "config", "config.worktree", "index", "commondir", "gitdir", "locked", "shallow":
		return inGitData
	case "refs":
		return inWorkTreeRefs
	case "HEAD", "hooks", "info", "description", "remotes", "branches", "rebase-merge", "rebase-apply", "sequencer", "svn":
		return inGitText
	// A clone stands in for these.
	case "objects", "lfs", "packed-refs", "reftable":
		return notNeeded
	// These name or quote what may be in no commit.
	case "logs", "rr-cache", "MERGE_RR", "MERGE_AUTOSTASH", "AUTO_MERGE", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG":
		return notNeeded
	case "gc.pid", "gc.log", ".DS_Store", "gitk.cache":
		return notNeeded
	}
	for _, prefix := range [...]string{"sharedindex.", "fsmonitor", "index.", "next-index-", "tmp"} {
		if strings.HasPrefix(name, prefix) {
			return notNeeded
		}
	}
	if strings.HasSuffix(name, "_HEAD") || strings.HasSuffix(name, "MSG") || strings.HasPrefix(name, "MERGE_") ||
		strings.HasPrefix(name, "BISECT_") || strings.HasPrefix(name, "NOTES_MERGE_") {
		return inGitText
	}
	return notGits
}

// enter returns the place of the entry called name.
func (where gitPlace) enter(name string) gitPlace {
	switch {
	case strings.HasSuffix(name, ".lock") && where != inGitFolders:
		return notNeeded // the guest would wait for it for ever
	case where == inGitTop:
		return placeOf(name)
	case where == inWorkTreeRefs && (name == "bisect" || name == "rewritten"):
		return inGitData
	case where == inWorkTreeRefs, where == inGitText && name == "autostash":
		return notNeeded
	}
	return where
}

func (s *scanner) scanGit(f folder, where gitPlace) error {
	dir, entries, err := s.list(f)
	if len(entries) == 0 {
		return err
	}
	defer unix.Close(dir)
	if where == inGitFolders && hasEntry(entries, "HEAD") {
		where = inGitTop
	}
	isCommonDir := where == inGitTop && hasEntry(entries, "objects")
	if isCommonDir {
		s.postpone(&s.commonDirs, f)
	}
	f.children = make([]node, 0, len(entries)) // does not grow while tasks point into it
	for _, entry := range entries {
		n, place := node{name: entry.name}, where.enter(entry.name)
		if place == notNeeded || isCommonDir && place == inWorkTreeRefs {
			continue
		}
		if where == inObjects && isLooseObject(n.name) {
			// Its name is its content's hash: there is nothing to check.
			if old := f.old.child(n.name); old != nil && old.kind == kindObject {
				n.kind, n.stamp = kindObject, old.stamp
				s.keep(f, dir, &n)
				continue
			}
		}
		err := s.stat(dir, &n)
		if err == nil && n.kind == kindSymlink && where == inGitTop && place != notGits && sharedByLink(f.source, n.name) {
			n = node{name: n.name, follow: true}
			err = s.stat(dir, &n)
		}
		if err != nil {
			if err := s.skip(f, n.name, err); err != nil {
				return err
			}
			continue
		}
		if place == notGits {
			if !s.filter.include.Reaches(".git") || !s.filter.include.Match(".git/"+n.name, n.isFolder()) {
				s.omitForeign(f, &n)
				continue
			}
			place = inGitData
		}
		if where == inGitFolders && !n.isFolder() {
			continue // what is left of a removed git folder
		}
		if n.kind == kindFile {
			if wanted, err := s.classifyGitFile(f, dir, &n, where, place); err != nil {
				return err
			} else if !wanted {
				continue
			}
		}
		s.keep(f, dir, &n)
		if !n.isFolder() {
			continue
		}
		if child := f.enter(&f.children[len(f.children)-1]); where != inObjects || !s.reuseObjects(child.node) {
			s.add(func() error { return s.scanGit(child, place) })
		}
	}
	return nil
}

// sharedByLink reports whether the symlink name in gitDir leads to the same part
// of another git folder, as in checkouts made by git-new-workdir or repo. No
// other link is followed.
func sharedByLink(gitDir, name string) bool {
	target := resolvePointer(gitDir, name)
	_, err := os.Stat(filepath.Join(filepath.Dir(target), "objects"))
	return filepath.Base(target) == name && err == nil
}

// reuseObjects takes a folder of loose objects from the baseline without
// listing it, if its stamp proves that no name has come or gone.
func (s *scanner) reuseObjects(n *node) bool {
	if n.old == nil || s.old.rebooted || len(n.old.children) == 0 || n.ctime%int64(time.Second) == 0 {
		return false // coarse file systems are also those that fail to stamp folders
	}
	for i := range n.old.children {
		if child := &n.old.children[i]; child.kind != kindObject || isPack(child.name) {
			return false
		}
	}
	if n.old.racy || n.stamp != n.old.stamp {
		s.cacheStale.Store(true)
		return false
	}
	n.children = n.old.children
	s.entries.Add(int64(len(n.children)))
	return true
}

func (s *scanner) omitForeign(f folder, n *node) {
	// A bare repository may hold its work trees, the project among them.
	if _, holdsProject := within(f.source+"/"+n.name, s.project.Root); !holdsProject {
		s.omit(f, n.name, n.isFolder(), omitForeign)
	}
}

// classifyGitFile chooses how the file n of f is made, or says that it is not wanted.
func (s *scanner) classifyGitFile(f folder, dir int, n *node, where, place gitPlace) (wanted bool, err error) {
	switch top := where == inGitTop; {
	case top && n.name == "index":
		n.kind = kindIndex
		return s.repositories[f.source] != nil, nil // other work trees' are of no use
	case top && (n.name == "config" || n.name == "config.worktree"):
		p := s.project
		if r := s.repositories[f.source]; r != nil && r.path != "" && f.source != p.CommonDir {
			p = r.Project
		}
		content, redacted, err := p.GuestConfig(f.source, n.name)
		if redacted {
			s.omit(f, n.name, false, omitCredentials)
		}
		n.kind, n.text = kindText, string(content)
		return true, err
	case top && n.name == "commondir":
		pointer, _ := readAt(dir, n.name, 0) // copying it reports a fault
		if target := resolvePointer(f.source, string(pointer)); len(pointer) > 0 && target != "" {
			n.kind, n.text = kindText, guestPointer(f.source, string(pointer), target)
		}
	case top && n.name == "HEAD" && clone.UsesReftable(f.source):
		head, err := clone.Head(s.ctx, f.source)
		n.kind, n.text = kindText, head
		return true, historyError(f.source, err)
	case place == inGitText:
		n.kind = kindRedacted
	case where == inObjects && (isLooseObject(n.name) || isPack(n.name)):
		n.kind = kindObject
	}
	return true, nil
}

// isLooseObject knows the names of git's loose objects, and of LFS's.
func isLooseObject(name string) bool {
	return (len(name) == 38 || len(name) == 62 || len(name) == 64) && strings.Trim(name, "0123456789abcdef") == ""
}

func isPack(name string) bool {
	return slices.Contains([]string{".pack", ".idx", ".rev"}, filepath.Ext(name))
}
