package land

import (
	"errors"
	"os"
	"testing"

	"bromure/sync/apply"
	"bromure/sync/change"
	"bromure/sync/internal/treetest"
)

type tree = treetest.Tree

var (
	file = treetest.File
	must = treetest.Must
)

// newSource has a guest's changes to an empty project in dir.
func newSource(t *testing.T, dir, name string, guest tree) Source {
	treetest.Write(t, dir+"/mirror", nil)
	must(t, os.MkdirAll(dir+"/project", 0o755))
	store, err := change.OpenStore(dir+"/"+name, change.Lower{Tree: dir + "/mirror"})
	must(t, err)
	must(t, treetest.Export(store, treetest.Items(nil, guest), guest.Open, change.Limits{}))
	return Source{Name: name, ShownFile: dir + "/shown-" + name, Changes: apply.Options{Store: store, Project: dir + "/project", StateDir: dir + "/state"}}
}

func TestUndoGoesPastAFileThatClashes(t *testing.T) {
	for _, sandboxes := range []int{1, 2} {
		dir, guest := t.TempDir(), tree{"x": file("x"), "y": file("y")}
		works := []Work{{newSource(t, dir, "a", guest)}, {newSource(t, dir, "b", guest)}}[:sandboxes]
		for i, path := range []string{"x", "y"} {
			_, err := works[i%sandboxes].Apply(t.Context(), []string{path})
			must(t, err)
		}
		treetest.Write(t, dir+"/project", tree{"x": file("x"), "y": file("mine")})
		for _, want := range []struct{ applied, held, skipped int }{{0, 1, 0}, {1, 0, 1}, {0, 1, 0}} {
			undone, err := Undo(t.Context(), UndoRequest{Among: works})
			must(t, err)
			if len(undone.Applied) != want.applied || len(undone.HeldBack) != want.held || len(undone.Skipped) != want.skipped {
				t.Fatalf("with %d sandboxes: got %+v, want %+v", sandboxes, undone, want)
			}
		}
		treetest.Equal(t, "the project", treetest.Read(t, dir+"/project"), tree{"y": file("mine")})
	}
}

func TestNothingLandsWhileOneSourceIsUnseen(t *testing.T) {
	dir := t.TempDir()
	work := Work{newSource(t, dir, "project's", tree{"a": file("a")}), newSource(t, dir, "worktree's", tree{"b": file("b")})}
	view, err := Open(t.Context(), work[0])
	must(t, err)
	must(t, errors.Join(view.Show(), view.Close()))
	work[1].SiblingShown = true
	if _, err := work.Apply(t.Context(), nil); !errors.As(err, new(*UnseenError)) {
		t.Errorf("got %v", err)
	}
	treetest.Equal(t, "the project", treetest.Read(t, dir+"/project"), tree{})

	result, err := work.Apply(t.Context(), []string{"a"})
	must(t, err)
	treetest.Equal(t, "applied", result.Applied, []string{"a"})
}
