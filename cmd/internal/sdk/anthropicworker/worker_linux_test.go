package anthropicworker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"bromure/cmd/internal/dev/mockqueue"
)

func TestToolsAnswerAsAModelExpects(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	m := startMachine(t, queue)
	queue.Enqueue("s")
	for _, c := range []struct {
		tool, input, want string
		fails             bool
	}{
		{"write", `{"file_path": "a/b.txt", "content": "one\ntwo\ntwo\n"}`, "wrote 12 bytes to a/b.txt", false},
		{"read", `{"file_path": "a/b.txt", "view_range": [1, 2]}`, "one\ntwo", false},
		{"read", `{"file_path": "a/b.txt", "view_range": [3, -1]}`, "two\n", false},
		{"edit", `{"file_path": "a/b.txt", "old_string": "two", "new_string": "2"}`, "occurs 2 times", true},
		{"edit", `{"file_path": "a/b.txt", "old_string": "two", "new_string": "2", "replace_all": true}`, "edited a/b.txt (2 replaced)", false},
		{"grep", `{"pattern": "^o.e"}`, m.dir + "/a/b.txt:1:one\n", false},
		{"glob", `{"pattern": "**/*.txt"}`, m.dir + "/a/b.txt\n", false},
		{"glob", `{"pattern": "*.txt"}`, "no matches", false},
		{"read", `{"file_path": "../outside"}`, "outside the working directory", true},
		{"read", `{"file_path": "missing"}`, "no such file", true},
		{"read", `{"file_path": "a"}`, "not a regular file", true},
		{"bash", `{"command": "cd a; x='it'\\''s'; printf 'GIF89a' > i.gif; printf '\\377' > raw; cat"}`, "(no output)", false},
		{"bash", `{"command": "echo $x >&2; cat b.txt"}`, "it's\none\n2\n2\n", false},
		{"read", `{"file_path": "a/i.gif"}`, "image", false},
		{"read", `{"file_path": "a/raw"}`, "not UTF-8", true},
		{"bash", `{"command": "echo 'unclosed"}`, "[exit status 2]", true},
		{"bash", `{"command": "seq 100000; false"}`, "bytes of output were left out", true},
		{"bash", `{"command": "exec >/dev/null; echo $x >&2"}`, "it's\n", false},
		{"bash", `{"command": "echo [$x]", "restart": true}`, "[]\n", false},
		{"bash", `{"command": "sleep 100", "timeout_ms": 50}`, "timed out", true},
		{"bash", `{"command": "echo bye; exit"}`, "bye\n\n[The shell has ended", true},
		{"bash", `{"command": "echo back"}`, "back\n", false},
	} {
		got := call(t, queue, "s", c.tool, c.input)
		if got.IsError != c.fails || c.fails && !strings.Contains(got.Text, c.want) || !c.fails && got.Text != c.want || len(got.Text) > outputLimit+200 {
			t.Errorf("%s %s gave %.300q (failed: %t), want %q", c.tool, c.input, got.Text, got.IsError, c.want)
		}
	}
}

func TestALeaseIsKeptThroughThrottlingAndADroppedStream(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	queue.Throttle("/poll", "/heartbeat", "/s", "/stream", "/events", "/stop")
	m, item := startMachine(t, queue), queue.Enqueue("s")
	call(t, queue, "s", "bash", `{"command": "x=kept"}`)
	queue.DropStreams("s")
	missed := queue.Ask("s", "bash", `{"command": "echo $x >> runs; cat runs"}`)
	if got := answer(t, queue, "s", missed); got.Text != "kept\n" {
		t.Errorf("the call made during the drop gave %+v", got)
	}
	eventually(t, "a second heartbeat", func() bool { return queue.Item(item).Heartbeats > 1 })
	queue.EndTurn("s")
	awaitHandBack(t, queue, item)
	if m.noted("opened s") != 1 || m.noted("parked s") != 1 || len(queue.Results("s", missed)) != 1 || len(queue.Throttled()) > 0 {
		t.Errorf("the call has the results %v, and %v were never throttled", queue.Results("s", missed), queue.Throttled())
	}
}

func TestALostLeaseStopsTheWorkAndLeavesTheItemAlone(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	m, lost := startMachine(t, queue), queue.Enqueue("s")
	cutShort := queue.Ask("s", "bash", `{"command": "touch began; sleep 100"}`)
	eventually(t, "the command", func() bool {
		_, err := os.Stat(m.dir + "/began")
		return err == nil
	})
	queue.TakeLease(lost)
	eventually(t, "the sandbox to stop", func() bool { return m.noted("parked s") == 1 })

	queue.Enqueue("next")
	call(t, queue, "next", "bash", `{"command": "true"}`)
	if item := queue.Item(lost); item.State == "stopped" || item.Refused != 1 || len(queue.Results("s", cutShort)) > 0 || m.noted("lease lost") == 0 {
		t.Errorf("the item is %+v, and its call has the results %v", item, queue.Results("s", cutShort))
	}
}

func TestTwoWorkersShareAQueueAndNoItem(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	a, b := startMachine(t, queue), startMachine(t, queue)
	var items, calls []string
	for i := range 6 {
		items = append(items, queue.Enqueue(fmt.Sprint("s", i)))
		calls = append(calls, queue.Ask(fmt.Sprint("s", i), "bash", `{"command": "pwd"}`))
	}
	if first, second := answer(t, queue, "s0", calls[0]), answer(t, queue, "s1", calls[1]); first == second {
		t.Errorf("a worker with one place ran two items, in %s", first.Text)
	}
	if item := queue.Item(items[2]); len(item.Workers) > 0 {
		t.Errorf("a full worker took %+v", item)
	}
	for i, item := range items {
		session := fmt.Sprint("s", i)
		answer(t, queue, session, calls[i])
		queue.EndTurn(session)
		awaitHandBack(t, queue, item)
		if opened := a.noted("opened "+session) + b.noted("opened "+session); opened != 1 || len(queue.Results(session, calls[i])) != 1 {
			t.Errorf("%s was opened %d times, with the results %v", session, opened, queue.Results(session, calls[i]))
		}
	}
}

func TestAnItemGivenToTwoWorkersRunsOnce(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	release := queue.DelayAcks()
	defer release()
	a, b := startMachine(t, queue), startMachine(t, queue)
	asked, item := queue.Ask("s", "bash", `{"command": "true"}`), queue.Enqueue("s")
	eventually(t, "both to be given the item", func() bool { return len(queue.Item(item).Workers) == 2 })
	release()
	answer(t, queue, "s", asked)
	eventually(t, "one to give way", func() bool { return a.noted("lease lost")+b.noted("lease lost") > 0 })
	if got := queue.Item(item); a.noted("opened s")+b.noted("opened s") != 1 || got.State != "active" || len(queue.Results("s", asked)) != 1 {
		t.Errorf("the item is %+v, and its call has the results %v", got, queue.Results("s", asked))
	}
}

// A cable carries requests until it is cut.
type cable struct {
	http.Transport
	cut atomic.Bool
}

func (c *cable) RoundTrip(r *http.Request) (*http.Response, error) {
	if c.cut.Load() {
		return nil, errors.New("the network is down")
	}
	return c.Transport.RoundTrip(r)
}

func TestAWorkerThatIsCutOffStopsBeforeAnotherTakesOver(t *testing.T) {
	t.Parallel()
	queue, network := newQueue(t), &cable{}
	a, item := startMachine(t, queue, func(o *Options) { o.Client.Transport = network }), queue.Enqueue("s")
	call(t, queue, "s", "bash", `{"command": "true"}`)
	network.cut.Store(true)
	b := startMachine(t, queue)
	eventually(t, "the item to be reclaimed", func() bool { return b.noted("opened s") == 1 })
	if a.noted("parked s") != 1 {
		t.Error("both workers had the item at once")
	}
	if got := call(t, queue, "s", "bash", `{"command": "pwd"}`); got.Text != b.dir+"\n" || len(queue.Item(item).Workers) != 2 {
		t.Errorf("the next call gave %+v, and the item is %+v", got, queue.Item(item))
	}
}

func TestItemsOfOneConversationTakeTurns(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	m, first := startMachine(t, queue, func(o *Options) { o.Limit = 2 }), queue.Enqueue("s")
	call(t, queue, "s", "bash", `{"command": "true"}`)
	second := queue.Enqueue("s")
	eventually(t, "the second item's lease to be kept", func() bool { return queue.Item(second).Heartbeats > 1 })
	queue.TakeLease(first)
	eventually(t, "the second item's turn", func() bool { return m.noted("opened s") == 2 })
	if m.noted("parked s\nopened s") != 1 {
		t.Error("the sandbox was opened twice at once")
	}
}

func TestAConversationsLatestSandboxAloneIsHeld(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	m := startMachine(t, queue)
	for released := range 2 {
		asked := queue.Ask("s", "bash", `{"command": "true"}`)
		item := queue.Enqueue("s")
		answer(t, queue, "s", asked)
		queue.EndTurn("s")
		awaitHandBack(t, queue, item)
		eventually(t, "the earlier holds alone to end", func() bool { return m.noted("released s") == released })
	}
}

func TestStoppingTheWorkerHandsItsLeasesBack(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	m, item := startMachine(t, queue), queue.Enqueue("s")
	call(t, queue, "s", "bash", `{"command": "true"}`)
	if err := m.stop(); err != nil || queue.Item(item).State != "stopped" || m.noted("parked s") != 1 {
		t.Errorf("the worker ended with %v, and left %+v", err, queue.Item(item))
	}
}

// failToOpen makes a worker's disk full while full is set.
func failToOpen(full *atomic.Bool) func(*Options) {
	full.Store(true)
	return func(o *Options) {
		open := o.Open
		o.Limit, o.Open = 2, func(ctx context.Context, session string) (Sandbox, error) {
			if full.Load() {
				return nil, errors.New("the disk is full")
			}
			return open(ctx, session)
		}
	}
}

func TestAWorkerWithNoSandboxTakesNoMoreWorkAndEnds(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	m, item := startMachine(t, queue, failToOpen(new(atomic.Bool))), queue.Enqueue("s")
	m.wantFailure = "the disk is full"
	if got := call(t, queue, "s", "bash", `{"command": "echo ran"}`); !got.IsError || got.Text != "the sandbox could not start: the disk is full" {
		t.Errorf("the call gave %+v", got)
	}
	next := queue.Enqueue("next")
	queue.EndTurn("s")
	eventually(t, "the worker to end", func() bool { return m.noted("the worker ended") == 1 })
	if queue.Item(item).State != "stopped" || queue.Item(next).State != "queued" {
		t.Errorf("the worker left %+v and %+v", queue.Item(item), queue.Item(next))
	}
}

func TestEachCallTriesForItsSandboxAgain(t *testing.T) {
	t.Parallel()
	queue := newQueue(t)
	var full atomic.Bool
	startMachine(t, queue, failToOpen(&full))
	queue.Enqueue("s")
	call(t, queue, "s", "bash", `{"command": "echo ran"}`)
	full.Store(false)
	if got := call(t, queue, "s", "bash", `{"command": "echo ran"}`); got.Text != "ran\n" {
		t.Errorf("the second call gave %+v", got)
	}
	queue.EndTurn("s")
	queue.Enqueue("next")
	call(t, queue, "next", "bash", `{"command": "true"}`)
}

func TestAWrongKeyEndsTheWorker(t *testing.T) {
	t.Parallel()
	err := Run(t.Context(), Options{
		EnvironmentID: mockqueue.Environment, Key: "wrong", BaseURL: newQueue(t).URL, Client: &http.Client{}, Limit: 1, Say: t.Logf,
	})
	if err == nil || !strings.Contains(err.Error(), "401") || !strings.Contains(err.Error(), "ANTHROPIC_ENVIRONMENT_KEY") {
		t.Errorf("the worker ended with %v", err)
	}
}
