package apply

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bromure/sync/change"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/treetest"
)

type tree = treetest.Tree

var (
	file   = treetest.File
	link   = treetest.Link
	folder = treetest.Folder
	must   = treetest.Must
	gone   treetest.Entry
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(killedDirVariable); dir != "" {
		applyUntilKilled(dir)
	}
	treetest.Seed("40")
	os.Exit(m.Run())
}

// sandbox is a project, its mirror, and a guest that is only a tree.
type sandbox struct {
	t             treetest.T
	dir           string
	options       Options
	mirror, guest tree
}

// In these tests, node_modules, lib, *.log and *-wal are ignored; and the mirror leaves out node_modules and secret.txt.
func isIgnored(path string, _ bool) bool {
	return isInstalled(path) || slices.Contains(strings.Split(path, "/"), "lib") || strings.HasSuffix(path, ".log") || strings.HasSuffix(path, "-wal")
}

func isInstalled(path string) bool { return slices.Contains(strings.Split(path, "/"), "node_modules") }

func isLeftOut(path string) bool {
	return isInstalled(path) || delta.Name(path) == "secret.txt"
}

// foldingVariable puts every test's project on a disk like a Mac's.
const foldingVariable = "BROMURE_TEST_FOLDING"

func optionsIn(dir, store string) (Options, error) {
	s, err := change.OpenStore(filepath.Join(dir, store), change.Lower{Tree: filepath.Join(dir, "mirror"), Ignored: isIgnored, LeftOut: isLeftOut, Installed: isInstalled})
	options := Options{Store: s, Project: filepath.Join(dir, "project"), StateDir: filepath.Join(dir, "state")}
	if os.Getenv(foldingVariable) != "" {
		options.simulation.Spell = treetest.FoldNames
	}
	return options, err
}

func newSandbox(t treetest.T, project tree) *sandbox {
	t.Helper()
	return newSandboxIn(t, treetest.TempDir(t), project)
}

func newSandboxIn(t treetest.T, dir string, project tree) *sandbox {
	t.Helper()
	var err error
	b := &sandbox{t: t, dir: dir, mirror: project.With(nil)}
	maps.DeleteFunc(b.mirror, func(path string, _ treetest.Entry) bool { return isLeftOut(path) })
	b.guest = b.mirror
	b.options, err = optionsIn(dir, "changes")
	must(t, err)
	treetest.Write(t, filepath.Join(dir, "mirror"), b.mirror)
	treetest.Write(t, b.options.Project, project)
	return b
}

// inGuest makes changes in the guest, and exports.
func (b *sandbox) inGuest(changes tree, fetch ...string) {
	b.t.Helper()
	b.guest = b.guest.With(changes)
	must(b.t, treetest.Export(b.options.Store, treetest.Items(b.mirror, b.guest), b.guest.Open, change.Limits{}, fetch...))
}

func (b *sandbox) host() tree { return treetest.Read(b.t, b.options.Project) }

func (b *sandbox) onHost(changes tree) {
	b.t.Helper()
	treetest.Write(b.t, b.options.Project, b.host().With(changes))
}

func (b *sandbox) wantHost(want tree) {
	b.t.Helper()
	treetest.Equal(b.t, "the project", b.host(), want.With(nil))
}

func (b *sandbox) open() *Session {
	b.t.Helper()
	s, err := Open(context.Background(), b.options)
	must(b.t, err)
	b.t.Cleanup(func() { s.Close() })
	return s
}

// pending lists the rows as "kind path".
func (b *sandbox) pending() (rows []string) {
	b.t.Helper()
	s := b.open()
	defer s.Close()
	for _, row := range s.Rows() {
		rows = append(rows, fmt.Sprintf("%s %s", row.Kind(), row.Path))
	}
	return rows
}

func (b *sandbox) wantPending(rows ...string) {
	b.t.Helper()
	treetest.Equal(b.t, "pending", b.pending(), rows)
}

func (b *sandbox) apply(s *Session) Result {
	b.t.Helper()
	defer s.Close()
	result, err := s.Apply(context.Background())
	must(b.t, err)
	return result
}

func (b *sandbox) applyPaths(paths ...string) Result {
	b.t.Helper()
	s := b.open()
	defer s.Close()
	result, err := s.ApplyPaths(context.Background(), paths)
	must(b.t, err)
	return result
}

func (b *sandbox) undo() Result {
	b.t.Helper()
	result, err := Undo(context.Background(), b.options, UndoRequest{})
	must(b.t, err)
	return result
}

func selectAll(s *Session) *Session {
	for i := range s.Rows() {
		s.Select(i, true)
	}
	return s
}

func rowOf(t treetest.T, s *Session, path string) int {
	t.Helper()
	i := slices.IndexFunc(s.Rows(), func(r Row) bool { return r.Path == path })
	if i < 0 {
		t.Fatalf("no row for %q in %+v", path, s.Rows())
	}
	return i
}

func pathsOf(skips []Skip) (paths []string) {
	for _, skip := range skips {
		paths = append(paths, skip.Path)
	}
	return paths
}

func wantHeld(t treetest.T, result Result, paths ...string) {
	t.Helper()
	treetest.Equal(t, fmt.Sprintf("held back %q", result.HeldBack), pathsOf(result.HeldBack), paths)
}

// lines is a file of thirty numbered lines, some of them replaced.
func lines(replaced map[int]string) treetest.Entry {
	var text strings.Builder
	for n := 1; n <= 30; n++ {
		line, ok := replaced[n]
		if !ok {
			line = fmt.Sprint("line ", n)
		}
		text.WriteString(line + "\n")
	}
	return file(text.String())
}

type at = map[int]string

// pages is a file that could be a database.
func pages(fill string) treetest.Entry { return file(fill + strings.Repeat("\x00", 1024-len(fill))) }

// named is a text file whose lines are like no other's.
func named(name string) treetest.Entry {
	return file(strings.ReplaceAll(lines(nil).Data, "line", name))
}
