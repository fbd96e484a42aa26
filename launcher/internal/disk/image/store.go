package image

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"bromure/launcher/internal/cache/download"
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

var errNewer = errors.New("was written by a newer bromure")

func (s store) current() (manifest, error) {
	data, err := os.ReadFile(s.manifestFile())
	if err != nil {
		return manifest{}, err
	}
	var m manifest
	err = json.Unmarshal(data, &m)
	switch {
	case m.Version > manifestVersion:
		return manifest{}, fmt.Errorf("%s %w; upgrade bromure, or delete that file", s.manifestFile(), errNewer)
	case err != nil || m.Version < 1 || !isID(m.ID):
		return manifest{}, fmt.Errorf("%s is damaged", s.manifestFile())
	}
	return m, nil
}

func isID(text string) bool {
	return len(text) == 16 && !slices.ContainsFunc([]byte(text), func(c byte) bool {
		return (c < '0' || c > '9') && (c < 'a' || c > 'f')
	})
}

func (s store) setCurrent(m manifest) error {
	data, err := json.MarshalIndent(m, "", "\t")
	if err != nil {
		return err
	}
	temporary := s.manifestFile() + ".new"
	if err := os.WriteFile(temporary, append(data, '\n'), 0o644); err != nil {
		return err
	}
	return download.Publish(temporary, s.manifestFile())
}

// verified hashes the current image. If it is sound, new file times (from a
// restored backup, say) are recorded. If it is not, it is removed.
func (s store) verified() (m manifest, ok bool, err error) {
	recorded, err := s.current()
	if errors.Is(err, errNewer) {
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

// Prune removes all but the current image of each architecture, and returns the
// size of what it removed. It leaves an architecture alone during a build.
func Prune(cacheDir string) (removed int64, err error) {
	for _, arch := range []string{"amd64", "arm64"} {
		size, err := openStore(cacheDir, arch).prune()
		if removed += size; err != nil {
			return removed, err
		}
	}
	return removed, nil
}

func (s store) prune() (removed int64, err error) {
	lock := flock.New(s.lockFile())
	if held, err := lock.TryLock(); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if !held {
		return 0, err
	}
	defer lock.Close()
	current, err := s.current()
	if errors.Is(err, errNewer) {
		return 0, err
	}
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		path := filepath.Join(s.dir, entry.Name())
		if path == s.lockFile() || path == s.manifestFile() || entry.Name() == current.ID {
			continue
		}
		size := sizeOf(path)
		if err := os.RemoveAll(path); err != nil {
			return removed, err
		}
		removed += size
	}
	return removed, err
}

func sizeOf(root string) (size int64) {
	_ = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size
}
