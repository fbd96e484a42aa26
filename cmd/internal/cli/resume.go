package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"bromure/cmd/internal/review"
	"bromure/detect/config"
	"bromure/launcher"
)

func (a *app) resumeCommand() *cobra.Command {
	var options runOptions
	command := &cobra.Command{
		Use:   "resume [flags] [SANDBOX] [-- COMMAND...]",
		Short: "Start a stopped sandbox again, on the same files and tools",
		Long: `Start a stopped sandbox's command again, or another command, on the same files and
installed tools. An agent continues its conversation.

What you have changed in the project since is merged in first. The flags of the
sandbox's earlier runs still hold. The ending and the exit status are as for run.`,
		Example:               "  bromure resume\n  bromure resume -- bash\n  bromure resume fix-login -- claude -p \"now add a test\"",
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			named, args, err := splitAtDash(command, args)
			if err != nil {
				return err
			}
			if err := options.checkForOldDisk(); err != nil {
				return err
			}
			sandbox, err := a.sandbox(command.Context(), named, choice{prefer: resumable, careful: true, lands: true, orElse: hasDisk})
			if err != nil {
				return ownFailure(err)
			}
			return ownFailure(a.resume(command.Context(), sandbox, options, args))
		},
	}
	command.Flags().BoolVar(&options.asIs, "as-is", false, "leave out what you have changed in the project since")
	options.addResumeFlags(command)
	return command
}

func resumable(sandbox *launcher.Sandbox) bool { return undecided(sandbox) && !running(sandbox) }
func hasDisk(sandbox *launcher.Sandbox) bool   { return !sandbox.LogOnly() }

func (o *runOptions) addResumeFlags(command *cobra.Command) {
	command.Flags().BoolVar(&o.fresh, "fresh", false, "start the agent as typed, without continuing its conversation")
	o.addFlags(command)
	command.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = lifelong(flag.Name) })
}

func lifelong(flag string) bool {
	key, _ := config.KeyOf(flag)
	return key.Lifelong
}

func (o *runOptions) checkForOldDisk() error {
	for _, flag := range o.settings.given {
		if lifelong(flag.Name) {
			return usageError("a sandbox keeps the disk and the tools that it began with; leave out --%s, or start a new run", flag.Name)
		}
	}
	return o.check()
}

func (a *app) resumption(sandbox *launcher.Sandbox, options runOptions, args []string) (launcher.Resumption, error) {
	settings, err := sandbox.Settings()
	if err == nil {
		err = options.settings.applyTo(&settings)
	}
	request := a.request(sandbox.Project(), settings, options, args)
	return launcher.Resumption{Request: request, Prompt: options.feedback, Fresh: options.fresh, AsIs: options.asIs}, err
}

func (a *app) resume(ctx context.Context, sandbox *launcher.Sandbox, options runOptions, args []string) error {
	how, err := a.resumption(sandbox, options, args)
	if err != nil {
		return err
	}
	var client *launcher.Client
	err = a.asking(ctx, sandbox.Origin(), func() (err error) {
		client, err = sandbox.Resume(ctx, how)
		return err
	})
	if err != nil {
		return err
	}
	if options.feedback != "" {
		if err := review.Delivered(sandbox.FeedbackFile()); err != nil {
			a.say("the next review cannot mark what is new: %v", err)
		}
	}
	return a.stayWith(ctx, sandbox, client, how.Config, options)
}
