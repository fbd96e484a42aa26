package apply

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bromure/sync/change"
	"bromure/sync/internal/treetest"
)

func TestADamagedBaseCostsAtMostItsUndo(t *testing.T) {
	b := newSandbox(t, nil)
	b.inGuest(tree{"applied": file("a"), "pending": file("p")})
	b.applyPaths("applied")
	base := filepath.Join(b.options.Store.Dir(), "base")
	must(t, os.Truncate(base, 0))
	b.wantPending("added pending")
	if notices := b.open().Notices(); len(notices) != 1 || !strings.Contains(notices[0], "spare") {
		t.Errorf("the notices are %q", notices)
	}

	must(t, os.Truncate(base+".spare", 0))
	b.wantPending("added applied", "added pending")
	wantHeld(t, b.applyPaths())
	b.wantHost(b.guest)
}

func TestADamagedFileOfTheMirrorCostsAtMostItsOwnDiff(t *testing.T) {
	b := newSandbox(t, tree{"a": lines(nil), "b": named("b"), "c": named("c")})
	b.inGuest(tree{"a": lines(at{2: "guest"}), "b": plus(named("b"), "guest\n"), "c": plus(named("c"), "guest\n")})
	b.onHost(tree{"b": file("the host's own")})
	for _, name := range []string{"a", "b"} {
		must(t, os.Truncate(filepath.Join(b.dir, "mirror", name), 0))
	}
	lower := b.options.Store.Lower()
	lower.Project = b.options.Project
	store, err := change.OpenStore(b.options.Store.Dir(), lower)
	must(t, err)
	set, err := store.Pending()
	must(t, err)
	defer set.Close()
	var patch bytes.Buffer
	notices, err := set.WritePatch(&patch, change.PatchOptions{})
	must(t, err)
	treetest.Equal(t, "files in the patch", strings.Count(patch.String(), "+guest"), 2)
	treetest.Equal(t, "the last notice", notices[len(notices)-1], `the patch leaves out what is damaged in the sandbox's store: "b"`)

	wantHeld(t, b.applyPaths(), "b")
	b.undoAll()
	b.wantHost(tree{"a": lines(nil), "b": file("the host's own"), "c": named("c")})
}

func TestDamagedContentIsAskedForAgain(t *testing.T) {
	b := newSandbox(t, nil)
	guest := tree{"a": file("aaaa"), "b": file("bbbb")}
	items := treetest.Items(nil, guest)
	items[0].Stamp, items[1].Stamp = 1, 1
	must(t, treetest.Export(b.options.Store, items, guest.Open, change.Limits{}))
	packs, _ := filepath.Glob(filepath.Join(b.options.Store.Dir(), "packs", "*"))
	pack, err := os.OpenFile(packs[0], os.O_WRONLY, 0)
	must(t, err)
	_, err = pack.WriteString("x")
	must(t, errors.Join(err, pack.Close()))

	wantHeld(t, b.applyPaths(), "a")
	b.wantHost(tree{"b": file("bbbb")})
	treetest.Equal(t, "incomplete", b.options.Store.Incomplete(), true)
	must(t, treetest.Export(b.options.Store, items, guest.Open, change.Limits{}))
	wantHeld(t, b.applyPaths())
	b.wantHost(guest)
}
