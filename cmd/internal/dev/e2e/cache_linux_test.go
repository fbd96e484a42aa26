package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// UsePrivateCache gives the world a cache that it may damage, with a copy of the image.
func (w *world) UsePrivateCache() (cache string) {
	w.T.Helper()
	cache = w.Root + "/cache/bromure"
	must(w.T, os.MkdirAll(cache+"/images", 0o755))
	w.Do(w.Shell(fmt.Sprintf(`cp -a --reflink=auto %q/bromure/{images,disks} %q`, sharedCache, cache))).OK()
	w.Setenv("XDG_CACHE_HOME", filepath.Dir(cache))
	return cache
}

func isRestoredQEMU(p process) bool { return isQEMU(p) && slices.Contains(p.Args, "-incoming") }

func TestSavedVMIsRebuiltAfterAKillOrDamage(t *testing.T) {
	w := newWorld(t)
	cache := w.UsePrivateCache()
	wantRestored := func() {
		t.Helper()
		run := w.Start(guestArgs(`echo ready; read`)...)
		run.Await("ready")
		if !isRestoredQEMU(w.AwaitProcess(isQEMU)) {
			t.Error("the VM was booted, not restored")
		}
		run.Send("\n")
		run.Finish().OK()
		w.Settle()
	}

	saving := w.Start("run", "--", "true")
	w.AwaitProcess(isQEMU)
	w.Kill(saving.Cmd.Process.Pid)
	wantRestored()

	saved, _ := filepath.Glob(cache + "/saved/[^.]*/memory")
	if len(saved) != 1 {
		t.Fatalf("want one saved VM, got %q", saved)
	}
	memory := []byte(w.Read(saved[0]))
	memory[len(memory)/2] ^= 1
	w.Write(saved[0], string(memory))
	w.Guest(`echo works`).OK().Prints("works\n")
	w.Settle()
	if w.Exists(saved[0]) && w.Read(saved[0]) == string(memory) {
		t.Error("one changed bit went unnoticed")
	}
	wantRestored()
}

func TestFreedMemoryReturnsToTheHost(t *testing.T) {
	const filled = 256 << 20
	w := newWorld(t)
	run := w.Start(guestArgs(fmt.Sprintf(`fallocate -l %d /dev/shm/x; dd if=/dev/zero of=/dev/shm/x bs=1M count=%d conv=notrunc status=none
		echo full; read; rm /dev/shm/x; read`, filled, filled>>20))...)
	run.Await("full")
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", w.AwaitProcess(isQEMU).PID))
	i := slices.IndexFunc(descriptors, func(path string) bool {
		target, _ := os.Readlink(path)
		return strings.HasPrefix(target, "/memfd:guest-memory")
	})
	if i < 0 {
		t.Fatal("QEMU holds no file of the guest's memory")
	}
	used := func() int64 {
		var stat syscall.Stat_t
		must(t, syscall.Stat(descriptors[i], &stat))
		return stat.Blocks * 512
	}
	peak := used()
	run.Send("\n")
	w.Eventually("three quarters of the memory to come back", func() bool { return used() < peak-filled*3/4 })
	run.Send("\n")
	run.Finish().OK()
}

func TestPlainGoBuildBootsByItself(t *testing.T) {
	w := newWorld(t)
	w.Binary = w.Root + "/bromure"
	must(t, build(nil, "go", "build", "-o", w.Binary, "./cmd/bromure"))
	// On a terminal the guest program also runs inside the guest's own root.
	c := w.Terminal(guestArgs(`echo work > work.txt`, "--apply")...)
	c.Exits(0)
	w.WantFile("work.txt", "work\n")
}
