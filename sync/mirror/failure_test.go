package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"bromure/detect/project"
)

// The test binary runs one refresh when these are set, so that it can be
// limited or killed.
const (
	childRoot  = "MIRROR_TEST_ROOT"
	childStore = "MIRROR_TEST_STORE"
	childFault = "MIRROR_TEST_FAULT"
	nobody     = 65534
)

func refreshInChild(root string) int {
	var options Options
	var err error
	switch fault, argument, _ := strings.Cut(os.Getenv(childFault), " "); fault {
	case "full":
		signal.Ignore(unix.SIGXFSZ)
		err = unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 64 << 10, Max: 64 << 10})
	case "descriptors":
		err = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: 64})
	case "unprivileged":
		if options.Hide = strings.Fields(argument); os.Getuid() == 0 {
			err = syscall.Setuid(nobody)
		}
	case "kill":
		delay, _ := strconv.Atoi(argument)
		options.Progress = func(string, int64, int64) {
			time.AfterFunc(time.Duration(delay)*time.Microsecond, func() { _ = unix.Kill(os.Getpid(), unix.SIGKILL) })
		}
	}
	if err == nil {
		_, err = Refresh(context.Background(), os.Getenv(childStore), project.Project{Root: root}, "child", options)
	}
	if err != nil {
		fmt.Print(err)
		return 1
	}
	return 0
}

func (w *world) childRefresh(fault string) error {
	cmd := exec.Command(os.Args[0])
	cmd.Env = []string{childRoot + "=" + w.root, childStore + "=" + w.store, childFault + "=" + fault, "GORACE=atexit_sleep_ms=0"}
	if out, err := cmd.Output(); err != nil {
		return fmt.Errorf("%s (%w)", out, err)
	}
	return nil
}

// disown hands the world to the user that an unprivileged child runs as.
func (w *world) disown() {
	if os.Getuid() == 0 {
		must(w, os.Chmod(filepath.Dir(w.base), 0o755))
		must(w, filepath.WalkDir(w.base, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, -1) }))
	}
}

func (w *world) generations() []string {
	dirs, err := filepath.Glob(w.store + "/*/" + generationPrefix + "*")
	must(w, err)
	return dirs
}

func TestUnreadableFileGetsOneLineWithTheNextStep(t *testing.T) {
	for name, pattern := range map[string]string{"dir/locked.txt": "/dir/locked.txt", "dir": "/dir"} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.write("a.txt", "a", "dir/locked.txt", "x")
			w.disown()
			must(t, os.Chmod(w.path(name), 0))
			t.Cleanup(func() { must(t, os.Chmod(w.path(name), 0o700)) })
			wantError(t, w.childRefresh("unprivileged"),
				fmt.Sprintf("cannot read %q: permission denied; fix its permissions or leave it out with --hide %s ", name, pattern))
			equal(t, w.generations(), nil)
			must(t, w.childRefresh("unprivileged "+pattern))
		})
	}
}

func TestReadOnlyFoldersAreRefreshedWithoutPrivilege(t *testing.T) {
	w := parallelWorld(t)
	w.write("sealed/a.txt", "1", "sealed/inner/b.txt", "2")
	for _, script := range []string{"true", "echo 3 > sealed/a.txt; rm -r sealed/inner; mkdir sealed/new; echo 4 > sealed/new/c.txt"} {
		w.sh("chmod -R u+w sealed; " + script + "; chmod -R a-w sealed")
		w.disown()
		must(t, w.childRefresh("unprivileged"))
		equal(t, snapshot(t, w.generations()[0]+"/share/project"), snapshot(t, w.root))
		w.releaseAll()
	}
	equal(t, len(w.generations()), 1)
}

func TestFullDiskChangesNothing(t *testing.T) {
	w := parallelWorld(t)
	w.write("a.txt", "one")
	w.refresh(Options{})
	w.releaseAll()
	before := snapshot(t, w.store)
	w.write("a.txt", "two", "large", strings.Repeat("x", 1<<20))
	err := w.childRefresh("full")
	if err == nil {
		t.Skip("the file system clones, so the copy needed no space")
	}
	wantError(t, err, "cannot write the project's mirror", "free some space")
	equal(t, snapshot(t, w.store), before)
}

func TestKillLeavesOnlyWholeGenerations(t *testing.T) {
	w := parallelWorld(t)
	edit := func(round int) {
		for i := range 20 {
			w.write(fmt.Sprintf("dir%d/file", i), strconv.Itoa(round))
		}
	}
	edit(0)
	kept, keptState := w.refresh(Options{}), snapshot(t, w.root)
	random := rand.New(rand.NewPCG(1, 2))
	for round := 1; round <= 10; round++ {
		edit(-round)
		must(t, Release(w.refresh(Options{}).Dir, fmt.Sprint("lease", w.leases)))
		before := snapshot(t, w.root)
		edit(round)
		_ = w.childRefresh(fmt.Sprint("kill ", random.IntN(1<<(round+3)))) // it may finish first
		for _, dir := range w.generations()[1:] {
			if state := snapshot(t, dir+"/share/project"); state["dir0/file"] == before["dir0/file"] {
				equal(t, state, before)
			} else {
				equal(t, state, snapshot(t, w.root))
			}
		}
		equal(t, snapshot(t, w.refresh(Options{}).Tree()), snapshot(t, w.root))
		must(t, ReleaseUnless(w.store, func(lease string) bool { return lease == "lease1" }))
		must(t, Sweep(w.store))
	}
	equal(t, snapshot(t, kept.Tree()), keptState)
}

func TestDescriptorsStayBounded(t *testing.T) {
	w := parallelWorld(t)
	for i := range 200 {
		w.write(fmt.Sprintf("wide/%d/file", i), "x")
	}
	w.write(strings.Repeat("d/", 100)+"file", "deep")
	must(t, w.childRefresh("descriptors"))
	equal(t, snapshot(t, w.generations()[0]+"/share/project"), snapshot(t, w.root))
}

func TestCancelledRefreshLeavesNothing(t *testing.T) {
	w := parallelWorld(t)
	w.write("a.txt", "a", "dir/b.txt", "b")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Refresh(ctx, w.store, w.project(), "lease", Options{Progress: func(string, int64, int64) { cancel() }})
	equal(t, errors.Is(err, context.Canceled), true)
	equal(t, len(snapshot(t, w.store)), 1) // the project's empty store
}

func TestProjectPastTheLimit(t *testing.T) {
	w := parallelWorld(t)
	w.write("a", "", "dir/b", "", "dir/c", "")
	must(t, newScanner(t.Context(), w.project(), &filter{maxEntries: 4}, nil, w.store).scan())
	wantError(t, newScanner(t.Context(), w.project(), &filter{maxEntries: 3}, nil, w.store).scan(), "more than 3 files", "--hide")
}

func TestBadPatternsAndPins(t *testing.T) {
	w := parallelWorld(t)
	for _, pattern := range []string{"", "[a", "a\nb", "../outside", "/"} {
		_, err := w.tryRefresh(Options{Hide: []string{pattern}})
		wantError(t, err, "--hide", "not a valid pattern")
	}
	_, err := Refresh(t.Context(), w.store, w.project(), "../lease", Options{})
	wantError(t, err, "../lease")
}

func TestFilesThatChangeDuringTheCopy(t *testing.T) {
	w := parallelWorld(t)
	w.write("first", "", "dir/grows", "short", "dir/shrinks", "rather long", "dir/goes", "x", "dir/pipe", "x", "dir/folder", "x", "dir/link", "x", "dir/sub/file", "x")
	done := false
	m := w.refresh(Options{Progress: func(string, int64, int64) {
		if !done { // the top folder is copied; dir is only listed
			done = true
			w.sh("cd dir; echo longer >> grows; echo > shrinks; rm -r goes pipe folder link sub; mkfifo pipe; mkdir folder; ln -s ../first link")
		}
	}})
	want := snapshot(t, w.root)
	delete(want, "dir/pipe")
	equal(t, snapshot(t, m.Tree()), want)
}

func TestFileThatNeverHoldsStill(t *testing.T) {
	w := parallelWorld(t)
	w.write("log", "")
	s := newScanner(t.Context(), w.project(), &filter{maxEntries: maxEntries}, nil, w.store)
	must(t, s.scan())
	b, n, source := newBuilder(t.Context(), s, "", nil), s.top.find("project/log"), lazyFolder{path: w.root}
	defer source.close()
	reads := 0
	must(t, b.readSteady(&source, n, func(int) error {
		reads++
		return os.Truncate(w.path("log"), int64(reads))
	}, nil))
	equal(t, reads, maxCopies)
	equal(t, n.racy, true)
	equal(t, b.notices(false), []string{"copied while being written, so perhaps incomplete: log"})
}
