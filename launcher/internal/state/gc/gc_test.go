package gc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"bromure/launcher/internal/agent/conversation"
	"bromure/launcher/internal/dev/statetest"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/state/checkpoint"
	"bromure/launcher/internal/vm/boot"
	"bromure/sync/apply"
	"bromure/sync/mirror"
)

const week = 7 * 24 * time.Hour

var must = statetest.Must

func backdate(t *testing.T, path string, age time.Duration) {
	t.Helper()
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

func age(t *testing.T, s *state.Sandbox, by time.Duration) *state.Sandbox {
	t.Helper()
	s.Ended = time.Now().Add(-by)
	must(t, s.Save())
	if exists(s.ChangesDir()) {
		backdate(t, s.ChangesDir(), by)
	}
	return s
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func wantLeft(t *testing.T, u *statetest.User, want ...string) {
	t.Helper()
	all, _ := state.List(u.Dirs.State)
	var got []string
	for _, s := range all {
		got = append(got, s.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the sandboxes left are %q, want %q", got, want)
	}
}

func run(t *testing.T, options Options) []Removal {
	t.Helper()
	removed, err := Run(options)
	must(t, err)
	return removed
}

func TestOnlyDecidedSandboxesThatNobodyUsesAgeOut(t *testing.T) {
	u := statetest.NewUser(t)
	pending := age(t, u.Sandbox("pending", map[string]string{"a": "work"}), 9*week)
	interrupted := u.Sandbox("interrupted", nil)
	interrupted.Exported = false
	age(t, interrupted, 9*week)
	u.Sandbox("recent", nil)
	age(t, u.Sandbox("old", nil), 2*week)
	held, err := age(t, u.Sandbox("held", nil), 2*week).Hold()
	must(t, err)
	locked, err := age(t, u.Sandbox("resuming", nil), 2*week).Acquire(t.Context())
	must(t, err)
	applied := age(t, u.Sandbox("applied today", map[string]string{"b": "work"}), 9*week)
	u.Apply(applied)

	if removed := run(t, Options{Dirs: u.Dirs, Age: week, DryRun: true}); len(removed) != 3 || !exists(removed[0].dir(u)) {
		t.Errorf("a dry run gave %+v", removed)
	}
	if removed := run(t, Options{Dirs: u.Dirs, Age: week}); len(removed) != 1 || removed[0].Reason != "age" {
		t.Errorf("removed %+v", removed)
	}
	wantLeft(t, u, "applied today", "held", "interrupted", "pending", "recent", "resuming")

	_, err = apply.Undo(t.Context(), u.Applying(applied), apply.UndoRequest{})
	must(t, err)
	held.Close()
	locked.Close()
	run(t, Options{Dirs: u.Dirs, Age: 1, Size: 1})
	wantLeft(t, u, "applied today", "interrupted", "pending")
	u.Apply(pending)
	if content, _ := os.ReadFile(u.Project.Root + "/a"); string(content) != "work" {
		t.Errorf("the pending work is now %q", content)
	}
}

func (r Removal) dir(u *statetest.User) string { return state.At(u.Dirs.State, r.ID).Dir }

func TestTheOldestGoUntilTheRestFit(t *testing.T) {
	u := statetest.NewUser(t)
	const each = 1 << 20
	for i := range 5 {
		s := u.Sandbox(fmt.Sprint(i), map[string]string{fmt.Sprint("file", i): "x"})
		u.Apply(s)
		u.Write(s.Disk(), strings.Repeat("x", each))
		age(t, s, time.Duration(5-i)*time.Minute)
	}
	u.Write(u.Sandbox("big and pending", map[string]string{"a": "x"}).Disk(), strings.Repeat("x", 8*each))
	run(t, Options{Dirs: u.Dirs, Size: 5 * each / 2})
	wantLeft(t, u, "3", "4", "big and pending")
	if generations, _ := filepath.Glob(state.MirrorsDir(u.Dirs.State) + "/*/gen-*"); len(generations) != 3 {
		t.Errorf("the mirrors left are %q", generations)
	}

	must(t, Auto(Options{Dirs: u.Dirs, Size: 1}))
	wantLeft(t, u, "4", "big and pending")
	run(t, Options{Dirs: u.Dirs, Size: 1})
	wantLeft(t, u, "big and pending")
}

func TestOnlyAgeRemovesIgnoredOutputIdleSandboxesAndCheckpointsMadeByHand(t *testing.T) {
	u := statetest.NewUser(t)
	u.Write(u.Project.Root+"/.gitignore", "*.out\n")
	u.Sandbox("ignored", map[string]string{"result.out": "hours of work"})
	for _, by := range []string{"idle", "stop"} {
		s := u.Sandbox(by, nil)
		s.StoppedBy = by
		must(t, s.Save())
	}
	for name, automatic := range map[string]bool{"saved": false, "timed": true} {
		s := u.Sandbox(name, nil)
		u.Write(s.Disk(), strings.Repeat("x", 64<<10))
		_, err := checkpoint.Save(t.Context(), s, checkpoint.Point{Automatic: automatic}, func(read func() error) error { return read() })
		must(t, err)
		if !automatic {
			age(t, s, 2*week) // the checkpoint is today's
		}
	}
	run(t, Options{Dirs: u.Dirs, Age: week, Size: 1})
	wantLeft(t, u, "idle", "ignored", "saved")
	run(t, Options{Dirs: u.Dirs, Age: 1})
	wantLeft(t, u)
}

func TestAMirrorThatOnlyADecidedSandboxPinsCountsTowardsTheSize(t *testing.T) {
	u := statetest.NewUser(t)
	u.Write(u.Project.Root+"/data", strings.Repeat("a", 2<<20))
	age(t, u.Sandbox("older", nil), time.Minute)
	u.Write(u.Project.Root+"/data", strings.Repeat("b", 3<<20))
	u.Sandbox("newer", nil)
	run(t, Options{Dirs: u.Dirs, Size: 1 << 20})
	wantLeft(t, u, "newer")
}

func TestWhatKilledProcessesLeftIsSwept(t *testing.T) {
	u := statetest.NewUser(t)
	kept := u.Sandbox("kept", map[string]string{"a": "work"})
	u.Write(u.Dirs.Cache+"/agent", "an agent's disk")
	pin, err := state.LinkLayer(u.Dirs.State, u.Dirs.Cache+"/agent")
	must(t, err)
	kept.Machine.ImageID, kept.Layers = "used", []state.Layer{{Link: pin}}
	must(t, kept.Save())
	reduced := u.Sandbox("reduced", nil)
	u.Write(reduced.Disk(), "left")
	_, err = reduced.ReduceToLog()
	must(t, err)
	start, lock, err := state.Create(u.Dirs.State)
	must(t, err)
	for _, name := range []string{filepath.Base(start.Dir), kept.ID + "-intake"} {
		must(t, mirror.Lease(t.Context(), kept.MirrorDir(), name))
	}
	agents := u.Dirs.Cache + "/agents/claude-amd64/"
	unused := []string{boot.ImageDir(u.Dirs.State, "unused"), state.LayersDir(u.Dirs.State) + "/unused", start.Dir}
	doomed := append([]string{
		u.Dirs.State + "/sandboxes/0badf00d.removed", u.Dirs.Cache + "/scratch-1", u.Dirs.Cache + "/saved/old",
		agents + "1.0.0", u.Dirs.Cache + "/setups/old", u.Dirs.Cache + "/runtimes/old",
	}, unused...)
	needed := []string{boot.ImageDir(u.Dirs.State, "used"), filepath.Dir(state.LayerDisk(u.Dirs.State, pin)), agents + "2.0.0"}
	for i, dir := range slices.Concat(doomed, needed) {
		u.Write(dir+"/disk", "x")
		backdate(t, dir, 9*week-time.Duration(i)*time.Hour)
	}
	needed = append(needed, u.Dirs.Cache+"/scratch-2", u.Dirs.Cache+"/saved/new")
	u.Write(u.Dirs.Cache+"/scratch-2/file", "x")
	u.Write(u.Dirs.Cache+"/saved/new/file", "x")

	run(t, Options{Dirs: u.Dirs})
	if i := slices.IndexFunc(unused, func(dir string) bool { return !exists(dir) }); i >= 0 {
		t.Errorf("%s went while a start was under way", unused[i])
	}
	lock.Close()
	run(t, Options{Dirs: u.Dirs})
	if i := slices.IndexFunc(doomed, exists); i >= 0 || exists(reduced.Disk()) {
		t.Errorf("left: %q, or the disk of a sandbox that has only its log", doomed[max(i, 0):])
	}
	if i := slices.IndexFunc(needed, func(dir string) bool { return !exists(dir) }); i >= 0 {
		t.Errorf("%s is gone", needed[i])
	}
	if pins, _ := filepath.Glob(kept.MirrorDir() + "/pins/*"); len(pins) != 1 || filepath.Base(pins[0]) != kept.ID {
		t.Errorf("the pins left are %q", pins)
	}
}

func TestAnUnreadableSandboxKeepsAllThatItMayNeed(t *testing.T) {
	u := statetest.NewUser(t)
	s := u.Sandbox("damaged", map[string]string{"a": "work"})
	u.Write(s.Dir+"/sandbox", "not a record")
	u.Write(s.Dir+"/sandbox.spare", "nor this")
	image := boot.ImageDir(u.Dirs.State, "its")
	u.Write(image+"/root", "x")
	backdate(t, image, week)
	backdate(t, s.Dir, week)
	run(t, Options{Dirs: u.Dirs, Age: 1})
	if !exists(s.ChangesDir()) || !exists(image) || !exists(s.MirrorDir()+"/pins/"+s.ID) {
		t.Error("something of the sandbox is gone")
	}
}

func TestItRunsByItselfWhenTheStateHasGrownOrAnHourHasPassed(t *testing.T) {
	u := statetest.NewUser(t)
	u.Sandbox("one", nil)
	if !Due(u.Dirs.State, false) {
		t.Error("it is not due before its first run")
	}
	must(t, Auto(Options{Dirs: u.Dirs}))
	for _, c := range []struct {
		since       time.Duration
		grown, idle bool
	}{{-time.Minute, false, false}, {time.Minute, true, false}, {2 * time.Hour, true, true}, {-week, true, true}} {
		backdate(t, filepath.Join(u.Dirs.State, nextFile), c.since)
		if grown, idle := Due(u.Dirs.State, true), Due(u.Dirs.State, false); grown != c.grown || idle != c.idle {
			t.Errorf("%s after its time, it is due: %t if grown, %t if not", c.since, grown, idle)
		}
	}
}

func TestConversationsGoOnlyWhenOldAndWithoutASandbox(t *testing.T) {
	u := statetest.NewUser(t)
	u.Sandbox("pending", map[string]string{"a": "work"})
	dirs := map[string]string{}
	for repository, age := range map[string]time.Duration{"/old": 30 * week, "/recent": 20 * week, u.Project.Repository(): 30 * week} {
		dir := conversation.Dir(u.Dirs.State, repository, "claude")
		u.Write(dir+"/transcript", "x")
		backdate(t, dir+"/transcript", age)
		backdate(t, dir, 30*week)
		backdate(t, filepath.Dir(dir), 30*week)
		dirs[repository] = dir
	}
	run(t, Options{Dirs: u.Dirs})
	for repository, dir := range dirs {
		if exists(dir) == (repository == "/old") {
			t.Errorf("the conversations of %s are there: %t", repository, exists(dir))
		}
	}
}
