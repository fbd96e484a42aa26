package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"bromure/guest/wire"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/child"
	"bromure/launcher/internal/vm/socket"
)

// A Starting supervisor is bringing its VM up, and waits to hear what to run.
type Starting struct {
	client *Client
	first  *wire.Stream
}

// Spawn starts a supervisor, which shares the lock from then on.
func Spawn(sandbox *state.Sandbox, lock *state.Lock, launch Launch) (*Starting, error) {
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
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		conn.Close()
		return nil, fmt.Errorf("start the supervisor: %w", err)
	}
	go func() { _ = cmd.Wait() }()
	session, err := wire.Client(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	starting := &Starting{client: &Client{session: session}}
	if starting.first, err = session.Open(); err == nil {
		err = wire.WriteMessage(starting.first, launch)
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
	defer context.AfterFunc(ctx, func() { s.client.Close() })()
	// If this fails, the supervisor has given up, and its reply says why.
	_ = wire.WriteMessage(s.first, begin)
	answer, err := readReply(s.first)
	s.first.Close()
	if err != nil {
		s.client.Close()
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if errors.Is(err, ErrGone) {
			err = fmt.Errorf("%w before the command started; run it again", err)
		}
		return nil, "", err
	}
	return s.client, answer.Notice, nil
}

// Abort ends a supervisor that has not been told to begin, and waits for it to clear up.
func (s *Starting) Abort() {
	_ = s.first.CloseWrite()
	_, _ = readReply(s.first)
	s.client.Close()
}
