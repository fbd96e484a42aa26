package boot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bromure/launcher/internal/cache/download"
)

// keptEntries is how many of each kind stay in the cache. An upgrade or another
// size makes a new one, and the least recently used goes.
const keptEntries = 6

// cached returns the folder for key among those of its kind, and has build fill
// it if it is not there. A folder appears whole or not at all.
func (p *preparer) cached(ctx context.Context, kind, key string, build func(dir string) error) (string, error) {
	parent := filepath.Join(p.Dirs.Cache, kind)
	sum := sha256.Sum256([]byte(key))
	dir := filepath.Join(parent, fmt.Sprintf("%x", sum[:12]))
	use := func() bool { return os.Chtimes(dir, time.Time{}, time.Now()) == nil }
	if use() {
		return dir, nil
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", download.Explain(err, parent)
	}
	finish := func() {}
	unlock, err := download.Lock(ctx, filepath.Join(parent, ".lock"), func() { finish = p.step("waiting for another bromure") })
	finish()
	if err != nil {
		return "", err
	}
	defer unlock()
	if use() {
		return dir, nil
	}
	draft := filepath.Join(parent, ".draft")
	defer os.RemoveAll(draft)
	if err = errors.Join(os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err == nil {
		if err = build(draft); err == nil {
			err = os.Rename(draft, dir)
		}
	}
	if err != nil {
		return "", download.Explain(err, parent)
	}
	prune(parent)
	return dir, nil
}

func prune(parent string) {
	entries, _ := os.ReadDir(parent)
	var folders []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !strings.HasPrefix(entry.Name(), ".") {
			folders = append(folders, info)
		}
	}
	slices.SortFunc(folders, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range folders[min(len(folders), keptEntries):] {
		_ = os.RemoveAll(filepath.Join(parent, old.Name()))
	}
}

// scratch returns a folder for a short-lived VM's sockets and disks.
func (p *preparer) scratch() (dir string, remove func(), err error) {
	if err := os.MkdirAll(p.Dirs.Cache, 0o700); err != nil {
		return "", nil, download.Explain(err, p.Dirs.Cache)
	}
	dir, err = os.MkdirTemp(p.Dirs.Cache, "scratch-")
	return dir, func() { os.RemoveAll(dir) }, err
}
