// Package mirror makes the frozen, filtered copy of a project that a guest sees.
//
// A [Mirror] is one generation. [Refresh] returns the newest one if the project
// still equals it, and otherwise makes another that shares the unchanged files.
// A generation never changes while a sandbox leases it; once it is released, a
// refresh may take it apart and [Sweep] may remove it.
package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"bromure/detect/project"
	"bromure/sync/mirror/internal/ignore"
	"bromure/sync/statefile"
)

var infoFormat = statefile.Format{Version: 1}

// What a generation's folder holds.
const (
	shareName   = "share"    // the roots
	infoName    = "info"     // the info struct, in CBOR
	trackedName = "tracked"  // the paths that git tracks, sorted, each ended by NUL
	leftOutName = "left-out" // the paths left out, in the same form
	cacheName   = "stats"    // the stat cache, which only Refresh reads
	leasesName  = "pins"     // an empty file for each sandbox

	projectRoot = "project" // the first root's name
)

// A Root is one folder tree of a mirror.
type Root struct {
	Name      string // its folder under ShareDir
	GuestPath string // where the guest mounts it
}

// A Mirror is one generation. It is safe for concurrent use and holds nothing open.
type Mirror struct {
	Dir string // what Open takes

	info    info
	leftOut func() map[string]bool
	// editedRules stands in for the .gitignore of each folder that it names.
	editedRules map[string]string

	mu          sync.Mutex               // guards what Ignored has learned
	rules       map[string]*ignore.Rules // by folder
	tracked     map[string]bool
	trackedList []byte
}

type info struct {
	statefile.Header
	Roots      []Root
	Notices    []string
	WorkTrees  []workTreeInfo
	LeftOutSum string
	Redacted   []string `cbor:",omitempty"` // the files that are here without their credentials
}

// workTreeInfo holds the ignore rules of a git work tree that its files do not.
type workTreeInfo struct {
	Path       string // within the project; empty for its top
	Excludes   string
	IgnoreCase bool
}

func (i info) equal(other info) bool {
	return slices.Equal(i.Roots, other.Roots) && slices.Equal(i.Notices, other.Notices) &&
		slices.Equal(i.WorkTrees, other.WorkTrees) && i.LeftOutSum == other.LeftOutSum && slices.Equal(i.Redacted, other.Redacted)
}

// Open returns the generation in dir. Its cost does not depend on the project's size.
func Open(dir string) (*Mirror, error) {
	var stored info
	switch err := infoFormat.Read(filepath.Join(dir, infoName), &stored); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the project's mirror %q is gone; start a new run", dir)
	case errors.Is(err, statefile.ErrDamaged), err == nil && len(stored.Roots) == 0:
		return nil, fmt.Errorf("the project's mirror %q is %w; start a new run", dir, statefile.ErrDamaged)
	case err != nil:
		return nil, fmt.Errorf("cannot open the project's mirror: %w", err)
	}
	return newMirror(dir, stored), nil
}

// Salvage is Open that makes do without the generation's description, if that is
// all that is lost. The rules that no file of the project holds then ignore nothing.
func Salvage(dir string, p project.Project) (m *Mirror, salvaged bool, err error) {
	m, err = Open(dir)
	_, infoErr := os.Lstat(filepath.Join(dir, infoName))
	if err == nil || !errors.Is(err, statefile.ErrDamaged) && !errors.Is(infoErr, fs.ErrNotExist) {
		return m, false, err
	}
	roots := []Root{{projectRoot, p.Root}}
	names, _ := os.ReadDir(filepath.Join(dir, shareName)) // without them there is nothing to salvage
	if len(names) == 0 {
		return nil, false, err
	}
	if _, inside := within(p.Root, p.CommonDir); len(names) == 2 && p.CommonDir != "" && !inside {
		roots = append(roots, Root{names[0].Name(), p.CommonDir})
	}
	return newMirror(dir, info{Roots: roots}), true, nil
}

// Distrust keeps later generations from sharing this one's files, of which one is damaged.
// If it fails, the next reader of that file finds the damage and tries again.
func (m *Mirror) Distrust() { _ = os.Remove(filepath.Join(m.Dir, cacheName)) }

func newMirror(dir string, i info) *Mirror {
	m := &Mirror{Dir: dir, info: i, rules: map[string]*ignore.Rules{}, tracked: map[string]bool{}}
	m.leftOut = sync.OnceValue(m.readLeftOut)
	return m
}

// ShareDir is the folder to serve to the guest. It holds nothing but the roots.
func (m *Mirror) ShareDir() string { return filepath.Join(m.Dir, shareName) }

// Roots lists the project, then the git folders outside it that it depends on.
// One of those may enclose the project, so mount shorter paths first.
func (m *Mirror) Roots() []Root { return slices.Clone(m.info.Roots) }

// Tree is the host path of the first root: the copy of the project.
func (m *Mirror) Tree() string { return filepath.Join(m.ShareDir(), m.info.Roots[0].Name) }

// Notices tells the user what was left out, one line for each reason.
func (m *Mirror) Notices() []string { return slices.Clone(m.info.Notices) }

// Redacted reports whether the mirror has the file at path without its credentials.
func (m *Mirror) Redacted(path string) bool { return slices.Contains(m.info.Redacted, path) }
