package e2e

import (
	"os"
	"testing"
)

func TestDemo(t *testing.T) {
	w := newWorld(t)
	w.Setenv("TMPDIR", w.Project)
	demo := repoRoot + "/testdata/demo/run"

	r := w.Do(w.Command(demo, w.Binary)).OK()
	wantIn(t, r.Stdout, "rename to src/money.js", "+    return Math.round(", "+++ b/.vscode/tasks.json")

	c := w.OnTerminal(w.Command(demo, w.Binary), 120, 40)
	c.Await("guarded")
	c.Type("c")
	c.Exits(0)
	wantIn(t, c.Text(), " M src/cart.js", "?? src/money.js")
	wantNotIn(t, c.Text(), "?? .vscode")

	if left, _ := os.ReadDir(w.Project); len(left)+len(w.Sandboxes()) != 0 {
		t.Errorf("the demo left %v and %+v", left, w.Sandboxes())
	}
}
