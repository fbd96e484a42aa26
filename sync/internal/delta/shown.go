package delta

import (
	"slices"

	"bromure/sync/internal/codec"
	"bromure/sync/statefile"
)

var shownFormat = codec.Format{Name: "shown", Version: 1}

// Shown names, by their hashes, the contents of an export that the user has
// looked at. It is of the result alone, so an apply or an undo does not outdate it.
type Shown struct {
	// Commits are the ids of the commits that came with it.
	Commits []string
	entries []Entry
}

// Shown describes the set's export.
func (s *Set) Shown() Shown { return Shown{entries: s.Result.Entries} }

// Save replaces the file at path. Several processes may do so at once.
func (s Shown) Save(path string) error {
	return statefile.Replace(path, shownFormat.Seal(func(e *codec.Encoder) {
		codec.PutList(e, s.entries, PutEntry)
		codec.PutList(e, s.Commits, (*codec.Encoder).String)
	}))
}

// LoadShown returns nil if there is no such file.
func LoadShown(path string) (shown *Shown, err error) {
	err = shownFormat.Load(path, func(d *codec.Decoder) {
		shown = &Shown{entries: codec.GetList(d, GetEntry)}
		shown.Commits = codec.GetList(d, (*codec.Decoder).String)
	})
	return shown, err
}

// Since returns an entry for each path at which the guest has something else than
// was shown. What was withheld could not be shown, and so never differs.
func (s *Set) Since(shown Shown) (differing []Entry) {
	for _, now := range s.Result.Entries {
		was, listed := Find(shown.entries, now.Path)
		if !listed {
			was.Node = now.Lower
		}
		if was.Node != now.Node {
			differing = append(differing, now)
		}
	}
	for _, was := range shown.entries {
		if _, listed := Find(s.Result.Entries, was.Path); !listed && was.Node != was.Lower {
			differing = append(differing, was)
		}
	}
	withheld := func(path string) bool {
		entry, _ := Find(shown.entries, path)
		return entry.Withheld
	}
	return slices.DeleteFunc(differing, func(entry Entry) bool { return AtOrAbove(entry.Path, withheld) })
}
