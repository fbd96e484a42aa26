package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/attach"
	"bromure/guest/wire"
	"bromure/launcher"
)

func (a *app) execCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "exec [SANDBOX] [-- COMMAND...]",
		Short: "Run another command, or a shell, in a running sandbox",
		Long: `Run another command in a running sandbox, with the variables and the folder that
its first command started with. Without one, it opens a shell.

The exit status is as for run.`,
		Example:               "  bromure exec\n  bromure exec fix-login -- git status",
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			named, args, err := splitAtDash(command, args)
			if err != nil {
				return err
			}
			sandbox, client, err := a.connect(command.Context(), named)
			if err != nil {
				return ownFailure(err)
			}
			defer client.Close()
			return ownFailure(a.exec(sandbox, client, args))
		},
	}
}

// splitAtDash parts "[SANDBOX] [-- COMMAND...]".
func splitAtDash(command *cobra.Command, args []string) (sandbox, rest []string, err error) {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		args, rest = args[:dash], args[dash:]
	}
	if len(args) > 1 {
		return nil, nil, usageError("the command goes after --, as in `%s [SANDBOX] -- COMMAND`", command.CommandPath())
	}
	return args, rest, nil
}

func (a *app) exec(sandbox *launcher.Sandbox, client *launcher.Client, args []string) error {
	request := wire.Exec{Args: args}
	if len(args) == 0 {
		// An image may have no bash, and a SHELL that came from the host may not be there either.
		request.Args = []string{"sh", "-c", `command -v "$SHELL" >/dev/null || SHELL=sh; exec "$SHELL"`}
	}
	if t := attach.Describe(a.Streams); t != nil {
		// A full disk is a reason to want a shell, and no reason to be refused one.
		_ = client.WriteFiles(t.Files...)
		request.Env, request.Terminal = t.Env, &t.Size
	}
	process, err := client.Exec(request)
	if err != nil {
		return err
	}
	kill := func() error { return process.Signal(wire.SignalKill) }
	status, err := a.relay(attach.Relay{Process: process, Keys: process, Stop: kill})
	if errors.Is(err, attach.ErrLost) {
		return fmt.Errorf("sandbox %s ended before the command did", sandbox.Label())
	}
	return cmp.Or(err, exitWith(status))
}
