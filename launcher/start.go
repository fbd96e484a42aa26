package launcher

import (
	"context"
	"fmt"
	"os"

	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/plan"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/supervisor"
	"bromure/launcher/internal/vm/boot"
)

// What is asked for.
type (
	// A Request is a command to run, with its settings.
	Request = plan.Request
	// A Terminal describes the user's terminal to the guest.
	Terminal = plan.Terminal
	// A Service is what a remote client needs of a sandbox.
	Service = plan.Service
	// A Flag is one setting from a command line, named without its dashes.
	Flag = state.Flag
)

// What talks to a running sandbox.
type (
	// A Client is a connection to a running sandbox.
	Client = supervisor.Client
	// A Process is a command in the guest that a Client is attached to.
	Process = supervisor.Process
	// A CommandError says that a command could not be run at all.
	CommandError = supervisor.CommandError
)

// Start runs a command in a new sandbox. The command belongs to the client: it
// is stopped if the client closes without having attached and detached. If
// Start fails, no sandbox is left.
func (l *Launcher) Start(ctx context.Context, request Request) (*Sandbox, *Client, error) {
	if err := l.checkName(request.Name); err != nil {
		return nil, nil, err
	}
	// The mirror must not freeze half of an apply.
	if err := l.FinishApply(ctx, request.Project); err != nil {
		return nil, nil, err
	}
	checked, err := l.checkApprovals(request)
	if err != nil {
		return nil, nil, err
	}
	s, lock, err := l.create(request.Name)
	if err != nil {
		return nil, nil, err
	}
	defer lock.Close()
	s.stored.Project, s.stored.Command = request.Project, request.Args
	s.stored.Flags, s.stored.Hide = request.Flags, request.Config.Hide
	if request.Keep {
		err = download.Explain(s.stored.Keep(), l.dirs.State)
	}
	var client *Client
	if err == nil {
		client, err = s.start(ctx, lock, l.planInput(request, checked, *s.stored, l.bootOptions(request.Config)), false)
	}
	if err != nil {
		// A supervisor that got as far as the record clears up after itself.
		if s.LogOnly() {
			_ = os.RemoveAll(s.stored.Dir) // or else the clean-up does
		}
		return nil, nil, err
	}
	return s, client, nil
}

// create makes and locks a new sandbox's folder.
func (l *Launcher) create(name string) (*Sandbox, *state.Lock, error) {
	stored, lock, err := state.Create(l.dirs.State)
	if err != nil {
		return nil, nil, download.Explain(err, l.dirs.State)
	}
	if err := l.claimName(stored, name); err != nil {
		lock.Close()
		return nil, nil, err
	}
	return l.wrap(stored), lock, nil
}

func (l *Launcher) planInput(request Request, checked approvedStart, sandbox state.Sandbox, machine boot.Options) plan.Input {
	return plan.Input{
		Request: request, Host: checked.host, Approved: checked.approved,
		Sandbox: sandbox, Machine: machine,
		Notice: l.notice, Progress: l.progress,
	}
}

// start is the one path to a running command, which doc.go describes. With asIs,
// a resumed sandbox is not sent what has changed on the host.
func (s *Sandbox) start(ctx context.Context, lock *state.Lock, in plan.Input, asIs bool) (_ *Client, err error) {
	if err := supervisor.CheckPorts(in.Config.Life.Publish); err != nil {
		return nil, err
	}
	p, err := plan.Build(ctx, in)
	if err != nil {
		return nil, err
	}
	starting, err := supervisor.Spawn(ctx, s.stored, lock, s.launcher.dirs, p)
	if err != nil {
		return nil, err
	}
	defer starting.AbortUnlessBegun()

	// mirrored is the folder of the mirror that this start makes, if it makes one.
	var mirrored string
	var begin supervisor.Begin
	switch {
	case !p.Resumed:
		if mirrored, err = s.takeFirstMirror(ctx, in.Request, p.Record); err != nil {
			return nil, err
		}
	case !asIs:
		var release func()
		if mirrored, release, err = s.mirrorNow(ctx, in.Config); err != nil {
			return nil, fmt.Errorf("%w; --as-is resumes without your changes since", err)
		}
		defer release()
		begin.Intake = mirrored
	}
	if begin.Capabilities, err = s.verifyCapabilities(in.Approved, mirrored, p.Resumed); err != nil {
		return nil, err
	}
	begin.Size = in.Terminal.SizeNow()
	client, notice, err := starting.Begin(ctx, begin)
	if notice != "" {
		s.launcher.notice(notice)
	}
	return client, err
}
