package hostfs

import (
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"bromure/sync/internal/delta"
)

// spelling is what is known of how one folder treats names.
type spelling struct {
	caseMatters bool
	names       map[string]bool // the listing, once it was needed
}

// Exact reports whether the existing path's last element is spelled as on the
// disk, and was not just found by a disk that ignores case or Unicode form. It
// lists the folder only where a second lookup cannot tell.
func (t *Tree) Exact(path string) (bool, error) {
	parent, name := delta.Parent(path), delta.Name(path)
	known := t.spellings[parent]
	if known == nil {
		known = &spelling{}
		t.spellings[parent] = known
	}
	if known.names == nil {
		if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
			other := swapCase(name)
			if known.caseMatters || other == name {
				return true, nil
			}
			if _, err := t.lstat(path[:len(path)-len(name)] + other); errors.Is(err, fs.ErrNotExist) {
				known.caseMatters = true
				return true, nil
			}
		}
		names, err := t.Names(parent)
		if err != nil {
			return false, err
		}
		known.names = make(map[string]bool, len(names))
		for _, name := range names {
			known.names[name] = true
		}
	}
	return known.names[name], nil
}

// Folding says which differences between names a disk ignores.
type Folding struct{ Case, Form bool }

// Folding finds out, without writing, by looking up a name in the other case.
// Every disk that ignores case ignores Unicode form too, and so does any on a Mac.
func (t *Tree) Folding() Folding {
	mac := runtime.GOOS == "darwin"
	names, _ := t.Names("") // with no name to try, the platform's usual disk is assumed
	for _, name := range names {
		if other := swapCase(name); other != name && !slices.Contains(names, other) {
			_, err := t.lstat(other)
			return Folding{Case: err == nil, Form: err == nil || mac}
		}
	}
	return Folding{Case: mac, Form: mac}
}

func swapCase(name string) string {
	swapped := []byte(name)
	for i, c := range swapped {
		if lower := c | 0x20; lower >= 'a' && lower <= 'z' {
			swapped[i] ^= 0x20
		}
	}
	return string(swapped)
}
