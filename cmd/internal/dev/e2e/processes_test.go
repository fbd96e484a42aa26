package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A process is one that a world's commands started, directly or not.
type process struct {
	PID, Parent int
	Args        []string
	// started tells it from a later process with the same id.
	started string
}

// readProcess reports false for one that has ended, reaped or not.
func readProcess(pid int) (process, bool) {
	stat := procFile(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	if len(fields) < 20 || fields[0] == "Z" {
		return process{}, false
	}
	parent, _ := strconv.Atoi(fields[1])
	args := strings.Split(strings.TrimSuffix(procFile(pid, "cmdline"), "\x00"), "\x00")
	return process{PID: pid, Parent: parent, Args: args, started: fields[19]}, true
}

func procFile(pid int, name string) string {
	content, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	return string(content)
}

// Alive reports whether the process still runs.
func (p process) Alive() bool {
	now, ok := readProcess(p.PID)
	return ok && now.started == p.started
}

// Processes lists what runs on this world's behalf. The test process adopts
// orphans, so these are its descendants that use the world's folder, and theirs.
// Without /proc the list is empty.
func (w *world) Processes() (ours []process) {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := readProcess(pid); ok {
				children[p.Parent] = append(children[p.Parent], p)
			}
		}
	}
	ours = slices.DeleteFunc(children[os.Getpid()], func(p process) bool { return !w.usedBy(p) })
	for i := 0; i < len(ours); i++ {
		ours = append(ours, children[ours[i].PID]...)
	}
	return ours
}

func (w *world) usedBy(p process) bool {
	traces := append([]string{procFile(p.PID, "environ")}, p.Args...)
	links, _ := filepath.Glob("/proc/" + strconv.Itoa(p.PID) + "/fd/*")
	for _, link := range append(links, "/proc/"+strconv.Itoa(p.PID)+"/cwd") {
		target, _ := os.Readlink(link)
		traces = append(traces, target)
	}
	return slices.ContainsFunc(traces, func(trace string) bool { return strings.Contains(trace, w.Root+"/") })
}

// Settle waits until every process of the world has ended. A supervisor clears
// up after its client has exited.
func (w *world) Settle() {
	w.T.Helper()
	if !w.settles(w.Patience) {
		w.T.Fatalf("these are still running: %+v", w.Processes())
	}
}

func (w *world) settles(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); len(w.Processes()) > 0 || w.locked(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// locked reports whether a supervisor holds some sandbox's lock.
func (w *world) locked() bool {
	sandboxes, _ := os.ReadDir(w.StateDir() + "/sandboxes")
	return slices.ContainsFunc(sandboxes, func(sandbox os.DirEntry) bool {
		lock, err := os.Open(filepath.Join(w.StateDir(), "sandboxes", sandbox.Name(), "lock"))
		if err != nil {
			return false
		}
		defer lock.Close()
		return syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
	})
}

// endProcesses discards what a test left running, such as a detached sandbox.
func (w *world) endProcesses() {
	if w.settles(2 * time.Second) {
		return
	}
	for _, sandbox := range w.In(w.Root).Sandboxes() {
		if sandbox.State == "running" {
			w.In(w.Root).Bromure("discard", sandbox.ID)
		}
	}
	if !w.settles(time.Minute) {
		for _, p := range w.Processes() {
			w.T.Errorf("process %d was left running: %q", p.PID, p.Args)
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
	}
}
