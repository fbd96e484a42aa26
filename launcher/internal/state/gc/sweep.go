package gc

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"bromure/launcher/internal/disk/image"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/boot"
	"bromure/sync/mirror"
)

const (
	// settling is longer than any step between making something and locking it.
	settling = time.Minute
	// unusedScratch is far longer than any build that needs a scratch folder.
	unusedScratch = 24 * time.Hour
	unusedCache   = 30 * 24 * time.Hour
)

func untouchedFor(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > age
}

// removeIn removes the entries of dir that are unwanted.
func removeIn(dir string, unwanted func(name, path string) bool) (err error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); unwanted(entry.Name(), path) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// sweepState removes what killed processes left, and what no sandbox uses.
func (o Options) sweepState() (err error) {
	dir := o.Dirs.State
	// A start has no record yet to say what it needs.
	starting := false
	for _, s := range state.Unrecorded(dir) {
		switch {
		case s.Removed():
			err = errors.Join(err, os.RemoveAll(s.Dir))
		case !untouchedFor(s.Dir, settling):
			starting = true
		case s.Alone(func() error { return removeUnrecorded(s) }) != nil:
			starting = true
		}
	}
	all, unreadable := state.List(dir)
	used := map[string]bool{}
	for _, s := range all {
		if s.LogOnly() {
			err = errors.Join(err, s.Strip())
			continue
		}
		used[s.Machine.ImageID] = true
		for _, layer := range s.Layers {
			used[layer.Pin] = true
		}
	}
	if !starting {
		err = errors.Join(err, mirror.ReleaseUnless(state.MirrorsDir(dir), o.pinStands))
	}
	if !starting && len(unreadable) == 0 {
		err = errors.Join(err, o.sweepPins(used))
	}
	return errors.Join(err, mirror.Sweep(state.MirrorsDir(dir)))
}

func removeUnrecorded(s *state.Sandbox) error {
	if s.Recorded() {
		return nil
	}
	return os.RemoveAll(s.Dir)
}

// pinStands judges a mirror's pin, which is a sandbox's id, or, for a mirror
// that it needs only for a moment, that id and a suffix.
func (o Options) pinStands(pin string) bool {
	id, _, passing := strings.Cut(pin, "-")
	s := state.At(o.Dirs.State, id)
	if s.Busy() {
		return true
	}
	return !passing && s.Recorded() && (s.Reload() != nil || !s.LogOnly())
}

func (o Options) sweepPins(used map[string]bool) error {
	// The next run would only pin the current image again.
	for _, arch := range []string{"amd64", "arm64"} {
		if current, cached := image.Cached(o.Dirs.Cache, arch); cached {
			used[current.ID] = true
		}
	}
	unused := func(name, path string) bool { return !used[name] && untouchedFor(path, settling) }
	return errors.Join(
		removeIn(filepath.Dir(boot.PinDir(o.Dirs.State, "id")), unused),
		removeIn(state.LayersDir(o.Dirs.State), unused),
	)
}

// sweepCache removes what has not been used for a month. A sandbox has links
// of its own to all that it needs.
func (o Options) sweepCache() error {
	cache := o.Dirs.Cache
	err := removeIn(cache, func(name, path string) bool {
		return strings.HasPrefix(name, "scratch-") && untouchedFor(path, unusedScratch)
	})
	for _, kind := range []string{"initramfs", "disks", "saved", "toolchains", "layers", "oci"} {
		err = errors.Join(err, removeIn(filepath.Join(cache, kind), func(name, path string) bool {
			return name != ".lock" && untouchedFor(path, unusedCache)
		}))
	}
	return errors.Join(err, o.sweepAgents(), o.sweepImages())
}

// sweepAgents keeps the version of each agent that was used last, so that it runs offline.
func (o Options) sweepAgents() (err error) {
	const usedPrefix = "used-"
	parent := filepath.Join(o.Dirs.Cache, "agents", "v1")
	agents, _ := os.ReadDir(parent)
	for _, agent := range agents {
		dir := filepath.Join(parent, agent.Name())
		entries, _ := os.ReadDir(dir)
		used, latest := map[string]time.Time{}, time.Time{}
		for _, entry := range entries {
			version, isNote := strings.CutPrefix(entry.Name(), usedPrefix)
			if info, err := entry.Info(); isNote && err == nil {
				if used[version] = info.ModTime(); info.ModTime().After(latest) {
					latest = info.ModTime()
				}
			}
		}
		err = errors.Join(err, removeIn(dir, func(name, _ string) bool {
			version, isNote := strings.CutPrefix(name, usedPrefix)
			if !isNote {
				version = strings.TrimSuffix(name, filepath.Ext(name))
			}
			at, known := used[version]
			return known && at.Before(latest) && time.Since(at) > unusedCache
		}))
	}
	return err
}

// sweepImages waits, unless asked, until the current image is a month old: the
// one before it may belong to another version of bromure that is still in use.
func (o Options) sweepImages() error {
	for _, arch := range []string{"amd64", "arm64"} {
		if current, cached := image.Cached(o.Dirs.Cache, arch); cached && (!o.automatic || untouchedFor(current.Dir, unusedCache)) {
			_, err := image.Prune(o.Dirs.Cache)
			return err
		}
	}
	return nil
}
