// Package cache owns the cache folder: all that bromure can make again.
//
// Each [Kind] has a folder, with an entry for each key. An entry is a folder that
// appears whole or not at all, and its time is that of its latest use. A sandbox
// has links of its own to what it needs, so any entry may go at any time.
package cache

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"bromure/launcher/internal/cache/download"
	"bromure/sync/statefile"
)

// A Kind is one thing that is cached. To add one, add it to [kinds] too.
type Kind struct {
	dir string
	// room is how many entries a store keeps, apart from those used within grace.
	room  int
	grace time.Duration
	// grouped kinds have a store for each agent, say, or for each repository.
	grouped bool
	// offline kinds keep the entry that was used last, however old, so that it runs without a network.
	offline bool
}

// The kinds.
var (
	Initramfs  = Kind{dir: "initramfs", room: 6}
	EmptyDisks = Kind{dir: "disks", room: 6}
	SavedVMs   = Kind{dir: "saved", room: 6}
	Probes     = Kind{dir: "probes", room: 6}
	Toolchains = Kind{dir: "toolchains", room: 8}
	OCIImages  = Kind{dir: "oci", room: 8}
	Runtimes   = Kind{dir: "runtimes", room: 2}
	// Setups are the user's skills and plugins. A run opens its own only after any other build.
	Setups = Kind{dir: "setups", room: 6, grace: 10 * time.Minute}
	Layers = Kind{dir: "layers", room: 3, grouped: true}
	Agents = Kind{dir: "agents", room: 3, grouped: true, offline: true}
	Signed = Kind{dir: "signed", room: 1, grouped: true}
)

func kinds() []Kind {
	return []Kind{Initramfs, EmptyDisks, SavedVMs, Probes, Toolchains, OCIImages, Runtimes, Setups, Layers, Agents, Signed}
}

// In returns the kind's store in the cache folder root.
func (k Kind) In(root string) Store { return Store{Dir: filepath.Join(root, k.dir), kind: k} }

// Group returns one of a grouped kind's stores.
func (k Kind) Group(root, name string) Store {
	return Store{Dir: filepath.Join(root, k.dir, name), kind: k}
}

const (
	// UnusedAge is how long anything stays in the cache without being used.
	UnusedAge = 30 * 24 * time.Hour
	// scratchAge is far longer than any build that needs a scratch folder.
	scratchAge    = 24 * time.Hour
	scratchPrefix = "scratch-"
)

// Scratch returns a folder for a short-lived VM's sockets and disks.
func Scratch(root string) (dir string, remove func(), err error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", nil, download.Explain(err, root)
	}
	dir, err = os.MkdirTemp(root, scratchPrefix)
	return dir, func() { os.RemoveAll(dir) }, err
}

// Evict removes what has been unused for [UnusedAge], and the scratch folders of killed processes.
func Evict(root string) error {
	err := removeOlder(root, scratchAge, func(name string) bool { return !strings.HasPrefix(name, scratchPrefix) })
	for _, kind := range kinds() {
		for _, store := range kind.stores(root) {
			err = errors.Join(err, store.evict())
		}
		if kind.grouped {
			hasEntries := func(name string) bool { return len(kind.Group(root, name).Keys()) > 0 }
			err = errors.Join(err, removeOlder(kind.In(root).Dir, UnusedAge, hasEntries))
		}
	}
	return err
}

func (k Kind) stores(root string) (stores []Store) {
	if !k.grouped {
		return []Store{k.In(root)}
	}
	for _, name := range k.In(root).Keys() {
		stores = append(stores, k.Group(root, name))
	}
	return stores
}

func (s Store) evict() error {
	spared := ""
	if keys := s.Keys(); s.kind.offline && len(keys) > 0 && s.hasDisk(keys[0]) {
		spared = keys[0]
	}
	return removeOlder(s.Dir, UnusedAge, func(name string) bool { return name == lockFile || name == spared })
}

// removeOlder removes those of dir's entries that are past age and not kept.
func removeOlder(dir string, age time.Duration, keep func(name string) bool) error {
	return statefile.RemoveWhere(dir, func(name string) bool {
		info, gone := os.Lstat(filepath.Join(dir, name))
		return gone == nil && !keep(name) && time.Since(info.ModTime()) > age
	})
}
