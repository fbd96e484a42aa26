package e2e

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestSelfTestPassesAndLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.Patience = firstRunPatience
	r := w.Bromure("doctor", "--self-test", "--files", "1000", "--json").OK()
	var passed []string
	for _, finding := range decode[[]struct{ Check, Status string }](r) {
		if finding.Status == "ok" {
			passed = append(passed, finding.Check)
		}
	}
	for _, check := range []string{"version", "hypervisor", "program", "boot", "edits", "download", "clock", "share", "kill", "apply", "large tree"} {
		if !slices.Contains(passed, check) {
			t.Errorf("the check %q did not pass in %s", check, r)
		}
	}
	wantNotIn(t, r.Stdout, w.Home)
	if left, _ := filepath.Glob(sharedCache + "/bromure/scratch-*/small"); len(left)+len(w.Sandboxes()) > 0 {
		t.Errorf("the self-test left %v and %v", left, w.Sandboxes())
	}
}
