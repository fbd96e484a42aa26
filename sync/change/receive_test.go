package change_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bromure/sync/change"
	"bromure/sync/internal/hostfs"
	"bromure/sync/internal/treetest"
)

type tree = treetest.Tree

var (
	file = treetest.File
	must = treetest.Must
)

func TestMain(m *testing.M) {
	treetest.Seed("60")
	os.Exit(m.Run())
}

// newStore opens a store over a mirror in which out/ and *.log are ignored.
func newStore(t treetest.T, mirror tree) *change.Store {
	dir := treetest.TempDir(t)
	treetest.Write(t, dir+"/mirror", mirror)
	store, err := change.OpenStore(dir+"/changes", change.Lower{Tree: dir + "/mirror", Ignored: func(path string, _ bool) bool {
		return strings.HasPrefix(path, "out") || strings.HasSuffix(path, ".log")
	}})
	must(t, err)
	return store
}

// export sends the guest's tree, and returns the files that the host asked for.
func export(t treetest.T, store *change.Store, items []change.Item, guest tree, fetch ...string) (opened []string) {
	t.Helper()
	must(t, treetest.Export(store, items, func(path string) (io.ReadCloser, error) {
		opened = append(opened, path)
		return guest.Open(path)
	}, change.Limits{}, fetch...))
	return opened
}

func exported(t treetest.T, mirror, guest tree) *change.Store {
	store := newStore(t, mirror)
	export(t, store, treetest.Items(mirror, guest), guest)
	return store
}

func pending(t treetest.T, store *change.Store) *change.Set {
	t.Helper()
	set, err := store.Pending()
	must(t, err)
	t.Cleanup(func() { set.Close() })
	return set
}

func wantChanges(t treetest.T, store *change.Store, want ...string) {
	t.Helper()
	set := pending(t, store)
	defer set.Close()
	var got []string
	for _, c := range set.Changes() {
		line := strings.Join(strings.Fields(fmt.Sprint(c.Kind(), " ", c.From, " ", c.Path)), " ")
		if c.Withheld {
			line += fmt.Sprintf(", withheld (%d, %d)", c.Files, c.Bytes)
		}
		if c.Never != "" {
			line += ", never"
		}
		got = append(got, line)
	}
	treetest.Equal(t, "changes", got, want)
}

func fileItem(path string, size int64) change.Item {
	return change.Item{Path: path, Type: change.File, Mode: 0o644, Size: size}
}

func folderItem(path string, replaced bool) change.Item {
	return change.Item{Path: path, Type: change.Folder, Mode: 0o755, Replaced: replaced}
}

func TestAnEmptyExportStoresNothing(t *testing.T) {
	store := exported(t, tree{"a": file("a")}, tree{"a": file("a")})
	wantChanges(t, store)
	if _, err := os.Stat(store.Dir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the store's folder: %v", err)
	}
}

func TestARemadeFolderLosesWhatIsNotListed(t *testing.T) {
	store := newStore(t, tree{"d/x": file("x"), "d/same": file("s"), "d/sub/deep": file("1"), "d/lost/z": file("2"), "e/kept": file("k")})
	export(t, store, []change.Item{
		folderItem("d", true), fileItem("d/y", 1), fileItem("d/same", 1), folderItem("d/sub", false), folderItem("e", false),
		{Path: "never there"},
	}, tree{"d/y": file("y"), "d/same": file("s")})
	wantChanges(t, store, "deleted d/lost/z", "deleted d/sub/deep", "deleted d/x", "added d/y")
}

func TestWhatIsNeverAppliedIsListedAndNotRead(t *testing.T) {
	mirror := tree{"sub/.git/index": file("1"), "idle/.git/refs": treetest.Folder(), "run": file("r")}
	guest := mirror.With(tree{
		"sub/.git/index": file("2"), "clone/.Git/objects/x": file("x"), "pipe": {Type: change.Special},
		"run": file("r").Perm(0o644 | fs.ModeSetuid),
	})
	store := newStore(t, mirror)
	items := append(treetest.Items(mirror, guest), folderItem("idle", false), folderItem("idle/.git", false), folderItem("idle/.git/refs", false))
	treetest.Equal(t, "files read", export(t, store, items, guest), []string{"run"})
	wantChanges(t, store, "added clone/.Git, never", "added pipe, never", "mode run, never", "modified sub/.git, never")
	count, err := store.Count()
	must(t, err)
	treetest.Equal(t, "the count", count, change.Count{Never: 4, Repositories: 2})
}

func TestLargeIgnoredOutputIsWithheldUntilFetched(t *testing.T) {
	guest := tree{"out-small/a": file("a"), "logs/big.log": file(strings.Repeat("x", 8<<20+1))}
	for n := range 600 {
		guest[fmt.Sprintf("out/%d/%d", n%7, n)] = file("xy")
	}
	store, items := newStore(t, nil), treetest.Items(nil, guest)
	treetest.Equal(t, "files read", export(t, store, items, guest), []string{"out-small/a"})
	wantChanges(t, store, "added logs/big.log, withheld (1, 8388609)", "added out, withheld (600, 1200)", "added out-small")
	count, err := store.Count()
	must(t, err)
	treetest.Equal(t, "the count", count, change.Count{Ignored: 3})

	export(t, store, items, guest, "out")
	export(t, store, items, guest)
	wantChanges(t, store, "added logs/big.log, withheld (1, 8388609)", "added out", "added out-small")
}

func TestAStampedFileIsSentOnce(t *testing.T) {
	store, guest := newStore(t, nil), tree{"a": file("a"), "b": file("b"), "c": file("c")}
	items := treetest.Items(nil, guest)
	items[0].Stamp, items[1].Stamp = 1, 1
	export(t, store, items, guest)
	items[1].Stamp = 2
	treetest.Equal(t, "files read", export(t, store, items, guest), []string{"b", "c"})
	wantChanges(t, store, "added a", "added b", "added c")
}

func TestFilesMayChangeWhileTheyAreSent(t *testing.T) {
	store := newStore(t, tree{"vanishes": file("v")})
	export(t, store, []change.Item{fileItem("grows", 1), fileItem("vanishes", 1), fileItem("fleeting", 1)}, tree{"grows": file("longer")})
	wantChanges(t, store, "added grows", "deleted vanishes")
	treetest.Equal(t, "the size", pending(t, store).Changes()[0].New.Size, 6)
}

func TestRenamesAreFound(t *testing.T) {
	text := "one\ntwo\nthree\nfour\nfive\n"
	wantChanges(t, exported(t,
		tree{"same": file("same"), "edited": file(text), "x/twin": file("t"), "y/twin": file("t"), "other": file("other\n")},
		tree{"moved": file("same"), "reworked": file(text + "six\n"), "z/x/twin": file("t"), "z/y/twin": file("t"), "unlike": file("unlike\n")},
	), "renamed same moved", "deleted other", "renamed edited reworked", "added unlike", "renamed x/twin z/x/twin", "renamed y/twin z/y/twin")
}

func TestAMirrorThatIgnoresCaseHidesNoRename(t *testing.T) {
	mirror, guest := tree{"Notes.md": file("n"), "caf\u00e9": file("c")}, tree{"notes.md": file("n"), "cafe\u0301": file("c")}
	store := newStore(t, mirror)
	store.Simulate(hostfs.Simulation{Spell: treetest.FoldNames})
	export(t, store, treetest.Items(mirror, guest), guest)
	wantChanges(t, store, "renamed caf\u00e9 cafe\u0301", "renamed Notes.md notes.md")
}

func TestABadExportIsRefusedAndKeepsTheResult(t *testing.T) {
	endless := func(string) (io.ReadCloser, error) { return os.Open("/dev/zero") }
	link := change.Item{Path: "l", Type: change.Symlink, Target: "/"}
	for _, c := range []struct {
		want  string
		items []change.Item
		open  func(string) (io.ReadCloser, error)
	}{
		{want: "not a path inside", items: []change.Item{fileItem("../x", 0)}},
		{want: "not a path inside", items: []change.Item{fileItem("/x", 0)}},
		{want: "not a path inside", items: []change.Item{folderItem("", true)}},
		{want: "not a path inside", items: []change.Item{fileItem("a\x00b", 0)}},
		{want: "not a path inside", items: []change.Item{fileItem(strings.Repeat("n", 256), 0)}},
		{want: "a path's length", items: []change.Item{fileItem(strings.Repeat("n/", 3000), 0)}},
		{want: "not inside a listed folder", items: []change.Item{link, fileItem("l/x", 0)}},
		{want: "not inside a listed folder", items: []change.Item{fileItem("d/x", 0)}},
		{want: "listed twice", items: []change.Item{link, link}},
		{want: "no valid target", items: []change.Item{{Path: "l", Type: change.Symlink}}},
		{want: "a type is 9", items: []change.Item{{Path: "x", Type: 9}}},
		{want: "limit of 3 changed paths", items: []change.Item{{Path: "1"}, {Path: "2"}, {Path: "3"}, {Path: "4"}}},
		{want: `limit of 1000000 bytes, with large files such as "x"`, items: []change.Item{fileItem("x", 1<<62), fileItem("y", 1<<62)}},
		{want: "limit of 1000000 bytes", items: []change.Item{fileItem("x", 1)}, open: endless},
		{want: `could not read its changes: "bad\x1b"`, items: []change.Item{fileItem("x", 1)}, open: func(string) (io.ReadCloser, error) {
			return nil, errors.New("bad\x1b")
		}},
	} {
		store := exported(t, nil, tree{"kept": file("kept")})
		before := treetest.Read(t, store.Dir())
		err := treetest.Export(store, c.items, c.open, change.Limits{Items: 3, Bytes: 1e6})
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, change.ErrLimit) != strings.HasPrefix(c.want, "limit") {
			t.Errorf("got %v, want %s", err, c.want)
		}
		treetest.Equal(t, "the store", treetest.Read(t, store.Dir()), before)
	}
}

func TestASilentGuestIsGivenUpOn(t *testing.T) {
	store := newStore(t, nil)
	host, guest := net.Pipe()
	defer guest.Close()
	if err := store.Receive(t.Context(), host, change.ExportOptions{Limits: change.Limits{Stall: time.Millisecond}}); err == nil || !strings.Contains(err.Error(), "silent") {
		t.Errorf("after a stall: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := store.Receive(ctx, host, change.ExportOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("after the context ended: %v", err)
	}
}

func TestAnUnreadableMirrorIsNoDeletion(t *testing.T) {
	store := newStore(t, nil)
	must(t, os.Remove(store.Lower().Tree))
	if err := treetest.Export(store, []change.Item{folderItem("d", true)}, nil, change.Limits{}); err == nil {
		t.Error("the export succeeded")
	}
	wantChanges(t, store)
}

func TestAnExportRepairsADamagedStore(t *testing.T) {
	guest := tree{"a": file("content\n")}
	store := exported(t, nil, guest)
	packs, _ := filepath.Glob(store.Dir() + "/packs/*")
	must(t, os.Truncate(packs[0], 20))
	must(t, os.Truncate(store.Dir()+"/result", 20))
	if _, err := store.Pending(); err == nil || !strings.Contains(err.Error(), "resume the sandbox") {
		t.Errorf("got %v", err)
	}
	export(t, store, treetest.Items(nil, guest), guest)
	if patch, _ := patchOf(t, store, change.PatchOptions{}); !strings.HasSuffix(patch, "+content\n") {
		t.Errorf("the patch is %q", patch)
	}
}

func TestSupersededContentIsFreed(t *testing.T) {
	store := newStore(t, nil)
	for n := range 10 {
		guest := tree{"big": file(fmt.Sprint(n, strings.Repeat("x", 1<<19))), "kept": file("kept\n")}
		export(t, store, treetest.Items(nil, guest), guest)
	}
	size := 0
	for _, entry := range treetest.Read(t, store.Dir()) {
		size += len(entry.Data)
	}
	if patch, _ := patchOf(t, store, change.PatchOptions{}); size > 1<<20 || !strings.HasSuffix(patch, "+kept\n") {
		t.Errorf("the store holds %d bytes, and the patch ends %q", size, patch[len(patch)-20:])
	}
}

func BenchmarkReceive10Files(b *testing.B) {
	for _, size := range []int{10, 20_000} {
		b.Run(fmt.Sprint("project of ", size), func(b *testing.B) {
			mirror, guest := tree{}, tree{}
			for n := range size {
				mirror[fmt.Sprintf("d%d/f%d", n/100, n)] = file("old")
			}
			for n := range 10 {
				guest[fmt.Sprintf("d0/f%d", n)] = file(fmt.Sprint("new", n))
			}
			lower, items, dir := newStore(b, mirror).Lower(), treetest.Items(nil, guest), b.TempDir()
			for n := 0; b.Loop(); n++ {
				store, err := change.OpenStore(fmt.Sprint(dir, "/", n), lower)
				must(b, err)
				export(b, store, items, guest)
			}
		})
	}
}
