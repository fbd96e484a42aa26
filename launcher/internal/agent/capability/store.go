package capability

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"bromure/sync/statefile"

	"github.com/gofrs/flock"
)

const (
	// Work trees on different branches each need their own content approved.
	maxVersions = 8
)

// A Store holds the pins of one repository, or those of capability folders,
// which all repositories share.
type Store struct{ dir string }

// ForRepository returns the store of a repository's own files.
func ForRepository(stateDir, repository string) Store {
	sum := sha256.Sum256([]byte(repository))
	return Store{filepath.Join(stateDir, "pins", fmt.Sprintf("%x", sum[:16]))}
}

// ForFolders returns the store of capability folders.
func ForFolders(stateDir string) Store { return Store{filepath.Join(stateDir, "pins", "folders")} }

var format = statefile.Format{Version: 1, Encoding: statefile.SizedCBOR}

type record struct {
	statefile.Header
	Pins map[string]*pinned
}

type pinned struct {
	Unpinned []string
	// Versions are those that were approved, newest last.
	Versions []version
}

func (p *pinned) approves(v version) bool {
	return slices.ContainsFunc(p.Versions, func(other version) bool { return maps.Equal(v, other) })
}

func (p *pinned) add(v version) {
	p.Versions = append(slices.DeleteFunc(p.Versions, func(other version) bool { return maps.Equal(v, other) }), v)
	p.Versions = p.Versions[max(0, len(p.Versions)-maxVersions):]
}

func (p *pinned) newest() version { return p.Versions[len(p.Versions)-1] }

func (s Store) recordFile() string { return filepath.Join(s.dir, "pins") }

func (s Store) textFile(hash Hash) string {
	return filepath.Join(s.dir, "texts", fmt.Sprintf("%x", hash))
}

func (s Store) load() (r record, err error) {
	err = format.Read(s.recordFile(), &r)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return record{Pins: map[string]*pinned{}}, nil
	case errors.Is(err, statefile.ErrDamaged), err == nil && !r.whole():
		return record{}, fmt.Errorf("%w; remove it, and what is there now is pinned afresh", statefile.Damaged(s.recordFile()))
	}
	return r, err
}

func (r record) whole() bool {
	for _, p := range r.Pins {
		if p == nil || len(p.Versions) == 0 {
			return false
		}
	}
	return r.Pins != nil
}

// update changes the record under a lock, and keeps the texts that later diffs will need.
func (s Store) update(change func(record), sources []*Snapshot) error {
	if err := os.MkdirAll(filepath.Join(s.dir, "texts"), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	r, err := s.load()
	if err != nil {
		return err
	}
	change(r)
	if err := format.Write(s.recordFile(), &r); err != nil {
		return err
	}
	s.keepTexts(r, sources)
	return nil
}

// keepTexts may fail: a text that is lost only makes a diff show the whole new file.
func (s Store) keepTexts(r record, sources []*Snapshot) {
	needed := map[string]Hash{}
	for _, p := range r.Pins {
		for _, v := range p.Versions {
			for _, state := range v {
				needed[s.textFile(state.Hash)] = state.Hash
			}
		}
	}
	kept, _ := os.ReadDir(filepath.Join(s.dir, "texts"))
	for _, entry := range kept {
		name := filepath.Join(s.dir, "texts", entry.Name())
		if _, ok := needed[name]; !ok {
			_ = os.Remove(name)
		}
		delete(needed, name)
	}
	for name, hash := range needed {
		for _, source := range sources {
			if text, ok := source.texts[hash]; ok {
				_ = os.WriteFile(name, text, 0o600)
				break
			}
		}
	}
}

func (s Store) text(hash Hash) ([]byte, bool) {
	text, err := os.ReadFile(s.textFile(hash))
	return text, err == nil && sha256.Sum256(text) == hash
}

// A Change is a snapshot that differs from its pin.
type Change struct {
	*Snapshot
	// Diff holds the files' own text, which is not safe to print as it is.
	Diff string
}

// Check sorts out the snapshots that have no pin yet, and those that differ from theirs.
func (s Store) Check(snapshots []*Snapshot) (unseen []*Snapshot, changes []Change, err error) {
	if len(snapshots) == 0 {
		return nil, nil, nil
	}
	r, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	for _, snapshot := range snapshots {
		switch p := r.Pins[snapshot.Path]; {
		case p == nil:
			unseen = append(unseen, snapshot)
		case !p.approves(snapshot.state):
			changes = append(changes, Change{snapshot, snapshot.diff(p.newest(), s.text)})
		}
	}
	return unseen, changes, nil
}

// Approve pins the snapshots as they were read.
func (s Store) Approve(snapshots ...*Snapshot) error {
	if len(snapshots) == 0 {
		return nil
	}
	return s.update(func(r record) {
		for _, snapshot := range snapshots {
			if r.Pins[snapshot.Path] == nil {
				r.Pins[snapshot.Path] = &pinned{}
			}
			r.Pins[snapshot.Path].Unpinned = snapshot.Unpinned
			r.Pins[snapshot.Path].add(snapshot.state)
		}
	}, snapshots)
}

// Subjects lists what has a pin, in order.
func (s Store) Subjects() (subjects []Subject, err error) {
	r, err := s.load()
	for _, name := range slices.Sorted(maps.Keys(r.Pins)) {
		subjects = append(subjects, Subject{name, r.Pins[name].Unpinned})
	}
	return subjects, err
}

// Advance approves the step from before to after, and nothing else: a file that
// already differed from its pin before that step still does.
func (s Store) Advance(before, after *Snapshot) error {
	changed := changedPaths(before.state, after.state)
	if len(changed) == 0 {
		return nil
	}
	return s.update(func(r record) {
		p := r.Pins[before.Path]
		if p == nil {
			return
		}
		next := version{}
		if p.approves(before.state) {
			maps.Copy(next, before.state)
		} else {
			maps.Copy(next, p.newest())
		}
		for _, name := range changed {
			if next[name] != before.state[name] {
				continue
			}
			if next[name] = after.state[name]; next[name] == (fileState{}) {
				delete(next, name)
			}
		}
		p.add(next)
	}, []*Snapshot{after})
}

// Forget drops every pin.
func (s Store) Forget() error { return os.RemoveAll(s.dir) }
