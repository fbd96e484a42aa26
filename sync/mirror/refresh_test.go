package mirror

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestMirrorIsAFrozenCopy(t *testing.T) {
	w := parallelWorld(t)
	w.write("a.txt", "old", "private/key-free.txt", "x", "run.sh", "#!/bin/sh", "shared", "x", "large", strings.Repeat("0123456789", 30_000))
	w.sh("chmod 700 private; chmod 600 private/*; chmod 755 run.sh; chmod 666 shared; mkdir empty; ln -s /nowhere dangling; ln -s .. up; touch -t 200001010000 a.txt")
	want := snapshot(t, w.root)
	m := w.refresh(Options{})
	equal(t, sameFile(t, m.Tree()+"/a.txt", w.path("a.txt")), false)
	w.sh("echo longer >> a.txt; echo new > tmp; mv tmp run.sh; rm -r private")
	next := w.refresh(Options{})
	equal(t, snapshot(t, m.Tree()), want)
	equal(t, snapshot(t, next.Tree()), snapshot(t, w.root))
	equal(t, sameFile(t, m.Tree()+"/large", next.Tree()+"/large"), true)
	served, err := os.ReadDir(m.ShareDir())
	must(t, err)
	equal(t, len(served), 1)
}

func TestAnyLegalName(t *testing.T) {
	w := parallelWorld(t)
	w.root = w.host + "/a b, c: " + strings.Repeat("long", 50)
	names := []string{"new\nline", "-dash", `back\slash`, "*", " ", "é", "\x1b[31m", strings.Repeat("n", 255)}
	must(t, os.Mkdir(w.root, 0o755))
	if os.Mkdir(w.path("\xff\xfe"), 0o755) == nil { // APFS takes UTF-8 only
		names = append(names, "\xff\xfe")
	}
	for _, name := range names {
		w.write(name+"/"+name, name)
	}
	w.commit()
	w.write("new\nline/.env", "")
	m, err := Open(w.refresh(Options{}).Dir)
	must(t, err)
	for _, name := range names {
		equal(t, read(t, m.Tree()+"/"+name+"/"+name), name)
	}
	equal(t, m.LeftOut("new\nline/.env"), true)
	equal(t, m.Notices(), []string{`left out as likely secrets: "new\nline/.env" (--include shares them once, ` + "`bromure include`" + ` for good)`})
	equal(t, w.refresh(Options{}).Dir, m.Dir)
}

func TestPathsLongerThanTheSystemTakes(t *testing.T) {
	w := parallelWorld(t)
	root, err := os.OpenRoot(w.root)
	must(t, err)
	defer root.Close()
	deep := strings.Repeat(strings.Repeat("d", 250)+"/", 20)
	must(t, root.MkdirAll(deep, 0o755))
	for _, content := range []string{"one", "other"} {
		must(t, root.WriteFile(deep+"file", []byte(content), 0o644))
		tree, err := os.OpenRoot(w.refresh(Options{}).Tree())
		must(t, err)
		got, err := tree.ReadFile(deep + "file")
		must(t, err)
		equal(t, string(got), content)
		tree.Close()
		w.releaseAll()
	}
}

func TestSparseFileStaysSmall(t *testing.T) {
	w := parallelWorld(t)
	w.write("disk.img", "start")
	must(t, os.Truncate(w.path("disk.img"), 8<<20))
	path := w.refresh(Options{}).Tree() + "/disk.img"
	var st unix.Stat_t
	must(t, unix.Stat(path, &st))
	equal(t, st.Blocks*512 < 1<<20, true)
	equal(t, read(t, path) == read(t, w.path("disk.img")), true)
}

// age makes all that was written so far too old to be racy.
func age() { time.Sleep(2 * time.Duration(grain(1))) }

func TestEditThatKeepsSizeAndMtimeArrives(t *testing.T) {
	w := parallelWorld(t)
	then := time.Unix(1_600_000_000, 0)
	for _, content := range []string{"one", "two", "six"} {
		w.write("a.txt", content)
		must(t, os.Chtimes(w.path("a.txt"), then, then))
		age()
		equal(t, read(t, w.refresh(Options{}).Tree()+"/a.txt"), content)
	}
}

// editCache changes what the stat cache of m says.
func editCache(t *testing.T, m *Mirror, edit func(top *node)) {
	top, _, ok := decodeCache([]byte(read(t, m.Dir+"/"+cacheName)))
	equal(t, ok, true)
	edit(top)
	must(t, os.WriteFile(m.Dir+"/"+cacheName, encodeCache(top), 0o600))
}

func TestOnlyARacyStampIsDistrusted(t *testing.T) {
	for racy, want := range map[bool]string{true: "two", false: "one"} {
		w := newWorld(t)
		w.write("a.txt", "one")
		m := w.refresh(Options{})
		w.write("a.txt", "two")
		// As if both writes had fallen within one tick of the clock.
		var st unix.Stat_t
		must(t, unix.Stat(w.path("a.txt"), &st))
		editCache(t, m, func(top *node) { n := top.find("project/a.txt"); n.stamp, n.racy = stampOf(&st), racy })
		equal(t, read(t, w.refresh(Options{}).Tree()+"/a.txt"), want)
	}
}

func TestWhichStampsAreRacy(t *testing.T) {
	const second = int64(time.Second)
	const now, old = 1000*second + second/2, 10*second + 1
	for name, c := range map[string]struct {
		mtime, ctime int64
		want         bool
	}{
		"old": {old, old, false}, "just changed": {old, now - 1, true}, "ctime ahead": {old, now + 9*second, true},
		"a second ago": {now - second, now - second, false}, "a second ago on a coarse disk": {999 * second, 999 * second, true},
		"no true ctime": {now - 1, old, true}, "dated ahead": {now + 9*second, old, false},
	} {
		if got := (stamp{mtime: c.mtime, ctime: c.ctime}).racyAt(now); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestRandomEditsAreMirrored(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := parallelWorld(t), rand.New(rand.NewPCG(seed, 0))
			pick := func() string {
				path := w.root
				for range 1 + random.IntN(3) {
					path += "/" + string(rune('a'+random.IntN(3)))
				}
				return path
			}
			leased := map[string]map[string]string{}
			for round := range 30 {
				for range random.IntN(12) { // many of these fail, which is a choice like any other
					switch path := pick(); random.IntN(9) {
					case 0, 1, 2:
						_ = os.WriteFile(path, fmt.Append(nil, random.IntN(100)), 0o644)
					case 3, 4:
						_ = os.MkdirAll(path, 0o755)
					case 5:
						_ = os.RemoveAll(path)
					case 6:
						_ = os.Rename(path, pick())
					case 7:
						_ = os.Symlink(fmt.Sprint("/nowhere/", round), path)
					case 8:
						_ = os.Chmod(path, os.FileMode(0o700|random.IntN(0o100)))
					}
				}
				m, want := w.refresh(Options{}), snapshot(t, w.root)
				equal(t, snapshot(t, m.Tree()), want)
				if random.IntN(4) == 0 {
					leased[m.Tree()] = want
				} else {
					must(t, Release(m.Dir, fmt.Sprint("lease", w.leases)))
				}
				if random.IntN(4) == 0 {
					must(t, Sweep(w.store))
				}
			}
			for tree, want := range leased {
				equal(t, snapshot(t, tree), want)
			}
		})
	}
}

func TestUnpinnedGenerationIsRecycled(t *testing.T) {
	w := parallelWorld(t)
	w.write("edited.txt", "one", "dir/same.txt", "same")
	first := w.refresh(Options{})
	dir, err := os.Stat(first.Tree() + "/dir")
	must(t, err)
	w.releaseAll()
	w.write("edited.txt", "other")
	var done, total int64
	second := w.refresh(Options{Progress: func(_ string, d, n int64) { done, total = d, n }})
	moved, err := os.Stat(second.Tree() + "/dir")
	must(t, err)
	equal(t, os.SameFile(dir, moved), true)
	equal(t, []int64{done, total}, []int64{1, 1})
	_, err = Open(first.Dir)
	wantError(t, err, "is gone")
}

func TestEightRefreshesAtOnceShareOneGeneration(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a", "dir/b.txt", "b")
	p, errs := w.project(), make([]error, 16)
	var running sync.WaitGroup
	for i := range 8 {
		running.Go(func() { _, errs[i] = Refresh(t.Context(), w.store, p, fmt.Sprint(i), Options{}) })
		running.Go(func() { errs[8+i] = Sweep(w.store) })
	}
	running.Wait()
	equal(t, errs, make([]error, 16))
	equal(t, len(w.generations()), 1)
	equal(t, len(snapshot(t, w.generations()[0]+"/"+leasesName)), 8)
}

func TestSweepKeepsWhatIsPinnedAndTheNewest(t *testing.T) {
	w := parallelWorld(t)
	must(t, Sweep(w.store))
	var dirs []string
	for i := range 3 {
		w.write("a.txt", fmt.Sprint(i))
		dirs = append(dirs, w.refresh(Options{}).Dir)
	}
	must(t, Lease(t.Context(), dirs[0], "fork"))
	must(t, ReleaseUnless(w.store, func(lease string) bool { return lease == "fork" }))
	w.write(filepath.Dir(dirs[0])+"/work/share/left-by-a-kill", "")
	must(t, Sweep(w.store))
	equal(t, w.generations(), []string{dirs[0], dirs[2]})
	wantError(t, Lease(t.Context(), dirs[1], "late"), "is gone")

	longAgo := time.Now().Add(-keepNewest - time.Hour)
	must(t, os.Chtimes(dirs[2]+"/"+leasesName, longAgo, longAgo))
	must(t, os.RemoveAll(w.root))
	must(t, Sweep(w.store))
	equal(t, w.generations(), dirs[:1])

	must(t, Release(dirs[0], "fork"))
	must(t, Release(dirs[0], "fork"))
	must(t, Sweep(w.store))
	equal(t, snapshot(t, w.store), map[string]string{})
}

func TestSweepDropsTheNewestOfAnIdleProject(t *testing.T) {
	w := parallelWorld(t)
	m := w.refresh(Options{})
	w.releaseAll()
	longAgo := time.Now().Add(-keepNewest - time.Hour)
	must(t, os.Chtimes(m.Dir+"/"+leasesName, longAgo, longAgo))
	must(t, Sweep(w.store))
	equal(t, w.generations(), nil)
}
