package image

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"bromure/launcher/internal/cache/download"
	"bromure/sync/statefile"
)

// A store is the part of the cache that holds one architecture's images:
//
//	images/ARCH/RECIPE.json  the manifest of that recipe's current image
//	images/ARCH/ID/          an image, never changed once it is there
//	images/ARCH/lock         held while any of this changes
//	images/ARCH/downloads/   kept from an unfinished build for the next one
//	images/ARCH/work/        the build under way
type store struct {
	dir    string
	recipe string
}

func openStore(cacheDir, arch string) store {
	return store{dir: filepath.Join(cacheDir, "images", arch), recipe: recipeID()}
}

func (s store) lockFile() string         { return filepath.Join(s.dir, "lock") }
func (s store) downloads() string        { return filepath.Join(s.dir, "downloads") }
func (s store) work() string             { return filepath.Join(s.dir, "work") }
func (s store) logFile() string          { return filepath.Join(s.dir, "configure.log") }
func (s store) manifestFile() string     { return filepath.Join(s.dir, s.recipe+".json") }
func (s store) folder(m manifest) string { return filepath.Join(s.dir, m.ID) }

func (s store) current() (m manifest, err error) {
	if err := manifestFormat.Read(s.manifestFile(), &m); err != nil {
		return manifest{}, err
	}
	if !isID(m.ID) {
		return manifest{}, statefile.Damaged(s.manifestFile())
	}
	return m, nil
}

func isID(text string) bool {
	return len(text) == 16 && strings.Trim(text, "0123456789abcdef") == ""
}

func (s store) setCurrent(m manifest) error { return manifestFormat.Write(s.manifestFile(), &m) }

// verified hashes the current image. If it is sound, new file times (from a
// restored backup, say) are recorded. If it is not, it is removed.
func (s store) verified() (m manifest, ok bool, err error) {
	recorded, err := s.current()
	if errors.Is(err, statefile.ErrNewer) {
		return m, false, err
	} else if err != nil {
		return m, false, nil
	}
	m, err = recorded.measured(s.folder(recorded), s.recipe)
	if err != nil || m.ID != recorded.ID {
		return m, false, cmp.Or(os.Remove(s.manifestFile()), os.RemoveAll(s.folder(recorded)))
	}
	if !slices.Equal(m.Files, recorded.Files) {
		err = s.setCurrent(m)
	}
	return m, true, err
}

// publish makes the work folder the current image.
func (s store) publish(m manifest) (manifest, error) {
	m, err := m.measured(s.work(), s.recipe)
	if err != nil {
		return m, err
	}
	if err := os.RemoveAll(s.folder(m)); err != nil {
		return m, err
	}
	if err := download.Publish(s.work(), s.folder(m)); err != nil {
		return m, err
	}
	if err := s.setCurrent(m); err != nil {
		return m, err
	}
	return m, cmp.Or(os.RemoveAll(s.downloads()), os.RemoveAll(s.logFile()))
}

// Current returns the IDs of the images that a run would use now.
func Current(cacheDir string) (ids []string) {
	for _, arch := range architectures {
		if current, cached := Cached(cacheDir, arch); cached {
			ids = append(ids, current.ID)
		}
	}
	return ids
}

var architectures = []string{"amd64", "arm64"}

// Prune removes all but the current image of each architecture, once that is older than
// after: the one before it may belong to another version of bromure that is still in use.
// It leaves an architecture alone during a build.
func Prune(cacheDir string, after time.Duration) (err error) {
	for _, arch := range architectures {
		current, cached := Cached(cacheDir, arch)
		if !cached {
			continue
		}
		if info, gone := os.Stat(current.Dir); gone == nil && time.Since(info.ModTime()) >= after {
			err = errors.Join(err, openStore(cacheDir, arch).prune())
		}
	}
	return err
}

func (s store) prune() error {
	lock := flock.New(s.lockFile())
	if held, err := lock.TryLock(); !held {
		return err
	}
	defer lock.Close()
	current, err := s.current()
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		path := filepath.Join(s.dir, entry.Name())
		if path != s.lockFile() && path != s.manifestFile() && entry.Name() != current.ID {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
