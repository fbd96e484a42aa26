package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/guest/wire"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/supervisor"
	"bromure/sync/mirror"
)

// A Resumption is a Run in a sandbox that has run before. Its Project and Name
// are the sandbox's own, and without Args it runs the sandbox's own command.
type Resumption struct {
	Run
	// Prompt is the next thing to say to the sandbox's own agent.
	Prompt string
	// Fresh starts a new conversation instead of continuing the latest.
	Fresh bool
	// AsIs leaves out what has changed on the host since.
	AsIs bool
}

// Settings returns the project's present config with the sandbox's own flags.
func (s *Sandbox) Settings() (config.Config, error) {
	settings, err := s.launcher.Config(s.Project())
	for _, flag := range s.stored.Flags {
		if err == nil {
			err = settings.Set(flag.Name, flag.Value)
		}
	}
	return settings, err
}

// Served names the protocol of the remote client that it was made for, if it has no command of its own.
func (s *Sandbox) Served() string {
	if command := s.stored.Command; len(command) == 2 && command[0] == wire.HoldCommand {
		return command[1]
	}
	return ""
}

// HasAgent reports whether its command is an agent, and so can be given a Prompt.
func (s *Sandbox) HasAgent() bool {
	_, found := s.promptable()
	return found
}

// TakesTyping reports whether its latest run is of its agent, on the agent's own
// screen. Anything else would lose a typed prompt or, being a shell, run it.
func (s *Sandbox) TakesTyping() bool {
	profile, found := s.promptable()
	return found && !s.stored.Aside && profile.Resume.Interactive(profile.CommandLine, s.stored.Command[1:])
}

func (s *Sandbox) promptable() (agent.Profile, bool) {
	command := s.stored.Command
	if len(command) == 0 {
		return agent.Profile{}, false
	}
	profile, found := agent.Find(agent.Profiles(), command[0])
	return profile, found && len(profile.Resume.Args) > 0 && !profile.CommandLine.Manages(command[1:])
}

// Resume starts a command on a stopped sandbox's files and tools, as Start does
// on new ones. If it fails, the sandbox is as it was.
func (s *Sandbox) Resume(ctx context.Context, how Resumption) (*Client, error) {
	lock, err := s.acquireStopped(ctx)
	if errors.Is(err, errRunning) {
		return nil, fmt.Errorf("sandbox %s is running; `bromure attach %[1]s` returns to it, and `bromure exec` runs another command in it", s.Label())
	}
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return s.resume(ctx, how, lock)
}

var errRunning = errors.New("the sandbox is running")

// acquireStopped waits out a rescue, or a supervisor that is clearing up.
func (s *Sandbox) acquireStopped(ctx context.Context) (*state.Lock, error) {
	for {
		if client, err := supervisor.Connect(s.stored.Socket()); err == nil {
			client.Close()
			return nil, errRunning
		}
		briefly, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		lock, err := s.stored.Acquire(briefly)
		cancel()
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return lock, err
		}
	}
}

func (s *Sandbox) checkDisk() error {
	if _, err := os.Stat(s.stored.Disk()); s.LogOnly() || errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("sandbox %s changed nothing, so only its log was kept; `bromure run` starts another", s.Label())
	}
	return nil
}

// checkResumption refuses what the sandbox cannot do as asked.
func (s *Sandbox) checkResumption(how Resumption) error {
	if client := s.Served(); client != "" && len(how.Args) == 0 {
		return &UsageError{fmt.Sprintf("sandbox %s served an %s client, and has no command of its own; name one after --, as in `-- sh`", s.Label(), client)}
	}
	return s.checkHide(how.Run)
}

func (s *Sandbox) resume(ctx context.Context, how Resumption, lock *state.Lock) (*Client, error) {
	l, run := s.launcher, how.Run
	if err := errors.Join(s.checkDisk(), supervisor.CheckPorts(run.Config.Life.Publish)); err != nil {
		return nil, err
	}
	if err := s.checkResumption(how); err != nil {
		return nil, err
	}
	// The supervisor saves next, and puts the old record back if nothing runs.
	next := *s.stored
	next.Flags = slices.Concat(slices.DeleteFunc(slices.Clone(next.Flags), func(f Flag) bool { return slices.Contains(run.Flags, f) }), run.Flags)
	next.Ended, next.Status, next.StoppedBy, next.Exported, next.Problem = time.Time{}, nil, "", false, ""
	next.Ran = nil
	run.Project, run.Args, run.resumed = next.Project, s.nextArgs(how), true
	if _, isAgent := agent.Find(agent.Configured(run.Config), run.Args[0]); isAgent && len(how.Args) > 0 {
		next.Command = how.Args
	}
	next.Aside = len(how.Args) > 0 && !slices.Equal(how.Args, next.Command)
	kit, err := l.outfit(ctx, run, &next)
	if err != nil {
		return nil, err
	}
	l.mountPinned(kit, &next, next.Agent == s.stored.Agent && !run.Service.bringsTool())
	options := s.sameMachine(run.Config)
	plan, err := l.prepareBeside(ctx, options, func(ctx context.Context) error { return l.fetchAndPinAgent(ctx, run, kit, &next, options.Arch) })
	if err != nil {
		return nil, err
	}
	next.Machine.ImageID, next.Machine.Emulated = plan.ImageID, plan.Shape.Emulated
	next.Machine.CPUs, next.Machine.Memory = plan.Shape.CPUs, plan.Shape.Memory
	if !how.AsIs {
		now, release, err := s.mirrorNow(ctx, run.Config)
		if err != nil {
			return nil, fmt.Errorf("%w; --as-is resumes without your changes since", err)
		}
		defer release()
		kit.begin.Intake = now
	}
	starting, err := supervisor.Spawn(s.stored, lock, supervisor.Launch{Dir: next.Dir, Dirs: l.dirs, Plan: plan, Layers: kit.layerDisks})
	if err != nil {
		return nil, err
	}
	kit.begin.Resumed = &next.Record
	return l.begin(ctx, starting, run, kit)
}

// nextArgs has an agent continue its conversation, if it is the one that held it.
func (s *Sandbox) nextArgs(how Resumption) []string {
	args := how.Args
	if len(args) == 0 {
		args = s.stored.Command
	}
	profile, isAgent := agent.Find(agent.Configured(how.Config), args[0])
	switch {
	case !isAgent || how.Fresh || profile.Name != s.stored.Agent:
		return args
	case len(how.Args) == 0:
		return append([]string{args[0]}, profile.Resume.Again(profile.CommandLine, args[1:], how.Prompt)...)
	}
	return append([]string{args[0]}, profile.Resume.Continuing(profile.CommandLine, args[1:])...)
}

// mirrorNow freezes the project as it is now, until release is called.
func (s *Sandbox) mirrorNow(ctx context.Context, settings config.Config) (dir string, release func(), err error) {
	l := s.launcher
	if err := l.FinishApply(ctx, s.Project()); err != nil {
		return "", nil, err
	}
	pin := fmt.Sprintf("%s-%d", s.ID(), os.Getpid())
	// Patterns are also read from the folder that the sandbox started in.
	p := s.Project()
	p.Cwd, settings.Hide = p.Root+strings.TrimPrefix(s.stored.Project.Cwd, s.stored.Project.Root), s.hiding(settings.Hide)
	now, err := l.refreshMirror(ctx, p, settings, pin)
	if err != nil {
		return "", nil, err
	}
	return now.Dir, func() { _ = mirror.Release(now.Dir, pin) }, nil
}

// SendEdits merges what has changed on the host into a running sandbox, and
// returns a line that says how that went.
func (s *Sandbox) SendEdits(ctx context.Context) (string, error) {
	client, err := s.Connect(ctx)
	if err != nil {
		return "", err
	}
	defer client.Close()
	settings, err := s.Settings()
	if err != nil {
		return "", err
	}
	now, release, err := s.mirrorNow(ctx, settings)
	if err != nil {
		return "", err
	}
	// Not interrupted: the supervisor reads the mirror until it has answered.
	defer release()
	if err := s.checkEdits(settings, now); err != nil {
		return "", err
	}
	said, err := client.TakeIn(now)
	if said == "" {
		said = "the sandbox already has all your changes"
	}
	return said, err
}
