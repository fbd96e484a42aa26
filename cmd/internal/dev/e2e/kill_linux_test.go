package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func isQEMU(p process) bool       { return strings.Contains(p.Args[0], "qemu-system") }
func isSupervisor(p process) bool { return slices.Equal(p.Args, []string{"bromure", "__supervise"}) }
func isShare(p process) bool      { return slices.Equal(p.Args, []string{"bromure", "__share"}) }

// AwaitProcess waits for one of the world's processes that matches.
func (w *world) AwaitProcess(matches func(process) bool) (found process) {
	w.T.Helper()
	w.Eventually("a process", func() bool {
		all := w.Processes()
		i := slices.IndexFunc(all, matches)
		if i >= 0 {
			found = all[i]
		}
		return i >= 0
	})
	return found
}

// Kill kills one process, and waits for every process of the world to end.
func (w *world) Kill(pid int) {
	w.T.Helper()
	before := w.Processes()
	must(w.T, syscall.Kill(pid, syscall.SIGKILL))
	w.Eventually("the other processes to end", func() bool { return !slices.ContainsFunc(before, process.Alive) })
	w.Settle()
}

func TestKillAtAnyStageLeavesNoProcessAndLosesNoWork(t *testing.T) {
	const work = `echo work > work.txt; sync; `
	type stage struct {
		script string
		reach  func(*world, *job)
		worked bool
	}
	stages := map[string]stage{
		"spawning": {`read`, func(w *world, _ *job) { w.AwaitProcess(isSupervisor) }, false},
		"starting": {`read`, func(w *world, _ *job) { w.AwaitProcess(isQEMU) }, false},
		"running":  {work + `echo ready; read`, func(_ *world, run *job) { run.Await("ready") }, true},
		"exporting": {work + `truncate -s 48M big; sync`, func(w *world, _ *job) {
			w.Eventually("the export", func() bool {
				packs, _ := filepath.Glob(w.StateDir() + "/sandboxes/*/changes/packs/*")
				return len(packs) > 0
			})
		}, true},
	}
	isCLI := func(p process) bool { return slices.Contains(p.Args, "run") }
	victims := map[string]func(process) bool{"cli": isCLI, "supervisor": isSupervisor, "qemu": isQEMU, "share": isShare}
	for _, name := range []string{
		"cli/spawning", "cli/starting", "cli/running", "cli/exporting",
		"supervisor/spawning", "supervisor/starting", "supervisor/running", "supervisor/exporting",
		"qemu/exporting", "share/running",
	} {
		t.Run(name, func(t *testing.T) {
			victim, when, _ := strings.Cut(name, "/")
			w, stage := newWorld(t), stages[when]
			run := w.Start(guestArgs(stage.script)...)
			stage.reach(w, run)
			w.Kill(w.AwaitProcess(victims[victim]).PID)
			if r := run.Wait(); victim != "cli" {
				r.Stdout = strings.TrimPrefix(r.Stdout, "ready\n")
				r.Refuses(125)
				t.Log(r.Stderr)
			}
			w.WantAbsent("work.txt")
			if stage.worked {
				w.Bromure("apply", "--", "work.txt").OK()
				w.WantFile("work.txt", "work\n")
				return
			}
			for _, sandbox := range w.Sandboxes() {
				w.WantChanges(map[string]string{}, sandbox.ID)
			}
		})
	}
}

func TestClosingTheTerminalKeepsTheWork(t *testing.T) {
	w := newWorld(t)
	c := w.Terminal(guestArgs(`echo work > work.txt; echo ready; sleep 9999`)...)
	c.Await("ready")
	must(t, c.HangUp())
	w.Settle()

	review := w.Terminal("review")
	review.Await("work.txt")
	w.Kill(review.Cmd.Process.Pid)
	w.WantAbsent("work.txt")

	review = w.Terminal("review")
	review.Await("c apply")
	review.Type("c")
	review.Exits(0)
	w.WantFile("work.txt", "work\n")
}

func TestATerminatedRunKeepsTheWorkAndOpensNoReview(t *testing.T) {
	w := newWorld(t)
	c := w.Terminal(guestArgs(`echo work > work.txt; echo ready; sleep 9999`)...)
	c.Await("ready")
	must(t, c.Cmd.Process.Signal(syscall.SIGTERM))
	c.Exits(143)
	wantIn(t, c.Text(), "bromure review")
	w.WantChanges(map[string]string{"work.txt": "added"})
}
