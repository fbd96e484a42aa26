package mirror

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"bromure/detect/project"
	"bromure/sync/internal/gitcmd"
	"bromure/sync/internal/gitindex"
)

// A repository is a git work tree in the project: its top, a submodule or a nested clone.
type repository struct {
	project.Project
	project.Settings
	path  string      // within the project
	outer *repository // the one that encloses it, or nil

	// Most refreshes of most projects never need the index.
	once  sync.Once
	paths []string // tracked, within the project; a sparse index's folders end in a slash
	keys  []string // the same, as the disk compares them, sorted
	index *gitindex.Index

	// filters has the filter of each tracked path that has one which the guest lacks.
	filters func() (map[string]string, error)
	// added has the tracked paths that no commit has yet, and local those whose edits git is told to overlook.
	added func() map[string]bool
	local map[string]bool
}

// askAdded lists the commits' files, since asking git about the index can make it write. A moved file is not new.
func (r *repository) askAdded(ctx context.Context) map[string]bool {
	if r.load(); r.index == nil {
		return nil
	}
	git := gitcmd.AsUser(r.GitDir, r.Root, "HOME="+r.Home)
	head, _, _ := git.Ask(ctx, "rev-parse", "-q", "--verify", "HEAD^{tree}") // with no answer, all is new
	if trees := r.index.CachedTrees(); len(trees) > 0 && hex.EncodeToString(trees[0]) == head {
		return nil
	}
	paths, objects := map[string]bool{}, map[string]bool{}
	for _, commit := range []string{"HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"} {
		if _, err := os.Stat(filepath.Join(r.GitDir, commit)); err != nil {
			continue
		}
		listing, _ := git.Output(ctx, "", "ls-tree", "-r", "-z", commit) // with no answer, all is new
		for line := range strings.SplitSeq(listing, "\x00") {
			fields, name, _ := strings.Cut(line, "\t")
			paths[name], objects[fields[strings.LastIndexByte(fields, ' ')+1:]] = true, true
		}
	}
	added := map[string]bool{}
	for i := range r.index.Entries {
		// An entry that is only intended names the empty file.
		e := &r.index.Entries[i]
		if isMoved := e.Size() > 0 && objects[hex.EncodeToString(e.Object())]; !paths[e.Path] && !isMoved {
			added[r.key(r.paths[i])] = true
		}
	}
	return added
}

// isUncommitted reports whether a tracked file's content may be in no commit, and is no edit of one that is.
func (r *repository) isUncommitted(path string) bool {
	return r.local[r.key(path)] || r.added()[r.key(path)]
}

// askFilters asks git, which alone knows all the places that attributes come from.
func (r *repository) askFilters(ctx context.Context) (map[string]string, error) {
	if len(r.Filters) == 0 {
		return nil, nil
	}
	r.load()
	paths := make([]string, len(r.paths))
	for i, path := range r.paths {
		paths[i], _ = within(r.path, path)
	}
	filters, err := gitcmd.AsUser(r.GitDir, r.Root, "HOME="+r.Home).Filters(ctx, paths, r.Filters)
	if err != nil {
		err = fmt.Errorf("cannot tell which files of %q git filters: %w; see what 'git status' says", r.Root, err)
	}
	return filters, err
}

// filterOf returns the filter of a tracked path, or "". r may be nil. The scan reports a failure.
func (r *repository) filterOf(path string) string {
	if r == nil || len(r.Filters) == 0 {
		return ""
	}
	filters, _ := r.filters()
	inside, _ := within(r.path, path)
	return filters[inside]
}

func (r *repository) hash() gitindex.Hash {
	if r.SHA256 {
		return gitindex.SHA256
	}
	return gitindex.SHA1
}

// load takes an unreadable index for an empty one. Copying it reports the fault.
func (r *repository) load() {
	r.once.Do(func() {
		data, err := os.ReadFile(filepath.Join(r.GitDir, "index"))
		if err != nil {
			return
		}
		index, err := gitindex.Parse(data, r.GitDir, r.hash())
		if err != nil {
			return
		}
		r.index = index
		r.paths, r.local = make([]string, len(index.Entries)), map[string]bool{}
		for i := range index.Entries {
			r.paths[i] = joinPath(r.path, index.Entries[i].Path)
			if index.Entries[i].Overlooked() {
				r.local[r.key(r.paths[i])] = true
			}
		}
		if r.keys = r.paths; r.IgnoreCase {
			r.keys = make([]string, len(r.paths))
			for i, path := range r.paths {
				r.keys[i] = r.key(path)
			}
			slices.Sort(r.keys)
		}
	})
}

func (r *repository) key(path string) string {
	if r.IgnoreCase {
		return strings.ToLower(norm.NFC.String(path))
	}
	return path
}

// tracks reports whether path itself is tracked. r may be nil.
func (r *repository) tracks(path string) bool {
	for ; r != nil; r = r.outer {
		r.load()
		if _, found := slices.BinarySearch(r.keys, r.key(path)); found {
			return true
		}
	}
	return false
}

// tracksBelow reports whether something in the folder path is tracked. r may be nil.
func (r *repository) tracksBelow(path string) bool {
	for ; r != nil; r = r.outer {
		r.load()
		prefix := r.key(path) + "/"
		if i, _ := slices.BinarySearch(r.keys, prefix); i < len(r.keys) && strings.HasPrefix(r.keys[i], prefix) {
			return true
		}
	}
	return false
}

// claimed reports whether the git folder names this work tree as its own. A
// stray .git file in a project must not expose whichever repository it points to.
func (r *repository) claimed() bool {
	back, err := os.ReadFile(filepath.Join(r.GitDir, "gitdir"))
	return err == nil && resolvePointer(r.GitDir, string(back)) == filepath.Join(r.Root, ".git")
}

// resolvePointer returns the real path that a pointer in dir names, or "".
func resolvePointer(dir, pointer string) string {
	if pointer = strings.TrimRight(pointer, "\r\n"); !filepath.IsAbs(pointer) {
		pointer = dir + "/" + pointer
	}
	resolved, _ := filepath.EvalSymlinks(pointer) // a pointer that leads nowhere is ""
	return resolved
}

// guestPointer returns a pointer from dir to target that needs none of the
// host's symlinks: the given one if it will do.
func guestPointer(dir, pointer, target string) string {
	pointer = strings.TrimRight(pointer, "\r\n")
	if !filepath.IsAbs(pointer) && filepath.Join(dir, pointer) == target {
		return pointer + "\n"
	}
	return target + "\n"
}

func inGitFolder(path string) bool { return slices.Contains(strings.Split(path, "/"), ".git") }
