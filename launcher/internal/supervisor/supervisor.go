package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"bromure/detect/host"
	"bromure/guest/wire"
	"bromure/launcher/internal/egress"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/supervisor/export"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/link"
	"bromure/launcher/internal/vm/socket"
	"bromure/launcher/netlog"
	"bromure/sync/mirror"
)

// A supervisor runs one sandbox from its start to its last export.
type supervisor struct {
	sandbox *state.Sandbox
	begin   Begin
	guest   *link.Guest
	// previous is a resumed sandbox's record, until its command may have run.
	previous *state.Record
	// ranBefore is the record's Ran at the start, and started is when the command began.
	ranBefore *time.Duration
	started   time.Time
	// welcome is what the starting client is told.
	welcome string
	proxy   *egress.Proxy
	log     *netlog.Writer
	events  events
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
	launch, err := wire.ReadMessage[Launch](first, wire.MaxRequest)
	if err != nil {
		return err
	}
	s.sandbox = &state.Sandbox{Dir: launch.Dir}
	listener, main, err := s.start(launch, first, parent.Done())
	if err != nil {
		s.abandon(launch)
		_ = wire.WriteMessage(first, replyFor(err))
		return nil
	}
	owner := s.newClient(parent)
	if s.begin.Detached {
		main.reserve(nil)
	} else {
		main.reserve(owner)
	}
	_ = wire.WriteMessage(first, reply{Notice: s.welcome})
	first.Close()
	go owner.serve()
	go s.acceptClients(listener)
	err = s.finish(main, s.await(main), listener)
	signal.Reset()
	after(launch.Dirs, !s.sandbox.LogOnly())
	return err
}

// start brings the VM up, and starts the main process in it.
func (s *supervisor) start(launch Launch, first *wire.Stream, parentGone <-chan struct{}) (*net.UnixListener, *process, error) {
	ctx, cancel := context.WithCancel(s.stopping)
	defer cancel()
	go func() {
		select {
		case <-parentGone:
			cancel()
		case <-ctx.Done():
		}
	}()
	disk := s.sandbox.Disk()
	if launch.Fresh {
		s.ranBefore = new(time.Duration)
		disk = s.sandbox.DraftDisk()
		if err := launch.Plan.NewDisk(disk); err != nil {
			return nil, nil, fmt.Errorf("make the sandbox's disk: %w", err)
		}
	}
	var m *mirror.Mirror
	awaitBegin := sync.OnceValue(func() (err error) {
		if s.begin, err = wire.ReadMessage[Begin](first, wire.MaxRequest); err != nil {
			return err
		}
		if err := s.sandbox.Reload(); err != nil {
			return err
		}
		if err := s.recordResumption(); err != nil {
			return err
		}
		m, err = s.sandbox.OpenMirror()
		return err
	})
	var network errgroup.Group
	network.Go(func() error {
		if err := awaitBegin(); err != nil {
			cancel()
			return err
		}
		return s.startProxy()
	})
	var err error
	s.guest, err = launch.Plan.Start(ctx, vm.Spec{
		Dir: launch.Dir, Disk: disk, Layers: launch.Layers,
		Share: func(context.Context) (vm.Share, error) {
			if err := awaitBegin(); err != nil {
				return vm.Share{}, err
			}
			return export.Share(s.sandbox, m), nil
		},
	})
	if networkErr := network.Wait(); networkErr != nil {
		return nil, nil, networkErr
	}
	if err != nil {
		return nil, nil, fmt.Errorf("start the VM: %w; `bromure doctor` checks this machine", err)
	}
	go s.guest.Serve(s.answerCall)
	// A new disk is synced beside the guest's set-up, and has its name before any work is on it.
	var publishing errgroup.Group
	defer publishing.Wait() //nolint:errcheck // another failure has come first
	if launch.Fresh {
		publishing.Go(s.sandbox.PublishDisk)
	}
	setup := export.Setup(s.sandbox, m)
	setup.Layers, setup.Files = s.begin.Layers, append(CertificateFiles(s.proxy.CACert()), s.begin.Files...)
	setup.Binds, s.begin.Files = s.begin.Binds, nil
	if err := s.guest.SetUp(ctx, setup); err != nil {
		return nil, nil, err
	}
	if err := s.openPorts(ctx); err != nil {
		return nil, nil, err
	}
	if s.welcome, err = s.catchUp(ctx); err != nil {
		return nil, nil, err
	}
	if err := s.welcomeAgent(ctx, m); err != nil {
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
	main, err := s.exec(context.Background(), s.begin.Command)
	if !errors.As(err, new(*CommandError)) {
		s.previous = nil
		s.sandbox.ForgetLastRun()
	}
	return listener, main, err
}

func (s *supervisor) recordResumption() error {
	if s.begin.Resumed == nil {
		return nil
	}
	s.previous, s.sandbox.Record = new(s.sandbox.Record), *s.begin.Resumed
	s.ranBefore = s.previous.Ran
	return errors.Join(s.sandbox.Keep(), s.sandbox.Save())
}

// abandon undoes a start that failed.
func (s *supervisor) abandon(launch Launch) {
	s.closePorts()
	if s.guest != nil {
		s.guest.Close()
	}
	_ = os.Remove(s.sandbox.Socket())
	if launch.Fresh {
		_ = s.sandbox.Reload()
		_ = s.sandbox.Remove()
	} else if s.previous != nil {
		s.sandbox.Record = *s.previous
		_ = s.sandbox.Save()
	}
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
	if limit := s.begin.Timeout; limit > 0 {
		defer time.AfterFunc(limit, func() {
			s.events.notice(fmt.Sprintf("the time limit of %s has passed, so the command was stopped; its changes are kept", limit))
			s.stoppedBy.CompareAndSwap(nil, new(byTimeout))
			s.stop()
		}).Stop()
	}
	if limit := s.begin.Life.Idle; limit > 0 {
		go s.stopWhenIdle(limit, main.done)
	}
	if interval := s.begin.Life.Checkpoint; interval > 0 {
		go s.checkpointEvery(interval, main.done)
	}
	// Not at once, which would cost the shortest runs more than it could save them.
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
				_ = s.signal(wire.Signal{ID: MainProcess, Number: number})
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
	s.exchangeKeptFiles()
	s.keepConversations()
	_ = main.saveUnseen(s.sandbox)
	s.exporting.Lock()
	err := s.lastExport(main, status)
	s.sandbox.Unreserve()
	s.proxy.Close()
	if err := s.log.Close(); err != nil {
		s.events.notice("the log is incomplete: " + err.Error())
	}
	s.sandbox.Ended, s.sandbox.Status, s.sandbox.Exported, s.sandbox.Problem = time.Now(), status, err == nil, ""
	if err != nil {
		s.sandbox.Problem = err.Error()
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
	_ = os.Remove(s.sandbox.Socket())
	s.events.end()

	if !unchanged && !errors.Is(err, errDiscarded) {
		ctx, cancel := context.WithTimeout(context.Background(), link.Patience)
		_, _ = s.guest.Ask(ctx, wire.Request{Sync: &wire.Sync{Trim: true}})
		cancel()
	}
	s.guest.Close()
	if info, err := os.Stat(s.sandbox.CrashLog()); err == nil && info.Size() == 0 {
		_ = os.Remove(s.sandbox.CrashLog())
	}
	err = free()
	_ = syscall.Close(lockFD)
	s.clients.Wait()
	return err
}
