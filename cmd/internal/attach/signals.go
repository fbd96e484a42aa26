package attach

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

// An Interruption is the signal that cancelled a command.
type Interruption syscall.Signal

func (i Interruption) Error() string { return syscall.Signal(i).String() }

// Status is the exit status that a shell gives for the signal.
func (i Interruption) Status() int { return 128 + int(i) }

// Signals cancels the command on the first signal and exits on the second,
// except while they are diverted to a process in the guest.
type Signals struct {
	diverted atomic.Pointer[func(syscall.Signal)]
}

// CatchSignals returns a context that the first signal cancels.
func CatchSignals() (context.Context, *Signals) {
	ctx, cancel := context.WithCancelCause(context.Background())
	s := &Signals{}
	caught := make(chan os.Signal, 4)
	for _, kind := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		// Under nohup, a hang-up must go on meaning nothing.
		if !signal.Ignored(kind) {
			signal.Notify(caught, kind)
		}
	}
	// With this, a closed standard output is an error, and not the end of us.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for received := range caught {
			number := received.(syscall.Signal)
			switch handle := s.diverted.Load(); {
			case handle != nil:
				(*handle)(number)
			case ctx.Err() != nil:
				os.Exit(Interruption(number).Status())
			default:
				cancel(Interruption(number))
			}
		}
	}()
	return ctx, s
}

// divert passes signals to handle until restore is called.
func (s *Signals) divert(handle func(syscall.Signal)) (restore func()) {
	s.diverted.Store(&handle)
	return func() { s.diverted.Store(nil) }
}
