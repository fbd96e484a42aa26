// Package cli holds bromure's commands, one file each.
//
// Standard output belongs to the sandboxed command, or to the data that was asked
// for. Bromure itself speaks on standard error, a line at a time, with its name
// in front and with guest text made visible. Commands return errors; only Main
// turns them into a message and an exit status.
package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/attach"
	"bromure/cmd/internal/guestprogram"
	"bromure/cmd/internal/terminal"
	"bromure/cmd/internal/terminal/progress"
	"bromure/cmd/internal/terminal/visible"
	"bromure/launcher"
	"bromure/launcher/trace"
)

// Exit statuses. docs/reference/output.md lists them.
const (
	statusFailed    = 1
	statusUsage     = 2
	statusRunFailed = 125
)

// An exit ends the program with a status, after err's message if there is one.
type exit struct {
	status int
	err    error
}

func (e *exit) Error() string { return fmt.Sprint(e.err) }
func (e *exit) Unwrap() error { return e.err }

func exitWith(status int) error {
	if status == 0 {
		return nil
	}
	return &exit{status: status}
}

func usageError(format string, args ...any) error {
	return &exit{statusUsage, fmt.Errorf(format, args...)}
}

// An app is what the commands share.
type app struct {
	*launcher.Launcher
	terminal.Streams
	signals *attach.Signals
	// tracer is nil without --verbose.
	tracer  *tracer
	verbose bool

	mu      sync.Mutex
	display *progress.Display
}

// Main runs the command line, and returns the exit status.
func Main(args []string, streams terminal.Streams) int {
	if launcher.Probing() {
		return statusFailed
	}
	ctx, signals := attach.CatchSignals()
	a := &app{Streams: streams, signals: signals}
	args, err := a.unwrap(args)
	if err != nil {
		return a.report(ctx, err)
	}
	root := a.rootCommand()
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		a.addCompletions(root, args)
	}
	root.SetArgs(args)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && a.Launcher == nil && !errors.As(err, new(*exit)) {
		// Nothing has run, so cobra found the mistake.
		err = usageError("%s; see `%s --help`", strings.Join(strings.Fields(err.Error()), " "), command.CommandPath())
	}
	if a.tracer != nil {
		a.tracer.add("done")
	}
	a.endProgress()
	return a.report(ctx, err)
}

func (a *app) report(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	ending, chosen := errors.AsType[*exit](err)
	if !chosen {
		ending = &exit{statusFailed, err}
	}
	if caught, ok := errors.AsType[attach.Interruption](context.Cause(ctx)); ok && ending.err != nil {
		return caught.Status()
	}
	if errors.Is(err, syscall.EPIPE) {
		return attach.Interruption(syscall.SIGPIPE).Status()
	}
	if ending.err != nil {
		line := strings.ReplaceAll(ending.Error(), "\n", "; ")
		if errors.Is(err, syscall.ENOSPC) && !strings.Contains(line, "free some space") {
			line += "; a disk is full, so free some space first"
		}
		a.say("%s", line)
	}
	if errors.As(err, new(*launcher.UsageError)) {
		return statusUsage
	}
	return ending.status
}

// Commands returns the tree of commands, for the completion scripts and the manual.
func Commands() *cobra.Command { return new(app).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "bromure",
		Short: "Run a coding agent in a disposable VM, and review its work before it lands",
		Long: `Bromure runs a command in a disposable Linux VM that holds a copy of your project.
Nothing that it writes lands on your machine until you accept it.

SANDBOX is an id, the start of one, or a name. Left out, it is this project's newest.`,
		Example: `  bromure run -- claude
  bromure run -- codex exec "fix the failing test"
  bromure review`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error { return a.openFor(command) },
	}
	for _, group := range a.groups() {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "print each step with its time, the VM's command line and console, and each network decision")
	root.SetHelpCommandGroupID("Upkeep")
	root.SetCompletionCommandGroupID("Upkeep")
	return root
}

// openFor also readies the host, unless the command is one that a shell runs by itself.
func (a *app) openFor(command *cobra.Command) error {
	if a.verbose {
		a.tracer = newTracer(a.say)
		a.tracer.add(versionLine() + ": " + command.CommandPath())
		command.SetContext(trace.With(command.Context(), a.tracer.add))
	}
	if err := a.open(); err != nil {
		return err
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(command.CommandPath(), "bromure "), " ")
	if !slices.Contains([]string{cobra.ShellCompRequestCmd, "completion", "shell-init", "version", "help"}, name) {
		// Many commands need no VM, and one that does says what is missing.
		_ = a.PrepareHost()
	}
	return nil
}

func (a *app) open() (err error) {
	if a.Launcher, err = launcher.New(guestprogram.Program{}); err != nil {
		return &exit{statusFailed, err}
	}
	a.Notice = func(line string) { a.say("%s", line) }
	a.Progress = func(step string, done, total int64) {
		a.tracer.progress(step, done, total)
		a.screen().Update(step, done, total)
	}
	return nil
}

func (a *app) screen() *progress.Display {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.display == nil {
		a.display = progress.New(a.Err)
	}
	return a.display
}

// endProgress clears any bars away, before something else uses the terminal.
func (a *app) endProgress() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.display != nil {
		a.display.Close()
		a.display = nil
	}
}

func (a *app) say(format string, args ...any) {
	a.screen().Println("bromure: " + visible.String(fmt.Sprintf(format, args...)))
}

func (a *app) sayEach(lines []string) {
	for _, line := range lines {
		a.say("%s", line)
	}
}
