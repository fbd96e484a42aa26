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

// Error lets a start fail with its changes. Give them to [Launcher.ApproveCapabilities], and start again.
func (c *CapabilityChanges) Error() string {
	return strings.Join(c.Paths, ", ") + " changed since the agent last got it; `bromure trust` shows the change and approves it"
}

// pins are where a repository's own files are pinned, and where capability folders are.
func (l *Launcher) pins(p project.Project) capability.Pins {
	return capability.OpenPins(l.dirs.State, p.Repository())
}

func describeChanges(changed []capability.Change) (changes CapabilityChanges) {
	for _, change := range changed {
		changes.Paths = append(changes.Paths, change.Path)
		changes.Diff += change.Diff
		changes.snapshots = append(changes.snapshots, change.Snapshot)
	}
	return changes
}

func capabilitySubjects(p project.Project, profile *agent.Profile, folders []string) (subjects []capability.Subject, err error) {
	if profile != nil {
		for _, name := range profile.Personal.Pinned {
			subject := capability.Subject{Path: name}
			if filepath.Ext(name) == ".json" {
				subject.Unpinned = profile.Personal.Unpinned
			}
			subjects = append(subjects, subject)
		}
	}
	for _, name := range folders {
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = filepath.Join(p.Home, rest)
		}
		dir, err := filepath.Abs(name)
		if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
			return nil, &UsageError{fmt.Sprintf("%s is not a folder; give --capabilities a folder of skills or plugins", name)}
		}
		resolved, _ := filepath.EvalSymlinks(dir) // it was found just now
		if folder.Holds(resolved, p.Home) {
			return nil, &UsageError{fmt.Sprintf("%s holds your home folder; give --capabilities a folder of skills or plugins", name)}
		}
		if !slices.ContainsFunc(subjects, func(s capability.Subject) bool { return s.Path == dir }) {
			subjects = append(subjects, capability.Subject{Path: dir})
		}
	}
	return subjects, nil
}

// checkCapabilities pins what is new, and fails with what has changed. It returns
// all that it read: the project's own files, and the capability folders.
func (l *Launcher) checkCapabilities(p project.Project, profile *agent.Profile, dirs []string) (files, folders []*capability.Snapshot, err error) {
	subjects, err := capabilitySubjects(p, profile, dirs)
	if err != nil || len(subjects) == 0 {
		return nil, nil, err
	}
	snapshots, err := capability.TakeAll(p.Root, subjects)
	if err != nil {
		return nil, nil, err
	}
	fresh, changed, err := l.pins(p).Check(snapshots)
	if err != nil {
		return nil, nil, err
	}
	if len(changed) > 0 {
		return nil, nil, new(describeChanges(changed))
	}
	if err := l.pins(p).Approve(fresh); err != nil {
		return nil, nil, err
	}
	var first []string
	for _, snapshot := range fresh {
		if !snapshot.Empty() {
			first = append(first, snapshot.Path)
		}
	}
	if len(first) > 0 {
		l.notice("pinned " + strings.Join(first, ", ") + " as first seen; a change will be shown before the agent gets it")
	}
	files, folders = capability.Split(snapshots)
	return files, folders, nil
}

// pinned reads again all that has a pin, less the capability folders that skip names.
func (l *Launcher) pinned(p project.Project, skip func(dir string) bool) ([]*capability.Snapshot, error) {
	subjects, err := l.pins(p).Subjects()
	if err != nil {
		return nil, err
	}
	subjects = slices.DeleteFunc(subjects, func(s capability.Subject) bool { return s.IsFolder() && skip(s.Path) })
	return capability.TakeAll(p.Root, subjects)
}

// CapabilityChanges returns what has changed in the project's own skills, hooks
// and MCP config, and in any capability folder, since it was pinned.
func (l *Launcher) CapabilityChanges(p project.Project) (CapabilityChanges, error) {
	snapshots, err := l.pinned(p, func(dir string) bool {
		_, gone := os.Stat(dir)
		return gone != nil
	})
	if err != nil {
		return CapabilityChanges{}, err
	}
	_, changed, err := l.pins(p).Check(snapshots)
	return describeChanges(changed), err
}

// ApproveCapabilities pins the very content that the user was shown.
func (l *Launcher) ApproveCapabilities(p project.Project, shown CapabilityChanges) error {
	return l.pins(p).Approve(shown.snapshots)
}

// approvingApplied makes what an apply writes count as approved, since the user
// has just reviewed it. If that fails they are only asked again.
func (s *Sandbox) approvingApplied(options apply.Options) apply.Options {
	l, p := s.launcher, s.Project()
	options.Watch = func() (done func() error) {
		snapshots, err := l.pinned(p, func(dir string) bool {
			resolved, _ := filepath.EvalSymlinks(dir) // one that is gone is outside the project
			return !folder.Holds(p.Root, resolved)
		})
		return func() error {
			for _, before := range snapshots {
				err = errors.Join(err, l.pins(p).Advance(p.Root, before))
			}
			return err
		}
	}
	return options
}
