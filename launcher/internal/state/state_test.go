package state_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher/internal/dev/statetest"
	"bromure/launcher/internal/state"
	"bromure/sync/change"
	"bromure/sync/statefile"
)

var must = statetest.Must

func TestAVersionOneSandboxOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	all, unreadable := state.List(dir)
	if len(all) != 1 || len(unreadable) > 0 {
		t.Fatalf("found %v and %v", all, unreadable)
	}
	s, created := all[0], time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	want := state.Record{
		Header: statefile.Header{Version: 1}, ID: s.ID, Name: "fixture", Mirror: s.Mirror, Parent: "0badf00d",
		Project: project.Project{Root: "/home/user/caf\xe9", Cwd: "/home/user/caf\xe9/src", Home: "/home/user"},
		Command: []string{"claude", "-p", "fix it"}, Agent: "claude", Flags: []state.Flag{{Name: "allow", Value: "example.com"}},
		Machine: state.Machine{Arch: "amd64", ImageID: "0123456789abcdef", CPUs: 2, Memory: 4 << 30, Disk: 32 << 30, Emulated: true, UID: 1000, GID: 100},
		Layers:  []state.Layer{{Link: "abc", Mount: state.Mount{FS: "erofs", Path: "/opt/bromure/agent"}}},
		Created: created, Ended: created.Add(time.Hour), Status: new(143), StoppedBy: "idle", Exported: true,
	}
	if diff := cmp.Diff(want, s.Record); diff != "" {
		t.Error(diff)
	}
	store, err := s.Changes()
	must(t, err)
	pending, err := store.Pending()
	must(t, err)
	defer pending.Close()
	var patch strings.Builder
	_, err = pending.WritePatch(&patch, change.PatchOptions{})
	must(t, err)
	if !strings.Contains(patch.String(), " hello\n+again\n") || !strings.Contains(patch.String(), "+new\n") || s.Decided() {
		t.Errorf("what is pending is:\n%s", &patch)
	}
}

func TestAVersionTwoSandboxOpensWithEitherCopyOfItsRecord(t *testing.T) {
	for _, damaged := range []string{"sandbox", "sandbox.spare"} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS("testdata/v2")))
		records, _ := filepath.Glob(dir + "/sandboxes/*/" + damaged)
		must(t, os.Truncate(records[0], 30))
		all, unreadable := state.List(dir)
		if len(all) != 1 || len(unreadable) > 0 {
			t.Fatalf("found %v and %v", all, unreadable)
		}
		s := all[0]
		pending, err := s.Pending()
		must(t, err)
		// One change is the project's, and one a worktree's.
		if s.Name != "fixture" || pending.Work != 2 || s.Destination().Root != "/tmp/fixture/moved" || len(s.Damage()) > 0 != (damaged == "sandbox") {
			t.Errorf("with %s damaged: %+v has %+v pending, and says %q", damaged, s, pending, s.Damage())
		}
	}
}

func TestANewerOrDamagedRecordIsNamedAndHidesNoOther(t *testing.T) {
	u := statetest.NewUser(t)
	u.Sandbox("sound", nil)
	var newer bytes.Buffer
	must(t, wire.WriteMessage(&newer, struct {
		Version int
		Command int
	}{99, 1}))
	for _, c := range []struct{ record, want string }{{newer.String(), "written by a newer bromure"}, {"", "is damaged"}, {"\x00\x00\x00\x01x", "is damaged"}} {
		u.Write(state.At(u.Dirs.State, "other").Dir+"/sandbox", c.record)
		all, unreadable := state.List(u.Dirs.State)
		if len(all) != 1 || len(unreadable) != 1 || !strings.Contains(unreadable[0].Error(), c.want) {
			t.Errorf("with the record %q: %v and %v", c.record, all, unreadable)
		}
	}
}

func TestTheLockHasOneHolderWhoSeesTheLatestRecord(t *testing.T) {
	u := statetest.NewUser(t)
	s := u.Sandbox("before", nil)
	other, err := state.Open(s.Dir)
	must(t, err)
	lock, err := s.Acquire(t.Context())
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := other.Acquire(ctx); !errors.Is(err, context.DeadlineExceeded) || !other.Busy() {
		t.Errorf("a second holder got %v", err)
	}
	s.Name = "after"
	must(t, errors.Join(s.Save(), lock.Close()))
	lock, err = other.Acquire(t.Context())
	must(t, err)
	if other.Name != "after" {
		t.Errorf("the new holder sees %q", other.Name)
	}
	must(t, errors.Join(other.Remove(), lock.Close()))
	if _, err := s.Hold(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("holding a removed sandbox gives %v", err)
	}
}

func TestOnlyASandboxWithNothingToShowOrUndoIsUnchanged(t *testing.T) {
	u := statetest.NewUser(t)
	empty, kept, changed := u.Sandbox("empty", nil), u.Sandbox("kept", nil), u.Sandbox("changed", map[string]string{"a": "x"})
	must(t, kept.Keep())
	if !empty.Unchanged() || kept.Unchanged() || changed.Unchanged() {
		t.Errorf("unchanged: %t, %t and %t", empty.Unchanged(), kept.Unchanged(), changed.Unchanged())
	}
}

func TestAPinnedLayerSurvivesTheCache(t *testing.T) {
	u := statetest.NewUser(t)
	u.Write(u.Dirs.Cache+"/agent", "program")
	pin, err := state.LinkLayer(u.Dirs.State, u.Dirs.Cache+"/agent")
	must(t, err)
	if again, err := state.LinkLayer(u.Dirs.State, u.Dirs.Cache+"/agent"); again != pin || err != nil {
		t.Errorf("pinning it again gives %q, %v", again, err)
	}
	must(t, os.RemoveAll(u.Dirs.Cache))
	if content, _ := os.ReadFile(state.LayerDisk(u.Dirs.State, pin)); string(content) != "program" {
		t.Errorf("the pinned disk holds %q", content)
	}
}

func TestARepositoryThatCannotBeAppliedIsStillWork(t *testing.T) {
	u := statetest.NewUser(t)
	s := u.Sandbox("nested", map[string]string{".git": "gitdir: elsewhere\n"})
	if pending, err := s.Pending(); err != nil || pending.Work != 0 || pending.Never != 1 || s.Decided() {
		t.Errorf("with %+v (%v) the sandbox is decided: %t", pending, err, s.Decided())
	}
}
