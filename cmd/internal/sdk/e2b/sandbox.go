package e2b

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"bromure/cmd/internal/sdk"
	"bromure/guest/wire"
)

// freezePatience bounds the wait for a guest to stop or continue its processes.
const freezePatience = 20 * time.Second

// A sandbox is what a client knows by one id. It has a new VM after each stop.
type sandbox struct {
	server    *Server
	id, token string
	asked     newSandbox
	spec      sdk.Spec
	startedAt time.Time

	// changing is held for the whole of a pause, a resume or a kill.
	changing sync.Mutex

	mu      sync.Mutex
	machine *machine
	paused  bool
	killed  bool
	endAt   time.Time
	timer   *time.Timer
}

// A machine is one life of a sandbox's VM.
type machine struct {
	*sdk.Box
	// gone is closed once the VM has ended and its place is free.
	gone chan struct{}
	// life ends with it.
	life context.Context

	mu        sync.Mutex
	processes map[int]*process
	watchers  map[string]*watcher
}

func (s *Server) all() []*sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.sandboxes))
}

func (s *Server) find(id string) *sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sandboxes[id]
}

func (s *Server) forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sandboxes, id)
}

// takePlace makes room, if it must, by stopping the VM of a paused sandbox.
func (s *Server) takePlace() error {
	for {
		s.mu.Lock()
		closing, free := s.closing.Err() != nil, s.places < s.options.Limit
		if free && !closing {
			s.places++
			s.machines.Add(1)
		}
		s.mu.Unlock()
		switch {
		case closing:
			return failf(notRunning, "bromure serve is stopping")
		case free:
			return nil
		}
		oldest := s.all()
		slices.SortFunc(oldest, func(a, b *sandbox) int { return a.startedAt.Compare(b.startedAt) })
		if !slices.ContainsFunc(oldest, (*sandbox).yieldPlace) {
			return failf(tooMany, "all %d sandboxes are in use; kill one, or start `bromure serve` with a higher --max-sandboxes", s.options.Limit)
		}
	}
}

func (s *Server) freePlace() {
	s.mu.Lock()
	s.places--
	s.mu.Unlock()
	s.machines.Done()
}

// boot gives the sandbox a VM from start. The caller holds changing.
func (b *sandbox) boot(ctx context.Context, start func(context.Context) (*sdk.Box, error)) error {
	s := b.server
	if err := s.takePlace(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	box, err := start(ctx)
	if err != nil {
		s.freePlace()
		return err
	}
	life, end := context.WithCancel(context.Background())
	m := &machine{Box: box, gone: make(chan struct{}), life: life, processes: map[int]*process{}, watchers: map[string]*watcher{}}
	resumed := b.id != ""
	if !resumed {
		b.id = box.ID()
	}
	b.mu.Lock()
	b.machine, b.paused = m, false
	b.mu.Unlock()
	s.mu.Lock()
	s.sandboxes[b.id] = b
	s.mu.Unlock()
	go func() {
		<-box.Done()
		end()
		// What the user stopped, or a time limit of theirs, has ended, paused or not.
		if !box.Paused() {
			s.forget(b.id)
		}
		s.freePlace()
		close(m.gone)
	}()
	switch {
	case ctx.Err() == nil && s.closing.Err() == nil:
		return nil
	case resumed:
		// Its client knows the id, and may try again.
		b.suspend(false)
	default:
		box.End()
	}
	return failf(notRunning, "the start was cancelled")
}

func (b *sandbox) state() (m *machine, paused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.machine, b.paused
}

// setTimeout with longerOnly leaves a later end as it is.
func (b *sandbox) setTimeout(timeout time.Duration, longerOnly bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	endAt := time.Now().Add(timeout)
	if longerOnly && endAt.Before(b.endAt) {
		return
	}
	if b.endAt = endAt; b.timer != nil {
		b.timer.Stop()
	}
	b.timer = time.AfterFunc(timeout, b.expire)
}

func (b *sandbox) expire() {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.mu.Lock()
	due := !b.paused && !b.killed && !time.Now().Before(b.endAt)
	b.mu.Unlock()
	if due && b.asked.AutoPause {
		b.suspend(isNotFalse(b.asked.AutoPauseMemory))
	} else if due {
		b.end()
	}
}

func isNotFalse(flag *bool) bool { return flag == nil || *flag }

func (b *sandbox) kill() {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.end()
}

func (b *sandbox) end() {
	b.server.forget(b.id)
	b.mu.Lock()
	b.killed = true
	if b.timer != nil {
		b.timer.Stop()
	}
	m := b.machine
	b.mu.Unlock()
	m.End()
	<-m.gone
}

func (b *sandbox) pause(keepProcesses bool) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	switch {
	case b.killed:
		return unknownSandbox(b.id)
	case b.paused:
		return failf(conflict, "sandbox %s is already paused", b.id)
	}
	b.suspend(keepProcesses)
	return nil
}

func (b *sandbox) suspend(keepProcesses bool) {
	b.mu.Lock()
	b.paused, b.endAt = true, time.Now()
	m := b.machine
	b.mu.Unlock()
	m.AwaitWrites()
	if !keepProcesses || m.everyProcess(wire.OpFreeze) != nil {
		m.park()
	}
}

func (m *machine) park() {
	m.Park()
	<-m.gone
}

func (m *machine) everyProcess(op wire.Op) error {
	ctx, cancel := context.WithTimeout(m.life, freezePatience)
	defer cancel()
	_, err := m.Files(true).Do(ctx, wire.Job{Op: op})
	return err
}

// yieldPlace stops the VM of a paused sandbox, and reports whether there was one.
func (b *sandbox) yieldPlace() bool {
	// Whoever holds the lock may be waiting for a place too.
	if !b.changing.TryLock() {
		return false
	}
	defer b.changing.Unlock()
	m, paused := b.state()
	if !paused || m.Stopped() {
		return false
	}
	m.park()
	return true
}

// wake resumes a sandbox if it is paused, and gives it at least timeout to live.
func (b *sandbox) wake(ctx context.Context, timeout time.Duration, keepProcesses bool) (wasPaused bool, err error) {
	b.changing.Lock()
	defer b.changing.Unlock()
	m, paused := b.state()
	switch {
	case b.killed:
		return false, unknownSandbox(b.id)
	case !paused:
	case keepProcesses && !m.Stopped() && m.everyProcess(wire.OpThaw) == nil:
		b.mu.Lock()
		b.paused = false
		b.mu.Unlock()
	default:
		if err := b.restart(ctx, m); err != nil {
			return true, err
		}
	}
	b.setTimeout(timeout, true)
	return paused, nil
}

// restart gives a paused sandbox a new VM, for what is left of the user's time limit.
func (b *sandbox) restart(ctx context.Context, old *machine) error {
	old.park()
	// The user may have stopped, resumed or discarded it meanwhile.
	if !old.Paused() {
		b.end()
		return unknownSandbox(b.id)
	}
	spec := b.spec
	spec.Spent += old.Ran()
	err := b.boot(ctx, func(ctx context.Context) (*sdk.Box, error) {
		box, err := b.server.options.Source.Resume(ctx, old.Sandbox, spec)
		if err == nil {
			b.spec = spec
			old.Release()
		}
		return box, err
	})
	if errors.Is(err, sdk.ErrOutOfTime) {
		b.end()
		return failf(notFound, "sandbox %s has ended, at the time limit that `bromure serve` was given", b.id)
	}
	return err
}

func unknownSandbox(id string) error {
	return failf(notFound, "sandbox %q does not exist, or has ended", id)
}
