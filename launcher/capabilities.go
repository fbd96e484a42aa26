package launcher

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/project"
	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/agent/folder"
	"bromure/sync/apply"
)

// CapabilityChanges is how skills, hooks and MCP config differ from what was pinned.
type CapabilityChanges struct {
	// Paths are relative to the project's root, or absolute for capability folders.
	Paths []string
	// Diff holds the files' own text, which is not safe to print as it is.
	Diff string

	snapshots []*capability.Snapshot
}

// Error lets a run that nobody could be asked about fail with its changes.
func (c *CapabilityChanges) Error() string {
	return strings.Join(c.Paths, ", ") + " changed since the agent last got it; `bromure trust` shows the change and approves it"
}

// pinStores returns where a repository's own files are pinned, and where capability folders are.
func (l *Launcher) pinStores(p project.Project) [2]capability.Store {
	return [2]capability.Store{capability.ForRepository(l.dirs.State, p.Repository()), capability.ForFolders(l.dirs.State)}
}

// byStore sorts snapshots as pinStores does.
func byStore(snapshots []*capability.Snapshot) (sorted [2][]*capability.Snapshot) {
	for _, snapshot := range snapshots {
		i := 0
		if filepath.IsAbs(snapshot.Path) {
			i = 1
		}
		sorted[i] = append(sorted[i], snapshot)
	}
	return sorted
}

func (l *Launcher) comparePins(p project.Project, snapshots []*capability.Snapshot) (unseen []*capability.Snapshot, changes CapabilityChanges, err error) {
	sorted := byStore(snapshots)
	for i, store := range l.pinStores(p) {
		fresh, changed, err := store.Check(sorted[i])
		if err != nil {
			return nil, CapabilityChanges{}, err
		}
		unseen = append(unseen, fresh...)
		for _, change := range changed {
			changes.Paths, changes.snapshots = append(changes.Paths, change.Path), append(changes.snapshots, change.Snapshot)
			changes.Diff += change.Diff
		}
	}
	return unseen, changes, nil
}

func (l *Launcher) pin(p project.Project, snapshots []*capability.Snapshot) error {
	sorted := byStore(snapshots)
	for i, store := range l.pinStores(p) {
		if err := store.Approve(sorted[i]...); err != nil {
			return fmt.Errorf("cannot pin the agent's capabilities: %w", err)
		}
	}
	return nil
}

func capabilitySubjects(run Run, profile *agent.Profile) (subjects []capability.Subject, err error) {
	if profile != nil {
		for _, name := range profile.Personal.Pinned {
			subject := capability.Subject{Path: name}
			if filepath.Ext(name) == ".json" {
				subject.Unpinned = profile.Personal.Unpinned
			}
			subjects = append(subjects, subject)
		}
	}
	for _, name := range run.Config.Capabilities {
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = filepath.Join(run.Project.Home, rest)
		}
		dir, err := filepath.Abs(name)
		if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
			return nil, &UsageError{fmt.Sprintf("%s is not a folder; give --capabilities a folder of skills or plugins", name)}
		}
		if resolved, _ := filepath.EvalSymlinks(dir); folder.Holds(resolved, run.Project.Home) {
			return nil, &UsageError{fmt.Sprintf("%s holds your home folder; give --capabilities a folder of skills or plugins", name)}
		}
		if !slices.ContainsFunc(subjects, func(s capability.Subject) bool { return s.Path == dir }) {
			subjects = append(subjects, capability.Subject{Path: dir})
		}
	}
	return subjects, nil
}

// checkCapabilities pins what is new, and has the user approve what has changed.
// It returns all that it read.
func (l *Launcher) checkCapabilities(run Run, profile *agent.Profile) ([]*capability.Snapshot, error) {
	subjects, err := capabilitySubjects(run, profile)
	if err != nil || len(subjects) == 0 {
		return nil, err
	}
	var snapshots []*capability.Snapshot
	for _, subject := range subjects {
		snapshot, err := capability.Take(run.Project.Root, subject)
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, snapshot)
	}
	unseen, changes, err := l.comparePins(run.Project, snapshots)
	if err != nil {
		return nil, err
	}
	if len(changes.Paths) > 0 {
		approved := false
		if run.Approve != nil {
			if approved, err = run.Approve(changes); err != nil {
				return nil, err
			}
		}
		if !approved {
			return nil, &changes
		}
	}
	if err := l.pin(run.Project, slices.Concat(unseen, changes.snapshots)); err != nil {
		return nil, err
	}
	var first []string
	for _, snapshot := range unseen {
		if !snapshot.Empty() {
			first = append(first, snapshot.Path)
		}
	}
	if len(first) > 0 {
		l.notice("pinned " + strings.Join(first, ", ") + " as first seen; a change will be shown before the agent gets it")
	}
	return snapshots, nil
}

// pinned reads again all that has a pin and that keep wants.
func (l *Launcher) pinned(p project.Project, keep func(capability.Subject) bool) (snapshots []*capability.Snapshot, err error) {
	for _, store := range l.pinStores(p) {
		subjects, err := store.Subjects()
		if err != nil {
			return nil, err
		}
		for _, subject := range subjects {
			if !keep(subject) {
				continue
			}
			snapshot, err := capability.Take(p.Root, subject)
			if err != nil {
				return nil, err
			}
			snapshots = append(snapshots, snapshot)
		}
	}
	return snapshots, nil
}

// CapabilityChanges returns what has changed in the project's own skills, hooks
// and MCP config, and in any capability folder, since it was pinned.
func (l *Launcher) CapabilityChanges(p project.Project) (CapabilityChanges, error) {
	snapshots, err := l.pinned(p, func(subject capability.Subject) bool {
		_, err := os.Stat(subject.Path)
		return !filepath.IsAbs(subject.Path) || err == nil
	})
	if err != nil {
		return CapabilityChanges{}, err
	}
	_, changes, err := l.comparePins(p, snapshots)
	return changes, err
}

// ApproveCapabilities pins the very content that the user was shown.
func (l *Launcher) ApproveCapabilities(p project.Project, shown CapabilityChanges) error {
	return l.pin(p, shown.snapshots)
}

// approvingApplied makes what an apply writes count as approved, since the user
// has just reviewed it. If that fails they are only asked again.
func (s *Sandbox) approvingApplied(options apply.Options) apply.Options {
	l, p := s.launcher, s.Project()
	options.Watch = func() (done func() error) {
		snapshots, err := l.pinned(p, func(subject capability.Subject) bool {
			dir, _ := filepath.EvalSymlinks(subject.Path)
			return !filepath.IsAbs(subject.Path) || folder.Holds(p.Root, dir)
		})
		return func() error {
			sorted := byStore(snapshots)
			for i, store := range l.pinStores(p) {
				for _, before := range sorted[i] {
					after, takeErr := capability.Take(p.Root, before.Subject)
					if takeErr == nil {
						takeErr = store.Advance(before, after)
					}
					err = errors.Join(err, takeErr)
				}
			}
			return err
		}
	}
	return options
}
