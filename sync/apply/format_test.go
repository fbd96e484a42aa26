package apply

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bromure/sync/change"
	"bromure/sync/internal/codec"
	"bromure/sync/internal/treetest"
)

var updateFixture = flag.Bool("update-fixture", false, "write the fixture of a new format version")

const (
	fixture   = "testdata/v2"
	fixtureID = "fixture"
)

func fixtureProject() tree {
	return tree{"applied": file("old\n"), "chosen": lines(nil), "cut short": file("old\n")}
}

// writeFixture stores a sandbox with one apply behind it, saved choices, and a journal that is staged.
func writeFixture(t *testing.T) {
	b := newSandbox(t, fixtureProject())
	b.inGuest(tree{"applied": file("new\n"), "chosen": lines(at{1: "no", 20: "edit"}), "cut short": file("new\n"), "d/odd\n": link("\xff")})
	b.applyPaths("applied")
	s := b.open()
	must(t, s.SelectHunk(0, 0, false))
	edit(t, s, 0, 1, "edit", "user")
	must(t, s.Save())
	b.cutShortAt("rename", func() error { _, err := b.open().ApplyPaths(t.Context(), []string{"cut short"}); return err })
	must(t, os.CopyFS(fixture+"/changes", os.DirFS(b.options.Store.Dir())))
	relocate(t, b.options.statePath()+".journal", fixture+"/journal", "changes")
	must(t, os.Chmod(fixture+"/journal", 0o644))
	locks, _ := filepath.Glob(fixture + "/changes/*.lock")
	for _, needless := range append(locks, fixture+"/journal.spare") {
		must(t, os.Remove(needless))
	}
}

// relocate copies a journal, with a fixed name for its staged file and another folder for its sandbox.
func relocate(t *testing.T, from, to, store string) {
	var j journal
	must(t, journalFormat.Load(from, j.get))
	j.store, j.tasks[0].ops[0].temp = store, ".bromure-"+fixtureID
	must(t, os.MkdirAll(filepath.Dir(to), 0o700))
	must(t, journalFormat.Save(to, j.put))
}

func openFixture(t *testing.T, fixture string) *sandbox {
	b := newSandbox(t, fixtureProject())
	b.onHost(tree{"applied": file("new\n"), ".bromure-" + fixtureID: file("new\n")})
	must(t, os.CopyFS(b.options.Store.Dir(), os.DirFS(fixture+"/changes")))
	relocate(t, fixture+"/journal", b.options.statePath()+".journal", b.options.Store.Dir())
	return b
}

func TestEveryFormatStillOpens(t *testing.T) {
	if *updateFixture {
		writeFixture(t)
	}
	for _, fixture := range []string{"testdata/v1", "testdata/v2"} {
		t.Run(fixture, func(t *testing.T) { opensWhole(t, openFixture(t, fixture)) })
	}
}

func opensWhole(t *testing.T, b *sandbox) {
	s := b.open()
	treetest.Equal(t, "notices", s.Notices(), []string{"an interrupted apply was finished"})
	b.apply(s)
	b.wantHost(tree{"applied": file("new\n"), "chosen": lines(at{20: "user"}), "cut short": file("new\n"), "d/odd\n": link("\xff")})
	b.undoAll()
	b.wantHost(fixtureProject())
}

func TestANewerFormatIsRefused(t *testing.T) {
	for _, name := range []string{"result", "base", "choices", "journal"} {
		b := openFixture(t, fixture)
		path := filepath.Join(b.options.Store.Dir(), name)
		if name == "journal" {
			path = b.options.statePath() + ".journal"
		}
		must(t, codec.Format{Name: name, Version: 99}.Save(path, func(*codec.Encoder) {}))
		if _, err := Open(t.Context(), b.options); err == nil || !strings.Contains(err.Error(), "upgrade bromure") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDamagedChoicesFallBackToTheDefaults(t *testing.T) {
	b := openFixture(t, fixture)
	b.recover()
	must(t, os.Truncate(filepath.Join(b.options.Store.Dir(), choicesFile), 40))
	if s := b.open(); s.State(0) != Selected || len(s.Notices()) != 1 {
		t.Errorf("state %v, notices %q", s.State(0), s.Notices())
	}
}

func TestWhatWasShownInTheFirstFormatStillOpens(t *testing.T) {
	b, note := newSandbox(t, tree{"a": file("old")}), "testdata/v1/shown"
	b.inGuest(tree{"a": file("shown"), "d/odd\n": link("\xff")})
	b.inGuest(tree{"a": file("later")})
	shown, err := change.LoadShown(note)
	must(t, err)
	treetest.Equal(t, "commits", shown.Commits, []string{"0badf00d"})
	treetest.Equal(t, "unseen", b.open().Unseen(*shown, nil, false), []string{"a"})
}
