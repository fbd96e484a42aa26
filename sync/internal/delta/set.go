package delta

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/gofrs/flock"

	"bromure/sync/internal/blob"
	"bromure/sync/statefile"
)

// Set is a store as it was at one moment. Its content stays readable until it
// is closed, whatever is exported or applied meanwhile.
type Set struct {
	Store   Store
	Result  Result
	Damaged bool // the stored result could not be read
	// Packs opens the stored content on first use.
	Packs func() (*blob.Packs, error)

	base     base
	lock     *flock.Flock
	mirrored func() map[Hash]string

	mu      sync.Mutex
	notices []string
}

// Open takes a snapshot of the store.
func (s Store) Open() (*Set, error) { return s.open(false) }

// OpenAnyway is Open that takes a damaged result for an empty one.
func (s Store) OpenAnyway() (*Set, error) { return s.open(true) }

func (s Store) open(anyway bool) (*Set, error) {
	set := &Set{Store: s}
	set.Packs = sync.OnceValues(func() (*blob.Packs, error) { return blob.Open(s.path(packsFolder)) })
	set.mirrored = sync.OnceValue(set.indexMirror)
	if !s.Exists() {
		return set, nil
	}
	set.lock = flock.New(s.path(readersLock))
	err := set.lock.RLock()
	if err == nil {
		var notice string
		set.base, set.Result, notice, err = s.load()
		set.notice(notice)
		set.Damaged = errors.Is(err, statefile.ErrDamaged)
		if set.Damaged && anyway {
			set.Result, err = Result{}, nil
		} else if set.Damaged {
			err = fmt.Errorf("%w; resume the sandbox to export its changes again", err)
		}
	}
	if err != nil {
		set.Close()
		return nil, err
	}
	return set, nil
}

// With returns the set as it would be with another result. It is valid while s is open.
func (s *Set) With(result Result) *Set {
	set := &Set{Store: s.Store, Result: result, Packs: s.Packs, base: s.base}
	set.mirrored = sync.OnceValue(set.indexMirror)
	return set
}

// Accepted lists base's entries.
func (s *Set) Accepted() []Entry { return s.base.entries }

// Close lets the content be swept.
func (s *Set) Close() error {
	if s.lock == nil {
		return nil
	}
	return s.lock.Close()
}

// Notices names the damage that has been met so far.
func (s *Set) Notices() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.notices)
}

func (s *Set) notice(line string) {
	const mostNotices = 20
	s.mu.Lock()
	defer s.mu.Unlock()
	if line != "" && len(s.notices) < mostNotices && !slices.Contains(s.notices, line) {
		s.notices = append(s.notices, line)
	}
}

// History lists the applies that can be undone, oldest first.
func (s *Set) History() []Record { return s.base.history }

// Find looks path up in entries, which are in ComparePaths order.
func Find(entries []Entry, path string) (Entry, bool) {
	if i, found := Search(entries, path); found {
		return entries[i], true
	}
	return Entry{}, false
}

// SortEntries puts entries in ComparePaths order.
func SortEntries(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int { return ComparePaths(a.Path, b.Path) })
}

// Search is Find for the entry's index.
func Search(entries []Entry, path string) (int, bool) {
	i := sort.Search(len(entries), func(i int) bool { return ComparePaths(entries[i].Path, path) >= 0 })
	return i, i < len(entries) && entries[i].Path == path
}

// TrimResult frees the result's entries that base has too. [Set.Base] answers as before.
func (s *Set) TrimResult() {
	s.Result.Entries = slices.Clone(slices.DeleteFunc(s.Result.Entries, func(e Entry) bool {
		_, accepted := Search(s.base.entries, e.Path)
		return accepted
	}))
}

// Forget frees all that the set has read. Only Close may follow.
func (s *Set) Forget() { s.Result, s.base, s.mirrored, s.Packs = Result{}, base{}, nil, nil }

// Base returns base's entry for a path that either delta names.
func (s *Set) Base(path string) (Entry, bool) {
	if entry, ok := Find(s.base.entries, path); ok {
		return entry, true
	}
	entry, ok := Find(s.Result.Entries, path)
	traits := Traits{Ignored: entry.Ignored, LeftOut: entry.LeftOut, Group: entry.Group}
	return Entry{Path: path, Lower: entry.Lower, Node: entry.Lower, Traits: traits}, ok
}

// Changes returns result minus base, path by path, in ComparePaths order.
func (s *Set) Changes() []Change {
	accepted, result := s.base.entries, s.Result.Entries
	changes := make([]Change, 0, len(result))
	unlisted := "" // the latest folder whose content the result does not list
	for len(accepted)+len(result) > 0 {
		order := -1
		if len(accepted) == 0 {
			order = 1
		} else if len(result) > 0 {
			order = ComparePaths(accepted[0].Path, result[0].Path)
		}
		var c Change
		if order < 0 {
			c = Change{Path: accepted[0].Path, New: accepted[0].Lower, Traits: accepted[0].Traits}
		} else {
			c = Change{Path: result[0].Path, Old: result[0].Lower, New: result[0].Node, Traits: result[0].Traits}
			result = result[1:]
		}
		if order <= 0 {
			c.Old, accepted = accepted[0].Node, accepted[1:]
		} else if c.Setuid && c.Old == c.New {
			c.Never = "setuid and setgid bits are never applied"
		}
		switch {
		case unlisted != "" && Within(c.Path, unlisted):
		case c.Withheld:
			unlisted, changes = c.Path, append(changes, c)
		case c.Old != c.New || c.Never != "":
			changes = append(changes, c)
		}
	}
	return changes
}
