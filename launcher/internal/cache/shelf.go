// Package cache keeps read-only disks in the cache, each with a note of what it holds.
//
// A shelf is a folder with a folder for each key. Such an entry appears whole or
// not at all, and its time is that of its latest use.
package cache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"bromure/guest/wire"
	"bromure/launcher/internal/cache/download"
)

// version is part of every key, so no bromure meets another's format.
const version = 1

const (
	diskFile = "disk"
	noteFile = "note"
	maxNote  = 16 << 20
)

// Key names an entry by all that decides its content. The parts must hold no pointers.
func Key(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %#v", version, parts))
	return fmt.Sprintf("%x", sum[:12])
}

// A Shelf holds disks whose notes are of type N.
type Shelf[N any] struct {
	Dir string
	// Room is how many entries stay. A sandbox has its own link to a disk that goes.
	Room int
}

// An Entry is one disk.
type Entry[N any] struct {
	Key, Disk string
	Note      N
}

type noted[N any] struct {
	Size     int64
	Modified int64
	Note     N
}

// Get returns an entry whose disk is as it was written, and marks it as used.
func (s Shelf[N]) Get(key string) (Entry[N], bool) {
	dir := filepath.Join(s.Dir, key)
	stored, ok := ReadNote[noted[N]](filepath.Join(dir, noteFile))
	disk := filepath.Join(dir, diskFile)
	if info, err := os.Stat(disk); !ok || err != nil || info.Size() != stored.Size || info.ModTime().Unix() != stored.Modified {
		return Entry[N]{}, false
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now())
	return Entry[N]{key, disk, stored.Note}, true
}

// Latest returns the entry that was used last.
func (s Shelf[N]) Latest() (Entry[N], bool) {
	for _, key := range s.keys() {
		if entry, ok := s.Get(key); ok {
			return entry, true
		}
	}
	return Entry[N]{}, false
}

// keys lists the entries, most recently used first.
func (s Shelf[N]) keys() (keys []string) {
	entries, _ := os.ReadDir(s.Dir)
	used := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			keys, used[entry.Name()] = append(keys, entry.Name()), info.ModTime()
		}
	}
	slices.SortFunc(keys, func(a, b string) int { return used[b].Compare(used[a]) })
	return keys
}

// Lock must be held for a Put. It calls waiting if another process has it.
func (s Shelf[N]) Lock(ctx context.Context, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, download.Explain(err, s.Dir)
	}
	return download.Lock(ctx, filepath.Join(s.Dir, ".lock"), waiting)
}

// Put has build write a disk, beside which it may keep scratch files. After a
// failure the shelf is as it was.
func (s Shelf[N]) Put(key string, build func(disk string) (N, error)) (_ Entry[N], err error) {
	defer func() { err = download.Explain(err, s.Dir) }()
	scratch, dir := filepath.Join(s.Dir, ".draft"), filepath.Join(s.Dir, key)
	draft := filepath.Join(scratch, "entry")
	defer os.RemoveAll(scratch)
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(draft, 0o700)); err != nil {
		return Entry[N]{}, err
	}
	disk := filepath.Join(scratch, diskFile)
	note, err := build(disk)
	if err != nil {
		return Entry[N]{}, err
	}
	info, err := os.Stat(disk)
	if err != nil {
		return Entry[N]{}, err
	}
	if err := errors.Join(
		os.Rename(disk, filepath.Join(draft, diskFile)),
		WriteNote(filepath.Join(draft, noteFile), noted[N]{info.Size(), info.ModTime().Unix(), note}),
	); err != nil {
		return Entry[N]{}, err
	}
	_ = os.Rename(dir, filepath.Join(scratch, "replaced"))
	if err := download.Publish(draft, dir); err != nil {
		return Entry[N]{}, err
	}
	others := slices.DeleteFunc(s.keys(), func(other string) bool { return other == key })
	for _, old := range others[min(len(others), s.Room-1):] {
		_ = os.RemoveAll(filepath.Join(s.Dir, old))
	}
	return Entry[N]{key, filepath.Join(dir, diskFile), note}, nil
}

// ReadNote reads what WriteNote wrote. A missing or damaged note is no note.
func ReadNote[N any](path string) (note N, ok bool) {
	content, err := os.ReadFile(path)
	if err == nil {
		note, err = wire.ReadMessage[N](bytes.NewReader(content), maxNote)
	}
	return note, err == nil
}

// WriteNote replaces a small file in one step.
func WriteNote[N any](path string, note N) error {
	var content bytes.Buffer
	if err := wire.WriteMessage(&content, note); err != nil {
		return err
	}
	return renameio.WriteFile(path, content.Bytes(), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
