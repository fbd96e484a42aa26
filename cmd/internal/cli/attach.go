package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/attach"
	"bromure/launcher"
)

func (a *app) attachCommand() *cobra.Command {
	var how ending
	command := &cobra.Command{
		Use:   "attach [SANDBOX]",
		Short: "Return to a running sandbox's command",
		Long: `Return to a running sandbox's command, taking it from any other terminal.

Ctrl-\ detaches again, and Ctrl-] opens the review over it. When the command ends,
attach goes on as run does. If it has already ended, its last output is shown.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := how.check(); err != nil {
				return err
			}
			sandbox, err := a.sandbox(command.Context(), args, choice{prefer: running, careful: true})
			if err != nil {
				return ownFailure(err)
			}
			return ownFailure(a.attach(command.Context(), sandbox, how))
		},
	}
	how.addFlags(command)
	return command
}

func (a *app) attach(ctx context.Context, sandbox *launcher.Sandbox, how ending) error {
	client, err := sandbox.Connect(ctx)
	if errors.Is(err, launcher.ErrNotRunning) {
		return a.attachLate(ctx, sandbox, how)
	}
	if err != nil {
		return err
	}
	if !a.WantsPTY() && client.NeedsTerminal() {
		client.Close()
		return usageError("the command of sandbox %s has a terminal, so attach from one; `bromure exec` runs another command", sandbox.Label())
	}
	return a.followAndConclude(ctx, &attachment{app: a, sandbox: sandbox, client: client, rejoining: true}, how)
}

// attachLate gives one who comes after the end what they would have had in time.
func (a *app) attachLate(ctx context.Context, sandbox *launcher.Sandbox, how ending) error {
	summary, frames := sandbox.Summary(), sandbox.LastOutput()
	if len(frames) == 0 || summary.Status == nil || summary.State == launcher.Interrupted {
		return notRunning(sandbox)
	}
	if err := attach.Replay(a.Streams, frames); err != nil {
		return err
	}
	if summary.StoppedBy != "" {
		a.say("sandbox %s was stopped (%s); %s", sandbox.Label(), summary.StoppedBy, resumeHint(sandbox))
	}
	return a.conclude(ctx, sandbox, how, *summary.Status)
}

func notRunning(sandbox *launcher.Sandbox) error {
	if sandbox.LogOnly() {
		return fmt.Errorf("sandbox %s has ended, and changed nothing; `bromure run` starts another", sandbox.Label())
	}
	return fmt.Errorf("sandbox %s is not running; %s", sandbox.Label(), resumeHint(sandbox))
}

// connect reaches the running sandbox that args names, or else the one that is meant.
func (a *app) connect(ctx context.Context, args []string) (*launcher.Sandbox, *launcher.Client, error) {
	sandbox, err := a.sandbox(ctx, args, choice{prefer: running, careful: true})
	if err != nil {
		return nil, nil, err
	}
	client, err := sandbox.Connect(ctx)
	if errors.Is(err, launcher.ErrNotRunning) {
		err = notRunning(sandbox)
	}
	return sandbox, client, err
}
