package launcher

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/supervisor"
	"bromure/launcher/internal/supervisor/export"
	"bromure/launcher/internal/vm/boot"
	"bromure/launcher/netlog"
	"bromure/sync/apply"
)

// A State is where a sandbox is in its life.
type State string

// The states. Only a decided sandbox is ever cleaned up.
const (
	Running State = "running"
	// Interrupted work is on the sandbox's disk, and has yet to be read from it.
	Interrupted State = "interrupted"
	Pending     State = "pending"
	Decided     State = "decided"
)

// A Sandbox is one run with its state on disk.
type Sandbox struct {
	launcher *Launcher
	stored   *state.Sandbox
	held     *state.Lock
	// movedFrom is its stored project, while it has another only in memory.
	movedFrom *project.Project
}

func (l *Launcher) wrap(stored *state.Sandbox) *Sandbox { return &Sandbox{launcher: l, stored: stored} }

// Sandboxes lists all sandboxes, newest first, with an error for each that cannot be read.
func (l *Launcher) Sandboxes() (sandboxes []*Sandbox, unreadable []error) {
	all, unreadable := state.List(l.dirs.State)
	for _, stored := range all {
		sandboxes = append(sandboxes, l.wrap(stored))
	}
	return sandboxes, unreadable
}

// ID is unique among the user's sandboxes.
func (s *Sandbox) ID() string { return s.stored.ID }

// Name is what the user called it, if anything.
func (s *Sandbox) Name() string { return s.stored.Name }

// Label is its name, or else its id.
func (s *Sandbox) Label() string { return s.stored.Label() }

// Project is where its changes belong.
func (s *Sandbox) Project() project.Project { return s.stored.Destination() }

// Origin is the project as its guest has it, and so whose approvals a resume needs. It differs after a move.
func (s *Sandbox) Origin() project.Project { return s.stored.Project }

// LogOnly reports whether it changed nothing, and so has kept only its log.
func (s *Sandbox) LogOnly() bool { return s.stored.LogOnly() }

// Hold keeps the sandbox from being cleaned up, for as long as s is in use.
func (s *Sandbox) Hold() (err error) {
	if s.held == nil {
		s.held, err = s.stored.Hold()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("sandbox %s has just been removed; `bromure ls` lists the others", s.Label())
	}
	return err
}

// Usage is the disk space that it takes, apart from its mirror, image and layers.
func (s *Sandbox) Usage() int64 { return s.stored.Usage() }

// LastOutput is the last output of a command that ended while detached.
func (s *Sandbox) LastOutput() []wire.Frame { return supervisor.LastOutput(s.stored) }

// A Summary describes a sandbox at one moment.
type Summary struct {
	State State
	// Command is empty for a sandbox that has Served a remote client instead.
	Command        []string
	Served         string
	Created, Ended time.Time
	// Ran is the time that its commands have run in all, if that is known.
	Ran *time.Duration
	// Status is the command's, if it is known.
	Status *int
	// StoppedBy is "stop", "pause", "timeout" or "idle" if the command did not end by itself.
	StoppedBy string
	// Parent is the id of the sandbox that it was forked from.
	Parent string
	// Files, Commits and Tags are the pending work. Ignored counts rows of ignored
	// output, and Never those that cannot be applied.
	Files, Commits, Tags, Ignored, Never int
	// Problems are failures of the run or its export. They can hold guest text.
	Problems []string
	// Failure is the run's own among them, with its kind.
	Failure error
}

// Summary reads the sandbox's present state. If its record has gone, the one last read stands in.
func (s *Sandbox) Summary() Summary {
	_ = s.stored.Reload()
	busy := s.stored.Ended.IsZero() && s.stored.Busy()
	if s.stored.Ended.IsZero() && !busy {
		// A supervisor may have saved its record and let go since we looked.
		_ = s.stored.Reload()
	}
	stored := s.stored
	pending, err := stored.Pending()
	summary := Summary{
		State: Decided, Command: stored.Command, Created: stored.Created, Ended: stored.Ended, Status: stored.Status,
		Files: pending.Work, Commits: pending.Commits, Tags: pending.Tags, Ignored: pending.Ignored, Never: pending.Never, Problems: pending.Problems,
		StoppedBy: stored.StoppedBy, Parent: stored.Parent, Ran: stored.Ran,
	}
	if summary.Served = s.Served(); summary.Served != "" {
		summary.Command = []string{}
	}
	if stored.Problem != "" {
		summary.Problems = append(summary.Problems, stored.Problem)
		summary.Failure = &supervisor.Failure{Text: stored.Problem, Kind: stored.ProblemKind}
	}
	if err != nil {
		summary.Problems = append(summary.Problems, err.Error())
	}
	switch {
	case busy && stored.Ended.IsZero():
		summary.State = Running
	case !stored.Exported:
		summary.State = Interrupted
	case err != nil || pending.HasWork():
		summary.State = Pending
	}
	return summary
}

// Discarded reports whether another command has stopped the sandbox to remove it.
func (s *Sandbox) Discarded() bool {
	return errors.Is(s.stored.Reload(), fs.ErrNotExist) || s.stored.StoppedBy == supervisor.ByDiscard
}

// ErrNoFolder means that the guest lacks the folder in which a command was to start.
var ErrNoFolder = supervisor.ErrNoFolder

// ErrNotRunning means that a sandbox has no VM to talk to.
var ErrNotRunning = errors.New("the sandbox is not running")

// Connect reaches a running sandbox, waiting if it is still starting.
func (s *Sandbox) Connect(ctx context.Context) (*Client, error) {
	for {
		client, err := supervisor.Connect(s.stored.Socket())
		if err == nil {
			return client, nil
		}
		if !s.stored.Busy() || s.stored.Reload() != nil || !s.stored.Ended.IsZero() {
			return nil, ErrNotRunning
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Refresh brings the stored changes up to date: from the running VM, or, after a
// crash or damage to the store, from the sandbox's disk. It also fetches the content of the ignored
// folders that are named. If that fails but an earlier export stands, it says so
// in a notice and makes do with that.
func (s *Sandbox) Refresh(ctx context.Context, fetch ...string) error {
	s.launcher.notice(s.stored.Damage()...)
	err := s.refresh(ctx, fetch)
	if err == nil || ctx.Err() != nil || len(fetch) > 0 {
		return err
	}
	way := "resume"
	if s.Summary().State == Running {
		way = "exec"
	}
	err = fmt.Errorf("%w; `bromure %s %s -- sh` opens a shell on its files", err, way, s.Label())
	if earlier, unreadable := s.stored.Pending(); unreadable != nil || earlier.Empty() || s.launcher.Notice == nil {
		return err
	}
	s.launcher.notice(err.Error(), "going on with its changes as they were last stored, which may lack the latest")
	return nil
}

func (s *Sandbox) refresh(ctx context.Context, fetch []string) error {
	if client, err := s.Connect(ctx); err == nil {
		stop := context.AfterFunc(ctx, func() { client.Close() })
		err = client.Export(fetch...)
		stop()
		client.Close()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !errors.Is(err, supervisor.ErrGone) {
			return errors.Join(err, s.stored.Reload())
		}
	}
	upToDate := func() bool { return s.stored.Exported && len(fetch) == 0 && !s.stored.Incomplete(ctx) }
	if err := s.stored.Reload(); err != nil || upToDate() {
		return err
	}
	lock, err := s.stored.Acquire(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if upToDate() {
		return nil
	}
	if s.stored.Exported && len(fetch) == 0 {
		s.launcher.notice("some of what is stored for sandbox " + s.Label() + " is damaged, so it is read from the sandbox's disk again")
	}
	if err := s.rescue(ctx, fetch); err != nil {
		return fmt.Errorf("read the disk of sandbox %s, which is kept: %w", s.Label(), err)
	}
	return nil
}

// Stop ends the command, and returns once its changes are stored.
func (s *Sandbox) Stop(ctx context.Context) error {
	client, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	// If these fail, the supervisor has ended by itself.
	if events, err := client.Watch(); err == nil && client.Park() == nil {
		for range events {
			continue
		}
	}
	return context.Cause(ctx)
}

// sameMachine asks for a VM that the sandbox's disk fits.
func (s *Sandbox) sameMachine(settings config.Config) boot.Options {
	machine := s.stored.Machine
	options := s.launcher.bootOptions(settings)
	options.Arch, options.ImageID, options.Disk = machine.Arch, machine.ImageID, machine.Disk
	return options
}

func (s *Sandbox) rescue(ctx context.Context, fetch []string) error {
	// A start that was killed before it had made the disk has run nothing.
	if _, err := os.Stat(s.stored.Disk()); !errors.Is(err, fs.ErrNotExist) || s.stored.Exported {
		if err := s.exportFromDisk(ctx, fetch); err != nil {
			return err
		}
	}
	s.stored.Exported, s.stored.Problem, s.stored.ProblemKind = true, "", ""
	if s.stored.Ended.IsZero() {
		s.stored.Ended = time.Now()
	}
	return s.stored.Save()
}

func (s *Sandbox) exportFromDisk(ctx context.Context, fetch []string) error {
	l, machine := s.launcher, s.stored.Machine
	options := s.sameMachine(config.Config{CPUs: machine.CPUs, Memory: config.Size(machine.Memory)})
	if machine.Emulated {
		options.Accel = config.AccelTCG
	}
	template, err := boot.Prepare(ctx, options)
	if err != nil {
		return err
	}
	defer l.step("reading the sandbox's disk")()
	return export.Rescue(ctx, template, s.stored, fetch)
}

// Log totals the sandbox's hosts, secrets and tokens.
func (s *Sandbox) Log() (netlog.Summary, error) { return netlog.Read(s.stored.Dir) }

// Discard stops the sandbox if it is running, and deletes it with all its work.
func (s *Sandbox) Discard(ctx context.Context) error {
	if client, err := s.Connect(ctx); err == nil {
		_ = client.Abandon() // if this fails, it has ended by itself
		client.Close()
	}
	lock, err := s.stored.Acquire(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	// An unfinished apply still needs this sandbox's content.
	if err := s.launcher.FinishApply(ctx, s.Project()); err != nil {
		return err
	}
	return s.stored.Remove()
}

func (l *Launcher) applyDir() string { return state.ApplyDir(l.dirs.State) }

// FinishApply completes or rolls back an apply to the project that was cut short.
func (l *Launcher) FinishApply(ctx context.Context, p project.Project) error {
	notices, err := apply.Recover(ctx, l.applyDir(), p.Root)
	l.notice(notices...)
	return err
}

// Reporting returns the same sandbox with its progress sent elsewhere.
func (s *Sandbox) Reporting(progress func(step string, done, total int64)) *Sandbox {
	quiet := *s.launcher
	quiet.Progress, quiet.Notice = progress, nil
	return quiet.wrap(s.stored)
}
