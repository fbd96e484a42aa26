// Package project finds the project around a folder and works out which of the
// host's git settings a guest gets. It reads git's files itself: it starts no
// process and writes nothing.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Project is a git work tree or a plain folder. Its paths are absolute and
// hold no symlinks.
type Project struct {
	Root      string // the top folder
	Cwd       string // where the command starts: Root or a folder below it
	GitDir    string // this work tree's git folder; empty outside git
	CommonDir string // the git folder that all of the repository's work trees share
	Home      string // the user's home folder, where git's global settings are
}

// Repository names what linked work trees have in common. Trust and saved
// rules are kept under it.
func (p Project) Repository() string {
	return cmp.Or(p.CommonDir, p.Root)
}

// Find returns the git work tree that encloses cwd, or else cwd itself. It
// refuses the home folder and every folder above it.
func Find(cwd, home string) (Project, error) {
	resolved, err := resolve(cwd)
	if err != nil {
		return Project{}, fmt.Errorf("cannot use the folder %q: %w; change to the project's folder", cwd, cause(err))
	}
	homeInfo, _ := os.Stat(home) // a missing home equals no folder
	if err := refuseBroad(resolved, home); err != nil {
		return Project{}, err
	}
	// A repository of dotfiles at home does not make all below it one project.
	for dir := resolved; dir != "/" && !sameFolder(dir, homeInfo); dir = filepath.Dir(dir) {
		p, err := At(dir, home)
		if err != nil {
			return Project{}, err
		}
		if p.GitDir != "" {
			if refuseBroad(dir, home) != nil {
				break
			}
			p.Cwd = resolved
			return p, nil
		}
	}
	return Project{Root: resolved, Cwd: resolved, Home: home}, nil
}

// At describes the folder root, which must hold no symlinks, without looking
// above it. GitDir is empty unless root is the top of a work tree.
func At(root, home string) (Project, error) {
	p := Project{Root: root, Cwd: root, Home: home}
	dotGit := filepath.Join(root, ".git")
	info, err := os.Stat(dotGit)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return p, nil
	}
	gitDir := dotGit
	if !info.IsDir() {
		content, err := os.ReadFile(dotGit)
		if err != nil {
			return p, fmt.Errorf("cannot read %q: %w; fix its permissions", dotGit, cause(err))
		}
		target, ok := strings.CutPrefix(string(content), "gitdir: ")
		if !ok {
			return p, fmt.Errorf("%q does not point to a git folder; repair or remove it", dotGit)
		}
		gitDir = pointed(root, target)
	}
	if _, err := os.Lstat(gitDir + "/HEAD"); errors.Is(err, fs.ErrPermission) {
		return p, fmt.Errorf("cannot read %q: %w; fix its permissions", gitDir, cause(err))
	} else if err != nil {
		if info.IsDir() {
			return p, nil // git passes over such a folder too
		}
		return p, fmt.Errorf("%q points to %q, which is not a git folder; run 'git worktree repair' in the main checkout, or remove the file", dotGit, gitDir)
	}
	if gitDir, err = filepath.EvalSymlinks(gitDir); err != nil {
		return p, fmt.Errorf("cannot follow %q: %w; repair or remove it", dotGit, cause(err))
	}
	common, err := commonDir(gitDir)
	if err != nil {
		return p, err
	}
	p.GitDir, p.CommonDir = gitDir, common
	return p, nil
}

func commonDir(gitDir string) (string, error) {
	file := filepath.Join(gitDir, "commondir")
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return gitDir, nil
	}
	var common string
	if err == nil {
		common, err = filepath.EvalSymlinks(pointed(gitDir, string(content)))
	}
	if err != nil {
		return "", fmt.Errorf("cannot follow %q: %w; run 'git worktree repair' in the main checkout", file, cause(err))
	}
	return common, nil
}

// pointed returns the path that a pointer file in dir holds. It is left
// uncleaned, since ".." after a symlink is not a matter of spelling.
func pointed(dir, content string) string {
	target := strings.TrimRight(content, "\r\n")
	if filepath.IsAbs(target) {
		return target
	}
	return dir + "/" + target
}

func refuseBroad(dir, home string) error {
	const next = "change to a project's folder and run again"
	if dir == "/" {
		return errors.New("the root folder cannot be a project; " + next)
	}
	info, err := os.Stat(dir)
	if err != nil {
		return fmt.Errorf("cannot use the folder %q: %w; %s", dir, cause(err), next)
	}
	if !info.IsDir() {
		return fmt.Errorf("%q is not a folder; %s", dir, next)
	}
	if !filepath.IsAbs(home) {
		return nil
	}
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	}
	// Identity, not spelling: the disk may ignore case.
	if sameFolder(home, info) {
		return errors.New("the home folder cannot be a project; " + next)
	}
	for above := filepath.Dir(home); above != "/"; above = filepath.Dir(above) {
		if sameFolder(above, info) {
			return fmt.Errorf("%q holds the home folder and cannot be a project; %s", dir, next)
		}
	}
	return nil
}

func sameFolder(path string, other fs.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && other != nil && os.SameFile(info, other)
}

func resolve(path string) (string, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// cause drops the operation and path from an error whose message names them anew.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
