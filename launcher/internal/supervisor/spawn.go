package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"bromure/detect/host"
	"bromure/guest/wire"
	"bromure/launcher/internal/plan"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/child"
	"bromure/launcher/internal/vm/socket"
	"bromure/launcher/trace"
)

// A Starting supervisor is bringing its VM up, and waits to hear what to run.
type Starting struct {
	client *Client
	first  *wire.Stream
	begun  bool
	// traced, unless nil, is closed once the supervisor's trace has ended.
	traced <-chan struct{}
}

// Spawn starts a supervisor, which shares the lock from then on.
func Spawn(ctx context.Context, sandbox *state.Sandbox, lock *state.Lock, dirs host.Dirs, p plan.Plan) (*Starting, error) {
	cmd, err := child.Self(Role)
	if err != nil {
		return nil, err
	}
	conn, theirs, err := socket.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	crashLog, err := os.OpenFile(sandbox.CrashLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		conn.Close()
		return nil, err
	}
	defer crashLog.Close()
	// It needs these to find QEMU and to run git, and gets no others.
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "XDG_CONFIG_HOME", "GORACE", "GODEBUG"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Dir, cmd.Stderr, cmd.ExtraFiles = "/", crashLog, []*os.File{theirs, lock.File}
	starting := &Starting{}
	if log := trace.From(ctx); log != nil {
		var pipe *os.File
		if pipe, starting.traced, err = relayTrace(log); err != nil {
			conn.Close()
			return nil, err
		}
		defer pipe.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, pipe)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		conn.Close()
		return nil, fmt.Errorf("start the supervisor: %w", err)
	}
	go func() { _ = cmd.Wait() }() // the connection's end tells of its exit
	session, err := wire.Client(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	starting.client = &Client{session: session}
	if starting.first, err = session.Open(); err == nil {
		err = wire.WriteMessage(starting.first, launch{Dir: sandbox.Dir, Dirs: dirs, Plan: p, Traced: starting.traced != nil})
	}
	if err != nil {
		session.Close()
		return nil, errors.Join(ErrGone, err)
	}
	return starting, nil
}

// Begin starts the main process. It is the caller's until it attaches and
// detaches. The notice, unless empty, is for the user to see first.
func (s *Starting) Begin(ctx context.Context, begin Begin) (_ *Client, notice string, err error) {
	s.begun = true
	defer context.AfterFunc(ctx, func() { s.client.Close() })()
	// If this fails, the supervisor has given up, and its reply says why.
	_ = wire.WriteMessage(s.first, begin)
	answer, err := readReply(s.first)
	s.first.Close()
	if err != nil {
		s.client.Close()
		s.awaitTrace(ctx)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if errors.Is(err, ErrGone) {
			err = fmt.Errorf("%w before the command started; run it again", err)
		}
		return nil, "", err
	}
	return s.client, answer.Notice, nil
}

// awaitTrace lets the last lines of a failed start through, which are those that explain it.
func (s *Starting) awaitTrace(ctx context.Context) {
	if s.traced != nil {
		select {
		case <-s.traced:
		case <-ctx.Done():
		}
	}
}

// AbortUnlessBegun ends a supervisor that has not been told to begin, and waits for it to clear up.
func (s *Starting) AbortUnlessBegun() {
	if s.begun {
		return
	}
	// If these fail, it has ended already.
	_ = s.first.CloseWrite()
	_, _ = readReply(s.first)
	s.client.Close()
}
