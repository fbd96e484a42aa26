package capability

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bromure/guest/wire"
	"bromure/sync/statefile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*testing.T
	root    string
	store   Store
	subject Subject
}

// pinnedProject has one pinned subject, with the files given as name and content.
func pinnedProject(t *testing.T, subject Subject, files ...string) fixture {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	f := fixture{t, root, ForRepository(t.TempDir(), root), subject}
	for ; len(files) > 0; files = files[2:] {
		f.write(files[0], files[1])
	}
	unseen, _, err := f.store.Check([]*Snapshot{f.take()})
	must(t, err)
	must(t, f.store.Approve(unseen[0]))
	return f
}

func (f fixture) write(name, content string) {
	must(f.T, os.MkdirAll(filepath.Dir(filepath.Join(f.root, name)), 0o700))
	must(f.T, os.WriteFile(filepath.Join(f.root, name), []byte(content), 0o600))
}

func (f fixture) take() *Snapshot {
	snapshot, err := Take(f.root, f.subject)
	must(f.T, err)
	return snapshot
}

// wantDiff with no parts wants no change.
func (f fixture) wantDiff(parts ...string) string {
	f.Helper()
	unseen, changes, err := f.store.Check([]*Snapshot{f.take()})
	must(f.T, err)
	diff := ""
	for _, change := range changes {
		diff += change.Diff
	}
	if len(unseen) > 0 || (diff == "") != (len(parts) == 0) {
		f.Fatalf("%d are unseen, and the diff is %q; want %q", len(unseen), diff, parts)
	}
	for _, part := range parts {
		if !strings.Contains(diff, part) {
			f.Errorf("%q is not in:\n%s", part, diff)
		}
	}
	return diff
}

func TestEveryKindOfChangeIsShown(t *testing.T) {
	f := pinnedProject(t, Subject{Path: "skills"}, "skills/a.md", "one\n", "skills/gone.md", "bye\n", "skills/run", "x\n", "skills/blob", "\x00a", "docs/linked.md", "near\n")
	must(t, os.Symlink("../docs/linked.md", f.root+"/skills/linked.md"))
	must(t, f.store.Approve(f.take()))
	before := f.take().Hash()
	f.wantDiff()

	f.write("skills/a.md", "two\n")
	f.write("skills/new\nline", "hello\n")
	f.write("skills/blob", "\x00b")
	f.write("docs/linked.md", "far\n")
	outside := filepath.Join(t.TempDir(), "private")
	must(t, os.WriteFile(outside, []byte("unread"), 0o600))
	must(t, os.Symlink(outside, f.root+"/skills/out"))
	must(t, os.Remove(f.root+"/skills/gone.md"))
	must(t, os.Chmod(f.root+"/skills/run", 0o700))
	diff := f.wantDiff("-one\n+two", "gone.md (removed)", "-bye", `"skills/new\nline" (added)`, "run (changed, executable)", "+(binary", "-near\n+far", "+(a link to")
	if strings.Contains(diff, "unread") || f.take().Hash() == before {
		t.Errorf("a link out of the project was read, or the hash stayed:\n%s", diff)
	}
	must(t, f.store.Approve(f.take()))
	f.wantDiff()
}

func TestWhatAppearsLaterIsAChangeButUnpinnedKeysAreNot(t *testing.T) {
	f := pinnedProject(t, Subject{"settings.json", []string{"permissions"}})
	f.write("settings.json", `{"permissions": {"allow": ["ls"]}}`)
	f.wantDiff()
	f.write("settings.json", `{"permissions": {}, "hooks": "a > b"}`)
	f.wantDiff(`+  "hooks": "a > b"`)
	must(t, f.store.Approve(f.take()))
	must(t, os.Remove(f.root+"/settings.json"))
	f.wantDiff() // the other branch's
}

func TestAnApplyApprovesOnlyWhatItWrote(t *testing.T) {
	f := pinnedProject(t, Subject{Path: "s"}, "s/applied", "1\n", "s/pulled", "1\n", "s/both", "1\n", "s/deleted", "1\n")
	f.write("s/pulled", "pulled\n")
	f.write("s/both", "pulled\n")
	before := f.take()
	f.write("s/applied", "reviewed\n")
	f.write("s/both", "pulled\nmerged\n")
	must(t, os.Remove(f.root+"/s/deleted"))
	must(t, f.store.Advance(before, f.take()))
	if diff := f.wantDiff("s/pulled", "s/both"); strings.Contains(diff, "applied") || strings.Contains(diff, "deleted") {
		t.Errorf("what was reviewed is asked about:\n%s", diff)
	}
}

func TestALinkThatDanglesOnTheHostIsAChange(t *testing.T) {
	f := pinnedProject(t, Subject{Path: ".mcp.json"})
	must(t, os.Symlink("/only/in/the/guest", f.root+"/.mcp.json"))
	f.wantDiff(`+(a link to "/only/in/the/guest")`)
}

func TestTheCopyMustBeWhatWasChecked(t *testing.T) {
	f := pinnedProject(t, Subject{Path: "s"}, "s/a", "one\n", "s/.env", "A=1\n", "built/x", "x\n", "lib/y", "y\n")
	must(t, os.Symlink("../built", f.root+"/s/built"))
	must(t, os.Symlink(f.root+"/lib", f.root+"/s/lib"))
	checked := f.take()
	leftOut := func(name string) bool { return name == "s/.env" || strings.HasPrefix(name, "built") }
	for _, c := range []struct{ written, removed, want string }{
		{}, {written: "s/a", want: "s/a"}, {written: "s/new", want: "s/new"}, {written: "lib/y", want: "s/lib/y"}, {removed: "s/a", want: "s/a"},
	} {
		frozen := fixture{T: t, root: t.TempDir()}
		must(t, os.CopyFS(frozen.root, os.DirFS(f.root)))
		for _, name := range []string{"s/.env", "built", cmp.Or(c.removed, "nothing")} {
			must(t, os.RemoveAll(frozen.root+"/"+name))
		}
		frozen.write(cmp.Or(c.written, "elsewhere"), "pulled\n")
		given, err := checked.In(f.root, frozen.root, leftOut, func(string) bool { return false })
		if c.want == "" && (err != nil || given.Hash() == checked.Hash()) || c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	for name, want := range map[string]bool{"s": true, "s/new": true, "lib/new": true, "s2": false, "docs/x": false} {
		if checked.Covers(f.root, name) != want {
			t.Errorf("Covers(%q) is not %t", name, want)
		}
	}
}

func TestFormats(t *testing.T) {
	f := pinnedProject(t, Subject{Path: "s"}, "s/a", "one\n")
	stored, err := os.ReadFile("testdata/pins-v1")
	must(t, err)
	must(t, os.WriteFile(f.store.recordFile(), stored, 0o600))
	f.wantDiff()

	var newer bytes.Buffer
	must(t, wire.WriteMessage(&newer, statefile.Header{Version: format.Version + 1}))
	for want, content := range map[string][]byte{"newer bromure": newer.Bytes(), "damaged": stored[:len(stored)/2]} {
		must(t, os.WriteFile(f.store.recordFile(), content, 0o600))
		if _, _, err := f.store.Check([]*Snapshot{f.take()}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
