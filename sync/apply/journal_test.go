package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"bromure/sync/change"
	"bromure/sync/internal/treetest"
)

const (
	killedDirVariable  = "APPLY_TEST_KILLED_DIR"
	killedStepVariable = "APPLY_TEST_KILLED_STEP"
)

// applyUntilKilled is a child process that sends itself SIGKILL at a step of an apply.
func applyUntilKilled(dir string) {
	left, _ := strconv.Atoi(os.Getenv(killedStepVariable))
	options, _ := optionsIn(dir, "changes")
	options.simulation.Fault = func(string, string) error {
		if left--; left == 0 {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		return nil
	}
	fmt.Println((&sandbox{options: options}).applySaved())
	os.Exit(1)
}

// A crash ends the goroutine where it stands; nothing that is deferred writes to the project.
var faults = []string{"crash", "full disk", "full disk, briefly"}

func (b *sandbox) applySaved() error {
	s, err := Open(context.Background(), b.options)
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = s.Apply(context.Background())
	return err
}

func (b *sandbox) undoLatest() error {
	_, err := Undo(context.Background(), b.options, UndoRequest{})
	return err
}

func (b *sandbox) countSteps(do func()) (steps int) {
	b.options.simulation.Fault = func(string, string) error {
		steps++
		return nil
	}
	do()
	b.options.simulation.Fault = nil
	return steps
}

func (b *sandbox) cutShort(step int, fault string, do func() error) {
	b.t.Helper()
	b.options.simulation.Fault = func(string, string) error {
		switch step--; {
		case step > 0, step < 0 && fault == "full disk, briefly":
			return nil
		case fault == "crash":
			runtime.Goexit()
		}
		return syscall.ENOSPC
	}
	var err error = syscall.ENOSPC
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = do()
	}()
	<-done
	b.options.simulation.Fault = nil
	if !errors.Is(err, syscall.ENOSPC) {
		b.t.Fatalf("with a %s: got the error %v", fault, err)
	}
}

// cutShortAt crashes at the first write of one kind.
func (b *sandbox) cutShortAt(op string, do func() error) {
	b.options.simulation.Fault = func(now, _ string) error {
		if now == op {
			runtime.Goexit()
		}
		return nil
	}
	var running sync.WaitGroup
	running.Go(func() { _ = do() })
	running.Wait()
	b.options.simulation.Fault = nil
}

func (b *sandbox) recover() []string {
	b.t.Helper()
	notices, err := b.options.recoverIfNeeded(context.Background())
	must(b.t, err)
	return notices
}

// busySandbox has a change of every kind pending, and returns the project as an apply leaves it.
func busySandbox(t *testing.T) (b *sandbox, after tree) {
	b = newSandbox(t, tree{
		"merged": lines(nil), "old/name": file("moved\n"), "swap": file("file\n"), "tree/leaf": file("leaf\n"),
		"run": file("run\n"), "Notes.md": file("notes\n"), "db": pages("old"), "db-wal": file("old journal"),
	})
	b.options.simulation.Spell = treetest.FoldNames
	b.inGuest(tree{
		"merged": lines(at{2: "guest"}), "old": gone, "new/name": file("moved\n"), "swap/inside": file("inside\n"),
		"tree": link("run"), "run": file("run\n").Perm(0o755), "Notes.md": gone, "notes.md": file("notes\n"),
		"db": pages("new"), "db-wal": gone,
	})
	b.onHost(tree{"merged": lines(at{20: "host"})})
	return b, b.guest.With(tree{"merged": lines(at{2: "guest", 20: "host"})})
}

func TestAFaultAtEveryStepEndsBeforeOrAfter(t *testing.T) {
	for _, fault := range faults {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			b, after := busySandbox(t)
			b.options.simulation.NoExchange = fault != "full disk"
			before, pending := b.host(), b.pending()
			applySteps := b.countSteps(func() { must(t, b.applySaved()) })
			undoSteps := b.countSteps(func() { b.undo() })
			outcomes := map[string]int{}
			for step := 1; step <= applySteps; step++ {
				b.cutShort(step, fault, b.applySaved)
				if b.recover(); maps.Equal(b.host(), before) {
					outcomes["rolled back"]++
					b.wantPending(pending...)
					must(t, b.applySaved())
				}
				b.wantHost(after)
				b.wantPending()

				b.cutShort(min(step, undoSteps), fault, b.undoLatest)
				if b.recover(); maps.Equal(b.host(), after) {
					b.wantPending()
					b.undo()
				}
				b.wantHost(before)
				b.wantPending(pending...)
			}
			if n := outcomes["rolled back"]; n == 0 || n == applySteps {
				t.Errorf("%d of %d faults rolled back; want some of each outcome", n, applySteps)
			}
		})
	}
}

func TestAKilledProcessLeavesNoLockAndLosesNothing(t *testing.T) {
	b, after := busySandbox(t)
	b.options.simulation.Spell = nil
	before := b.host()
	steps := b.countSteps(func() { must(t, b.applySaved()) })
	for step := 2; step <= steps; step += 4 {
		b.undo()
		child := exec.Command(os.Args[0])
		child.Env = []string{killedDirVariable + "=" + b.dir, killedStepVariable + "=" + strconv.Itoa(step)}
		if output, err := child.CombinedOutput(); err == nil || err.Error() != "signal: killed" {
			t.Fatalf("step %d: %v: %s", step, err, output)
		}
		_, err := Recover(t.Context(), b.options.StateDir, b.options.Project)
		must(t, err)
		if maps.Equal(b.host(), before) {
			must(t, b.applySaved())
		}
		b.wantHost(after)
	}
}

func TestRecoveryThatIsItselfCutShortGoesOn(t *testing.T) {
	b, after := busySandbox(t)
	b.cutShortAt("remove", b.applySaved)
	for _, op := range []string{"rename", "sync", "chmod", "commit"} {
		b.cutShortAt(op, func() error { b.recover(); return nil })
	}
	treetest.Equal(t, "notices", b.open().Notices(), []string{"an interrupted apply was finished"})
	b.wantHost(after)
	b.wantPending()
}

func TestRecoveryKeepsEditsMadeAfterTheCrash(t *testing.T) {
	b := newSandbox(t, tree{"a": file("a\n"), "b": file("b\n"), "c": file("c\n")})
	b.inGuest(tree{"a": file("guest\n"), "b": file("guest\n"), "c": gone})
	b.cutShortAt("rename", b.applySaved)
	b.onHost(tree{"a": file("host\n"), "c": file("host\n")})
	if notices := b.recover(); len(notices) != 3 {
		t.Errorf("notices = %q", notices)
	}
	b.wantHost(tree{"a": file("host\n"), "b": file("guest\n"), "c": file("host\n")})
	b.wantPending("modified a", "deleted c")
}

func TestRecoveryLandsNoStagedFileThatWasAltered(t *testing.T) {
	b := newSandbox(t, tree{"a": file("a\n")})
	b.inGuest(tree{"a": file("guest\n")})
	b.cutShortAt("rename", b.applySaved)
	for path := range b.host() {
		if strings.HasPrefix(path, ".bromure-") {
			b.onHost(tree{path: file("altered\n")})
		}
	}
	b.recover()
	b.wantHost(b.mirror.With(tree{"a.bromure-saved": file("altered\n")}))
	b.wantPending("modified a")
}

func TestAnInterruptedApplyCanBeUndoneAfterALaterExport(t *testing.T) {
	b, _ := busySandbox(t)
	before := b.host()
	b.cutShortAt("rename", b.applySaved)
	b.guest = b.mirror
	b.inGuest(nil)
	wantHeld(t, b.undo())
	b.wantHost(before)
}

func TestAnApplyIsFinishedAfterItsSandboxIsGone(t *testing.T) {
	b, after := busySandbox(t)
	b.cutShortAt("rename", b.applySaved)
	must(t, os.RemoveAll(b.options.Store.Dir()))
	b.recover()
	b.wantHost(after)
}

func TestAHostEditJustBeforeTheWriteWins(t *testing.T) {
	b := newSandbox(t, tree{"edited": file("old\n"), "deleted": file("doomed\n"), "moved": file("moved\n")})
	b.inGuest(tree{"edited": file("guest\n"), "deleted": gone, "added": file("new\n"), "moved": gone, "target": file("moved\n"), "other": file("")})
	racing := tree{"edited": file("odd\n"), "deleted": file("saved\n"), "added": file("host\n"), "target": file("host\n")}
	var once sync.Once
	b.options.simulation.Fault = func(op, _ string) error {
		if op == "sync" {
			once.Do(func() { b.onHost(racing) })
		}
		return nil
	}
	wantHeld(t, b.applyPaths(), "added", "deleted", "edited", "target")
	b.wantHost(racing.With(tree{"moved": file("moved\n"), "other": file("")}))
}

func TestCancellingWhileStagingChangesNothing(t *testing.T) {
	b, _ := busySandbox(t)
	before := b.host()
	ctx, cancel := context.WithCancel(t.Context())
	b.options.Progress = func(step string, done, _ int64) {
		if step == "Writing" && done == 2 {
			cancel()
		}
	}
	if _, err := b.open().Apply(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	b.wantHost(before)
	treetest.Equal(t, "notices", b.recover(), nil)
}

func TestAppliesFromTwoSandboxesDoNotInterleave(t *testing.T) {
	b := newSandbox(t, tree{"shared": lines(nil)})
	b.inGuest(tree{"shared": lines(at{2: "first"})})
	other, err := optionsIn(b.dir, "other")
	must(t, err)
	guest := tree{"shared": lines(at{20: "second"})}
	must(t, treetest.Export(other.Store, treetest.Items(b.mirror, guest), guest.Open, change.Limits{}))

	waiting, finished := make(chan struct{}), make(chan error)
	other.Progress = func(step string, _, _ int64) {
		if strings.HasPrefix(step, "Waiting") {
			close(waiting)
		}
	}
	b.options.simulation.Fault = func(op, _ string) error {
		if op == "commit" {
			go func() { finished <- (&sandbox{options: other}).applySaved() }()
			select {
			case <-waiting:
			case err := <-finished:
				t.Fatalf("the second apply ended inside the first, with the error %v", err)
			}
		}
		return nil
	}
	b.applyPaths()
	must(t, <-finished)
	b.wantHost(tree{"shared": lines(at{2: "first", 20: "second"})})
}
