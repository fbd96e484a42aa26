package history

import (
	"path/filepath"
	"testing"
)

func (w *world) openIn(folder string) *History {
	w.Helper()
	h, err := OpenIn(w.store(), filepath.Join(w.base, "host", folder))
	if err != nil {
		w.Fatal(err)
	}
	return h
}

func (w *world) undoIn(folder string) {
	w.Helper()
	if _, err := w.openIn(folder).UndoFastForward(w.Context()); err != nil {
		w.Fatal(err)
	}
}

func TestWorkLandsInARenamedFolder(t *testing.T) {
	w := newWorld(t, "(mkdir ../lib; cd ../lib; "+oneCommit+"); "+oneCommit+"; git submodule -q add ../lib lib; git commit -qm lib")
	w.guest("(cd lib; save b two); git commit -qam bump")
	w.collect()
	w.apply("lib/b")
	w.sh("host", "mv project second")
	equal(t, w.importAs(w.openIn("second"), "fix"), []string{"fix", "lib:fix"})
	w.forward(w.openIn("second"))
	equal(t, w.sh("host/second", "git status --short; git log -1 --format=%s"), "bump")

	w.sh("host", "mv second third")
	w.undoIn("third")
	equal(t, w.sh("host/third", "git log -1 --format=%s; git -C lib status --short"), "lib\n?? b")
}

const linkedWorktree = oneCommit + "; git worktree add -q -b topic ../linked"

func TestWorkLandsInTheMainCheckoutOfARemovedWorktree(t *testing.T) {
	w := newWorldAt(t, linkedWorktree, "linked")
	w.guest("save b two")
	w.collect()
	w.sh("host/project", "git worktree remove ../linked; echo two > b")
	equal(t, w.importAs(w.openIn("project"), "fix"), []string{"fix"})
	w.forward(w.openIn("project"))
	equal(t, w.sh("host/project", "git status --short; git log -1 --format=%s main"), "b two")
	w.undoIn("project")
	equal(t, w.sh("host/project", "git status --short; git log -1 --format=%s main"), "?? b\na one")
}

func TestUndoMovesBackTheBranchOfARemovedWorktree(t *testing.T) {
	w := newWorldAt(t, linkedWorktree, "linked")
	w.guest("save b two")
	w.apply("b")
	w.forward(w.collect())
	w.sh("host/project", "git worktree remove ../linked; echo two > b; git add b")
	w.undoIn("project")
	equal(t, w.sh("host/project", "git status --short; git log -1 --format=%s topic"), "A  b\na one")
	equal(t, w.open().Pending(), true)
}
