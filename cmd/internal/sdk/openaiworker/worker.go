// Package openaiworker attaches a sandbox to OpenAI's Agents API as a
// self_hosted environment.
//
// Codex's executor is split in two. "codex exec-server forward" runs on the host,
// holds the environment key, and decrypts. It passes plain requests to a second
// executor in the VM, which has no key and needs no route to OpenAI.
package openaiworker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"bromure/cmd/internal/sdk"
)

// sessionCheck is how often the API is asked whether the session lives on.
// Deleting one tells its executor nothing.
const sessionCheck = 10 * time.Second

// Options say what to attach to, and with what.
type Options struct {
	Source *sdk.Source
	// Environment is looked up if there is a Session.
	Environment Environment
	Session     *Session
	// Key is the environment key, and Codex the host's program.
	Key, Codex string
	Name       string
	// CanAsk is as in launcher.Request.
	CanAsk bool
}

// Run serves the environment until ctx ends, the session does, or the sandbox is
// stopped. The sandbox's changes are stored when it returns.
func Run(ctx context.Context, o Options) (err error) {
	if o.Session != nil {
		if o.Environment, err = o.Session.Environment(ctx); err != nil {
			return err
		}
	}
	settings, err := o.Source.Settings()
	if err != nil {
		return err
	}
	spec, err := o.Environment.spec(o.Source, settings.Capabilities)
	if err != nil {
		return err
	}
	spec.HostTool, spec.CanAsk = o.Codex, o.CanAsk
	if o.Name != "" {
		spec.Name = o.Name
	}
	box, err := o.Source.Open(ctx, spec)
	if err != nil {
		return err
	}
	defer box.End()
	err = o.attach(ctx, box, spec.Name)
	if ctx.Err() != nil || errors.Is(err, sdk.ErrStopped) {
		return nil
	}
	if errors.Is(err, errSessionOver) {
		o.Source.Say("%v", err)
		return nil
	}
	return err
}

func (o Options) attach(ctx context.Context, box *sdk.Box, name string) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	dial, err := startExecutor(ctx, box, o.Environment.Workspace, end)
	if err != nil {
		return err
	}
	gate, err := openGate(dial)
	if err != nil {
		return err
	}
	defer gate.Close()
	if o.Session != nil {
		go func() { end(o.Session.awaitEnd(ctx, sessionCheck)) }()
	}
	o.Source.Say("sandbox %s is attaching to environment %s, with the project at %s; Ctrl-C ends it and keeps its changes", name, o.Environment.ID, o.Environment.Workspace)
	if err := o.forward(ctx, gate.URL); ctx.Err() == nil {
		return fmt.Errorf("codex stopped forwarding: %w", err)
	}
	return context.Cause(ctx)
}
