// Package clone keeps what a guest gets of a repository's objects and refs:
// what a clone would hold, and what is staged.
//
// A repository itself holds more: whatever was once added, stashed, amended away
// or snapshotted by a tool. A copy is a cache. It grows with the repository, and
// is made anew when it holds something that must stay out.
package clone

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"bromure/sync/internal/gitcmd"
	"bromure/sync/internal/gitindex"
	"bromure/sync/statefile"
)

// Parts are the entries of a git folder that a copy stands in for, sorted.
var Parts = []string{"lfs", "logs", "objects", "packed-refs", "refs"}

// A Request describes one repository, and where its copy is.
type Request struct {
	Dir       string
	CommonDir string
	WorkTrees []WorkTree
	// LeftOut lists what the guest does not get of the project. Withheld also
	// knows what lies below those paths, and what is hidden but does not exist.
	LeftOut  []string
	Withheld func(path string) bool
	// Terms must change when Withheld does, and when the host restarts.
	Terms string
}

// A WorkTree is one of the repository's that lies in the project.
type WorkTree struct {
	GitDir string
	Path   string // within the project
	Hash   gitindex.Hash
}

// A Result says how the copy differs from the repository.
type Result struct {
	// Held are the paths of LeftOut that a commit has.
	Held []string
	// StashesLeft counts the stashes that stay out.
	StashesLeft int
	// Indexes is by git folder.
	Indexes map[string]IndexEdits
}

// IndexEdits keep an index from naming what the copy lacks.
type IndexEdits struct {
	// Unstaged has the committed object of each path whose staged one stays out, or "" if there is none.
	Unstaged map[string]string
	// StaleTrees is set if the index caches a tree that no commit has.
	StaleTrees bool
}

const (
	stateName = "state"
	// Past these it is cheaper to start again.
	mostPacks  = 50
	mostStrays = 20_000
)

var stateFormat = statefile.Format{Version: 1}

type state struct {
	statefile.Header
	Fingerprint string
	Files       int // in the object store, which tells an update that was cut short
	Tips        []string
	Strays      []stray
	Stashes     map[string]stashContent
	Result      Result
}

type update struct {
	Request
	state
	ctx     context.Context
	git     gitcmd.Git
	store   *store
	indexes []index
}

// Update brings the copy up to date. It runs no git if nothing has changed.
func Update(ctx context.Context, r Request) (Result, error) {
	u := &update{Request: r, ctx: ctx, state: loadState(r.Dir), git: gitIn(r.CommonDir)}
	now := fingerprint(r)
	if now != "" && now == u.Fingerprint {
		return u.Result, nil
	}
	u.readIndexes()
	err := u.run()
	if errors.Is(err, errStale) {
		u.state = state{}
		err = u.run()
	}
	if err != nil {
		return Result{}, err
	}
	u.Fingerprint = now
	return u.Result, u.save()
}

func gitIn(gitDir string, env ...string) gitcmd.Git {
	// The work tree is named so that git does not look for one that is gone.
	return gitcmd.Isolated(gitDir, []string{"--git-dir=" + gitDir, "--work-tree=" + gitDir}, env...)
}

var errStale = errors.New("the copy must be made anew")

func (u *update) run() (err error) {
	if u.Version != stateFormat.Version {
		if err := os.RemoveAll(u.Dir); err != nil {
			return err
		}
	}
	if u.store, err = openStore(u.Dir, u.CommonDir); err != nil {
		return err
	}
	defer u.store.close()
	if u.store.files() != u.Files || len(u.store.packs) > mostPacks {
		return errStale
	}
	refs, err := u.readRefs()
	if err != nil {
		return err
	}
	tips := refs.tips()
	if err := u.dropTips(tips); err != nil {
		return err
	}
	if !slices.Equal(tips, u.Tips) {
		if err := u.addHistory(tips); err != nil {
			return err
		}
	}
	u.Tips, u.Result = tips, Result{Held: u.held()}
	if err := u.addStaged(); err != nil {
		return err
	}
	if err := u.addStashes(refs); err != nil {
		return err
	}
	if err := u.store.addLFS(); err != nil {
		return err
	}
	u.Files = u.store.files()
	return errors.Join(refs.write(u.Dir), u.store.finish())
}

// loadState takes a copy that it cannot understand for none.
func loadState(dir string) (s state) {
	if stateFormat.Read(filepath.Join(dir, stateName), &s) != nil {
		return state{}
	}
	return s
}

func (u *update) save() error {
	data, err := stateFormat.Encode(&u.state)
	if err != nil {
		return err
	}
	return writeIfChanged(filepath.Join(u.Dir, stateName), string(data))
}

// writeIfChanged replaces a file, since mirrors may link to the old one.
func writeIfChanged(path, content string) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == content {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".lock", []byte(content), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".lock", path)
}
