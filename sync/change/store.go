package change

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"bromure/detect/risk"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/hostfs"
)

// Lower is the mirror that the guest started from.
type Lower struct {
	Tree string // its copy of the project
	// Ignored reports output that the project's ignore rules cover, and LeftOut
	// what was kept from the guest. Only Receive calls them. Nil means never.
	Ignored func(path string, dir bool) bool
	LeftOut func(path string) bool
	// IgnoredAfter returns Ignored as it is once the guest has edited the rules:
	// the .gitignore of these folders, and info/exclude. Nil means that no edit matters.
	IgnoredAfter func(gitignores map[string]string, oldExclude, newExclude string) func(path string, dir bool) bool
	// Installed reports a path in a folder of installed dependencies. Nil means never.
	Installed func(path string) bool
	// Tracked reports a path that git tracked, and so can bring back. Nil means all.
	Tracked func(path string) bool
	// Project, if set, stands in for a damaged file of the mirror where it has the same content.
	Project string
	// Damaged, if set, is called when such a file is found.
	Damaged func()
}

// Store holds one sandbox's changes. Several processes may use it at once.
type Store struct {
	store delta.Store
	lower Lower
	// arrival, during an intake, stores the result in place of SaveResult.
	arrival func(delta.Result) error

	simulation hostfs.Simulation // of the mirror's disk
}

// OpenStore returns the store in dir, which is made once there is something to keep.
func OpenStore(dir string, lower Lower) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if lower.Ignored == nil {
		lower.Ignored = func(string, bool) bool { return false }
	}
	if lower.LeftOut == nil {
		lower.LeftOut = func(string) bool { return false }
	}
	if lower.Installed == nil {
		lower.Installed = func(string) bool { return false }
	}
	return &Store{store: delta.Store{Dir: dir, Tree: lower.Tree, Project: lower.Project, MirrorDamaged: lower.Damaged}, lower: lower}, nil
}

// Incomplete reports whether stored work is lost that another export could supply.
func (s *Store) Incomplete() bool {
	set, err := s.store.OpenAnyway()
	if err != nil {
		return false
	}
	defer set.Close()
	return set.Incomplete()
}

// Dir returns the store's folder.
func (s *Store) Dir() string { return s.store.Dir }

// Lower returns the mirror that the store was opened over.
func (s *Store) Lower() Lower { return s.lower }

// Count is the number of pending rows of each sort.
type Count struct {
	Work    int // while there is any, the sandbox is undecided
	Ignored int
	Never   int
	// Repositories counts those among Never that are a .git or the like, which may hold commits.
	Repositories int
}

// Plus adds two counts.
func (c Count) Plus(other Count) Count {
	return Count{c.Work + other.Work, c.Ignored + other.Ignored, c.Never + other.Never, c.Repositories + other.Repositories}
}

// Count counts the rows that [Set.Changes] would list.
func (s *Store) Count() (Count, error) {
	set, err := s.Pending()
	if err != nil {
		return Count{}, err
	}
	defer set.Close()
	var count Count
	for _, row := range set.rows() {
		switch {
		case row.Never != "":
			count.Never++
			if slices.ContainsFunc(strings.Split(row.Path, "/"), risk.IsRepositoryName) {
				count.Repositories++
			}
		case row.Ignored:
			count.Ignored++
		default:
			count.Work++
		}
	}
	return count, nil
}

// Set is what was pending at one moment. Later exports and applies do not alter it.
type Set struct {
	set  *delta.Set
	rows func() []delta.Row
}

// Pending returns result minus base. The caller must close it.
func (s *Store) Pending() (*Set, error) {
	set, err := s.store.Open()
	if err != nil {
		return nil, err
	}
	return &Set{set, sync.OnceValue(func() []delta.Row { return set.List(set.Changes()) })}, nil
}

// Close releases the set's content.
func (s *Set) Close() error { return s.set.Close() }

// Changes lists what is pending, each folder before its content. Renames are
// joined, an ignored folder is one change, and a folder that is made or removed
// along with its content is left implied.
func (s *Set) Changes() []Change {
	changes := make([]Change, len(s.rows()))
	for i, row := range s.rows() {
		changes[i] = *row.Change
	}
	return changes
}

// Shown is a note of an export that the user has looked at.
type Shown = delta.Shown

// Shown describes the export that the set is of.
func (s *Set) Shown() Shown { return s.set.Shown() }

// LoadShown reads a saved note. It returns nil if there is none.
func LoadShown(path string) (*Shown, error) { return delta.LoadShown(path) }
