package apply

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"bromure/sync/change"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/treetest"
)

func TestRoundTrips(t *testing.T) {
	text, script := lines(nil), file("#!/bin/sh\n").Perm(0o755)
	for name, c := range map[string]struct {
		project, guest, host tree
		want                 tree // on top of the host's edits
		held                 []string
	}{
		"remade folder and swapped types": {
			project: tree{"d/x": file("x"), "f": file("f"), "e/z": file("z")},
			guest:   tree{"d/x": gone, "d/y": file("y"), "f/in": file("in"), "e": link("d"), "empty/deep": folder().Perm(0o700)},
			want:    tree{"d/x": gone, "d/y": file("y"), "f/in": file("in"), "e": link("d"), "empty/deep": folder().Perm(0o700)},
		},
		"modes are kept": {
			project: tree{"run": script, "key": file("k").Perm(0o600), "plain": file("p")},
			guest:   tree{"run": file("new").Perm(0o755), "key": file("new").Perm(0o600), "plain": file("p").Perm(0o755)},
			want:    tree{"run": file("new").Perm(0o755), "key": file("new").Perm(0o600), "plain": file("p").Perm(0o755)},
		},
		"setuid is dropped": {
			project: tree{"only": script},
			guest:   tree{"only": script.Perm(0o755 | fs.ModeSetuid), "new": file("n").Perm(0o755 | fs.ModeSetgid)},
			want:    tree{"new": file("n").Perm(0o755)},
		},
		"a device does not land": {
			guest: tree{"pipe": {Type: delta.Special}, "ok": text},
			want:  tree{"ok": text},
		},
		"read-only folders that the guest wrote in": {
			project: tree{"ro": folder().Perm(0o555), "ro/a": file("a"), "gone": folder().Perm(0o555), "gone/b": file("b")},
			guest:   tree{"ro/a": file("new"), "gone": gone, "made": folder().Perm(0o555), "made/c": file("c")},
			want:    tree{"ro/a": file("new"), "gone": gone, "made": folder().Perm(0o555), "made/c": file("c")},
		},
		"edits apart merge": {
			project: tree{"a": text}, guest: tree{"a": lines(at{3: "guest"})}, host: tree{"a": lines(at{5: "host"})},
			want: tree{"a": lines(at{3: "guest", 5: "host"})},
		},
		"the host's mode and the guest's content merge": {
			project: tree{"a": file("\x00a"), "b": text}, guest: tree{"a": file("\x00b"), "b": text.Perm(0o755)},
			host: tree{"a": file("\x00a").Perm(0o600), "b": file("host")},
			want: tree{"a": file("\x00b").Perm(0o600), "b": file("host").Perm(0o755)},
		},
		"the same change on both sides is no conflict": {
			project: tree{"a": text, "b": text}, guest: tree{"a": file("same"), "b": gone, "d/c": file("c")},
			host: tree{"a": file("same"), "b": gone, "d/c": file("c").Perm(0o664)},
		},
		"a conflict holds back only its file": {
			project: tree{"lines": text, "deleted": text, "edited": file("e"), "mode": file("m"), "binary": file("\x00\n\n\n\n"), "fine": file("f")},
			guest: tree{
				"lines": lines(at{3: "guest"}), "deleted": gone, "edited": file("guest"), "mode": file("m").Perm(0o755),
				"binary": file("\x01\x00\n\n\n\n"), "created": file("guest"), "fine": file("guest"),
			},
			host: tree{
				"lines": lines(at{3: "host"}), "deleted": lines(at{1: "host"}), "edited": gone, "mode": file("m").Perm(0o444),
				"binary": file("\x00\n\n\n\nx"), "created": file("host"),
			},
			want: tree{"fine": file("guest")}, held: []string{"binary", "created", "deleted", "edited", "lines", "mode"},
		},
		"a host file survives in a deleted folder": {
			project: tree{"d/e/x": text, "d/secret.txt": file("hidden")}, guest: tree{"d": gone}, host: tree{"d/e/mine": file("host")},
			want: tree{"d/e/x": gone},
		},
		"a folder with host files is not swapped for a file": {
			project: tree{"d/x": text}, guest: tree{"d": file("flat")}, host: tree{"d/mine": file("host")},
			want: tree{"d/x": gone}, held: []string{"d"},
		},
		"a folder that the host deleted comes back for a new file": {
			project: tree{"d": folder().Perm(0o750), "d/x": text}, guest: tree{"d/new": file("n")}, host: tree{"d": gone},
			want: tree{"d": folder().Perm(0o750), "d/new": file("n")},
		},
		"a host edit follows a rename": {
			project: tree{"old/a": text}, guest: tree{"old": gone, "new/b": lines(at{3: "guest"})}, host: tree{"old/a": lines(at{9: "host"})},
			want: tree{"old": gone, "new/b": lines(at{3: "guest", 9: "host"})},
		},
		"a rename onto a host file keeps both": {
			project: tree{"a": text}, guest: tree{"a": gone, "b": text}, host: tree{"b": file("host")}, held: []string{"b"},
		},
		"a write to a hidden file is a conflict": {
			project: tree{"secret.txt": file("real")}, guest: tree{"secret.txt": file("guess")}, held: []string{"secret.txt"},
		},
		"the guest's dependencies do not mix with the host's": {
			project: tree{"node_modules/marker": file("host"), "web/node_modules/marker": file("host"), "lock": file("1")},
			guest:   tree{"node_modules/other": file("guest"), "web/node_modules/marker": file("guest"), "lock": file("2")},
			want:    tree{"lock": file("2")}, held: []string{"node_modules", "web/node_modules"},
		},
		"nothing lands in a .git": {
			project: tree{"sub/.git/config": file("safe"), "old/.git": file("gitdir: x")},
			guest:   tree{"sub/.git/config": file("x"), "new/.GIT/hooks/x": script, ".git": file("x"), "old": gone, "a/.g\u200cit/x": text, "ok": text},
			want:    tree{"ok": text},
		},
		"no write follows a link that the host has made into .git": {
			project: tree{".git/hooks": folder(), "d/x": text}, guest: tree{"d/pre-commit": script}, host: tree{"d": link(".git/hooks")},
			held: []string{"d/pre-commit"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSandbox(t, c.project)
			b.inGuest(c.guest)
			s := selectAll(b.open())
			b.onHost(c.host)
			before, pending := b.host(), b.pending()
			wantHeld(t, b.apply(s), c.held...)
			b.wantHost(before.With(c.want))
			b.undoAll()
			b.wantHost(before)
			b.wantPending(pending...)
		})
	}
}

func TestNoWriteFollowsALinkOutOfTheProject(t *testing.T) {
	outside := treetest.TempDir(t)
	treetest.Write(t, outside, tree{"x": file("outside")})
	b := newSandbox(t, tree{"link": link(outside), "d/x": file("outside"), "e/x": file("outside"), "f": file("outside")})
	b.inGuest(tree{"link/x": file("guest"), "d/x": file("guest"), "e/x": file("guest"), "f": file("outside").Perm(0o777)})
	b.onHost(tree{"d": link(outside), "f": link(outside + "/x")})
	b.options.simulation.Fault = func(op, _ string) error {
		if op == "sync" {
			b.onHost(tree{"e": link(outside)})
		}
		return nil
	}
	wantHeld(t, b.apply(selectAll(b.open())), "d/x", "e/x", "f")
	treetest.Equal(t, "outside", treetest.Read(t, outside), tree{"x": file("outside")})
	treetest.Equal(t, "link/x", b.host()["link/x"], file("guest"))
}

func TestAnUnwritablePlaceHoldsBackOnlyItsFile(t *testing.T) {
	b := newSandbox(t, tree{"locked/a": file("a"), "free": file("f")})
	b.inGuest(tree{"locked/a": file("guest"), "free": file("guest")})
	b.onHost(tree{"locked": folder().Perm(0o555)})
	if os.Geteuid() == 0 {
		b.options.simulation.Fault = func(_, path string) error {
			if strings.HasPrefix(path, "locked/") {
				return syscall.EACCES
			}
			return nil
		}
	}
	wantHeld(t, b.applyPaths(), "locked/a")
	b.wantHost(tree{"locked": folder().Perm(0o555), "locked/a": file("a"), "free": file("guest")})
	b.wantPending("modified locked/a")
}

func TestGuardedPathsLandOnlyWhenNamed(t *testing.T) {
	b := newSandbox(t, tree{".envrc": link("scripts/env.sh"), "scripts/env.sh": file("old")})
	b.inGuest(tree{
		"pkg/.VSCode/tasks.json": file("x"), ".mcp.json": file("x"), "scripts/env.sh": file("new"), "out": link("/etc"),
		"pkg/main.go": file("x"), "package.json": file("{}"),
	})
	guarded := []string{".mcp.json", "out", "pkg/.VSCode/tasks.json", "scripts/env.sh"}
	s := b.open()
	for _, path := range guarded {
		if i := rowOf(t, s, path); !s.Rows()[i].Guarded || s.Rows()[i].Label == "" || s.State(i) != Unselected {
			t.Errorf("%s: %+v starts as %v", path, s.Rows()[i], s.State(i))
		}
	}
	if i := rowOf(t, s, "package.json"); s.Rows()[i].Label == "" || s.State(i) != Selected {
		t.Errorf("the manifest is %+v", s.Rows()[i])
	}
	wantHeld(t, b.applyPaths(), guarded...)
	wantHeld(t, b.applyPaths("pkg", "./scripts/"), guarded[2:]...)
	b.wantHost(b.mirror.With(tree{"pkg/main.go": file("x"), "package.json": file("{}")}))
	wantHeld(t, b.applyPaths(".mcp.json", "out", "pkg/.VSCode", "scripts/env.sh"))
	b.wantHost(b.guest)
}

func TestAPathWithNoChangeIsRefusedBeforeAnyWrite(t *testing.T) {
	b := newSandbox(t, nil)
	b.inGuest(tree{"src/a": file("a")})
	for _, wrong := range []string{"sr", "../src", "/src"} {
		if _, err := b.open().ApplyPaths(t.Context(), []string{"src", wrong}); err == nil || !strings.Contains(err.Error(), wrong) {
			t.Errorf("%s: got %v", wrong, err)
		}
	}
	b.wantHost(nil)
}

func TestIgnoredOutputIsOneRowThatCanBeTaken(t *testing.T) {
	b := newSandbox(t, nil)
	b.inGuest(tree{"web/node_modules/a/x": file("12"), "web/node_modules/b": file("345"), "web/run.log": file("log"), "web/main": file("m")})
	b.wantPending("added web/main", "added web/node_modules", "added web/run.log")
	if row := b.open().Rows()[1]; row.Files != 2 || row.Bytes != 5 || !row.Ignored {
		t.Errorf("the folder's row is %+v", row)
	}
	result := b.applyPaths("web")
	wantHeld(t, result)
	treetest.Equal(t, "skipped", pathsOf(result.Skipped), []string{"web/node_modules", "web/run.log"})
	b.applyPaths("web/node_modules/b")
	b.wantHost(tree{"web/main": file("m"), "web/node_modules/b": file("345")})
	b.wantPending("modified web/node_modules", "added web/run.log")
	b.applyPaths("web/node_modules", "web/run.log")
	b.wantHost(b.guest)
}

func TestAWithheldFolderStaysSelectedThroughAFetch(t *testing.T) {
	b := newSandbox(t, nil)
	b.inGuest(tree{"node_modules/big": file(strings.Repeat("x", 8<<20+1))})
	s := selectAll(b.open())
	treetest.Equal(t, "withheld", s.Withheld(), []string{"node_modules"})
	treetest.Equal(t, "withheld by name", s.Withheld("node_modules/big"), []string{"node_modules"})
	wantHeld(t, b.apply(s), "node_modules")
	b.inGuest(nil, "node_modules")
	treetest.Equal(t, "applied", b.apply(b.open()).Applied, []string{"node_modules"})
	if !maps.Equal(b.host(), b.guest) {
		t.Error("the folder did not land")
	}
}

func TestAnOpenReviewAppliesWhatItShowed(t *testing.T) {
	b := newSandbox(t, tree{"a": file("old")})
	b.inGuest(tree{"a": file("shown"), "b": file("shown too")})
	s := b.open()
	b.inGuest(tree{"a": file("later"), "b": gone, "c": file("unseen")})
	wantHeld(t, b.apply(s))
	b.inGuest(nil)
	b.wantHost(tree{"a": file("shown"), "b": file("shown too")})
	b.wantPending("modified a", "deleted b", "added c")
	b.applyPaths()
	b.wantHost(b.guest)
	b.undoAll()
	b.wantHost(b.mirror)
}

func TestAStaleReviewDoesNotApplyOverALaterOne(t *testing.T) {
	b := newSandbox(t, tree{"a": lines(nil)})
	b.inGuest(tree{"a": lines(at{1: "first"})})
	stale := b.open()
	b.inGuest(tree{"a": lines(at{20: "second"})})
	b.applyPaths()
	wantHeld(t, b.apply(stale), "a")
	b.wantHost(b.guest)
}

func TestUndoHoldsBackAClashAndTriesAgain(t *testing.T) {
	b := newSandbox(t, tree{"a": lines(nil), "b": lines(nil)})
	b.inGuest(tree{"a": lines(at{3: "guest"}), "b": lines(at{3: "guest"}), "d/new": file("new")})
	b.applyPaths()
	b.onHost(tree{"a": lines(at{3: "guest", 9: "later"}), "b": lines(at{3: "later"}), "d/new": file("later")})
	wantHeld(t, b.undo(), "b", "d/new")
	b.wantHost(tree{"a": lines(at{9: "later"}), "b": lines(at{3: "later"}), "d/new": file("later")})
	b.wantPending("modified a")

	b.onHost(tree{"b": lines(at{3: "guest"}), "d/new": gone})
	wantHeld(t, b.undo())
	b.wantHost(tree{"a": lines(at{9: "later"}), "b": lines(nil)})
	b.wantPending("modified a", "modified b", "added d/new")
	if _, err := Undo(context.Background(), b.options, UndoRequest{}); !errors.Is(err, ErrNothingToUndo) {
		t.Errorf("got %v", err)
	}
}

func TestALargeFileIsStreamed(t *testing.T) {
	const size = 48 << 20
	b := newSandboxIn(t, t.TempDir(), tree{"big": file("small")})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	exportLarge(t, b, size)
	wantHeld(t, b.applyPaths())
	info, err := os.Stat(filepath.Join(b.options.Project, "big"))
	must(t, err)
	wantHeld(t, b.undo())
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; info.Size() != size || allocated > size/4 {
		t.Errorf("wrote %d bytes, and allocated %d", info.Size(), allocated)
	}
}

func exportLarge(t treetest.T, b *sandbox, size int64) {
	must(t, treetest.Export(b.options.Store, []change.Item{{Path: "big", Type: change.File, Mode: 0o644, Size: size}},
		func(string) (io.ReadCloser, error) {
			return io.NopCloser(io.LimitReader(rand.NewChaCha8([32]byte{}), size)), nil
		}, change.Limits{}))
}

func TestLastAppliedIsTheApplyThatUndoWouldTakeBack(t *testing.T) {
	b := newSandbox(t, nil)
	b.inGuest(tree{"a": file("a"), "b": file("b")})
	b.applyPaths("a")
	first := b.lastApplied()
	b.applyPaths("b")
	if second := b.lastApplied(); first.IsZero() || !second.After(first) {
		t.Errorf("applied at %v, then at %v", first, second)
	}
	b.undo()
	treetest.Equal(t, "after an undo", b.lastApplied(), first)
	b.undo()
	treetest.Equal(t, "is zero after both", b.lastApplied().IsZero(), true)
}

func (b *sandbox) lastApplied() time.Time {
	standing, err := Standing(b.options)
	must(b.t, err)
	if len(standing) == 0 {
		return time.Time{}
	}
	return standing[len(standing)-1].Time
}
