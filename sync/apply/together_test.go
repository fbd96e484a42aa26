package apply

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"bromure/sync/internal/treetest"
)

func plus(entry treetest.Entry, more string) treetest.Entry {
	entry.Data += more
	return entry
}

func TestAMoveToAnIgnoredNameLandsWhole(t *testing.T) {
	many, manyMoved := tree{}, tree{"src": gone}
	for n := range 1200 {
		text := file(fmt.Sprintf("package src\n\nfunc f%d() {}\n", n))
		many[fmt.Sprintf("src/%d/f%d.go", n%9, n)], manyMoved[fmt.Sprintf("lib/%d/f%d.go", n%9, n)] = text, plus(text, "// moved\n")
	}
	large := file(strings.Repeat("0123456789abcde\n", 600_000))
	for name, c := range map[string]struct{ project, guest, output tree }{
		"a folder": {
			project: tree{"src/utils/a.py": named("a"), "src/utils/__init__.py": file(""), "src/utils/link": link("a.py")},
			guest:   tree{"src/utils": gone, "src/lib/a.py": named("a"), "src/lib/__init__.py": file(""), "src/lib/link": link("a.py")},
			output:  tree{"src/lib/cache/a.pyc": file("\x00")},
		},
		"an edited file":            {project: tree{"notes": named("n")}, guest: tree{"notes": gone, "kept.log": plus(named("n"), "more\n")}},
		"a short file that grew":    {project: tree{"a.py": file("a = 1\n")}, guest: tree{"a.py": gone, "lib/a.py": file("a = 1\nb = 2\nc = 3\nd = 4\ne = 5\n")}},
		"a file that leaves a stub": {project: tree{"a.py": named("a")}, guest: tree{"a.py": file("import lib\n"), "lib/a.py": named("a")}},
		"twins":                     {project: tree{"a": named("t"), "b": named("t")}, guest: tree{"a": gone, "b": gone, "lib/c": named("t"), "lib/d": named("t")}},
		"into the dependencies":     {project: tree{"a.js": named("a")}, guest: tree{"a.js": gone, "node_modules/a.js": named("a")}},
		"more than is exported":     {project: many, guest: manyMoved},
		"a large file":              {project: tree{"data": large}, guest: tree{"data": gone, "data.log": plus(large, "more\n")}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSandbox(t, c.project)
			b.inGuest(c.output)
			b.inGuest(c.guest)
			b.applyPaths()
			want := c.project.With(c.guest)
			if name == "twins" {
				want = b.host().With(nil)
				if len(want.Work("t")) != 30 || want["a"] != gone {
					t.Fatalf("the project is %q", want.Paths())
				}
			}
			b.wantHost(want)
			b.inGuest(nil)
			for _, row := range b.open().Rows() {
				if !row.Ignored {
					t.Errorf("after the next export, %s is pending", row.Path)
				}
			}
			b.undoAll()
			b.wantHost(c.project)
		})
	}
}

func TestOutputThatOnlyResemblesADeletedFileStaysOutput(t *testing.T) {
	b := newSandbox(t, tree{"LICENSE": named("l"), "src/a.js": named("a"), "unrelated": named("u")})
	b.inGuest(tree{
		"LICENSE": gone, "node_modules/x/LICENSE": plus(named("l"), "x\n"),
		"src/a.js": gone, "src/a.ts": plus(named("a"), "typed\n"), "lib/a.js": named("a"),
		"unrelated": gone, "run.log": named("r"),
	})
	b.applyPaths()
	b.wantHost(tree{"src/a.ts": plus(named("a"), "typed\n")})
}

func TestAMoveToAGuardedNameWaitsWhole(t *testing.T) {
	for name, guest := range map[string]tree{
		"edited":        {"a": gone, ".vscode/a": plus(named("a"), lines(nil).Data)},
		"onto a file":   {"a": gone, ".envrc": named("a")},
		"with a stub":   {"a": file("stub\n"), ".vscode/a": named("a")},
		"with its twin": {"a": gone, "twin": gone, ".vscode/x": named("a"), ".vscode/y": named("a")},
	} {
		t.Run(name, func(t *testing.T) {
			project := tree{"a": named("a"), "twin": named("a"), ".envrc": file("old\n")}
			b := newSandbox(t, project)
			b.inGuest(guest)
			if result := b.applyPaths(); len(result.HeldBack) == 0 {
				t.Errorf("nothing was held back: %+v", result)
			}
			b.applyPaths("a")
			b.apply(b.open())
			b.wantHost(project)
			wantHeld(t, b.apply(selectAll(b.open())))
			b.wantHost(b.guest)
		})
	}
}

func TestAMoveOntoAFileHasOneBox(t *testing.T) {
	b := newSandbox(t, tree{"new": named("n"), "old": named("o")})
	b.inGuest(tree{"new": gone, "old": plus(named("n"), "edited\n")})
	s := b.open()
	must(t, s.SelectHunk(rowOf(t, s, "old"), 0, false))
	treetest.Equal(t, "the source's box", s.State(rowOf(t, s, "new")), Unselected)

	b.onHost(tree{"old": plus(named("o"), "host\n")})
	wantHeld(t, b.apply(selectAll(s)), "new", "old")
	treetest.Equal(t, "the source", b.host()["new"], named("n"))
}

func TestChangesToAnIgnoredFileThatExistsAreWork(t *testing.T) {
	b := newSandbox(t, tree{"kept.log": file("old\n"), "lib/a": file("a\n")})
	b.inGuest(tree{"kept.log": file("new\n"), "lib/a": gone, "lib/built": file("output")})
	b.applyPaths()
	b.wantHost(tree{"kept.log": file("new\n"), "lib": folder()})
}

func TestADatabaseLandsWithItsJournals(t *testing.T) {
	start := tree{"app.db": pages("base"), "app.db-wal": file("left over"), "app.db-shm": file("index")}
	clean := tree{"app.db": pages("base")}
	for name, c := range map[string]struct {
		project, guest, host tree
		conflict             bool
	}{
		"the guest used up the journal":   {project: start, guest: tree{"app.db": pages("guest"), "app.db-wal": gone, "app.db-shm": gone}},
		"the guest left a journal":        {project: clean, guest: tree{"app.db-wal": file("guest")}},
		"the host has an empty journal":   {project: clean, guest: tree{"app.db": pages("guest")}, host: tree{"app.db-wal": file(""), "app.db-shm": file("i")}},
		"both were moved":                 {project: start, guest: tree{"app.db": gone, "app.db-wal": gone, "app.db-shm": gone, "b.db": pages("base"), "b.db-wal": file("left over")}},
		"the host has a new journal":      {project: clean, guest: tree{"app.db": pages("guest")}, host: tree{"app.db-wal": file("host")}, conflict: true},
		"the host changed the database":   {project: clean, guest: tree{"app.db-wal": file("guest")}, host: tree{"app.db": pages("host")}, conflict: true},
		"the host added to the journal":   {project: start, guest: tree{"app.db": pages("guest"), "app.db-wal": gone}, host: tree{"app.db-wal": file("more")}, conflict: true},
		"it was moved from a new journal": {project: clean, guest: tree{"app.db": gone, "b.db": pages("base")}, host: tree{"app.db-journal": file("host")}, conflict: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newSandbox(t, c.project)
			b.inGuest(c.guest)
			b.onHost(c.host)
			before := b.host()
			if held := b.applyPaths().HeldBack; len(held) > 0 != c.conflict {
				t.Fatalf("held back %q", held)
			}
			if c.conflict {
				b.wantHost(before)
				s := b.open()
				must(t, s.Resolve(0, Theirs))
				wantHeld(t, b.apply(s))
			}
			b.wantHost(b.guest)
			b.wantPending()
			b.undoAll()
			b.wantHost(before)
		})
	}
}

func TestAnIgnoredDatabaseTakesItsJournalWithIt(t *testing.T) {
	b := newSandbox(t, nil)
	b.inGuest(tree{"dev.log": pages("guest"), "dev.log-journal": file("guest")})
	b.applyPaths()
	b.wantHost(nil)
	b.applyPaths("dev.log")
	b.wantHost(b.guest)
}

func TestADatabaseIsNotUndoneBesideANewerJournal(t *testing.T) {
	b := newSandbox(t, tree{"app.db": pages("base")})
	b.inGuest(tree{"app.db": pages("guest")})
	b.applyPaths()
	b.onHost(tree{"app.db-wal": file("later")})
	wantHeld(t, b.undo(), "app.db")
	treetest.Equal(t, "the database", b.host()["app.db"], pages("guest"))
}

func TestWhatHasLandedIsTakenBackWhenItsPartnerFails(t *testing.T) {
	project := tree{"app.db": pages("base"), "app.db-wal": file("left over"), "other": file("old")}
	for _, crash := range []bool{false, true} {
		b := newSandbox(t, project)
		b.inGuest(tree{"app.db": pages("guest"), "app.db-wal": gone, "app.db-shm": file("index"), "other": file("new")})
		if crash {
			renames := 0
			b.options.simulation.Fault = func(op, _ string) error {
				if op == "rename" {
					if renames++; renames == 3 {
						return syscall.ENOSPC
					}
				}
				return nil
			}
			if b.applySaved() == nil {
				t.Fatal("the apply was not cut short")
			}
			b.options.simulation.Fault = nil
		}
		journal, err := os.OpenFile(filepath.Join(b.options.Project, "app.db-wal"), os.O_WRONLY, 0)
		must(t, err)
		if b.recover(); !crash {
			b.applyPaths()
		}
		journal.Close()
		b.wantHost(project.With(tree{"other": file("new")}))
		b.wantPending("modified app.db", "added app.db-shm", "deleted app.db-wal")
	}
}
