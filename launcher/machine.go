package launcher

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/launcher/internal/agent/folder"
	"bromure/launcher/internal/supervisor"
	"bromure/sync/mirror"
)

// A Size is what a VM was given. Memory and Disk are in bytes.
type Size struct {
	CPUs         int
	Memory, Disk int64
}

// Size is that of the sandbox's VM.
func (s *Sandbox) Size() Size {
	machine := s.stored.Machine
	return Size{machine.CPUs, machine.Memory, machine.Disk}
}

// Paused reports whether the sandbox was last stopped by Client.Pause, and not by
// the user or a limit of theirs.
func (s *Sandbox) Paused() bool {
	return s.stored.Reload() == nil && s.stored.StoppedBy == supervisor.ByPause
}

// Retain is Hold for a process that outlives its sandboxes: it lasts until the result is closed.
func (s *Sandbox) Retain() (io.Closer, error) {
	held, err := s.stored.Hold()
	if err != nil {
		return nil, fmt.Errorf("keep sandbox %s from the clean-up: %w", s.Label(), err)
	}
	return held, nil
}

// CheckMirrored fails if a folder of the project holds, or links to, anything
// that a mirror taken now would leave out. A client must not get that by calling
// the folder a capability, which is copied afresh for each start and resume.
func (l *Launcher) CheckMirrored(ctx context.Context, p project.Project, settings config.Config, dirs []string) error {
	if len(dirs) == 0 {
		return nil
	}
	if err := l.FinishApply(ctx, p); err != nil {
		return err
	}
	lease := fmt.Sprintf("check-%d", os.Getpid())
	now, err := l.refreshMirror(ctx, p, settings, lease)
	if err != nil {
		return err
	}
	defer now.Release(lease)
	root, err := filepath.EvalSymlinks(p.Root)
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		files, err := folder.List(dir, folder.Options{Within: root})
		if err != nil {
			return fmt.Errorf("cannot share %s: %w", dir, err)
		}
		for _, file := range files {
			if file.Link != "" || !holds(now, strings.TrimPrefix(file.Source, root+"/")) {
				return fmt.Errorf("%s is kept from the VM, or leads out of the project; --capabilities %s shares that folder as it is", filepath.Join(dir, file.Path), dir)
			}
		}
	}
	return nil
}

// CheckMirrored is the Launcher's, for a resume: what the sandbox began by hiding stays hidden.
func (s *Sandbox) CheckMirrored(ctx context.Context, settings config.Config, dirs []string) error {
	settings.Hide = s.hiding(settings.Hide)
	return s.launcher.CheckMirrored(ctx, s.Project(), settings, dirs)
}

// holds looks for the file itself, since the list of what was left out lacks one
// that is newer than the mirror, or is spelt in another case. Of git's own files
// the mirror has only a filtered copy.
func holds(m *mirror.Mirror, name string) bool {
	_, err := os.Lstat(filepath.Join(m.Tree(), name))
	return err == nil && !m.LeftOut(name) && !m.Redacted(name) && !slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git")
}
