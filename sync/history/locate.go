package history

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/sync/internal/gitcmd"
)

// locate finds the project's repository and its checked-out submodules. It goes
// by the mirror, since the user's own files may have changed or gone. A project
// outside git is included: the agent may have run "git init".
func locate(ctx context.Context, roots []Root) ([]location, error) {
	top, ok := locateOne(roots, "")
	if !ok {
		gitDir := filepath.Join(roots[0].Path, ".git")
		return []location{{Tree: roots[0].Path, GitDir: gitDir, CommonDir: gitDir, FrozenTree: roots[0].Copy}}, nil
	}
	found := []location{top}
	seen := map[string]bool{top.GitDir: true}
	for i := 0; i < len(found); i++ {
		paths, err := submodulePaths(ctx, found[i])
		if err != nil {
			return nil, err
		}
		for _, name := range paths {
			if l, ok := locateOne(roots, path.Join(found[i].Path, name)); ok && !seen[l.GitDir] {
				seen[l.GitDir] = true
				found = append(found, l)
			}
		}
	}
	return found, nil
}

// submodulePaths reads the index, but only where .gitmodules makes that worthwhile.
func submodulePaths(ctx context.Context, l location) (paths []string, err error) {
	if info, err := os.Lstat(filepath.Join(l.FrozenTree, ".gitmodules")); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	entries, err := readIndex(ctx, l.frozenGit())
	for name, e := range entries {
		if e.Mode == modeSubmodule && filepath.IsLocal(name) {
			paths = append(paths, name)
		}
	}
	slices.Sort(paths)
	return paths, err
}

func locateOne(roots []Root, name string) (location, bool) {
	l := location{Path: name, Tree: filepath.Join(roots[0].Path, name), FrozenTree: filepath.Join(roots[0].Copy, name)}
	dotGit := filepath.Join(l.FrozenTree, ".git")
	l.GitDir = filepath.Join(l.Tree, ".git")
	if target, err := os.Readlink(dotGit); err == nil {
		l.GitDir = pointed(l.Tree, target)
	} else if content, err := os.ReadFile(dotGit); err == nil {
		l.GitDir = pointed(l.Tree, strings.TrimPrefix(string(content), "gitdir: "))
	}
	if l.GitDir, l.FrozenGitDir = frozen(roots, l.GitDir); l.FrozenGitDir == "" {
		return location{}, false
	}
	l.CommonDir, l.FrozenCommonDir = l.GitDir, l.FrozenGitDir
	if content, err := os.ReadFile(filepath.Join(l.FrozenGitDir, "commondir")); err == nil {
		l.CommonDir, l.FrozenCommonDir = frozen(roots, pointed(l.GitDir, string(content)))
	}
	return l, l.FrozenCommonDir != ""
}

func pointed(dir, target string) string {
	if target = strings.TrimRight(target, "\r\n"); filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(dir, target)
}

// frozen returns a git folder's path as the roots spell it, and its copy.
func frozen(roots []Root, gitDir string) (spelt, frozenCopy string) {
	spellings := []string{gitDir}
	if resolved, err := filepath.EvalSymlinks(gitDir); err == nil {
		spellings = append(spellings, resolved)
	}
	for _, dir := range spellings {
		for _, root := range roots {
			if rel, err := filepath.Rel(root.Path, dir); err == nil && filepath.IsLocal(rel) {
				if _, err := os.Lstat(filepath.Join(root.Copy, rel, "HEAD")); err == nil {
					return dir, filepath.Join(root.Copy, rel)
				}
			}
		}
	}
	return "", ""
}

// describe names the repository in a message.
func (l location) describe() string {
	if l.Path == "" {
		return "the project"
	}
	return "submodule " + gitcmd.OneLine(l.Path)
}
