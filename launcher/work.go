package launcher

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"bromure/detect/project"
	"bromure/launcher/internal/supervisor/export"
	"bromure/sync/apply"
	"bromure/sync/change"
	"bromure/sync/history"
	"bromure/sync/land"
	"bromure/sync/worktree"
)

// Work says how to show and land what was last stored. It fails for a sandbox that is LogOnly.
func (s *Sandbox) Work() (land.Work, error) {
	if s.LogOnly() {
		return nil, fmt.Errorf("sandbox %s changed nothing", s.Label())
	}
	commits, err := history.OpenIn(s.stored.HistoryDir(), s.Project().Root)
	if err != nil {
		return nil, err
	}
	source := func(store *change.Store, worktreeDir string) land.Source {
		options := apply.Options{Store: store, Project: s.Project().Root, StateDir: s.launcher.applyDir(), Progress: s.launcher.Progress}
		return land.Source{Name: s.Label(), Changes: s.approvingApplied(options), History: commits, ShownFile: s.stored.Shown(worktreeDir)}
	}
	store, err := s.stored.Changes()
	if err != nil {
		return nil, err
	}
	work := land.Work{source(store, "")}
	work[0].Fetch = func(ctx context.Context, paths []string, progress land.Progress) error {
		return s.Reporting(progress).Refresh(ctx, paths...)
	}
	worktrees, _ := worktree.List(s.stored.WorktreesDir()) // Summary reports the problems
	for _, w := range worktrees {
		if store, err = w.Changes(); err != nil {
			return nil, err
		}
		work = append(work, source(store, w.Dir))
		work[len(work)-1].Worktree, work[len(work)-1].Head = w.Name(), w.Head
	}
	anyShown := slices.ContainsFunc(work, land.Source.WasShown)
	for i := range work {
		work[i].SiblingShown = anyShown
	}
	return work, nil
}

// Follow makes p the sandbox's project, for as long as s is in use, if its own is
// gone and p is that project under another name, or another checkout of it.
func (s *Sandbox) Follow(ctx context.Context, p project.Project) bool {
	own := s.Project()
	if own.Root == p.Root || s.LogOnly() || !isGone(own) {
		return false
	}
	m, err := s.stored.OpenMirror()
	if err != nil {
		return false
	}
	sameRepository := p.CommonDir != "" && p.CommonDir == s.stored.Project.CommonDir
	if !sameRepository && !m.Resembles(p.Root) && !history.Descends(ctx, export.Roots(m), p) {
		return false
	}
	s.MoveTo(p)
	return true
}

// isGone also covers a folder that a removed worktree has left behind.
func isGone(p project.Project) bool {
	marker := p.Root
	if p.GitDir != "" {
		marker += "/.git"
	}
	_, err := os.Lstat(marker)
	return errors.Is(err, fs.ErrNotExist)
}

// MoveTo makes p the sandbox's project, for as long as s is in use.
func (s *Sandbox) MoveTo(p project.Project) {
	if s.movedFrom == nil {
		s.movedFrom = new(s.Project())
	}
	s.stored.MovedTo = &p
}

// Settle makes a Follow or a MoveTo last.
func (s *Sandbox) Settle() error {
	from, to := s.movedFrom, s.Project()
	if s.movedFrom = nil; from == nil || from.Root == to.Root {
		return nil
	}
	// An apply that was cut short left its files in the folder, which only a rename takes along.
	if renamed := isGone(*from) && (to.CommonDir == "" || to.CommonDir != s.stored.Project.CommonDir); renamed {
		if err := apply.Follow(s.launcher.applyDir(), from.Root, to.Root); err != nil {
			return err
		}
	}
	s.launcher.notice(fmt.Sprintf("sandbox %s now belongs to %s, and no longer to %s", s.Label(), to.Root, from.Root))
	return s.stored.SaveDestination()
}
