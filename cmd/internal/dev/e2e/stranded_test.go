package e2e

import (
	"strings"
	"testing"
)

func TestWorkThatCannotBeExportedIsNamedAndTheRestLands(t *testing.T) {
	w := newWorld(t)
	w.Write("a.txt", "one\n")
	w.Commit("Start")
	w.Guest(`echo two >> a.txt
		git worktree add -q /dev/shm/beside && echo draft > /dev/shm/beside/notes
		name=$(printf 'd%.0s' {1..250}); for level in {1..18}; do mkdir $name; cd $name; done; touch bottom`).
		OK().Says(`"/dev/shm/beside" cannot come home`)
	w.Bromure("apply", "--", "a.txt").OK()
	w.WantFile("a.txt", "one\ntwo\n")
	if listing := w.Bromure("diff", "--stat").OK().Stdout; !strings.Contains(listing, "lies too deep") {
		t.Errorf("the deep folder is not named in:\n%.2000s", listing)
	}
}

func TestACommitOfWhatTheDiffDoesNotShowNeedsConfirmation(t *testing.T) {
	w := newWorld(t)
	w.Write("auth.go", "safe\n")
	w.Commit("Start")
	w.Guest(`echo unsafe > auth.go; git commit -qam Tidy; echo safe > auth.go; echo harmless > notes`).OK()
	w.WantChanges(map[string]string{"notes": "added"})
	if refused := w.Bromure("apply", "--branch", "tidy"); refused.Status != 1 || !strings.Contains(refused.Stderr, "auth.go") {
		t.Errorf("the import ended with %d, saying %q", refused.Status, refused.Stderr)
	}
}
