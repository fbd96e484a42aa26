package supervisor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"slices"

	"bromure/guest/wire"
	"bromure/launcher/internal/plan"
	"bromure/launcher/internal/supervisor/export"
)

// A client is one connected command.
type client struct {
	*supervisor
	session *wire.Session
}

func (s *supervisor) newClient(session *wire.Session) *client {
	s.clients.Add(1)
	s.connected.Add(1)
	return &client{supervisor: s, session: session}
}

// acceptClients needs no check of who connects: the socket's folder is private.
func (s *supervisor) acceptClients(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		if session, err := wire.Server(conn); err == nil {
			go s.newClient(session).serve()
		}
	}
}

func (c *client) gone() bool {
	select {
	case <-c.session.Done():
		return true
	default:
		return false
	}
}

func (c *client) serve() {
	defer c.clients.Done()
	defer c.connected.Add(-1)
	defer c.active.Store(true)
	for {
		stream, err := c.session.Accept()
		if err != nil {
			break
		}
		go c.answer(stream)
	}
	c.letGo()
}

// letGo takes a client that leaves without detaching for a closed terminal.
func (c *client) letGo() {
	c.mu.Lock()
	processes := slices.Collect(maps.Values(c.processes))
	c.mu.Unlock()
	for _, p := range processes {
		switch {
		case !p.release(c):
		case p.id == MainProcess:
			c.stop()
		default:
			go func() { _ = c.signal(wire.Signal{ID: p.id, Number: wire.SignalHangUp}) }() // it may have ended already
			c.forget(p)
		}
	}
}

func (s *supervisor) forget(p *process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.processes, p.id)
}

func (c *client) relay(p *process, stream *wire.Stream) {
	if p.relay(c, stream); p.id != MainProcess && !p.alive() {
		c.forget(p)
	}
}

func (c *client) answer(stream *wire.Stream) {
	defer stream.Close()
	asked, err := wire.ReadMessage[request](stream, wire.MaxRequest)
	if err != nil {
		return
	}
	answer, afterReply, err := c.dispatch(asked)
	if err != nil {
		answer = replyFor(err)
	}
	if wire.WriteMessage(stream, answer) == nil && afterReply != nil {
		afterReply(stream)
	}
}

func (c *client) dispatch(asked request) (answer reply, afterReply func(*wire.Stream), err error) {
	ctx := context.Background()
	var p *process
	switch {
	case asked.Attach != nil:
		if p, err = c.process(asked.Attach.ID); err == nil {
			p.claim(c)
		}
	case asked.Exec != nil && len(asked.Exec.Args) > 0:
		exec := *asked.Exec
		exec.Env, exec.Dir = plan.MergeEnv(c.plan.Command.Env, exec.Env), cmp.Or(exec.Dir, c.plan.Command.Dir)
		if p, err = c.exec(ctx, exec); err == nil {
			p.reserve(c)
		}
	case asked.Detach != nil:
		if detached, err := c.process(asked.Detach.ID); err == nil {
			detached.detach(c)
		}
	case asked.Alive != nil:
		if found, _ := c.process(asked.Alive.ID); found == nil || !found.alive() { // found is nil then
			err = errors.New("the process has ended")
		} else {
			answer.Terminal = found.terminal
		}
	case asked.Write != nil:
		_, err = c.guest.Ask(ctx, wire.Request{Write: asked.Write})
	case asked.Signal != nil:
		err = c.signal(*asked.Signal)
	case asked.Resize != nil:
		_, err = c.guest.Ask(ctx, wire.Request{Resize: asked.Resize})
	case asked.Watch != nil:
		afterReply = c.events.watch(c.session.Done())
	case asked.Export != nil:
		err = c.exportNow(asked.Export.Fetch)
	case asked.TakeIn != "":
		err = c.whileRunning(func(ctx context.Context) (err error) {
			answer.Notice, err = c.takeIn(ctx, asked.TakeIn, export.Options{})
			return err
		})
	case asked.Checkpoint != nil:
		answer.Checkpoint, err = c.checkpoint(*asked.Checkpoint)
	case asked.Allow != nil:
		err = c.proxy.Allow(*asked.Allow)
	case asked.Publish != nil:
		err = c.publish(*asked.Publish)
	case asked.Stop != nil && asked.Stop.Discard:
		c.stoppedBy.Store(new(ByDiscard))
		c.abort(errDiscarded)
		c.stop()
	case asked.Stop != nil && asked.Stop.Pause:
		c.stopFor(ByPause)
	case asked.Stop != nil && asked.Stop.Keep:
		c.stopFor(byUser)
	case asked.Stop != nil:
		c.stop()
	default:
		err = errors.New("this sandbox was started by an older bromure, which cannot do that; stop it first")
	}
	if p != nil {
		answer, afterReply = reply{ID: p.id, PID: p.pid, Terminal: p.terminal}, func(stream *wire.Stream) { c.relay(p, stream) }
		// It may have left while the process was starting.
		if c.gone() {
			c.letGo()
		}
	}
	return answer, afterReply, err
}

func (s *supervisor) process(id uint32) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.processes[id]; p != nil {
		return p, nil
	}
	return nil, errors.New("the sandbox has no such process")
}

// whileRunning does a job that must not overlap an export. Once the command has
// ended it refuses, and the client must go by the record.
func (s *supervisor) whileRunning(job func(context.Context) error) error {
	s.exporting.Lock()
	defer s.exporting.Unlock()
	if !s.sandbox.Ended.IsZero() {
		return ErrGone
	}
	if err := s.sandbox.Keep(); err != nil {
		return err
	}
	ctx, cancel := s.exportContext()
	defer cancel()
	return job(ctx)
}

// exportNow stores the changes so far.
func (s *supervisor) exportNow(fetch []string) error {
	return s.whileRunning(func(ctx context.Context) error {
		if err := s.log.Flush(); err != nil {
			return err
		}
		return export.Take(ctx, s.guest, s.sandbox, export.Options{Fetch: fetch})
	})
}
