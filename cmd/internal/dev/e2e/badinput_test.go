package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestFirstRunWithoutANetwork(t *testing.T) {
	w := emptyWorld(t)
	mirror := httptest.NewServer(http.NotFoundHandler())
	mirror.Close()
	w.Setenv("BROMURE_DEBIAN_MIRROR", mirror.URL)
	w.Setenv("XDG_CACHE_HOME", w.Root+"/cache")
	w.Write("file", "content\n")
	before := w.Tree(".")

	w.Bromure("run", "--", "true").Exits(125).Says("bromure: cannot download from 127.0.0.1", "check the network")

	w.WantTree(before, ".")
	if left, _ := os.ReadDir(w.StateDir() + "/sandboxes"); len(left) != 0 {
		t.Errorf("the failed start left %v", left)
	}
}

func TestTerminalAsksBeforeGuessingOrDiscarding(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"older", "newer"} {
		c := w.Terminal(guestArgs("echo > "+name, "--name", name, "--keep")...)
		c.Exits(0)
		wantIn(t, c.Text(), "bromure review "+name)
	}
	c := w.Terminal("apply")
	c.Await("which sandbox?")
	c.Await("older")
	c.Type("2\r")
	c.Exits(0)
	w.WantFile("older", "\n")
	w.WantAbsent("newer")

	for _, answer := range []struct {
		keys         string
		status, left int
	}{{"\r", 1, 2}, {"y\r", 0, 1}} {
		c = w.Terminal("discard")
		c.Await("discard it for good?")
		c.Type(answer.keys)
		c.Exits(answer.status)
		if all := w.Sandboxes(); len(all) != answer.left {
			t.Errorf("after %q there are %+v", answer.keys, all)
		}
	}
}
