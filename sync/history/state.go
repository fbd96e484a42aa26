package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"bromure/sync/statefile"
)

const stateFile = "commits.cbor"

var format = statefile.Format{Version: 2, SealedFrom: 2}

// state is the stored form. Its field names, and those of the types in it, are
// the keys on disk.
type state struct {
	statefile.Header
	Repos    []repo    // those with new commits or a problem, submodules last
	Imported []string  // IDs of the commits that are on a branch made by Import
	Forwards []forward // oldest first
	Tagged   []string  `cbor:",omitempty"` // the keys of the tags that have come home

	damaged bool // neither copy could be read
}

// A repo is the project's repository or a submodule's, and what came from it.
type repo struct {
	location
	Start      position // HEAD when the sandbox began
	GuestHead  position
	Switched   bool   // the guest's HEAD is on another of the user's branches
	Tips       []tip  // the guest's HEAD first
	Quarantine string // a folder beside the state file; each collection makes a new one
	Commits    []Commit
	Tags       []Tag `cbor:",omitempty"`
	LFS        []lfsObject
	Problem    string // why the last collection failed; the rest is from the one before
}

// A location is where a repository is on the host, and in the frozen mirror.
type location struct {
	Path                                      string // relative to the project
	Tree, GitDir, CommonDir                   string
	FrozenTree, FrozenGitDir, FrozenCommonDir string
	// Moved is set once the paths on the host are no longer those in the guest.
	Moved bool `cbor:",omitempty"`
}

// A position is where a HEAD stands.
type position struct {
	Ref string // empty when detached
	ID  string // empty when unborn
}

// A tip is a commit that the guest holds on to.
type tip struct {
	Name  string
	ID    string
	Stash bool
}

func (s *state) repo(path string) *repo {
	for i := range s.Repos {
		if s.Repos[i].Path == path {
			return &s.Repos[i]
		}
	}
	return nil
}

func loadState(dir string) (s state, err error) {
	switch err := format.Read(filepath.Join(dir, stateFile), &s); {
	case errors.Is(err, fs.ErrNotExist):
		return state{}, nil
	case errors.Is(err, statefile.ErrDamaged):
		return state{damaged: true}, nil
	case err != nil:
		return state{}, fmt.Errorf("cannot read the sandbox's commits: %w", err)
	}
	return s, nil
}

func (s *state) save(dir string) error {
	s.damaged = false
	if err := format.Write(filepath.Join(dir, stateFile), s); err != nil {
		return fmt.Errorf("cannot record the sandbox's commits: %w", err)
	}
	return nil
}

// Two locks, so that a slow collection does not hold up an import.
const (
	stateLock   = "state.lock"
	collectLock = "collect.lock"
)

func lock(ctx context.Context, dir, name string) (unlock func(), err error) {
	if err := statefile.MkdirAll(dir); err != nil {
		return nil, err
	}
	l := flock.New(filepath.Join(dir, name))
	if _, err := l.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock the sandbox's commits: %w", err)
	}
	return func() { l.Close() }, nil
}
