package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/guest/wire"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/supervisor"
)

// A Resumption is a Request in a sandbox that has run before. Its Project and Name
// are the sandbox's own, and without Args it runs the sandbox's own command.
type Resumption struct {
	Request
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
	if err := s.checkDisk(); err != nil {
		return nil, err
	}
	request, checked, err := s.checkResumption(how)
	if err != nil {
		return nil, err
	}
	return s.resume(ctx, lock, how, request, checked)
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

// checkResumption refuses what the sandbox cannot do as asked, and otherwise returns the whole request.
func (s *Sandbox) checkResumption(how Resumption) (Request, approvedStart, error) {
	if client := s.Served(); client != "" && len(how.Args) == 0 {
		return Request{}, approvedStart{}, &UsageError{fmt.Sprintf("sandbox %s served an %s client, and has no command of its own; name one after --, as in `-- sh`", s.Label(), client)}
	}
	if err := s.checkHide(how.Request); err != nil {
		return Request{}, approvedStart{}, err
	}
	request := how.Request
	request.Project, request.Args = s.stored.Project, s.nextArgs(how)
	request.Config.Hide = s.hiding(request.Config.Hide)
	checked, err := s.launcher.checkApprovals(request)
	return request, checked, err
}

func (s *Sandbox) resume(ctx context.Context, lock *state.Lock, how Resumption, request Request, checked approvedStart) (*Client, error) {
	// The supervisor saves next, and puts the old record back if nothing runs.
	next := *s.stored
	next.Reopen(how.Flags)
	if len(how.Args) > 0 && request.Profile() != nil {
		next.Command = how.Args
	}
	next.Aside = len(how.Args) > 0 && !slices.Equal(how.Args, next.Command)
	return s.start(ctx, lock, s.launcher.planInput(request, checked, next, s.sameMachine(request.Config)), how.AsIs)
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
