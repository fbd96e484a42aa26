package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"bromure/cmd/internal/attach"
	"bromure/launcher"
	"bromure/sync/change"
)

// An attachment is a client's hold on a sandbox's command.
type attachment struct {
	*app
	sandbox *launcher.Sandbox
	client  *launcher.Client
	// rejoining is set when the command has been running without this terminal.
	rejoining bool
	// feedback is for a resume once the command has ended, since it could not be typed.
	feedback string
	// toldToEnd is set by a signal after which nobody waits for a review.
	toldToEnd atomic.Bool

	mu sync.Mutex
	// said is what the review had to say while the command had the screen.
	said []string
}

func (at *attachment) sayLater(format string, args ...any) {
	at.mu.Lock()
	defer at.mu.Unlock()
	at.said = append(at.said, fmt.Sprintf(format, args...))
}

// followAndConclude stays with a command to its end, and then deals with its changes.
func (a *app) followAndConclude(ctx context.Context, at *attachment, how ending) error {
	status, err := at.follow(ctx, how)
	at.client.Close()
	if errors.Is(err, attach.ErrDetached) {
		return nil
	}
	if err != nil {
		return err
	}
	if at.toldToEnd.Load() {
		how.keep = how.keep || how == ending{}
	} else if at.feedback != "" {
		return a.resume(ctx, at.sandbox, runOptions{feedback: at.feedback, ending: how}, nil)
	}
	return a.conclude(ctx, at.sandbox, how, status)
}

// follow attaches to a sandbox's command, and returns its status once it has
// ended and its changes are stored.
func (at *attachment) follow(ctx context.Context, how ending) (int, error) {
	a, sandbox := at.app, at.sandbox
	events, err := at.client.Watch()
	if err != nil {
		return 0, err
	}
	process, err := at.client.Attach()
	if err != nil {
		return 0, err
	}
	// A notice would be drawn over, or draw over, a full-screen command.
	var held []string
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for event := range events {
			switch {
			case event.Browse != "":
				attach.OpenBrowser(event.Browse)
			case process.Terminal:
				held = append(held, event.Notice)
			default:
				a.say("%s", event.Notice)
			}
		}
	}()
	a.endProgress()
	_, err = at.relayMain(ctx, process)
	at.mu.Lock()
	a.sayEach(at.said)
	at.mu.Unlock()
	switch {
	case errors.Is(err, attach.ErrDetached):
		a.sayDetached(sandbox)
		return 0, err
	case err != nil && !errors.Is(err, attach.ErrLost):
		return 0, err
	case err != nil && process.Alive():
		a.say("sandbox %s was attached from another terminal, and goes on there", sandbox.Label())
		return 0, attach.ErrDetached
	}

	const storing = "storing the changes"
	a.Progress(storing, 0, 0)
	select {
	case <-ended:
	case <-ctx.Done():
		a.say("the changes are still being stored; `bromure review %s` will show them", sandbox.Label())
		return 0, context.Cause(ctx)
	}
	a.Progress(storing, 1, 1)
	a.sayEach(held)
	return storedStatus(sandbox, how)
}

// storedStatus returns the status of a command that has ended, or why its changes are not stored.
func storedStatus(sandbox *launcher.Sandbox, how ending) (int, error) {
	summary := sandbox.Summary()
	if how.discard && summary.Status != nil {
		return *summary.Status, nil
	}
	if summary.State != launcher.Decided && sandbox.Discarded() {
		return 0, fmt.Errorf("sandbox %s was discarded by another command", sandbox.Label())
	}
	if summary.State == launcher.Interrupted || summary.State == launcher.Running {
		reason := cmp.Or(summary.Failure, errors.New("the sandbox's supervisor ended unexpectedly"))
		for _, problem := range summary.Problems {
			if summary.Failure == nil || problem != summary.Failure.Error() {
				reason = errors.Join(errors.New(problem), reason)
			}
		}
		if errors.Is(reason, change.ErrLimit) {
			return 0, fmt.Errorf("%w: `bromure resume %s -- sh`", reason, sandbox.Label())
		}
		return 0, fmt.Errorf("%w; the sandbox is kept, and `bromure review %s` recovers its work", reason, sandbox.Label())
	}
	if summary.Status == nil {
		return 0, fmt.Errorf("the guest did not report how the command ended; `bromure review %s` shows what it changed", sandbox.Label())
	}
	return *summary.Status, nil
}

func (a *app) sayDetached(sandbox *launcher.Sandbox) {
	a.say("sandbox %s is running; `bromure attach %[1]s` returns to it, and `bromure stop %[1]s` ends it", sandbox.Label())
}

// relay joins a process to the command's own streams and signals.
func (a *app) relay(r attach.Relay) (int, error) {
	r.Streams, r.Signals = a.Streams, a.signals
	if r.Process.Terminal {
		defer a.tracer.hold()()
	}
	return r.Run()
}

func (at *attachment) relayMain(ctx context.Context, process *launcher.Process) (int, error) {
	// What stops the command also closes a review that is open over it.
	ctx, closeReview := context.WithCancel(ctx)
	defer closeReview()
	stop := func() error {
		at.toldToEnd.Store(true)
		closeReview()
		return at.client.Stop()
	}
	keys := io.Writer(process)
	if at.sandbox.Agent() != "" {
		keys = attach.WithImages(at.client, process)
	}
	return at.relay(attach.Relay{Process: process, Keys: keys, Stop: stop, Rejoining: at.rejoining, Review: liveReview{at, ctx, process}})
}
