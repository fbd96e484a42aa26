package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"bromure/guest/wire"
	"bromure/launcher/internal/egress/truststore"
	"bromure/launcher/internal/vm/boot"
	"bromure/launcher/internal/vm/socket"
	"bromure/launcher/trace"
)

// start brings the VM up, and starts the main process in it.
func (s *supervisor) start(first *wire.Stream, parentGone <-chan struct{}) (*net.UnixListener, *process, error) {
	ctx, cancel := context.WithCancel(trace.With(s.stopping, s.trace))
	defer cancel()
	go func() {
		select {
		case <-parentGone:
			cancel()
		case <-ctx.Done():
		}
	}()
	awaitContents := sync.OnceValues(func() (boot.Contents, error) { return s.awaitContents(first) })
	go func() {
		if _, err := awaitContents(); err != nil {
			cancel()
		}
	}()
	// A new disk is synced beside the guest's set-up, and has its name before any work is on it.
	var publishing errgroup.Group
	defer publishing.Wait() //nolint:errcheck // another failure has come first
	launchErr := s.launch(ctx, awaitContents, &publishing)
	contents, err := awaitContents()
	if err != nil {
		return nil, nil, err
	}
	if launchErr != nil {
		return nil, nil, launchErr
	}
	if err := s.openPorts(ctx); err != nil {
		return nil, nil, err
	}
	if s.startNotice, err = s.catchUp(ctx); err != nil {
		return nil, nil, err
	}
	if err := s.prepareAgent(ctx, contents.Mirror); err != nil {
		return nil, nil, err
	}
	if err := publishing.Wait(); err != nil {
		return nil, nil, fmt.Errorf("make the sandbox's disk: %w", err)
	}
	listener, err := socket.Listen(s.sandbox.Socket())
	if err != nil {
		return nil, nil, err
	}
	// From here on there may be work on the disk, so a lost parent no longer
	// cancels the start: it stops the command, and the changes are exported.
	s.started = time.Now()
	s.trace.Printf("starting the command")
	command := s.plan.Command
	command.Terminal = cmp.Or(s.begin.Size, command.Terminal)
	main, err := s.exec(context.Background(), command)
	if !errors.As(err, new(*CommandError)) {
		s.previous = nil
		s.sandbox.ForgetLastRun()
	}
	return listener, main, err
}

func (s *supervisor) launch(ctx context.Context, contents func() (boot.Contents, error), publishing *errgroup.Group) (err error) {
	template := s.plan.Template
	job := boot.Job{
		Dir: s.sandbox.Dir, Disk: s.sandbox.Disk(), Layers: s.plan.Layers, User: s.plan.Record.User(), Binds: s.plan.Binds,
		Contents: contents, Answer: s.answerCall,
	}
	if !s.plan.Resumed {
		job.Disk = s.sandbox.DraftDisk()
		job.Booted = func() { publishing.Go(s.sandbox.PublishDisk) }
		if err := template.NewDisk(job.Disk); err != nil {
			return fmt.Errorf("make the sandbox's disk: %w", err)
		}
	}
	s.guest, err = template.Launch(ctx, job)
	return err
}

// awaitContents starts the proxy, and waits until the starting command has made the mirror.
func (s *supervisor) awaitContents(first *wire.Stream) (_ boot.Contents, err error) {
	proxyErr := s.startProxy()
	// Even after a failure, the folder is the starting command's until it has spoken.
	s.begin, err = wire.ReadMessage[Begin](first, wire.MaxRequest)
	if err := errors.Join(proxyErr, err); err != nil {
		return boot.Contents{}, err
	}
	if err := s.sandbox.Reload(); err != nil {
		return boot.Contents{}, err
	}
	s.ranBefore = new(time.Duration)
	if s.plan.Resumed {
		if err := s.recordResumption(); err != nil {
			return boot.Contents{}, err
		}
	}
	m, err := s.sandbox.OpenMirror()
	return boot.Contents{Mirror: m, Files: slices.Concat(truststore.Files(s.proxy.CACert()), s.plan.Files)}, err
}

func (s *supervisor) recordResumption() error {
	s.previous = new(s.sandbox.Record)
	s.ranBefore = s.previous.Ran
	s.sandbox.Record = s.plan.Record
	return errors.Join(s.sandbox.Keep(), s.sandbox.Save())
}

// abandon undoes a start that failed. Its own failures leave only what the clean-up removes.
func (s *supervisor) abandon() {
	s.closePorts()
	if s.guest != nil {
		s.guest.Close()
	}
	_ = os.Remove(s.sandbox.Socket())
	if !s.plan.Resumed {
		_ = s.sandbox.Reload()
		_ = s.sandbox.Remove()
	} else if s.previous != nil {
		s.sandbox.Record = *s.previous
		_ = s.sandbox.Save()
	}
}
