// Package state keeps sandboxes on disk, one folder each. docs/files.md lists
// what a folder holds.
package state

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bromure/sync/change"
	"bromure/sync/history"
	"bromure/sync/mirror"
)

// Names in the state folder.
const (
	sandboxesDir = "sandboxes"
	mirrorsDir   = "mirrors"
	applyDir     = "apply"
	layersDir    = "layers"
	// removedSuffix marks a sandbox's folder that is on its way out.
	removedSuffix = ".removed"
)

// Names in a sandbox's folder.
const (
	recordFile = "sandbox"
	lockFile   = "lock"
	diskFile   = "disk"
	socketFile = "control.sock"
	crashFile  = "crash.log"
	keepFile   = "keep"
	spareFile  = "reserve"
	outputFile = "output"
	notesFile  = "feedback"
	shownFile  = "shown"
	pointsDir  = "checkpoints"
	changesDir = "changes"
	historyDir = "history"
)

// A Sandbox is one run's folder.
type Sandbox struct {
	Record
	Dir string
}

// MirrorsDir holds the mirrors of all projects.
func MirrorsDir(stateDir string) string { return filepath.Join(stateDir, mirrorsDir) }

// ApplyDir holds each project's apply lock and journal.
func ApplyDir(stateDir string) string { return filepath.Join(stateDir, applyDir) }

// Create makes a locked folder for a new sandbox. It has no record until Save.
func Create(stateDir string) (*Sandbox, *Lock, error) {
	parent := filepath.Join(stateDir, sandboxesDir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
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
		lock, err := s.waitForLock()
		if err != nil {
			_ = os.RemoveAll(s.Dir)
		}
		return s, lock, err
	}
}

// Open reads the sandbox in dir.
func Open(dir string) (*Sandbox, error) {
	record, err := readRecord(dir)
	if err != nil {
		return nil, err
	}
	return &Sandbox{Record: record, Dir: dir}, nil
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
	entries, _ := os.ReadDir(parent)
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
	return !errors.Is(err, fs.ErrNotExist)
}

// Removed reports whether the folder is what a removal left.
func (s *Sandbox) Removed() bool { return strings.HasSuffix(s.Dir, removedSuffix) }

// Reload reads the record again.
func (s *Sandbox) Reload() error {
	record, err := readRecord(s.Dir)
	if err == nil {
		s.Record = record
	}
	return err
}

func (s *Sandbox) path(name string) string { return filepath.Join(s.Dir, name) }

// StateDir is the folder that holds all sandboxes and mirrors.
func (s *Sandbox) StateDir() string { return filepath.Dir(filepath.Dir(s.Dir)) }

// Disk is the VM's writable disk.
func (s *Sandbox) Disk() string { return s.path(diskFile) }

// MakeDisk has fill write the disk under another name, so that a kill leaves a
// whole disk or none.
func (s *Sandbox) MakeDisk(fill func(path string) error) error {
	draft := s.Disk() + ".new"
	if err := fill(draft); err != nil {
		return err
	}
	return os.Rename(draft, s.Disk())
}

// Socket is where the supervisor listens.
func (s *Sandbox) Socket() string { return s.path(socketFile) }

// CrashLog takes the supervisor's standard error.
func (s *Sandbox) CrashLog() string { return s.path(crashFile) }

// HistoryDir holds the agent's commits.
func (s *Sandbox) HistoryDir() string { return s.path(historyDir) }

// ChangesDir holds the exported changes, and what has been applied of them.
func (s *Sandbox) ChangesDir() string { return s.path(changesDir) }

// CheckpointsDir holds the saved states of the disk.
func (s *Sandbox) CheckpointsDir() string { return s.path(pointsDir) }

// Output holds the last output of a command that ended with nobody attached.
func (s *Sandbox) Output() string { return s.path(outputFile) }

// ForgetLastRun drops what belongs to the previous command, once another has started.
func (s *Sandbox) ForgetLastRun() {
	_ = os.Remove(s.Output())
	_ = os.Remove(s.Shown())
}

// Shown notes the export that diff or the review last showed.
func (s *Sandbox) Shown() string { return s.path(shownFile) }

// Feedback holds the review's comments.
func (s *Sandbox) Feedback() string { return s.path(notesFile) }

// Label is what messages call the sandbox.
func (r Record) Label() string {
	if r.Name != "" {
		return r.Name
	}
	return r.ID
}

// LogOnly reports whether the sandbox changed nothing, and so keeps only its log.
func (r Record) LogOnly() bool { return r.Mirror == "" }

// SetMirror records the mirror that the sandbox runs on.
func (s *Sandbox) SetMirror(m *mirror.Mirror) (err error) {
	s.Mirror, err = filepath.Rel(s.StateDir(), m.Dir)
	return err
}

// MirrorDir is the mirror's folder.
func (s *Sandbox) MirrorDir() string { return filepath.Join(s.StateDir(), s.Mirror) }

// OpenMirror opens the frozen copy that the sandbox started from.
func (s *Sandbox) OpenMirror() (*mirror.Mirror, error) { return mirror.Open(s.MirrorDir()) }

// Changes opens the store of what the guest wrote.
func (s *Sandbox) Changes() (*change.Store, error) { return s.ChangesIn(s.ChangesDir()) }

// ChangesIn opens a copy of that store.
func (s *Sandbox) ChangesIn(dir string) (*change.Store, error) {
	m, err := s.OpenMirror()
	if err != nil {
		return nil, err
	}
	return change.OpenStore(dir, change.Lower{Tree: m.Tree(), Ignored: m.Ignored, LeftOut: m.LeftOut, IgnoredAfter: m.IgnoredAfter})
}

// Pending counts what has neither landed nor been thrown away.
type Pending struct {
	change.Count
	Commits int
	// Repository is set if a .git that is never applied has changed. It may hold commits.
	Repository bool
	// Problems has a line for each repository whose commits are still in the VM.
	Problems []string
}

// HasWork reports whether anything is pending that cannot simply be made again.
func (p Pending) HasWork() bool {
	return p.Work > 0 || p.Commits > 0 || p.Repository || len(p.Problems) > 0
}

// Empty reports whether there is nothing at all to show.
func (p Pending) Empty() bool { return !p.HasWork() && p.Ignored == 0 && p.Never == 0 }

// Pending counts the changes and commits of the last export.
func (s *Sandbox) Pending() (pending Pending, err error) {
	if s.LogOnly() {
		return pending, nil
	}
	store, err := s.Changes()
	if err != nil {
		return pending, err
	}
	if pending.Count, err = store.Count(); err != nil {
		return pending, err
	}
	if pending.Never > 0 {
		if pending.Repository, err = holdsRepository(store); err != nil {
			return pending, err
		}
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
	pending.Problems = commits.Problems()
	return pending, nil
}

func holdsRepository(store *change.Store) (bool, error) {
	set, err := store.Pending()
	if err != nil {
		return false, err
	}
	defer set.Close()
	return slices.ContainsFunc(set.Changes(), func(c change.Change) bool {
		return c.Never != "" && strings.Contains("/"+strings.ToLower(c.Path)+"/", "/.git/")
	}), nil
}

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
func (s *Sandbox) Reserve() { _ = os.WriteFile(s.path(spareFile), make([]byte, 64<<10), 0o600) }

// Unreserve gives that room up.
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
		os.RemoveAll(s.Disk()), os.RemoveAll(s.Disk()+".new"), os.RemoveAll(s.path(spareFile)),
		os.RemoveAll(s.ChangesDir()), os.RemoveAll(s.HistoryDir()),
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
	return errors.Join(mirror.Release(s.MirrorDir(), s.ID), os.RemoveAll(doomed))
}
