package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"bromure/launcher/internal/state"
	"bromure/launcher/internal/state/checkpoint"
	"bromure/launcher/internal/supervisor"
	"bromure/sync/mirror"
)

// A Checkpoint is a saved state of a sandbox's files and tools.
type Checkpoint = checkpoint.Point

// Checkpoints lists the sandbox's checkpoints, oldest first.
func (s *Sandbox) Checkpoints() ([]Checkpoint, error) { return checkpoint.List(s.stored) }

// Checkpoint saves the sandbox as it is now, running or not. name may be empty.
func (s *Sandbox) Checkpoint(ctx context.Context, name string) (Checkpoint, error) {
	if _, err := strconv.Atoi(name); err == nil {
		return Checkpoint{}, &UsageError{name + " would be taken for a checkpoint's number; put a letter in the name"}
	}
	defer s.launcher.step("saving a checkpoint")()
	for {
		lock, err := s.acquireStopped(ctx)
		if err == nil {
			defer lock.Close()
			break
		}
		if !errors.Is(err, errRunning) {
			return Checkpoint{}, err
		}
		if point, err := s.checkpointRunning(ctx, name); !errors.Is(err, supervisor.ErrGone) {
			return point, err
		}
	}
	if err := s.checkDisk(); err != nil {
		return Checkpoint{}, err
	}
	return checkpoint.Save(ctx, s.stored, Checkpoint{Name: name}, func(read func() error) error { return read() })
}

func (s *Sandbox) checkpointRunning(ctx context.Context, name string) (Checkpoint, error) {
	client, err := supervisor.Connect(s.stored.Socket())
	if err != nil {
		return Checkpoint{}, err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	point, err := client.Checkpoint(name)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return point, err
}

// findCheckpoint takes a number or a name, and for neither makes a checkpoint now.
func (s *Sandbox) findCheckpoint(ctx context.Context, from string) (Checkpoint, error) {
	if from == "" {
		return s.Checkpoint(ctx, "fork")
	}
	points, err := s.Checkpoints()
	if err != nil {
		return Checkpoint{}, err
	}
	for _, point := range slices.Backward(points) {
		if point.Name == from || strconv.Itoa(point.Number) == from {
			return point, nil
		}
	}
	return Checkpoint{}, &UsageError{fmt.Sprintf("sandbox %s has no checkpoint %s; `bromure checkpoint --list %[1]s` shows them", s.Label(), from)}
}

// Fork resumes a copy of the sandbox, as it was at the checkpoint from, or else
// as it is now. The copy keeps the same base, so that the two can be compared.
// If Fork fails, no copy is left.
func (s *Sandbox) Fork(ctx context.Context, from string, how Resumption) (*Sandbox, *Client, error) {
	l := s.launcher
	if err := l.checkName(how.Name); err != nil {
		return nil, nil, err
	}
	request, checked, err := s.checkResumption(how)
	if err != nil {
		return nil, nil, err
	}
	point, err := s.findCheckpoint(ctx, from)
	if err != nil {
		return nil, nil, err
	}
	fork, lock, err := l.create(how.Name)
	if err != nil {
		return nil, nil, err
	}
	defer lock.Close()
	if err := s.copyTo(ctx, fork.stored, point, how.Args); err != nil {
		return nil, nil, errors.Join(err, fork.stored.Remove())
	}
	how.AsIs = true
	client, err := fork.resume(ctx, lock, how, request, checked)
	if err == nil {
		return fork, client, nil
	}
	// After these the command may have run, and done work.
	if ctx.Err() == nil && !errors.Is(err, supervisor.ErrGone) {
		err = errors.Join(err, fork.stored.Remove())
	}
	return nil, nil, err
}

// copyTo gives a new sandbox this one's record, and its files as they were at a checkpoint.
func (s *Sandbox) copyTo(ctx context.Context, stored *state.Sandbox, point Checkpoint, args []string) error {
	parent := s.stored.Record
	stored.Parent, stored.Mirror, stored.Hide = parent.ID, parent.Mirror, parent.Hide
	stored.Project, stored.Command, stored.Agent, stored.Flags = parent.Project, parent.Command, parent.Agent, parent.Flags
	stored.Machine, stored.Layers, stored.Ran = parent.Machine, parent.Layers, new(time.Duration)
	if len(args) > 0 {
		stored.Command = args
	}
	// The parent may be using the host's side of its published ports.
	stored.Flags = slices.DeleteFunc(slices.Clone(stored.Flags), func(f Flag) bool { return f.Name == "publish" })
	if err := mirror.Lease(ctx, stored.MirrorDir(), stored.ID); err != nil {
		return err
	}
	if err := checkpoint.Restore(ctx, s.stored, point.Number, stored); err != nil {
		return err
	}
	if err := stored.Save(); err != nil {
		return err
	}
	if stored.MovedTo = s.stored.MovedTo; stored.MovedTo != nil {
		return stored.SaveDestination()
	}
	return nil
}

// SameBase reports whether two sandboxes started from the same copy of a project.
func (s *Sandbox) SameBase(other *Sandbox) bool { return s.stored.Mirror == other.stored.Mirror }

// FeedbackFile is where the review keeps its comments.
func (s *Sandbox) FeedbackFile() string { return s.stored.Feedback() }
