package e2e

import (
	"fmt"
	"slices"
	"testing"
)

// resumeWith runs a script in a stopped sandbox. The arguments are resume's.
func (w *world) resumeWith(script string, args ...string) result {
	w.T.Helper()
	return w.Bromure(slices.Concat([]string{"resume"}, args, []string{"--", "bash", "-ec", script})...)
}

func (w *world) wantPending(sandbox, want string) {
	w.T.Helper()
	if got := fmt.Sprint(w.Changes(sandbox)); got != want {
		w.T.Errorf("%s has %s pending, want %s", sandbox, got, want)
	}
}

func TestResumeKeepsFilesAndToolsAndTakesInTheHostsEdits(t *testing.T) {
	w := newWorld(t)
	w.Write("both.txt", "1\n2\n3\n4\n5\n")
	w.Write("clash.txt", "base\n")
	w.Write("old/gone.txt", "base\n")
	w.Guest(`sed -i s/5/guest/ both.txt; echo guest > clash.txt; echo run >> runs.txt
		echo 'echo tool works' | sudo install /dev/stdin /usr/local/bin/tool`, "--name", "job", "--env", "COLOUR=red", "--hide", "*.private").OK()
	w.Write("both.txt", "host\n2\n3\n4\n5\n")
	w.Write("clash.txt", "host\n")
	w.Write("new/added.txt", "host\n")
	w.Write("new/key.private", "hidden\n")
	w.Do(w.Command("rm", "-r", "old")).OK()

	w.Bromure("resume", "--", "no-such-program").Exits(127).Says("not found")
	if sandbox := w.Sandbox("job"); sandbox.State != "pending" || sandbox.Status == nil {
		t.Errorf("a resume that ran nothing left %+v", sandbox)
	}
	w.Write("new/later.txt", "host\n")
	w.resumeWith(`tool; echo $COLOUR; cat both.txt clash.txt; ls . new; echo more >> new/added.txt; exit 3`).Exits(3).
		Prints("tool works\nred\nhost\n2\n3\n4\nguest\nguest\n.:\nboth.txt\nclash.txt\nnew\nruns.txt\n\nnew:\nadded.txt\nlater.txt\n").
		Says("sent in your changes to 1 file", "its own clash.txt")
	w.wantPending("job", "map[both.txt:modified clash.txt:modified new/added.txt:modified runs.txt:added]")
	w.Bromure("apply").Exits(1).Says("held back clash.txt")
	w.WantFile("both.txt", "host\n2\n3\n4\nguest\n")
	w.WantFile("new/added.txt", "host\nmore\n")

	w.Bromure("resume").OK()
	w.wantPending("job", "map[clash.txt:modified runs.txt:modified]")
	w.Configure(`hide = ["both.txt"]`)
	w.Bromure("resume").Refuses(2, "too late to hide")
	w.Bromure("resume", "nobody").Refuses(2, "no sandbox is called nobody")
	w.Bromure("resume", "--disk", "1T").Refuses(2, "leave out --disk")
}

func TestTheReviewSendsTheHostsEditsToARunningCommand(t *testing.T) {
	w := newWorld(t)
	w.Write("notes.txt", "old\n")
	c := w.Terminal(guestArgs(`echo waiting; until grep -q new notes.txt; do sleep 0.1; done; read; echo "saw $(cat notes.txt)"`)...)
	c.Await("waiting")
	w.Bromure("resume", w.Sandboxes()[0].ID).Refuses(125, "is running")
	w.Write("notes.txt", "new\n")
	c.Type(reviewKey)
	c.Await("No file changes")
	c.Type("i")
	c.Await("sent in your changes to 1 file")
	c.Type("q")
	c.Await("waiting")
	w.Eventually("the command to take a line", func() bool {
		_ = c.Send("\r")
		return !slices.ContainsFunc(w.Sandboxes(), func(s listed) bool { return s.State == "running" })
	})
	c.Await("saw new")
	c.Exits(0)
	w.Bromure("diff").OK().Prints("")
}

func TestForksStartFromCheckpointsAndAreCompared(t *testing.T) {
	w := newWorld(t)
	w.Guest(`head -c 8M /dev/urandom > ~/tool; echo one > plan.txt; touch /tmp/ready; exec sleep 1000`, "--detach", "--name", "first", "--checkpoint", "1s", "--hide", "*.private").OK()
	w.inSandbox("first", "until [ -e /tmp/ready ]; do sleep 0.1; done").OK()
	type point struct {
		Number    int
		Automatic bool
		Added     int64 `json:"added_bytes"`
	}
	w.Bromure("checkpoint", "--name", "early").OK().Says("saved checkpoint")
	w.inSandbox("first", "echo two >> plan.txt; echo same > same.txt").OK()
	if later := decode[point](w.Bromure("checkpoint", "--json").OK()); later.Added > 2<<20 {
		t.Errorf("a small change made the checkpoint %+v", later)
	}
	w.Eventually("a timed checkpoint", func() bool {
		return slices.ContainsFunc(decode[[]point](w.Bromure("checkpoint", "--list", "--json").OK()), func(p point) bool { return p.Automatic })
	})

	w.Bromure("fork", "--from", "never").Refuses(2, "no checkpoint never")
	w.Bromure("fork", "--name", "second", "--from", "early", "--", "bash", "-ec", "cat plan.txt; wc -c < ~/tool; echo same > same.txt; exit 4").
		Exits(4).Prints("one\n8388608\n")
	w.Bromure("fork", "first", "--name", "third", "--", "bash", "-ec", "echo three >> plan.txt").OK()
	w.inSandbox("first", "cat plan.txt").OK().Prints("one\ntwo\n")
	if w.report("third").Parent != w.report("first").ID {
		t.Errorf("the fork is listed as %+v", w.report("third"))
	}

	compared := w.Bromure("compare").OK()
	t.Log("\n" + compared.Stdout)
	wantIn(t, compared.Stdout, "running", "added +2 -0", "added +1 -0", "added +3 -0", "as in first", "$0.00")
	w.Bromure("discard", "first").OK()
	w.Bromure("compare", "second", "third", "--take", "third").OK()
	w.WantFile("plan.txt", "one\ntwo\nthree\n")
	w.wantPending("second", "map[plan.txt:added same.txt:added]")
}
