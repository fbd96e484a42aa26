package launcher

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"runtime/metrics"

	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/supervisor"
	"bromure/launcher/internal/vm/boot"
	"bromure/sync/mirror"
)

// What talks to a running sandbox.
type (
	// A Client is a connection to a running sandbox.
	Client = supervisor.Client
	// A Process is a command in the guest that a Client is attached to.
	Process = supervisor.Process
	// A Flag is one setting from a command line, named without its dashes.
	Flag = state.Flag
	// An Event is news of a running sandbox.
	Event = supervisor.Event
	// A CommandError says that a command could not be run at all.
	CommandError = supervisor.CommandError
)

// A Run is a command to start in a new sandbox.
type Run struct {
	Project project.Project
	Config  config.Config
	Args    []string
	Name    string
	// Terminal gives the command a PTY instead of pipes.
	Terminal *Terminal
	// Lend asks the user whether the host's credentials for these sources may
	// be used to fetch dependencies. It is nil if there is nobody to ask.
	Lend func(sources []string) (bool, error)
	// Approve asks the user about capabilities that have changed since they were
	// pinned. It is nil if there is nobody to ask.
	Approve func(CapabilityChanges) (bool, error)
	// Flags are the typed settings that Config includes, kept for a resume.
	Flags []Flag
	// Service is set if a remote client does the work.
	Service *Service
	// Detach starts the command with nobody attached.
	Detach bool
	// Keep keeps the sandbox's disk even if the project is unchanged.
	Keep bool
	// Discard says that the caller will discard the sandbox, which is then not
	// exported if the caller is still attached when the command ends.
	Discard bool

	// resumed is set when the sandbox's disk has been used before.
	resumed bool
}

// A Terminal describes the user's terminal to the guest.
type Terminal struct {
	// Size is called just before the command starts.
	Size  func() wire.Size
	Env   []string
	Files []wire.File
}

// Start runs a command in a new sandbox. The command belongs to the client: it
// is stopped if the client closes without having attached and detached. If
// Start fails, no sandbox is left.
func (l *Launcher) Start(ctx context.Context, run Run) (*Sandbox, *Client, error) {
	if err := l.checkName(run.Name); err != nil {
		return nil, nil, err
	}
	// The mirror must not freeze half of an apply.
	if err := l.FinishApply(ctx, run.Project); err != nil {
		return nil, nil, err
	}
	stored, lock, err := state.Create(l.dirs.State)
	if err != nil {
		return nil, nil, download.Explain(err, l.dirs.State)
	}
	defer lock.Close()
	if err := l.claimName(stored, run.Name); err != nil {
		return nil, nil, err
	}
	stored.Project, stored.Command = run.Project, run.Args
	stored.Flags, stored.Hide = run.Flags, run.Config.Hide
	client, err := l.launch(ctx, run, stored, lock)
	if err != nil {
		// A supervisor that got as far as the record clears up after itself.
		if stored.LogOnly() {
			_ = os.RemoveAll(stored.Dir)
		}
		return nil, nil, err
	}
	return l.wrap(stored), client, nil
}

func (l *Launcher) launch(ctx context.Context, run Run, stored *state.Sandbox, lock *state.Lock) (*Client, error) {
	if err := supervisor.CheckPorts(run.Config.Life.Publish); err != nil {
		return nil, err
	}
	if run.Keep {
		if err := stored.Keep(); err != nil {
			return nil, download.Explain(err, l.dirs.State)
		}
	}
	survey := surveyProject(run)
	kit, err := l.outfit(ctx, run, stored)
	if err != nil {
		return nil, err
	}
	options := l.bootOptions(run.Config)
	plan, err := l.prepareBeside(ctx, options, func(ctx context.Context) error {
		return l.fetchAndPinAgent(ctx, run, kit, stored, options.Arch)
	})
	if err != nil {
		return nil, err
	}
	if plan.WhyEmulated != "" {
		l.notice("running under emulation, which is slower: " + plan.WhyEmulated)
	}
	stored.Machine = state.Machine{
		Arch: plan.Shape.Arch, ImageID: plan.ImageID, Emulated: plan.Shape.Emulated,
		CPUs: plan.Shape.CPUs, Memory: plan.Shape.Memory, Disk: options.Disk,
	}
	stored.Machine.UID, stored.Machine.GID = guestUser()
	if err := l.addToolchain(ctx, run, kit, stored, plan, <-survey); err != nil {
		return nil, err
	}

	starting, err := supervisor.Spawn(stored, lock, supervisor.Launch{Dir: stored.Dir, Dirs: l.dirs, Plan: plan, Layers: kit.layerDisks, Fresh: true})
	if err != nil {
		return nil, err
	}
	if err := l.takeMirror(ctx, run, stored); err != nil {
		starting.Abort()
		return nil, err
	}
	return l.begin(ctx, starting, run, kit)
}

// begin starts the command, in a terminal of the size that the user's has by now.
func (l *Launcher) begin(ctx context.Context, starting *supervisor.Starting, run Run, kit *kit) (*Client, error) {
	if err := l.confirmCapabilities(kit); err != nil {
		starting.Abort()
		return nil, err
	}
	if run.Terminal != nil {
		kit.begin.Command.Terminal = new(run.Terminal.Size())
	}
	kit.begin.Detached, kit.begin.Discard, kit.begin.Life = run.Detach, run.Discard, run.Config.Life
	run.Service.equip(run, &kit.begin)
	kit.adoptImage()
	client, notice, err := starting.Begin(ctx, kit.begin)
	if notice != "" {
		l.notice(notice)
	}
	return client, err
}

// takeMirror freezes the project, and with that the sandbox comes to exist.
func (l *Launcher) takeMirror(ctx context.Context, run Run, stored *state.Sandbox) error {
	m, err := l.refreshMirror(ctx, run.Project, run.Config, stored.ID)
	if err != nil {
		return err
	}
	l.notice(m.Notices()...)
	for _, flag := range run.Flags {
		if flag.Name == "hide" && m.Misses(run.Project, flag.Value) {
			l.notice(fmt.Sprintf("--hide %q names nothing in the project, so it hides nothing; check its spelling", flag.Value))
		}
	}
	go returnMemory()
	if err = stored.SetMirror(m); err == nil {
		err = stored.Save()
	}
	if err != nil {
		_ = mirror.Release(m.Dir, stored.ID)
		return download.Explain(err, l.dirs.State)
	}
	return nil
}

// returnMemory gives back what a large project's listing took, which this process
// would otherwise hold for the whole run, and be slow to exit with.
func returnMemory() {
	heap := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	if metrics.Read(heap); heap[0].Value.Uint64() > 32<<20 {
		debug.FreeOSMemory()
	}
}

// prepareBeside prepares the VM while other does its own downloading.
func (l *Launcher) prepareBeside(ctx context.Context, options boot.Options, other func(context.Context) error) (boot.Plan, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		if err := other(ctx); err != nil {
			cancel(err)
		}
	}()
	plan, err := boot.Prepare(ctx, options)
	if err != nil {
		cancel(err)
	}
	<-finished
	return plan, context.Cause(ctx)
}

// guestUser is the host's user, unless that is root, which agents refuse to run as.
func guestUser() (uid, gid uint32) {
	if os.Getuid() == 0 {
		return 1000, 1000
	}
	return uint32(os.Getuid()), uint32(cmp.Or(os.Getgid(), 1000))
}

func (l *Launcher) checkName(name string) error {
	if name == "" {
		return nil
	}
	if !regexp.MustCompile(`^[\pL\pN][\pL\pN._-]{0,62}$`).MatchString(name) {
		return &UsageError{fmt.Sprintf("%q cannot be a sandbox's name; use up to 63 letters, digits, dots, dashes and underscores", name)}
	}
	sandboxes, _ := l.Sandboxes()
	for _, other := range sandboxes {
		if other.Name() == name && other.Summary().State != Decided {
			return &UsageError{fmt.Sprintf("sandbox %s has the name %s and is not decided; choose another, or run `bromure discard %[2]s`", other.ID(), name)}
		}
	}
	return nil
}

// claimName checks again, since another run may have started with the same name. If so it removes the new sandbox.
func (l *Launcher) claimName(stored *state.Sandbox, name string) error {
	if name == "" {
		return nil
	}
	rival, err := stored.Claim(name, func() error { return l.checkName(name) })
	if rival != "" {
		err = &UsageError{fmt.Sprintf("sandbox %s is starting with the name %s; choose another", rival, name)}
	}
	if err != nil {
		_ = os.RemoveAll(stored.Dir)
	}
	return err
}

// A UsageError is a mistake in what was asked for.
type UsageError struct{ Reason string }

func (e *UsageError) Error() string { return e.Reason }
