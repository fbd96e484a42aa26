package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/attach"
	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/launcher"
)

// runOptions are those of run, which resume and fork share.
type runOptions struct {
	name     string
	detach   bool
	ending   ending
	settings settingFlags
	// These are for a sandbox that has run before.
	fresh, asIs bool
	feedback    string
}

func (o *runOptions) addFlags(command *cobra.Command) {
	command.Flags().SortFlags = false
	o.ending.addFlags(command)
	command.Flags().BoolVarP(&o.detach, "detach", "d", false, "leave the command running in the background, and print the sandbox's id")
	o.settings.addFlags(command)
}

func (o *runOptions) check() error {
	if o.detach && o.ending != (ending{}) && !o.ending.keep {
		return usageError("a detached sandbox keeps its changes; leave out --apply and --discard, and decide when it has ended")
	}
	return o.ending.check()
}

func (a *app) runCommand() *cobra.Command {
	var options runOptions
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command in a new sandbox, then review its changes",
		Long: `Run a command in a new VM that holds a copy of this project.

While it runs, Ctrl-] opens the review over it, and Ctrl-\ detaches.

With a terminal, the run ends in the review. Without one, the changes are kept
for "bromure review", "bromure diff" and "bromure apply".

The exit status is the command's, 125 if bromure itself failed, 126 or 127 if the
command could not run, and 1 if --apply left something out.`,
		Example: `  bromure run -- claude
  bromure run --allow api.example.com --secret TOKEN@api.example.com -- codex
  bromure run --apply -- npm update`,
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			return ownFailure(a.run(command.Context(), options, args))
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().StringVar(&options.name, "name", "", "call the sandbox `NAME`: up to 63 letters, digits, dots, dashes and underscores")
	options.addFlags(command)
	return command
}

// ownFailure gives bromure's failures a status that commands do not use.
func ownFailure(err error) error {
	if unrunnable, ok := errors.AsType[*launcher.CommandError](err); ok {
		hint := "make it executable, or name its interpreter"
		if unrunnable.Status == 127 {
			hint = "the VM has only its own programs, so install it there first (sudo apt-get install) or check the spelling"
		}
		return &exit{unrunnable.Status, fmt.Errorf("%w; %s", err, hint)}
	}
	if err != nil && !errors.As(err, new(*exit)) {
		return &exit{statusRunFailed, err}
	}
	return err
}

func (a *app) run(ctx context.Context, options runOptions, args []string) error {
	if len(args) == 0 {
		return usageError("there is no command to run; try `bromure run -- claude`")
	}
	if err := options.check(); err != nil {
		return err
	}
	p, err := a.project()
	if err != nil {
		return err
	}
	settings, err := a.Config(p)
	if err != nil {
		return err
	}
	if err := options.settings.applyTo(&settings); err != nil {
		return err
	}
	if sandbox := a.Continued(p, settings, args); sandbox != nil {
		return a.continueIn(ctx, sandbox, options, args)
	}
	sayPending := a.lookForPending(p)
	var sandbox *launcher.Sandbox
	var client *launcher.Client
	err = a.asking(ctx, p, func() (err error) {
		sandbox, client, err = a.Start(ctx, a.request(p, settings, options, args))
		return err
	})
	if err != nil {
		return err
	}
	sayPending()
	return a.stayWith(ctx, sandbox, client, settings, options)
}

// continueIn resumes the sandbox of the conversation that a run asks for.
func (a *app) continueIn(ctx context.Context, sandbox *launcher.Sandbox, options runOptions, args []string) error {
	label, earlier := sandbox.Label(), sandbox.Flags()
	if running(sandbox) {
		return fmt.Errorf("that conversation is running in sandbox %s; `bromure attach %[1]s` returns to it, and `bromure stop %[1]s` ends it", label)
	}
	// These would land or lose work that this run did not do, and nobody has reviewed.
	if options.ending.apply || options.ending.discard {
		return usageError("that conversation's earlier work is pending in sandbox %s; leave out --apply and --discard, or give them to `bromure resume %[1]s` to include that work", label)
	}
	// The flags of the first run, typed again, ask for nothing new.
	added := options
	added.settings.given = slices.DeleteFunc(slices.Clone(options.settings.given), func(f launcher.Flag) bool { return slices.Contains(earlier, f) })
	if err := added.checkForOldDisk(); err != nil {
		return usageError("that conversation's work is pending in sandbox %s, and %v", label, err)
	}
	notice := fmt.Sprintf("that conversation's work is pending in sandbox %s, so it is resumed", label)
	if options.name != "" && options.name != sandbox.Name() {
		notice += " under that name"
	}
	if inherited := describeInherited(earlier, options.settings.given); inherited != "" {
		notice += ", still with " + inherited
	}
	a.say("%s", notice)
	return a.resume(ctx, sandbox, options, args)
}

// describeInherited names the earlier flags that were not typed again.
func describeInherited(earlier, given []launcher.Flag) string {
	var words []string
	for i, flag := range earlier {
		key, _ := config.KeyOf(flag.Name)
		setAgain := slices.ContainsFunc(slices.Concat(earlier[i+1:], given), func(f launcher.Flag) bool { return f.Name == flag.Name })
		if slices.Contains(given, flag) || setAgain && !key.AddsUp() {
			continue
		}
		if flag.Name == "env" {
			flag.Value, _, _ = strings.Cut(flag.Value, "=") // the value may be a secret
		}
		words = append(words, "--"+flag.Name, flag.Value)
	}
	return strings.Join(words, " ")
}

func (a *app) request(p project.Project, settings config.Config, options runOptions, args []string) launcher.Request {
	return launcher.Request{
		Project: p, Config: settings, Flags: options.settings.given, Args: args, Name: options.name, Detach: options.detach,
		Keep: options.ending.keep, Discard: options.ending.discard,
		Terminal: attach.Describe(a.Streams), CanAsk: a.CanAsk(),
	}
}

// stayWith sees a command that has just started to its end, unless it is detached.
func (a *app) stayWith(ctx context.Context, sandbox *launcher.Sandbox, client *launcher.Client, settings config.Config, options runOptions) error {
	defer client.Close()
	for _, forward := range settings.Life.Publish {
		a.sayPublished(forward)
	}
	if options.detach {
		a.sayDetached(sandbox)
		_, err := fmt.Fprintln(a.Out, sandbox.ID())
		return err
	}
	return a.followAndConclude(ctx, &attachment{app: a, sandbox: sandbox, client: client}, options.ending)
}
