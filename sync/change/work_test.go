package change_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bromure/sync/change"
	"bromure/sync/internal/treetest"
)

func ignoredPaths(t *testing.T, store *change.Store) (paths []string) {
	for _, c := range pending(t, store).Changes() {
		if c.Ignored {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func TestWhatTheGuestsGitTracksIsWork(t *testing.T) {
	guest := tree{"out/deep/forced": file("f"), "out/deep/built": file("b"), "out/cache/x": file("x"), "a.log": file("a"), "b.log": file("b")}
	store := newStore(t, nil)
	must(t, treetest.ExportFrom(store, change.Source{
		Items: treetest.List(treetest.Items(nil, guest)), Open: guest.Open,
		Tracked: func(path string) []string {
			return slices.DeleteFunc([]string{"out/deep/forced", "a.log"}, func(tracked string) bool { return !strings.HasPrefix(tracked, path) })
		},
	}, change.ExportOptions{}))
	wantChanges(t, store, "added a.log", "added b.log", "added out/cache", "added out/deep/built", "added out/deep/forced")
	treetest.Equal(t, "ignored", ignoredPaths(t, store), []string{"b.log", "out/cache", "out/deep/built"})
}

func TestOutputMustBeIgnoredByTheGuestsRulesToo(t *testing.T) {
	mirror := tree{".gitignore": file("out\n*.log\n")}
	guest := tree{".gitignore": file("*.log\n*.new\n"), "out/x": file("x"), "a.log": file("a"), "b.new": file("b")}
	lower := newStore(t, mirror).Lower()
	lower.IgnoredAfter = func(gitignores map[string]string, _, _ string) func(string, bool) bool {
		return func(path string, _ bool) bool { return strings.Contains(gitignores[""], "*"+filepath.Ext(path)+"\n") }
	}
	store, err := change.OpenStore(t.TempDir(), lower)
	must(t, err)
	export(t, store, treetest.Items(mirror, guest), guest)
	treetest.Equal(t, "ignored", ignoredPaths(t, store), []string{"a.log"})
}

func TestAnExportIsStoredOnlyOnceTheDiskIsDurable(t *testing.T) {
	store, guest := newStore(t, nil), tree{"a": file("a")}
	source := change.Source{Items: treetest.List(treetest.Items(nil, guest)), Open: guest.Open}
	if err := treetest.ExportFrom(store, source, change.ExportOptions{Flush: func() error { return os.ErrClosed }}); !errors.Is(err, os.ErrClosed) {
		t.Errorf("got %v", err)
	}
	wantChanges(t, store)

	must(t, treetest.ExportFrom(store, source, change.ExportOptions{}))
	source.Items = treetest.List(nil)
	if err := treetest.ExportFrom(store, source, change.ExportOptions{Unchanged: true}); !errors.Is(err, change.ErrDiskDiffers) {
		t.Errorf("from a disk that has lost the file: %v", err)
	}
	wantChanges(t, store, "added a")
}

func TestPendingWorkThatMovesToAnIgnoredNameStaysWork(t *testing.T) {
	store, text := newStore(t, nil), strings.Repeat("a line of the agent's own\n", 20)
	for _, guest := range []tree{
		{"notes.txt": file(text)},
		{"out/notes.txt": file(text + "more\n"), "out/built": file("b")},
		{"out/notes.txt": file("rewritten\n"), "out/built": file("b")},
	} {
		export(t, store, treetest.Items(nil, guest), guest)
		if ignored := ignoredPaths(t, store); slices.Contains(ignored, "out") || slices.Contains(ignored, "out/notes.txt") {
			t.Errorf("%q are ignored output", ignored)
		}
	}
	treetest.Equal(t, "ignored", ignoredPaths(t, store), []string{"out/built"})
}
