package cli

import (
	"context"

	"github.com/spf13/cobra"

	"bromure/detect/config"
	"bromure/launcher"
)

func (a *app) forkCommand() *cobra.Command {
	var options runOptions
	var from string
	command := &cobra.Command{
		Use:   "fork [flags] [SANDBOX] [-- COMMAND...]",
		Short: "Start a new sandbox from another's files, tools and conversation",
		Long: `Start a new sandbox from a copy of another, as it is now or as it was at a
checkpoint. The other may be running, and is left as it is.

Without COMMAND, the same command runs. The ending and the exit status are as for run.`,
		Example:               "  bromure fork --name second\n  bromure fork --from 2 --detach -- codex exec \"try another way\"",
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			named, args, err := splitAtDash(command, args)
			if err != nil {
				return err
			}
			if err := options.checkForOldDisk(); err != nil {
				return err
			}
			parent, err := a.sandbox(command.Context(), named, choice{prefer: undecided, careful: true, lands: true, orElse: hasDisk})
			if err != nil {
				return ownFailure(err)
			}
			return ownFailure(a.fork(command.Context(), parent, from, options, args))
		},
	}
	command.Flags().StringVar(&options.name, "name", "", "call the new sandbox `NAME`")
	command.Flags().StringVar(&from, "from", "", "start from `CHECKPOINT`, a number or a name, instead of from now")
	options.addResumeFlags(command)
	return command
}

func (a *app) fork(ctx context.Context, parent *launcher.Sandbox, from string, options runOptions, args []string) error {
	how, err := a.resumption(parent, options, args)
	if err != nil {
		return err
	}
	// The parent may be using its published ports, so only those typed now count.
	var typed config.Config
	if err := options.settings.applyTo(&typed); err != nil {
		return err
	}
	how.Config.Life.Publish = typed.Life.Publish
	var sandbox *launcher.Sandbox
	var client *launcher.Client
	err = a.asking(ctx, parent.Origin(), func() (err error) {
		sandbox, client, err = parent.Fork(ctx, from, how)
		return err
	})
	if err != nil {
		return err
	}
	a.say("sandbox %s is a fork of %s", sandbox.Label(), parent.Label())
	return a.stayWith(ctx, sandbox, client, how.Config, options)
}
