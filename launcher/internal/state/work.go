package state

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"bromure/detect/project"
	"bromure/sync/change"
	"bromure/sync/history"
	"bromure/sync/mirror"
	"bromure/sync/statefile"
	"bromure/sync/worktree"
)

// OpenMirror opens the frozen copy that the sandbox started from.
func (s *Sandbox) OpenMirror() (*mirror.Mirror, error) {
	m, _, err := mirror.Salvage(s.MirrorDir(), s.Project)
	return m, err
}

// Changes opens the store of what the guest wrote.
func (s *Sandbox) Changes() (*change.Store, error) { return s.ChangesIn(s.ChangesDir()) }

// ChangesIn opens a copy of that store.
func (s *Sandbox) ChangesIn(dir string) (*change.Store, error) {
	m, err := s.OpenMirror()
	if err != nil {
		return nil, err
	}
	return change.OpenStore(dir, change.Lower{
		Tree: m.Tree(), Ignored: m.Ignored, LeftOut: m.LeftOut, IgnoredAfter: m.IgnoredAfter, Installed: m.Installed, Tracked: m.Tracks,
		Project: s.Destination().Root, Damaged: m.Distrust,
	})
}

// Destination is the project that the work lands in. The guest keeps the paths of the record's.
func (s *Sandbox) Destination() project.Project {
	if s.MovedTo != nil {
		return *s.MovedTo
	}
	return s.Project
}

// SaveDestination makes MovedTo last. It needs no lock, so a running sandbox can follow its project too.
func (s *Sandbox) SaveDestination() error {
	return statefile.Replace(s.path(destinationFile), statefile.Seal([]byte(s.Destination().Root)))
}

// loadDestination passes over a damaged file, since the project can be found again.
func (s *Sandbox) loadDestination() {
	data, _ := os.ReadFile(s.path(destinationFile))
	if root, sound := statefile.Unseal(data); sound && s.MovedTo == nil && string(root) != s.Project.Root {
		moved, _ := project.At(string(root), s.Project.Home) // without its git folder it still has its path
		s.MovedTo = &moved
	}
}

// Pending counts what has neither landed nor been thrown away.
type Pending struct {
	change.Count
	Commits, Tags int
	// Problems has a line for each repository or worktree whose work is still in the VM.
	Problems []string
}

// HasWork reports whether anything is pending that cannot simply be made again.
func (p Pending) HasWork() bool {
	return p.Work+p.Commits+p.Tags+p.Repositories+len(p.Problems) > 0
}

// Empty reports whether there is nothing at all to show.
func (p Pending) Empty() bool { return !p.HasWork() && p.Ignored == 0 && p.Never == 0 }

// stores opens the project's changes, and then each worktree's.
func (s *Sandbox) stores() (stores []*change.Store, problems []string, err error) {
	store, err := s.Changes()
	stores = append(stores, store)
	worktrees, problems := worktree.List(s.WorktreesDir())
	for i := 0; i < len(worktrees) && err == nil; i++ {
		store, err = worktrees[i].Changes()
		stores = append(stores, store)
	}
	return stores, problems, err
}

// Pending counts the changes and commits of the last export.
func (s *Sandbox) Pending() (pending Pending, err error) {
	if s.LogOnly() {
		return pending, nil
	}
	stores, problems, err := s.stores()
	if err != nil {
		return pending, err
	}
	for _, store := range stores {
		count, err := store.Count()
		if err != nil {
			return pending, err
		}
		pending.Count = pending.Plus(count)
	}
	commits, err := history.Open(s.HistoryDir())
	if err != nil {
		return pending, err
	}
	for _, commit := range commits.Commits() {
		if commit.Pending {
			pending.Commits++
		}
	}
	for _, tag := range commits.Tags() {
		if tag.Pending {
			pending.Tags++
		}
	}
	pending.Problems = append(commits.Problems(), problems...)
	return pending, nil
}

// Incomplete reports whether stored work is lost that the disk could supply again.
func (s *Sandbox) Incomplete(ctx context.Context) bool {
	if s.LogOnly() {
		return false
	}
	stores, _, err := s.stores()
	if err != nil {
		return false
	}
	commits, err := history.Open(s.HistoryDir())
	return slices.ContainsFunc(stores, (*change.Store).Incomplete) || err == nil && commits.Incomplete(ctx)
}

// Damage has a line for each damaged file that the sandbox opens without.
func (s *Sandbox) Damage() (lines []string) {
	if s.fromSpare {
		lines = append(lines, s.path(recordFile)+" is damaged, so its spare copy was read")
	}
	if _, salvaged, _ := mirror.Salvage(s.MirrorDir(), s.Project); salvaged && !s.LogOnly() { // opening the mirror reports a failure
		lines = append(lines, "the description of "+s.MirrorDir()+" is damaged, so git's excludes files count for nothing there")
	}
	return lines
}

// Shown notes the export that diff or the review last showed: the project's, or with a store's folder, that worktree's.
func (s *Sandbox) Shown(worktreeDir string) string {
	if worktreeDir == "" {
		return s.path(shownFile)
	}
	return filepath.Join(worktreeDir, shownFile)
}

// ForgetLastRun drops what belongs to the previous command, once another has started.
// Any of it may be missing.
func (s *Sandbox) ForgetLastRun() {
	_ = os.Remove(s.Output())
	_ = os.Remove(s.Shown(""))
	worktrees, _ := worktree.List(s.WorktreesDir())
	for _, w := range worktrees {
		_ = os.Remove(s.Shown(w.Dir))
	}
}
