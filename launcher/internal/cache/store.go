package cache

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

// version is part of every key, so no bromure meets another's format.
const version = 2

// Names that start with a dot are no entries.
const (
	lockFile    = ".lock"
	draftDir    = ".draft"
	replacedDir = ".replaced"
)

// Key names an entry by all that decides its content. The parts must hold no pointers.
func Key(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %#v", version, parts))
	return fmt.Sprintf("%x", sum[:12])
}

// A Store holds entries of one kind. Its users may keep files of their own in Dir, named with a dot.
type Store struct {
	Dir  string
	kind Kind
}

// Get returns an entry's folder, and marks it as used.
func (s Store) Get(key string) (dir string, ok bool) {
	dir = filepath.Join(s.Dir, key)
	return dir, os.Chtimes(dir, time.Time{}, time.Now()) == nil
}

// Keys lists the entries, most recently used first.
func (s Store) Keys() (keys []string) {
	entries, _ := os.ReadDir(s.Dir) // a missing folder is an empty store
	used := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			keys = append(keys, entry.Name())
			used[entry.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(keys, func(a, b string) int { return used[b].Compare(used[a]) })
	return keys
}

// Lock must be held for a Put. It calls waiting, unless nil, if another process has it.
func (s Store) Lock(ctx context.Context, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, download.Explain(err, s.Dir)
	}
	return download.Lock(ctx, filepath.Join(s.Dir, lockFile), waiting)
}

// Ensure returns an entry's folder, and has build fill it if it is missing.
// Of several processes that ask at once, one builds and the others wait.
func (s Store) Ensure(ctx context.Context, key string, waiting func(), build func(dir string) error) (string, error) {
	if dir, ok := s.Get(key); ok {
		return dir, nil
	}
	unlock, err := s.Lock(ctx, waiting)
	if err != nil {
		return "", err
	}
	defer unlock()
	if dir, ok := s.Get(key); ok {
		return dir, nil
	}
	return s.Put(key, build)
}

// Put has build fill a folder, and makes that the entry. After a failure the store is as it was.
func (s Store) Put(key string, build func(dir string) error) (dir string, err error) {
	defer func() { err = download.Explain(err, s.Dir) }()
	dir = filepath.Join(s.Dir, key)
	draft, replaced := filepath.Join(s.Dir, draftDir), filepath.Join(s.Dir, replacedDir)
	tidy := func() error { return errors.Join(os.RemoveAll(draft), os.RemoveAll(replaced)) }
	if err := errors.Join(tidy(), os.MkdirAll(draft, 0o700)); err != nil {
		return "", err
	}
	defer tidy() //nolint:errcheck // the next Put tries again
	if err := build(draft); err != nil {
		return "", err
	}
	_ = os.Rename(dir, replaced) // there is seldom an entry to replace
	if err := download.Publish(draft, dir); err != nil {
		return "", err
	}
	s.makeRoom(key)
	return dir, nil
}

// makeRoom removes the least recently used entries. One that stays only costs space.
func (s Store) makeRoom(newest string) {
	others := slices.DeleteFunc(s.Keys(), func(key string) bool { return key == newest })
	surplus := others[min(len(others), s.kind.room-1):]
	_ = removeOlder(s.Dir, s.kind.grace, func(name string) bool { return !slices.Contains(surplus, name) })
}
