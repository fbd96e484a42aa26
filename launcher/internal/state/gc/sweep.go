package gc

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"bromure/launcher/internal/agent/conversation"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/disk/image"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/boot"
	"bromure/sync/mirror"
	"bromure/sync/statefile"
)

// settling is longer than any step between making something and locking it.
const settling = time.Minute

func untouchedFor(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > age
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
		default:
			if s.Alone(func() error { return removeUnrecorded(s) }) != nil {
				starting = true
			}
		}
	}
	all, unreadable := state.List(dir)
	used := map[string]bool{}
	var repositories []string
	for _, s := range all {
		if s.LogOnly() {
			err = errors.Join(err, s.Strip())
			continue
		}
		repositories = append(repositories, s.Project.Repository())
		used[s.Machine.ImageID] = true
		for _, layer := range s.Layers {
			used[layer.Link] = true
		}
	}
	if !starting {
		err = errors.Join(err, mirror.ReleaseUnless(state.MirrorsDir(dir), o.leaseStands))
	}
	if !starting && len(unreadable) == 0 {
		err = errors.Join(err, o.sweepLinks(used), conversation.Evict(dir, repositories))
	}
	return errors.Join(err, mirror.Sweep(state.MirrorsDir(dir)))
}

func removeUnrecorded(s *state.Sandbox) error {
	if s.Recorded() {
		return nil
	}
	return os.RemoveAll(s.Dir)
}

// leaseStands judges a mirror's lease, which is a sandbox's id, or, for a mirror
// that it needs only for a moment, that id and a suffix.
func (o Options) leaseStands(lease string) bool {
	id, _, passing := strings.Cut(lease, "-")
	s := state.At(o.Dirs.State, id)
	if s.Busy() {
		return true
	}
	if passing || !s.Recorded() {
		return false
	}
	unreadable := s.Reload() != nil
	return unreadable || !s.LogOnly()
}

// sweepLinks removes the images and layers that no sandbox has a use for.
func (o Options) sweepLinks(used map[string]bool) error {
	// The next run would only link the current image again.
	for _, id := range image.Current(o.Dirs.Cache) {
		used[id] = true
	}
	sweep := func(dir string) error {
		return statefile.RemoveWhere(dir, func(name string) bool { return !used[name] && untouchedFor(filepath.Join(dir, name), settling) })
	}
	return errors.Join(sweep(boot.ImagesDir(o.Dirs.State)), sweep(state.LayersDir(o.Dirs.State)))
}

func (o Options) sweepCache() error {
	imageAge := time.Duration(0)
	if o.automatic {
		imageAge = cache.UnusedAge
	}
	return errors.Join(cache.Evict(o.Dirs.Cache), image.Prune(o.Dirs.Cache, imageAge))
}
