package cache

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func put(t *testing.T, s Disks[string], key, content string) Disk[string] {
	t.Helper()
	entry, err := s.Put(key, func(disk string) (string, error) { return content, os.WriteFile(disk, []byte(content), 0o600) })
	if err != nil {
		t.Fatal(err)
	}
	return entry
}

func TestFailedBuildLeavesTheOldEntry(t *testing.T) {
	s := Disks[string]{Kind{room: 2}.In(t.TempDir())}
	put(t, s, "a", "first")
	put(t, s, "a", "not UTF-8: \xff")
	failure := errors.New("failed")
	if _, err := s.Put("a", func(disk string) (string, error) { return "", errors.Join(failure, os.WriteFile(disk, nil, 0o600)) }); !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}
	if entry, ok := s.Get("a"); !ok || entry.Note != "not UTF-8: \xff" {
		t.Errorf("got %v, %t", entry, ok)
	}
	if left, _ := os.ReadDir(s.Dir); len(left) != 1 {
		t.Errorf("the store holds %v", left)
	}
}

func TestLeastRecentlyUsedGoes(t *testing.T) {
	s := Disks[string]{Kind{room: 2}.In(t.TempDir())}
	for i, key := range []string{"a", "b"} {
		if err := os.Chtimes(filepath.Dir(put(t, s, key, key).Path), time.Time{}, time.Unix(int64(i+1), 0)); err != nil {
			t.Fatal(err)
		}
	}
	s.Get("a")
	put(t, s, "c", "c")
	for key, want := range map[string]bool{"a": true, "b": false, "c": true} {
		if _, ok := s.Get(key); ok != want {
			t.Errorf("%s is there: %t", key, ok)
		}
	}
}

func TestDamagedEntryIsMissing(t *testing.T) {
	s := Disks[string]{Kind{room: 2}.In(t.TempDir())}
	for _, file := range []string{diskFile, noteFile} {
		if err := os.Truncate(filepath.Join(filepath.Dir(put(t, s, "a", "content").Path), file), 3); err != nil {
			t.Fatal(err)
		}
		if _, ok := s.Latest(); ok {
			t.Errorf("an entry with a short %s was used", file)
		}
	}
}
