//go:build long

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
)

func TestFortyKillsLoseNoSyncedFile(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { killAtRandom(t, 100+seed, 10) })
	}
}

func TestAHundredRunsStayWithinTheCap(t *testing.T) {
	const capKiB = 20 << 10
	w := newWorld(t)
	w.Configure(fmt.Sprintf("[gc]\nsize = \"%dK\"\n", capKiB))
	for i := range 100 {
		w.Guest(fmt.Sprintf("head -c 1M /dev/urandom > ~/tool; echo %d > count.txt", i), "--apply").OK()
	}
	w.Settle()
	// The clean-up rests between its runs, and the last sandbox was pending during its own.
	w.Eventually("the state to fit", func() bool {
		w.Guest("echo x > extra.txt", "--discard").OK()
		w.Settle()
		usage := w.Do(w.Command("du", "-sk", "--exclude=images", w.StateDir())).OK().Stdout
		used, err := strconv.Atoi(strings.Fields(usage)[0])
		must(t, err)
		t.Logf("the state takes %d KiB, in %d sandboxes", used, len(w.Sandboxes()))
		return used <= capKiB+256
	})
	w.Bromure("undo").OK()
	w.WantFile("count.txt", "98\n")
}

func TestAFullGuestDiskCanBeReviewedAndResumedAndSpaceComesBack(t *testing.T) {
	w := newWorld(t)
	w.Guest(`echo work > work.txt; sync; ! sudo sh -c 'cat /dev/zero > /filler' 2>/dev/null; sync; echo more > late.txt || true`, "--name", "full", "--disk", "64M").OK()
	wantIn(t, w.Bromure("diff").OK().Stdout, "+work")
	w.Settle()
	before := w.report("full").Disk
	w.resumeWith(`sudo rm /filler; sync; echo mended >> work.txt; sync`).OK()
	wantIn(t, w.Bromure("diff").OK().Stdout, "+mended")
	w.Settle()
	if after := w.report("full").Disk; before < 40<<20 || after > before/2 {
		t.Errorf("the sandbox took %d bytes when full, and takes %d now", before, after)
	}
}

func TestAGigabyteThatIsDeletedComesBack(t *testing.T) {
	w := newWorld(t)
	w.Guest("echo work > work.txt; head -c 1G /dev/zero | tr '\\0' x > ~/big; sync; rm ~/big; sync", "--name", "job").OK()
	w.Settle()
	if used := w.report("job").Disk; used > 100<<20 {
		t.Errorf("the sandbox still takes %d bytes", used)
	}
}

func TestFeedbackReachesTheRealAgentsInTheSameConversation(t *testing.T) {
	for name, agent := range map[string]struct {
		command []string
		key     string
		// quit is set for one that is on its screen.
		quit string
	}{
		"claude headless": {[]string{"claude", "-p", "the first prompt"}, "ANTHROPIC_API_KEY", ""},
		"codex headless":  {[]string{"codex", "exec", "the first prompt"}, "OPENAI_API_KEY", ""},
		"claude screen":   {[]string{"claude", "the first prompt"}, "ANTHROPIC_API_KEY", "/exit"},
		"codex screen":    {[]string{"codex", "the first prompt"}, "OPENAI_API_KEY", "/quit"},
	} {
		t.Run(name, func(t *testing.T) {
			w, model := agentWorld(t, agent.command[0], "", mockmodel.Options{Command: "echo draft > essay.txt; echo kept > other.txt", RefuseWebSocket: true})
			w.Setenv(agent.key, realKey)
			c := w.Terminal(append([]string{"run", "--net", "agent", "--"}, agent.command...)...)
			sendComment := func(text, command string) {
				c.Await("essay.txt")
				c.Await("Files (2)")
				model.SetCommand(command)
				c.Type("\rr" + text + "\r")
				c.Await("1 comment")
				c.Type("R")
				c.Await("Send this to the agent?")
				c.Type("Y")
			}
			answered := func(mark string) {
				w.Eventually("the agent's answer", func() bool { return model.Saw(mark) })
			}
			if agent.quit != "" {
				c.Await(mockmodel.Reply)
				c.Type(reviewKey)
				sendComment("typed while running", "echo second > essay.txt; echo mark-$((1+1))")
				answered("mark-2")
				c.Prompt(agent.quit)
			}
			sendComment("make it final", "echo final > essay.txt; echo mark-$((2+1))")
			answered("mark-3")
			if agent.quit != "" {
				c.Prompt(agent.quit)
			}
			c.Await("changed since your feedback")
			c.Type("c")
			c.Exits(0)
			w.WantFile("essay.txt", "final\n")

			continued := false
			for _, request := range model.Requests() {
				body := string(request.Body)
				continued = continued || strings.Contains(body, "the first prompt") && strings.Contains(body, "Comment: make it final")
			}
			if !continued {
				t.Error("no request held both the first prompt and the feedback")
			}
		})
	}
}

func TestKeepAndDiscardHoldWhateverTheCommandWrote(t *testing.T) {
	w := newWorld(t)
	w.Guest("truncate -s 1T huge; exit 3", "--discard").Exits(3)
	w.Guest("echo tool > ~/tool", "--keep", "--name", "kept").OK()
	run := w.Start("resume", "kept", "--", "bash", "-ec", "truncate -s 1T huge; trap '' TERM; cat ~/tool; sleep 1000")
	run.Await("tool")
	w.Bromure("discard", "kept").OK()
	run.Wait().Exits(125).Says("discarded by another command")
	if left := w.Sandboxes(); len(left) > 0 {
		t.Errorf("these are left: %+v", left)
	}
}

func TestAnEarlierExportServesWhenTheLastIsRefused(t *testing.T) {
	w := newWorld(t)
	run := w.Start(guestArgs("echo work > work.txt; echo ready; read; truncate -s 1T huge", "--name", "job")...)
	run.Await("ready")
	w.wantPending("job", "map[work.txt:added]")
	run.Send("\n")
	run.Wait().Exits(125).Says("bromure resume job -- sh")
	wantIn(t, w.Bromure("diff").OK().Says("last stored").Stdout, "+work")
	w.resumeWith("rm huge").OK()
	w.wantPending("job", "map[work.txt:added]")
}
