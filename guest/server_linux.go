package guest

import (
	"errors"
	"fmt"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// A server answers the host's requests.
type server struct {
	bulk         *wire.Session
	reaper       *reaper
	networkReady func() error

	mu        sync.Mutex
	sandbox   *sandbox
	processes map[uint32]*process
}

func newServer() *server {
	return &server{reaper: startReaper(), processes: map[uint32]*process{}}
}

// serve answers each stream of a session in a goroutine of its own, until the session ends.
func serve(session *wire.Session, answer func(*wire.Stream)) {
	for {
		stream, err := session.Accept()
		if err != nil {
			return
		}
		go answer(stream)
	}
}

func (s *server) answer(stream *wire.Stream) {
	defer stream.Close()
	request, err := wire.ReadMessage[wire.Request](stream, wire.MaxRequest)
	if err != nil {
		return
	}
	reply, afterReply, err := s.dispatch(request)
	if err != nil {
		reply.Error = err.Error()
		if unrunnable, ok := errors.AsType[*commandError](err); ok {
			reply.Status = unrunnable.status
		}
		if errors.Is(err, errNoFolder) {
			reply.Fault = wire.FaultMissing
		} else if errors.Is(err, syscall.ENOSPC) {
			reply.Fault = wire.FaultFull
		}
	}
	_ = wire.WriteMessage(stream, reply) // fails only if the host has gone
	if afterReply != nil {
		afterReply(stream)
	}
}

// dispatch carries out a request. Where the stream has more to carry after the
// reply, afterReply does that.
func (s *server) dispatch(request wire.Request) (reply wire.Reply, afterReply func(*wire.Stream), err error) {
	switch {
	case request.Setup != nil:
		return reply, nil, s.setUp(*request.Setup)
	case request.Clock != nil:
		return reply, nil, correctClock(*request.Clock)
	case request.Sync != nil:
		unix.Sync()
		if request.Sync.Trim {
			return reply, nil, trimDisk()
		}
		return reply, nil, nil
	case request.Signal != nil:
		return reply, nil, s.withProcess(request.Signal.ID, func(p *process) error { return p.signal(request.Signal.Number) })
	case request.Resize != nil:
		return reply, nil, s.withProcess(request.Resize.ID, func(p *process) error { return p.resize(request.Resize.Size) })
	case request.Dial != nil:
		conn, err := dialLoopback(request.Dial.Port)
		if err != nil {
			return reply, nil, err
		}
		return reply, func(stream *wire.Stream) { wire.Join(stream, conn) }, nil
	}

	s.mu.Lock()
	box := s.sandbox
	s.mu.Unlock()
	switch {
	case box == nil:
		err = errors.New("the guest is not set up")
	case request.Exec != nil:
		afterReply, err = s.exec(box, *request.Exec, &reply)
	case request.Write != nil:
		err = box.write(request.Write.Files)
	case request.Read != nil:
		reply, err = box.read(*request.Read)
	case request.Update != nil:
		afterReply = box.update
	case request.Freeze != nil:
		afterReply, err = freeze()
	case request.Listen != nil:
		err = s.listen(*request.Listen)
	case request.Seal != nil:
		s.reaper.endAll()
		reply, err = box.seal(*request.Seal)
	case request.Export != nil:
		if request.Export.Final {
			s.reaper.endAll()
		}
		reply.RefsTouched, reply.Worktrees = box.surveyGit()
		worktrees := reply.Worktrees
		afterReply = func(stream *wire.Stream) { box.export(stream, worktrees) }
	default:
		err = errors.New("unknown request")
	}
	return reply, afterReply, err
}

func (s *server) setUp(setup wire.Setup) error {
	box, err := newSandbox(setup, s.reaper)
	if err == nil {
		err = box.bind()
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.sandbox = box
	s.mu.Unlock()
	return nil
}

func (s *server) exec(box *sandbox, request wire.Exec, reply *wire.Reply) (func(*wire.Stream), error) {
	if len(request.Args) > 0 && request.Args[0] == wire.HoldCommand {
		if request.Terminal == nil {
			return s.hold(request.ID), nil
		}
		request.Args = []string{"bash"}
	}
	if err := s.networkReady(); err != nil {
		return nil, fmt.Errorf("start the network: %w", err)
	}
	p, err := box.start(s.reaper, request)
	if err != nil {
		return nil, err
	}
	reply.PID = p.group
	s.mu.Lock()
	s.processes[request.ID] = p
	s.mu.Unlock()
	return func(stream *wire.Stream) {
		p.relay(stream)
		s.mu.Lock()
		delete(s.processes, request.ID)
		s.mu.Unlock()
	}, nil
}

// withProcess does nothing for a process that has ended: the host cannot help
// that race.
func (s *server) withProcess(id uint32, act func(*process) error) error {
	s.mu.Lock()
	p := s.processes[id]
	s.mu.Unlock()
	if p == nil {
		return nil
	}
	return act(p)
}

// call opens a stream to the host.
func (s *server) call(call wire.Call) (*wire.Stream, error) {
	stream, err := s.bulk.Open()
	if err != nil {
		return nil, err
	}
	if err := wire.WriteMessage(stream, call); err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

func (s *server) connect(name string, port uint16) (*wire.Stream, error) {
	return s.call(wire.Call{Connect: &wire.Connect{Name: name, Port: port}})
}
