package delta

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"bromure/sync/internal/blob"
	"bromure/sync/internal/codec"
	"bromure/sync/statefile"
)

// Store is one sandbox's folder of changes. Several processes may use it at once.
type Store struct {
	Dir  string
	Tree string // the mirror's copy of the project
	// Project, if set, stands in for a damaged file of the mirror where it has the same content.
	Project string
	// MirrorDamaged, if set, is called when such a file is found.
	MirrorDamaged func()
}

func (s Store) path(name string) string { return filepath.Join(s.Dir, name) }

// Exists reports whether anything was ever stored.
func (s Store) Exists() bool {
	_, err := os.Stat(s.Dir)
	return !errors.Is(err, fs.ErrNotExist)
}

// Locked calls do while no one else replaces a file of the store.
func (s Store) Locked(do func() error) error {
	lock := flock.New(s.path(writersLock))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if s.arrivalIsUnfinished() {
		if err := s.finishArrival(); err != nil {
			return err
		}
	}
	return do()
}

// reading calls do while base and result belong together.
func (s Store) reading(do func() error) error {
	lock := flock.New(s.path(writersLock))
	defer lock.Close()
	if err := lock.RLock(); err != nil {
		return err
	}
	if !s.arrivalIsUnfinished() {
		return do()
	}
	lock.Close()
	return s.Locked(do)
}

// loadBase takes a damaged base for an empty one, which only makes more pending. The notice says so.
func (s Store) loadBase() (b base, notice string, err error) {
	path := s.path(baseFile)
	expectLoading(path)
	fromSpare, err := baseFormat.LoadOrSpare(path, b.get)
	switch {
	case fromSpare:
		return b, path + " is damaged, so its spare copy was read", nil
	case errors.Is(err, statefile.ErrDamaged):
		return base{}, path + " is damaged, so what was applied is listed again and cannot be undone", nil
	}
	return b, "", err
}

func (s Store) load() (b base, r Result, notice string, err error) {
	err = s.reading(func() (err error) {
		if b, notice, err = s.loadBase(); err != nil {
			return err
		}
		expectLoading(s.path(resultFile))
		// Nothing is accepted before it is exported.
		if _, err := os.Lstat(s.path(resultFile)); errors.Is(err, fs.ErrNotExist) && len(b.entries) > 0 {
			return fmt.Errorf("%s is %w", s.path(resultFile), statefile.ErrDamaged)
		}
		return resultFormat.Load(s.path(resultFile), r.get)
	})
	return b, r, notice, err
}

// expectLoading has garbage collected early from now on, if the file is large.
// By default garbage may double the memory that its entries take.
func expectLoading(path string) {
	const largeFile, frugalPercent = 2 << 20, 10
	if info, err := os.Stat(path); err == nil && info.Size() > largeFile {
		debug.SetGCPercent(frugalPercent)
	}
}

// SaveResult replaces the result. Its content must be in the packs already.
func (s Store) SaveResult(r Result) error {
	return s.Locked(func() error { return resultFormat.Save(s.path(resultFile), r.put) })
}

// Hold keeps contents from being swept until the next Commit, so that an
// interrupted apply can still be recorded after later exports.
func (s Store) Hold(hashes []Hash) error {
	return s.Locked(func() error {
		return heldFormat.Save(s.path(heldFile), func(e *codec.Encoder) { codec.PutList(e, hashes, (*codec.Encoder).Hash) })
	})
}

// Commit is one movement of base.
type Commit struct {
	ID string
	// Entries replace those of the same paths. The commit may reorder them.
	Entries []Entry
	// Units are added to the history. When Undoes names a record, they are
	// what remains of that record instead.
	Units  []Unit
	Undoes string
	// Time is when it was made, if not now.
	Time time.Time
}

// Commit moves base and the history together. Repeating it changes nothing.
func (s Store) Commit(c Commit) error {
	return s.Locked(func() error {
		b, _, err := s.loadBase()
		if err != nil {
			return err
		}
		if b.last != c.ID {
			b.apply(c)
			if err := baseFormat.Save(s.path(baseFile), b.put); err != nil {
				return err
			}
		}
		os.Remove(s.path(heldFile)) // if it stays, it only keeps content from being swept
		s.sweepLinks(b.history)
		return nil
	})
}

// apply keeps an entry even when it equals the mirror again, because the
// history may need the mirror's content, which is found through it.
func (b *base) apply(c Commit) {
	b.last = c.ID
	if len(b.entries) == 0 {
		b.entries = c.Entries
	} else {
		b.replace(c.Entries)
	}
	SortEntries(b.entries)
	if i := slices.IndexFunc(b.history, func(r Record) bool { return r.ID == c.Undoes }); i >= 0 {
		b.history[i].Units, b.history[i].Tried = c.Units, true
	} else if c.Undoes == "" {
		b.history = append(b.history, Record{ID: c.ID, Time: max(cmp.Or(c.Time, time.Now()).UnixNano(), 0), Units: c.Units})
	}
	b.history = slices.DeleteFunc(b.history, func(r Record) bool { return len(r.Units) == 0 })
}

// replace puts entries in place of those of the same paths, and adds the others at the end.
func (b *base) replace(entries []Entry) {
	sorted := len(b.entries)
	for _, entry := range entries {
		if i, found := Search(b.entries[:sorted], entry.Path); found {
			b.entries[i] = entry
		} else {
			b.entries = append(b.entries, entry)
		}
	}
}

// Accepted reads base alone: its entries, and the applies that stand, oldest first.
func (s Store) Accepted() (entries []Entry, history []Record, err error) {
	if !s.Exists() {
		return nil, nil, nil
	}
	err = s.reading(func() error {
		b, _, err := s.loadBase()
		entries, history = b.entries, b.history
		return err
	})
	return entries, history, err
}

// Sweep frees the content that nothing refers to. It does nothing while a Set
// is open, since a review must be able to apply what it showed.
func (s Store) Sweep() error {
	lock := flock.New(s.path(readersLock))
	defer lock.Close()
	if alone, err := lock.TryLock(); !alone {
		return err
	}
	b, r, _, err := s.load()
	if err != nil {
		return err
	}
	live := map[Hash]bool{}
	for _, entries := range [][]Entry{b.entries, r.Entries} {
		for i := range entries {
			live[entries[i].Node.Hash], live[entries[i].Lower.Hash] = true, true
		}
	}
	for _, record := range b.history {
		for _, unit := range record.Units {
			for _, step := range slices.Concat(unit.Writes, unit.Moves) {
				live[step.Before.Hash], live[step.After.Hash] = true, true
			}
		}
	}
	err = heldFormat.Load(s.path(heldFile), func(d *codec.Decoder) {
		for _, h := range codec.GetList(d, (*codec.Decoder).Hash) {
			live[h] = true
		}
	})
	if err != nil {
		return err
	}
	packs, err := blob.Open(s.path(packsFolder))
	if err != nil {
		return err
	}
	return packs.Sweep(live)
}
