package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"bromure/detect/host"
	"bromure/guest/wire"
	"bromure/launcher/internal/egress"
	"bromure/launcher/internal/plan"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/link"
	"bromure/launcher/netlog"
	"bromure/launcher/trace"
)

// A supervisor runs one sandbox from its start to its last export.
type supervisor struct {
	sandbox *state.Sandbox
	plan    plan.Plan
	begin   Begin
	trace   trace.Log
	agent   agentRun
	// kept are the plan's, as the guest and the host last agreed on them.
	kept  []provision.Kept
	guest *link.Guest
	// previous is a resumed sandbox's record, until its command may have run.
	previous *state.Record
	// ranBefore is the record's Ran at the start, and started is when the command began.
	ranBefore *time.Duration
	started   time.Time
	// startNotice is what the starting client is told.
	startNotice string
	proxy       *egress.Proxy
	log         *netlog.Writer
	events      events
	// clients counts those that may still be reading the command's last output.
	clients sync.WaitGroup

	// connected counts the clients, and active is set by any sign of life.
	connected atomic.Int32
	active    atomic.Bool

	// stop asks the main process to end. It may be called more than once.
	stop      context.CancelFunc
	stopping  context.Context
	stoppedBy atomic.Pointer[string]
	// abort gives up on the command and on any export, whose work stays on the disk.
	abort    context.CancelCauseFunc
	aborting context.Context
	// exporting lets one export run at a time.
	exporting sync.Mutex
	// keeping does the same for the exchange of kept files.
	keeping sync.Mutex

	mu        sync.Mutex
	processes map[uint32]*process
	lastID    uint32
	browsed   int
	published map[Forward]net.Listener
}

// Main is the whole life of a supervisor's process. Once the sandbox has ended
// and every client has left, it calls after, and says whether more than a log remains.
func Main(after func(dirs host.Dirs, kept bool)) error {
	syscall.CloseOnExec(lockFD) // held, unnamed, until we exit
	inherited := os.NewFile(parentFD, "parent")
	conn, err := net.FileConn(inherited)
	inherited.Close()
	if err != nil {
		return fmt.Errorf("%s is for bromure's own use: %w", Role, err)
	}
	parent, err := wire.Server(conn)
	if err != nil {
		return err
	}
	s := &supervisor{processes: map[uint32]*process{}, published: map[Forward]net.Listener{}}
	s.heedSignals()
	first, err := parent.Accept()
	if err != nil {
		return err
	}
	asked, err := wire.ReadMessage[launch](first, wire.MaxRequest)
	if err != nil {
		return err
	}
	s.sandbox, s.plan, s.kept = &state.Sandbox{Dir: asked.Dir}, asked.Plan, slices.Clone(asked.Plan.Kept)
	if asked.Traced {
		s.trace = inheritedTrace(s.plan.Private)
	}
	listener, main, err := s.start(first, parent.Done())
	if err != nil {
		s.abandon()
		_ = wire.WriteMessage(first, replyFor(err)) // the starting command may have gone
		return nil
	}
	owner := s.newClient(parent)
	if s.plan.Detached {
		main.reserve(nil)
	} else {
		main.reserve(owner)
	}
	_ = wire.WriteMessage(first, reply{Notice: s.startNotice}) // likewise; serve then stops the command
	first.Close()
	go owner.serve()
	go s.acceptClients(listener)
	err = s.finish(main, s.await(main), listener)
	signal.Reset()
	after(asked.Dirs, !s.sandbox.LogOnly())
	return err
}

// The time that a command has to end after SIGTERM, and after SIGKILL.
const (
	terminateGrace = 5 * time.Second
	killGrace      = 10 * time.Second
)

// reserveAfter is how long a command runs before room is set aside for its record.
const reserveAfter = 50 * time.Millisecond

// await waits for the main process, and returns its status if that was seen.
func (s *supervisor) await(main *process) *int {
	if limit := s.plan.Timeout; limit > 0 {
		defer time.AfterFunc(limit, func() {
			s.events.notice(fmt.Sprintf("the time limit of %s has passed, so the command was stopped; its changes are kept", limit))
			s.stoppedBy.CompareAndSwap(nil, new(byTimeout))
			s.stop()
		}).Stop()
	}
	if limit := s.plan.Life.Idle; limit > 0 {
		go s.stopWhenIdle(limit, main.done)
	}
	if interval := s.plan.Life.Checkpoint; interval > 0 {
		go s.checkpointEvery(interval, main.done)
	}
	// Room is set aside for the record, so that a full disk cannot lose it. The shortest runs end first, and are spared the cost.
	defer time.AfterFunc(reserveAfter, s.sandbox.Reserve).Stop()
	go s.keepFilesUntil(main.done)
	select {
	case <-main.done:
		return main.status
	case <-s.stopping.Done():
	}
	for _, step := range []struct {
		signals []int
		grace   time.Duration
	}{
		{[]int{wire.SignalTerminate, wire.SignalContinue}, terminateGrace},
		{[]int{wire.SignalKill}, killGrace},
	} {
		go func() {
			for _, number := range step.signals {
				_ = s.signal(wire.Signal{ID: MainProcess, Number: number}) // a guest that does not answer runs out of grace
			}
		}()
		select {
		case <-main.done:
			return main.status
		case <-s.aborting.Done():
			return nil
		case <-time.After(step.grace):
		}
	}
	return nil
}

// finish takes the last export, tells the clients, and only then clears up.
func (s *supervisor) finish(main *process, status *int, listener *net.UnixListener) error {
	ran := time.Since(s.started)
	s.trace.Printf("the command took %s", ran.Round(time.Millisecond))
	s.exchangeKeptFiles()
	s.keepConversations()
	_ = main.saveLastOutput(s.sandbox) // the export matters more, even on a full disk
	s.exporting.Lock()
	exported := s.trace.Step("exporting the changes")
	err := s.lastExport(main, status)
	exported()
	s.sandbox.Unreserve()
	s.proxy.Close()
	if err := s.log.Close(); err != nil {
		s.events.notice("the log is incomplete: " + err.Error())
	}
	s.sandbox.Ended, s.sandbox.Status, s.sandbox.Exported = time.Now(), status, err == nil
	if err != nil {
		failure := failureOf(err)
		s.sandbox.Problem, s.sandbox.ProblemKind = failure.Text, failure.Kind
	}
	if s.ranBefore != nil {
		s.sandbox.Ran = new(*s.ranBefore + ran)
	}
	if reason := s.stoppedBy.Load(); reason != nil {
		s.sandbox.StoppedBy = *reason
	}
	unchanged := err == nil && s.sandbox.Unchanged()
	free := func() error { return nil }
	var saveErr error
	if unchanged {
		free, saveErr = s.sandbox.ReduceToLog()
	} else {
		saveErr = s.sandbox.Save()
	}
	if saveErr != nil {
		s.events.notice(errors.Join(err, saveErr).Error())
	}
	s.exporting.Unlock()
	s.closePorts()
	listener.Close()
	_ = os.Remove(s.sandbox.Socket()) // nobody answers at a stale socket
	s.events.end()

	if !unchanged && !errors.Is(err, errDiscarded) {
		ctx, cancel := context.WithTimeout(context.Background(), link.Patience)
		_, _ = s.guest.Ask(ctx, wire.Request{Sync: &wire.Sync{Trim: true}}) // the changes are stored, and this only frees space
		cancel()
	}
	s.guest.Close()
	if info, err := os.Stat(s.sandbox.CrashLog()); err == nil && info.Size() == 0 {
		_ = os.Remove(s.sandbox.CrashLog()) // an empty log does no harm
	}
	err = free()
	_ = syscall.Close(lockFD) // the exit releases it too
	s.clients.Wait()
	return err
}
