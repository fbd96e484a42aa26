// Package anthropicworker serves a self-hosted environment of Anthropic's Managed
// Agents. The SDK's own worker polls, keeps leases and talks to sessions, all on
// the host. Only the tools run in the VM, which holds no key and needs no route.
package anthropicworker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/lib/environments"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/anthropics/anthropic-sdk-go/v2/tools/agenttoolset"
	"golang.org/x/sync/errgroup"

	"bromure/cmd/internal/sdk"
)

// handoverWait bounds the wait for another worker on this machine to let go of
// a conversation's sandbox, as it does once it finds that its lease is lost.
const handoverWait = time.Minute

// parkedHold is how long a conversation's sandbox is kept from the clean-up after
// an item. Nothing tells a worker that no more will come.
const parkedHold = 24 * time.Hour

// A Sandbox is what the worker needs of a sdk.Box.
type Sandbox interface {
	Command(dir string, args ...string) (io.ReadWriteCloser, error)
	Files(root bool) *sdk.Files
	Done() <-chan struct{}
	Park()
	Release()
}

// Options say which queue to serve, and how.
type Options struct {
	EnvironmentID, Key string
	// BaseURL is Anthropic's if empty.
	BaseURL string
	Client  *http.Client
	// Limit is how many work items are served at once.
	Limit int
	// MaxIdle is how long an item is held after its session's turn has ended.
	MaxIdle time.Duration
	// Workdirs are the project's places in the guest. Tools start in the first.
	Workdirs []string
	// Open gives a conversation's sandbox, with the files that its earlier items left.
	Open func(ctx context.Context, session string) (Sandbox, error)
	Say  func(format string, args ...any)
}

type worker struct {
	Options
	client anthropic.Client
	log    *slog.Logger

	mu sync.Mutex
	// serving has a channel for each conversation with an item, closed at its end.
	serving map[string]chan struct{}
	// parked has, for each conversation, the timer that releases its sandbox.
	parked map[string]*time.Timer
}

// Run serves the queue until ctx ends, or an item does without ever having had a
// sandbox. It returns once every sandbox's changes are stored and every lease is
// handed back.
func Run(ctx context.Context, o Options) error {
	requests := []option.RequestOption{option.WithoutEnvironmentDefaults(), option.WithHTTPClient(o.Client)}
	if o.BaseURL != "" {
		requests = append(requests, option.WithBaseURL(o.BaseURL))
	}
	w := &worker{Options: o, client: anthropic.NewClient(requests...), log: Logger(o.Say), serving: map[string]chan struct{}{}, parked: map[string]*time.Timer{}}
	for ctx.Err() == nil {
		if err := w.poll(ctx); err != nil {
			return err
		}
	}
	return nil
}

// poll takes items until one cannot have its sandbox, so that a broken machine
// leaves the rest to other workers. It then waits for those in hand, and returns
// nil if they all got one in the end.
func (w *worker) poll(ctx context.Context) error {
	polling, halt := context.WithCancel(ctx)
	defer halt()
	poller := environments.NewWorkPoller(polling, w.client, environments.WorkPollerOptions{
		EnvironmentID: w.EnvironmentID, EnvironmentKey: w.Key, AutoStop: param.NewOpt(false), Logger: w.log,
	})
	defer poller.Close()
	var items errgroup.Group
	// Polling only with a free place leaves the other items to other workers.
	for places := make(chan struct{}, w.Limit); ; {
		select {
		case <-polling.Done():
		case places <- struct{}{}:
		}
		if !poller.Next() {
			return errors.Join(w.explain(poller.Err()), items.Wait())
		}
		item := poller.Current()
		items.Go(func() error {
			defer func() { <-places }()
			claim := &claim{worker: w, session: item.Data.ID, halt: halt}
			if err := w.serve(ctx, item, claim); err != nil {
				w.Say("work item %s failed: %v", item.ID, err)
			}
			return claim.verdict()
		})
	}
}

func (w *worker) explain(err error) error {
	if refusal, ok := errors.AsType[*anthropic.Error](err); ok {
		return fmt.Errorf("polling environment %s was refused (%d %s); check its id, and that ANTHROPIC_ENVIRONMENT_KEY is its key",
			w.EnvironmentID, refusal.StatusCode, http.StatusText(refusal.StatusCode))
	}
	return err
}

func (w *worker) serve(ctx context.Context, item *anthropic.BetaSelfHostedWork, claim *claim) error {
	if item.Data.Type != "session" {
		_, err := w.client.Beta.Environments.Work.Stop(ctx, item.ID, anthropic.BetaEnvironmentWorkStopParams{
			EnvironmentID:                 w.EnvironmentID,
			BetaSelfHostedWorkStopRequest: anthropic.BetaSelfHostedWorkStopRequestParam{Force: param.NewOpt(true)},
		}, option.WithAuthToken(w.Key))
		return err
	}
	// The SDK unpacks skills below its working folder, so that is not the project.
	downloads, err := os.MkdirTemp("", "bromure-skills-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(downloads)
	ctx, handBack := context.WithCancel(ctx)
	defer handBack()
	claim.downloads, claim.handBack = downloads, handBack
	return environments.NewEnvironmentWorker(w.client, environments.EnvironmentWorkerOptions{
		Workdir: downloads, MaxIdle: &w.MaxIdle, Logger: w.log,
		// The SDK would write memory stores to the host, at paths that the session chooses.
		MemorySyncInterval: -1,
		// It calls this, and later closes the tools, while it keeps the lease.
		ToolsFunc: func(env *agenttoolset.AgentToolContext) []anthropic.BetaTool {
			// A failure is said, and each call tries again.
			_, _ = claim.toolbox(ctx)
			return toolsOf(claim, env)
		},
	}).HandleItem(ctx, environments.HandleItemOptions{
		WorkID: item.ID, EnvironmentID: w.EnvironmentID, SessionID: item.Data.ID,
		EnvironmentKey: w.Key, WorkSecret: item.Secret, ExpectedLastHeartbeat: "NO_HEARTBEAT",
	})
}

// open calls stopped if the sandbox stops, as it does at a time limit of the user's.
func (w *worker) open(ctx context.Context, session, downloads string, stopped func()) (*toolbox, error) {
	release, err := w.takeTurn(ctx, session)
	if err != nil {
		return nil, err
	}
	sandbox, err := w.Open(ctx, session)
	for until := time.Now().Add(handoverWait); errors.Is(err, sdk.ErrBusy) && time.Now().Before(until) && ctx.Err() == nil; {
		time.Sleep(250 * time.Millisecond)
		sandbox, err = w.Open(ctx, session)
	}
	if err != nil {
		release()
		return nil, err
	}
	go func() {
		<-sandbox.Done()
		stopped()
	}()
	box := &toolbox{sandbox: sandbox, workdirs: w.Workdirs}
	skills := &skills{sandbox: sandbox, workdir: w.Workdirs[0], say: w.Say}
	box.close = sync.OnceFunc(func() {
		skills.withdraw()
		sandbox.Park()
		w.releaseLater(session, sandbox)
		release()
	})
	if err := skills.offer(ctx, downloads); err != nil {
		w.Say("session %s lacks some of its skills: %v", session, err)
	}
	return box, nil
}

func (w *worker) releaseLater(session string, sandbox Sandbox) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if earlier := w.parked[session]; earlier != nil {
		earlier.Reset(0)
	}
	var timer *time.Timer
	timer = time.AfterFunc(parkedHold, func() {
		sandbox.Release()
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.parked[session] == timer {
			delete(w.parked, session)
		}
	})
	w.parked[session] = timer
}

// takeTurn waits for the conversation's previous item, which may still be storing its changes.
func (w *worker) takeTurn(ctx context.Context, session string) (release func(), err error) {
	ours := make(chan struct{})
	for {
		w.mu.Lock()
		earlier := w.serving[session]
		if earlier == nil {
			w.serving[session] = ours
		}
		w.mu.Unlock()
		if earlier == nil {
			break
		}
		select {
		case <-earlier:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.serving, session)
		close(ours)
	}, nil
}
