// Package attach joins a process in a sandbox to the user's terminal, or to pipes.
//
// It passes on input, output, signals and the window's size, and answers the two keys
// that are bromure's own. What to say and do once the process has ended is for its caller.
package attach

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"bromure/cmd/internal/terminal"
	"bromure/guest/wire"
	"bromure/launcher"
)

// A Relay joins one process to the streams.
type Relay struct {
	terminal.Streams
	Signals *Signals
	Process *launcher.Process
	// Keys is where typed keys go, which is the process or something in front of it.
	Keys io.Writer
	// Stop ends the process by force.
	Stop func() error
	// Rejoining is set if the process has been running without this terminal.
	Rejoining bool
	// Review answers Ctrl-]. If it is nil, that key and Ctrl-\ go to the process.
	Review Review
}

// A Review is opened over a running process.
type Review interface {
	// Open has the terminal until it returns what to type to the process, if anything.
	Open() (prompt string)
	// Typed is told how the typing went.
	Typed(failure error)
}

// How a relay ends without the process's status.
var (
	ErrDetached = errors.New("detached")
	ErrLost     = errors.New("the process's stream ended")
)

// Run relays until the process ends, and returns its status.
func (r Relay) Run() (status int, err error) {
	var detached atomic.Bool
	detach := func() {
		detached.Store(true)
		_ = r.Process.Detach() // if this fails, the stream has ended already
	}
	var interrupts atomic.Int32
	defer r.Signals.divert(func(number syscall.Signal) {
		// Without a raw terminal, the detach key arrives as this signal.
		if number == syscall.SIGQUIT && r.Rejoining {
			go detach()
			return
		}
		// These four have the same numbers on every host as in the guest. They fail only once the process has ended.
		go func() { _ = r.Process.Signal(int(number)) }()
		// A command may outlast Ctrl-C, but not three, nor a request to end.
		if number == syscall.SIGTERM || number == syscall.SIGHUP || interrupts.Add(1) >= 3 {
			go func() { _ = r.Stop() }()
		}
	})()
	if r.Process.Terminal {
		status, err = (&screenRelay{Relay: r, detach: detach}).run()
	} else {
		status, err = r.pipes()
	}
	if err != nil && detached.Load() {
		return 0, ErrDetached
	}
	return status, err
}

func (r Relay) pipes() (int, error) {
	input, err := terminal.NewInput(r.In)
	if err != nil {
		return 0, err
	}
	defer input.Stop()
	go func() {
		// A process need not read its input.
		_, _ = io.Copy(r.Process, input)
		_ = r.Process.CloseInput()
	}()
	out := openOutput(r.Streams)
	defer out.Close()
	broken := false
	for {
		frame, err := r.Process.Next()
		if err != nil {
			return 0, ErrLost
		}
		if frame.Kind == wire.FrameExit {
			return int(frame.Data[0]), nil
		}
		if out.write(frame) != nil && !broken {
			broken = true
			go func() { _ = r.Process.Signal(wire.SignalPipe) }() // it may have ended
		}
	}
}

// Replay shows output that was stored.
func Replay(streams terminal.Streams, frames []wire.Frame) error {
	out := openOutput(streams)
	for _, frame := range frames {
		if err := out.write(frame); err != nil {
			return err
		}
	}
	return out.Close()
}

// An output filters what goes to a terminal, and leaves all else exact.
type output struct{ stdout, stderr io.WriteCloser }

func openOutput(streams terminal.Streams) output {
	filtered := func(file *os.File) io.WriteCloser {
		if terminal.IsTerminal(file) {
			return terminal.NewFilter(file)
		}
		return unclosed{file}
	}
	return output{filtered(streams.Out), filtered(streams.Err)}
}

func (o output) write(frame wire.Frame) (err error) {
	switch frame.Kind {
	case wire.FrameStdout:
		_, err = o.stdout.Write(frame.Data)
	case wire.FrameStderr:
		_, err = o.stderr.Write(frame.Data)
	}
	return err
}

func (o output) Close() error { return errors.Join(o.stdout.Close(), o.stderr.Close()) }

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }
