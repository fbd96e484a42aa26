package apply

import (
	"context"
	"testing"

	"bromure/sync/internal/treetest"
)

func (b *sandbox) undoAs(request UndoRequest) Result {
	b.t.Helper()
	result, err := Undo(context.Background(), b.options, request)
	must(b.t, err)
	return result
}

func TestAForcedUndoLeavesTheUsersVersionBeside(t *testing.T) {
	b := newSandbox(t, tree{"a": lines(nil)})
	b.inGuest(tree{"a": lines(at{3: "guest"}), "d/new": file("new")})
	b.applyPaths()
	mine := lines(at{3: "clash", 20: "apart"}).Perm(0o600)
	b.onHost(tree{"a": mine, "d/new": file("later")})
	result := b.undoAs(UndoRequest{Force: true})
	wantHeld(t, result)
	b.wantHost(tree{"a": lines(at{20: "apart"}).Perm(0o600), "a.bromure-saved": mine, "new.bromure-saved": file("later")})
	b.wantPending("modified a", "added d/new")
	treetest.Equal(t, "a notice", result.Notices[len(result.Notices)-2], `your version of "a" is now "a.bromure-saved"`)
}

func TestUndoKeepsWhatAnotherSandboxHasAppliedSince(t *testing.T) {
	first := newSandbox(t, tree{"apart": lines(nil), "alike": lines(nil)})
	first.inGuest(tree{"added": file("same"), "apart": lines(at{2: "first"}), "alike": lines(at{2: "both"})})
	second := *first
	var err error
	second.options, err = optionsIn(first.dir, "second")
	must(t, err)
	second.guest = second.mirror
	second.inGuest(tree{"added": file("same"), "apart": lines(at{20: "second"}), "alike": lines(at{2: "both", 20: "second"})})
	first.applyPaths()
	second.applyPaths()

	request := UndoRequest{Others: []Other{{"second", second.options}}}
	wantHeld(t, first.undoAs(request), "added", "alike")
	first.wantHost(second.guest)
	second.undoAll()
	wantHeld(t, first.undoAs(request))
	first.wantHost(first.mirror)
}
