package sdk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"bromure/guest"
	"bromure/guest/wire"
)

// localFiles runs the guest's helper in this process.
func localFiles(t *testing.T) (files *Files, helper io.Closer) {
	ours, theirs := net.Pipe()
	go func() { _ = guest.ServeFiles(theirs) }()
	t.Cleanup(func() { ours.Close() })
	return NewFiles(func() (io.ReadWriteCloser, error) { return ours, nil }), theirs
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileComesBackWholeOrFails(t *testing.T) {
	files, helper := localFiles(t)
	name, content := t.TempDir()+"/new/\xff name", bytes.Repeat([]byte("0123456"), 300_000)
	must(t, files.Write(t.Context(), name, bytes.NewReader(content)))
	whole, err := files.Open(t.Context(), name)
	must(t, err)
	if got, err := io.ReadAll(whole); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes (%v), want %d", len(got), err, len(content))
	}
	cut, err := files.Open(t.Context(), name)
	must(t, err)
	helper.Close()
	if got, err := io.ReadAll(cut); err == nil {
		t.Errorf("a read that was cut short gave %d bytes and no error", len(got))
	}
}

// An interruption is an empty reader that acts when its turn comes.
type interruption func()

func (act interruption) Read([]byte) (int, error) {
	act()
	return 0, io.EOF
}

func TestAWriteIsWholeOrDoesNotBegin(t *testing.T) {
	files, _ := localFiles(t)
	name := t.TempDir() + "/file"
	ctx, cancel := context.WithCancel(t.Context())
	finished := make(chan struct{})
	must(t, files.Write(ctx, name, io.MultiReader(strings.NewReader("first "), interruption(func() {
		cancel()
		go func() {
			files.writes.finish()
			close(finished)
		}()
		select {
		case <-finished:
			t.Error("the sandbox would have stopped in the middle of a write")
		case <-time.After(50 * time.Millisecond):
		}
	}), strings.NewReader("second"))))
	<-finished
	if err := files.Write(ctx, name, strings.NewReader("cancelled")); !errors.Is(err, context.Canceled) {
		t.Errorf("a write that was cancelled beforehand gave %v", err)
	}
	if err := files.Write(t.Context(), name, strings.NewReader("late")); !errors.Is(err, ErrStopped) {
		t.Errorf("a write to a sandbox that is stopping gave %v", err)
	}
	if got, _ := os.ReadFile(name); string(got) != "first second" {
		t.Errorf("the file holds %q", got)
	}
}

func TestJobsTellTheirFaultsApart(t *testing.T) {
	files, _ := localFiles(t)
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/file", nil, 0o644))
	for _, c := range []struct {
		job  wire.Job
		want wire.Fault
	}{
		{wire.Job{Op: wire.OpStat, Path: dir + "/missing"}, wire.FaultMissing},
		{wire.Job{Op: wire.OpStat, Path: dir + "/file/below"}, wire.FaultMissing},
		{wire.Job{Op: wire.OpStat, Path: dir + "/\x00"}, wire.FaultInvalid},
		{wire.Job{Op: wire.OpMove, Path: dir + "/missing", To: dir + "/new/to"}, wire.FaultMissing},
		{wire.Job{Op: wire.OpMakeDir, Path: dir}, wire.FaultExists},
		{wire.Job{Op: wire.OpMakeDir, Path: dir + "/file"}, wire.FaultInvalid},
		{wire.Job{Op: wire.OpList, Path: dir + "/file"}, wire.FaultInvalid},
		{wire.Job{Op: wire.OpWatch, Path: dir + "/file"}, wire.FaultInvalid},
		{wire.Job{Op: wire.OpRead, Path: dir}, wire.FaultInvalid},
	} {
		if _, err := files.Do(t.Context(), c.job); !errors.Is(err, &FileError{Fault: c.want}) {
			t.Errorf("%+v gave %#v, want the fault %d", c.job, err, c.want)
		}
	}
	if entries, err := files.Do(t.Context(), wire.Job{Op: wire.OpList, Path: dir, Depth: 2}); err != nil || len(entries) != 1 {
		t.Errorf("the failed jobs left %+v (%v)", entries, err)
	}
}

func TestARecursiveWatchFollowsNewFolders(t *testing.T) {
	files, _ := localFiles(t)
	dir := t.TempDir()
	changes, err := files.Watch(t.Context(), dir, true)
	must(t, err)
	must(t, os.Mkdir(dir+"/sub", 0o755))
	got := []wire.Change{<-changes}
	must(t, files.Write(t.Context(), dir+"/sub/a", strings.NewReader("x")))
	must(t, os.Rename(dir+"/sub/a", dir+"/b"))
	must(t, os.Remove(dir+"/b"))
	for got[len(got)-1].Kind != wire.Removed {
		got = append(got, <-changes)
	}
	want := []wire.Change{
		{Name: "sub", Kind: wire.Created}, {Name: "sub/a", Kind: wire.Created}, {Name: "sub/a", Kind: wire.Written},
		{Name: "sub/a", Kind: wire.Renamed}, {Name: "b", Kind: wire.Created}, {Name: "b", Kind: wire.Removed},
	}
	if !slices.Equal(slices.Compact(got), want) {
		t.Errorf("the changes are %v", got)
	}
}

func TestAnyIDGivesItsOwnName(t *testing.T) {
	names := map[string]bool{}
	for _, id := range []string{"sesn_1", "sesn/_1", "sesn_1 ", "", "..", "é", "/-x", strings.Repeat("a", 64), strings.Repeat("a", 65)} {
		name := NameFor(id)
		if names[name] || name == "" || len(name) > 63 || strings.ContainsAny(name, "/ é") || strings.ContainsAny(name[:1], "._-") {
			t.Errorf("%q gave %q", id, name)
		}
		names[name] = true
	}
	if !names["sesn_1"] {
		t.Error("a plain id was not kept")
	}
}
