// Package state keeps sandboxes on disk, one folder each. docs/reference/files.md lists
// what a folder holds.
package state

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bromure/detect/project"
	"bromure/sync/mirror"
	"bromure/sync/statefile"
)

// Names in the state folder.
const (
	sandboxesDir = "sandboxes"
	mirrorsDir   = "mirrors"
	applyDir     = "apply"
	layersDir    = "layers"
	namesLock    = "names.lock"
	// removedSuffix marks a sandbox's folder that is on its way out.
	removedSuffix = ".removed"
)

// Names in a sandbox's folder.
const (
	recordFile      = "sandbox"
	lockFile        = "lock"
	diskFile        = "disk"
	socketFile      = "control.sock"
	crashFile       = "crash.log"
	keepFile        = "keep"
	spareFile       = "reserve"
	outputFile      = "output"
	notesFile       = "feedback"
	shownFile       = "shown"
	pointsDir       = "checkpoints"
	changesDir      = "changes"
	historyDir      = "history"
	claimFile       = "name"
	worktreesDir    = "worktrees"
	destinationFile = "destination"
)

// A Sandbox is one run's folder.
type Sandbox struct {
	Record
	Dir string
	// MovedTo is the project, if it is no longer where the record says.
	MovedTo *project.Project

	fromSpare bool // the record itself is damaged
}

// MirrorsDir holds the mirrors of all projects.
func MirrorsDir(stateDir string) string { return filepath.Join(stateDir, mirrorsDir) }

// ApplyDir holds each project's apply lock and journal.
func ApplyDir(stateDir string) string { return filepath.Join(stateDir, applyDir) }

// Create makes a locked folder for a new sandbox. It has no record until Save.
func Create(stateDir string) (*Sandbox, *Lock, error) {
	parent := filepath.Join(stateDir, sandboxesDir)
	if err := statefile.MkdirAll(parent); err != nil {
		return nil, nil, err
	}
	for {
		var random [4]byte
		rand.Read(random[:])
		id := hex.EncodeToString(random[:])
		s := &Sandbox{Record: Record{ID: id, Created: time.Now()}, Dir: filepath.Join(parent, id)}
		if err := os.Mkdir(s.Dir, 0o700); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		lock, err := s.lock(unix.LOCK_EX)
		if err == nil {
			err = statefile.Sync(parent)
		}
		if err != nil {
			_ = os.RemoveAll(s.Dir) // the clean-up removes a folder with no record
		}
		return s, lock, err
	}
}

// Open reads the sandbox in dir.
func Open(dir string) (*Sandbox, error) {
	s := &Sandbox{Dir: dir}
	if err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// List returns the sandboxes, newest first, and an error for each that cannot be read.
func List(stateDir string) (sandboxes []*Sandbox, unreadable []error) {
	parent := filepath.Join(stateDir, sandboxesDir)
	entries, err := os.ReadDir(parent)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []error{err}
	}
	for _, entry := range entries {
		if !entry.IsDir() || strings.HasSuffix(entry.Name(), removedSuffix) {
			continue
		}
		// One with no record is still starting, or never ran anything.
		if s, err := Open(filepath.Join(parent, entry.Name())); err == nil {
			sandboxes = append(sandboxes, s)
		} else if !errors.Is(err, fs.ErrNotExist) {
			unreadable = append(unreadable, err)
		}
	}
	slices.SortFunc(sandboxes, func(a, b *Sandbox) int { return b.Created.Compare(a.Created) })
	return sandboxes, unreadable
}

// Unrecorded returns the folders that are no sandbox: starts that are under way
// or were killed, and removals that were cut short.
func Unrecorded(stateDir string) (folders []*Sandbox) {
	parent := filepath.Join(stateDir, sandboxesDir)
	entries, _ := os.ReadDir(parent) // List reports a failure
	for _, entry := range entries {
		s := &Sandbox{Dir: filepath.Join(parent, entry.Name())}
		if entry.IsDir() && (s.Removed() || !s.Recorded()) {
			folders = append(folders, s)
		}
	}
	return folders
}

// At returns the folder of the sandbox with this id, unread. It need not exist.
func At(stateDir, id string) *Sandbox {
	return &Sandbox{Dir: filepath.Join(stateDir, sandboxesDir, id)}
}

// Recorded reports whether the folder has a record. In doubt it says so.
func (s *Sandbox) Recorded() bool {
	_, err := os.Lstat(s.path(recordFile))
	_, spareErr := os.Lstat(statefile.Spare(s.path(recordFile)))
	return !errors.Is(err, fs.ErrNotExist) || !errors.Is(spareErr, fs.ErrNotExist)
}

// Removed reports whether the folder is what a removal left.
func (s *Sandbox) Removed() bool { return strings.HasSuffix(s.Dir, removedSuffix) }

// Reload reads the record again.
func (s *Sandbox) Reload() error {
	var record Record
	fromSpare, err := recordFormat.ReadOrSpare(s.path(recordFile), &record)
	if errors.Is(err, statefile.ErrDamaged) {
		return fmt.Errorf("%w; the folder around it is left as it is", err)
	}
	if err == nil {
		s.Record, s.fromSpare = record, fromSpare
		s.loadDestination()
	}
	return err
}

func (s *Sandbox) path(name string) string { return filepath.Join(s.Dir, name) }

// StateDir is the folder that holds all sandboxes and mirrors.
func (s *Sandbox) StateDir() string { return filepath.Dir(filepath.Dir(s.Dir)) }

// Disk is the VM's writable disk.
func (s *Sandbox) Disk() string { return s.path(diskFile) }

// DraftDisk is where a new disk is made, so that a kill or a power cut leaves a whole disk or none.
func (s *Sandbox) DraftDisk() string { return s.Disk() + ".new" }

// PublishDisk makes the draft the sandbox's disk. A VM may have it open.
func (s *Sandbox) PublishDisk() error {
	if err := statefile.Sync(s.DraftDisk()); err != nil {
		return err
	}
	if err := os.Rename(s.DraftDisk(), s.Disk()); err != nil {
		return err
	}
	return statefile.Sync(s.Dir)
}

// Socket is where the supervisor listens.
func (s *Sandbox) Socket() string { return s.path(socketFile) }

// CrashLog takes the supervisor's standard error.
func (s *Sandbox) CrashLog() string { return s.path(crashFile) }

// HistoryDir holds the agent's commits.
func (s *Sandbox) HistoryDir() string { return s.path(historyDir) }

// WorktreesDir holds what is not committed in the agent's worktrees.
func (s *Sandbox) WorktreesDir() string { return s.path(worktreesDir) }

// ChangesDir holds the exported changes, and what has been applied of them.
func (s *Sandbox) ChangesDir() string { return s.path(changesDir) }

// CheckpointsDir holds the saved states of the disk.
func (s *Sandbox) CheckpointsDir() string { return s.path(pointsDir) }

// Output holds the last output of a command that ended with nobody attached.
func (s *Sandbox) Output() string { return s.path(outputFile) }

// Feedback holds the review's comments.
func (s *Sandbox) Feedback() string { return s.path(notesFile) }

// Label is what messages call the sandbox.
func (r Record) Label() string { return cmp.Or(r.Name, r.ID) }

// LogOnly reports whether the sandbox changed nothing, and so keeps only its log.
func (r Record) LogOnly() bool { return r.Mirror == "" }

// SetMirror records the mirror that the sandbox runs on.
func (s *Sandbox) SetMirror(m *mirror.Mirror) (err error) {
	s.Mirror, err = filepath.Rel(s.StateDir(), m.Dir)
	return err
}

// MirrorDir is the mirror's folder.
func (s *Sandbox) MirrorDir() string { return filepath.Join(s.StateDir(), s.Mirror) }

// Unchanged reports whether the sandbox has nothing to show, and nothing to undo.
func (s *Sandbox) Unchanged() bool {
	if _, err := os.Stat(s.path(keepFile)); err == nil {
		return false
	}
	pending, err := s.Pending()
	return err == nil && pending.Empty()
}

// Keep makes the sandbox outlast a run that ends with nothing pending, because
// there may be an apply to undo, or a conversation to resume.
func (s *Sandbox) Keep() error { return os.WriteFile(s.path(keepFile), nil, 0o600) }

// Reserve sets room aside, so that the record can be saved once the host's disk is full.
// A disk that is full already has none to give.
func (s *Sandbox) Reserve() { _ = os.WriteFile(s.path(spareFile), make([]byte, 64<<10), 0o600) }

// Unreserve gives that room up, if there was any.
func (s *Sandbox) Unreserve() { _ = os.Remove(s.path(spareFile)) }

// Decided reports whether the last export completed and left no work pending.
func (s *Sandbox) Decided() bool {
	if !s.Exported {
		return false
	}
	pending, err := s.Pending()
	return err == nil && !pending.HasWork()
}

// ReduceToLog records that only the log is kept. Call free once the VM is gone.
// The caller must hold the lock.
func (s *Sandbox) ReduceToLog() (free func() error, err error) {
	mirrorDir := s.MirrorDir()
	s.Mirror, s.Layers = "", nil
	if err := s.Save(); err != nil {
		return func() error { return nil }, err
	}
	return func() error {
		return errors.Join(s.Strip(), mirror.Release(mirrorDir, s.ID))
	}, nil
}

// Strip removes what a sandbox that is LogOnly has no use for.
func (s *Sandbox) Strip() error {
	return errors.Join(
		os.RemoveAll(s.Disk()), os.RemoveAll(s.DraftDisk()), os.RemoveAll(s.path(spareFile)),
		os.RemoveAll(s.ChangesDir()), os.RemoveAll(s.HistoryDir()), os.RemoveAll(s.WorktreesDir()),
	)
}

// Remove deletes the sandbox. The caller must hold the lock.
func (s *Sandbox) Remove() error {
	// Renamed first, so that a kill leaves no half of a sandbox to be listed.
	doomed := s.Dir + removedSuffix
	if err := os.Rename(s.Dir, doomed); err != nil {
		return err
	}
	if s.LogOnly() {
		return os.RemoveAll(doomed)
	}
	// A power cut must not bring it back without its mirror.
	if err := statefile.Sync(filepath.Dir(s.Dir)); err != nil {
		return err
	}
	return errors.Join(mirror.Release(s.MirrorDir(), s.ID), os.RemoveAll(doomed))
}
