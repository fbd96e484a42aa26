package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"bromure/guest/wire"
	"bromure/launcher/internal/supervisor/scrollback"
	"bromure/launcher/internal/vm/link"
)

// backlogLimit is how much of a detached process's latest output is kept.
const backlogLimit = 1 << 20

// A process is a command in the guest. Its streams outlive any one client.
// A write to the guest fails only once the process has ended, which its reader reports.
type process struct {
	id       uint32
	pid      int
	terminal bool
	guest    *wire.Stream
	// done is closed when the process has ended. status is nil if the guest
	// failed before it could tell.
	done   chan struct{}
	status *int
	// active is set on any output.
	active *atomic.Bool
	// answers takes the replies of the terminal that a detached process lacks.
	answers chan []byte

	mu      sync.Mutex
	changed *sync.Cond
	// owner is the client that is attached, or about to be. Output waits for it.
	owner *client
	// output is the owner's stream, once it has attached.
	output      *wire.Stream
	backlog     []wire.Frame
	backlogSize int
	ended       bool
	// detached is set while it is meant to run with no client.
	detached bool
	screen   scrollback.Buffer
}

func newProcess(id uint32, terminal bool, guest *wire.Stream, active *atomic.Bool) *process {
	p := &process{id: id, terminal: terminal, guest: guest, done: make(chan struct{}), active: active}
	p.changed = sync.NewCond(&p.mu)
	return p
}

func (s *supervisor) exec(ctx context.Context, exec wire.Exec) (*process, error) {
	s.mu.Lock()
	s.lastID++
	exec.ID = s.lastID
	s.mu.Unlock()
	stream, started, err := s.guest.Begin(ctx, wire.Request{Exec: &exec})
	switch refusal, refused := errors.AsType[*link.Refusal](err); {
	case refused && refusal.Status != 0:
		return nil, &CommandError{Status: refusal.Status, Reason: exec.Args[0] + ": " + refusal.Reason}
	case refused && refusal.Fault == wire.FaultMissing:
		return nil, fmt.Errorf("%w: %s; start from another, or mirror it with --include", ErrNoFolder, exec.Dir)
	case err != nil:
		return nil, err
	}
	p := newProcess(exec.ID, exec.Terminal != nil, stream, &s.active)
	p.pid = started.PID
	s.mu.Lock()
	s.processes[p.id] = p
	s.mu.Unlock()
	return p, nil
}

// reserve gives a new process to its first client, or to none, and starts
// reading its output.
func (p *process) reserve(owner *client) {
	p.mu.Lock()
	p.owner, p.detached = owner, owner == nil
	p.mu.Unlock()
	if owner == nil && !p.terminal {
		_ = p.guest.CloseWrite()
	}
	go p.readOutput()
}

func (p *process) readOutput() {
	defer close(p.done)
	defer p.guest.Close()
	for p.status == nil {
		frame, err := wire.ReadFrame(p.guest)
		if err != nil {
			break
		}
		if frame.Kind == wire.FrameExit {
			p.status = new(int(frame.Data[0]))
		}
		p.queue(frame)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	p.changed.Broadcast()
}

// frameCost counts each frame as a little more, which bounds a flood of empty ones.
func frameCost(frame wire.Frame) int { return len(frame.Data) + 64 }

// queue holds the guest back for a slow client, and drops old output for none.
func (p *process) queue(frame wire.Frame) {
	p.active.Store(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.owner != nil && p.backlogSize > wire.MaxFrame {
		p.changed.Wait()
	}
	if p.terminal && p.id == MainProcess && frame.Kind == wire.FrameStdout {
		if p.screen.Add(frame.Data); p.owner == nil {
			p.answer(scrollback.Answers(frame.Data))
			return
		}
	}
	p.backlog, p.backlogSize = append(p.backlog, frame), p.backlogSize+frameCost(frame)
	for p.backlogSize > backlogLimit {
		p.backlog, p.backlogSize = p.backlog[1:], p.backlogSize-frameCost(p.backlog[0])
	}
	p.changed.Broadcast()
}

// answer drops the replies that a process is not reading.
func (p *process) answer(replies []byte) {
	if len(replies) == 0 {
		return
	}
	if p.answers == nil {
		p.answers = make(chan []byte, 8)
		go func() {
			for {
				select {
				case replies := <-p.answers:
					_, _ = p.guest.Write(replies)
				case <-p.done:
					return
				}
			}
		}()
	}
	select {
	case p.answers <- replies:
	default:
	}
}

// claim makes c the owner, taking the process from any other client.
func (p *process) claim(c *client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminal && p.owner != c {
		p.redraw()
	}
	p.detached = false
	p.setOwner(c)
}

// detach lets the process outlive c.
func (p *process) detach(c *client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owner == c {
		p.detached = true
		p.setOwner(nil)
	}
}

func (p *process) attached() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.owner != nil && !p.owner.gone()
}

func (p *process) alive() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.ended
}

// release reports whether c was the owner.
func (p *process) release(c *client) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owner != c {
		return false
	}
	p.setOwner(nil)
	return true
}

func (p *process) setOwner(c *client) {
	p.owner, p.output = c, nil
	p.changed.Broadcast()
}

// relay serves c's stream until the process ends or c is no longer its owner.
func (p *process) relay(c *client, stream *wire.Stream) {
	p.mu.Lock()
	if p.owner == c {
		p.output = stream
	}
	p.mu.Unlock()
	go func() {
		// Only a clean end of the input is passed on, not a client's leaving.
		if _, err := io.Copy(p.guest, stream); err == nil && !p.terminal && !c.gone() {
			_ = p.guest.CloseWrite()
		}
	}()
	frames := wire.NewFrameWriter(stream)
	for {
		batch := p.nextFrames(stream)
		if len(batch) == 0 {
			return
		}
		if slices.ContainsFunc(batch, func(frame wire.Frame) bool { return frames.Write(frame) != nil }) {
			return
		}
	}
}

func (p *process) nextFrames(stream *wire.Stream) []wire.Frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.output == stream && len(p.backlog) == 0 && !p.ended {
		p.changed.Wait()
	}
	if p.output != stream {
		return nil
	}
	batch := p.backlog
	p.backlog, p.backlogSize = nil, 0
	p.changed.Broadcast()
	return batch
}

func (s *supervisor) signal(signal wire.Signal) error {
	_, err := s.guest.Ask(context.Background(), wire.Request{Signal: &signal})
	return err
}
