package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/terminal"
	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/guest/wire"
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
	command.Flags().StringVar(&options.name, "name", "", "call the sandbox `NAME`")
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
	sandbox, client, err := a.Start(ctx, a.describeRun(ctx, p, settings, options, args))
	if err != nil {
		return err
	}
	sayPending()
	return a.accompany(ctx, sandbox, client, settings, options)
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
		// A later value takes the place of these, which do not add up.
		single := slices.Contains([]string{"net", "cpus", "memory", "timeout", "idle", "checkpoint", "budget", "accel"}, flag.Name)
		if slices.Contains(given, flag) || single && slices.ContainsFunc(slices.Concat(earlier[i+1:], given), func(f launcher.Flag) bool { return f.Name == flag.Name }) {
			continue
		}
		if flag.Name == "env" {
			flag.Value, _, _ = strings.Cut(flag.Value, "=") // the value may be a secret
		}
		words = append(words, "--"+flag.Name, flag.Value)
	}
	return strings.Join(words, " ")
}

func (a *app) describeRun(ctx context.Context, p project.Project, settings config.Config, options runOptions, args []string) launcher.Run {
	return launcher.Run{
		Project: p, Config: settings, Flags: options.settings.given, Args: args, Name: options.name, Detach: options.detach,
		Keep: options.ending.keep, Discard: options.ending.discard,
		Terminal: guestTerminal(), Lend: a.lender(ctx), Approve: a.approver(ctx),
	}
}

// accompany sees a command that has just started to its end, unless it is detached.
func (a *app) accompany(ctx context.Context, sandbox *launcher.Sandbox, client *launcher.Client, settings config.Config, options runOptions) error {
	defer client.Close()
	for _, forward := range settings.Life.Publish {
		a.sayPublished(forward)
	}
	if options.detach {
		a.sayDetached(sandbox)
		_, err := fmt.Println(sandbox.ID())
		return err
	}
	return a.followAndConclude(ctx, &attachment{app: a, sandbox: sandbox, client: client}, options.ending)
}

// onTerminal reports whether a command should be given a PTY.
func onTerminal() bool {
	return terminal.IsTerminal(os.Stdin) && terminal.IsTerminal(os.Stdout)
}

func guestTerminal() *launcher.Terminal {
	if !onTerminal() {
		return nil
	}
	described := terminal.ForGuest(os.Getenv)
	t := &launcher.Terminal{Env: described.Env, Size: func() wire.Size { return wireSize(terminal.SizeOf(os.Stdout)) }}
	if len(described.Terminfo) > 0 {
		t.Files = []wire.File{{Path: described.TerminfoPath, Content: described.Terminfo, Root: true}}
	}
	return t
}

func (a *app) lender(ctx context.Context) func([]string) (bool, error) {
	if !interactive() {
		return nil
	}
	return func(sources []string) (bool, error) {
		a.say("this machine has credentials for %s", strings.Join(sources, ", "))
		return a.confirm(ctx, "let sandboxes of this repository fetch from there? It is read-only, and the credentials stay on the host.")
	}
}

// settingFlags are the flags that override the config, in the order given.
type settingFlags struct {
	given []launcher.Flag
}

func (s *settingFlags) addFlags(command *cobra.Command) {
	for _, flag := range [][2]string{
		{"net", "what the VM may reach, as a `PRESET`: none, agent, default or open"},
		{"allow", "also allow `HOST[:PORT]`, which may be a wildcard or a CIDR range"},
		{"allow-read", "allow only downloads from `HOST[:PORT]`"},
		{"deny", "refuse `HOST[:PORT]`, whatever else allows it"},
		{"secret", "lend a variable to one host and keep it out of the VM, as `NAME@HOST[:PORT]`"},
		{"env", "set `NAME[=VALUE]` in the VM; without a value, take the host's"},
		{"include", "mirror what matches `PATTERN`, though it would be left out"},
		{"hide", "keep what matches `PATTERN` from the VM"},
		{"capabilities", "share the skills or plugins in `DIR` with the agent, read-only"},
		{"bridge", "run the agent's MCP server `NAME` on the host, outside the VM and the review"},
		{"publish", "show the guest's port on the host's loopback, as `[HOSTPORT:]PORT`"},
		{"host-port", "show the host's port on the guest's localhost, as `[HOSTPORT:]PORT`"},
		{"toolchain", "provide the project's languages and dependencies by `MODE`: auto, off or rebuild"},
		{"image", "take the OCI image `REF` as the root, from a registry or an archive"},
		{"cpus", "give the VM `N` processors (default: the host's, up to 8)"},
		{"memory", "give the VM `SIZE` of memory (default 4G, or half of the host's)"},
		{"disk", "let the sandbox's disk grow to `SIZE` (default 32G)"},
		{"timeout", "stop the command after `DURATION`, and keep its work"},
		{"idle", "when detached, stop after `DURATION` of doing nothing (default 2h)"},
		{"checkpoint", "save a checkpoint every `DURATION`"},
		{"budget", "refuse model calls past `AMOUNT`, such as $5 or 2M tokens"},
		{"accel", "run the VM by `MODE`: auto, kvm or tcg (emulation)"},
	} {
		s.add(command, flag[0], flag[1])
	}
}

func (s *settingFlags) add(command *cobra.Command, name, usage string) {
	command.Flags().Func(name, usage, func(value string) (err error) {
		// A resume may be asked for from another folder.
		if name == "capabilities" && value != "" && !strings.HasPrefix(value, "~/") {
			value, err = filepath.Abs(value)
		}
		if _, missing := os.Lstat(value); name == "include" && missing == nil && strings.Contains(strings.TrimSuffix(value, "/"), "/") {
			here, _ := os.Getwd()
			if here, _ = filepath.EvalSymlinks(here); !filepath.IsAbs(value) {
				value = filepath.Join(here, value)
			}
		}
		s.given = append(s.given, launcher.Flag{Name: name, Value: value})
		return err
	})
}

func (s *settingFlags) applyTo(settings *config.Config) error {
	for _, flag := range s.given {
		if err := settings.Set(flag.Name, flag.Value); err != nil {
			return &exit{statusUsage, err}
		}
	}
	return nil
}
