package state

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A Lock is the right to run a sandbox's VM and to change its record. The
// kernel releases it however its holders end. It is a plain flock, not a
// library's, because the supervisor inherits it as an open file.
type Lock struct {
	*os.File
}

func lockPath(path string, flags, how int) (*Lock, error) {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		return nil, err
	}
	return &Lock{file}, nil
}

func (s *Sandbox) lock(how int) (*Lock, error) {
	return lockPath(s.path(lockFile), os.O_RDWR|os.O_CREATE, how)
}

// Busy reports whether some process holds the lock.
func (s *Sandbox) Busy() bool {
	lock, err := s.lock(unix.LOCK_SH | unix.LOCK_NB)
	if err == nil {
		lock.Close()
	}
	return errors.Is(err, unix.EWOULDBLOCK)
}

// ErrBusy means that another process is using a sandbox.
var ErrBusy = errors.New("the sandbox is in use")

func (s *Sandbox) lockFolder(how int) (*Lock, error) { return lockPath(s.Dir, os.O_RDONLY, how) }

// Hold keeps the clean-up away until the lock is closed. Any number of
// processes may hold a sandbox, whether or not it is running.
func (s *Sandbox) Hold() (*Lock, error) {
	held, err := s.lockFolder(unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	if err := s.Reload(); err != nil {
		held.Close()
		return nil, err
	}
	return held, nil
}

// Alone calls do while nobody else runs or holds the sandbox, or returns ErrBusy.
func (s *Sandbox) Alone(do func() error) error {
	for _, take := range []func(int) (*Lock, error){s.lockFolder, s.lock} {
		lock, err := take(unix.LOCK_EX | unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return ErrBusy
		}
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	return do()
}

// Acquire waits for the lock, then reads the record again.
func (s *Sandbox) Acquire(ctx context.Context) (*Lock, error) {
	for {
		lock, err := s.lock(unix.LOCK_EX | unix.LOCK_NB)
		if err == nil {
			if err = s.Reload(); err == nil {
				return lock, nil
			}
			lock.Close()
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
