package terminal

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// ErrStopped is what an Input's Read returns after Stop.
var ErrStopped = errors.New("reading was stopped")

// Input reads a terminal, pipe or file in a way that can be stopped. A goroutine
// left blocked in an ordinary read would take the next reader's first key.
type Input struct {
	file          *os.File
	woken, waking *os.File // closing waking makes woken readable
	stopped       atomic.Bool
	reading       sync.Mutex
}

// NewInput returns a reader of f. The caller must call Stop.
func NewInput(f *os.File) (*Input, error) {
	woken, waking, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return &Input{file: f, woken: woken, waking: waking}, nil
}

// Read waits for input or Stop. Whatever it takes from the file, it returns.
func (in *Input) Read(p []byte) (int, error) {
	in.reading.Lock()
	defer in.reading.Unlock()
	for len(p) > 0 && !in.stopped.Load() {
		fd := descriptor(in.file)
		if fd < 0 {
			return 0, os.ErrClosed
		}
		n := 0
		_, err := waitReadable(-1, fd, descriptor(in.woken))
		if in.stopped.Load() {
			break
		}
		if err == nil {
			n, err = unix.Read(fd, p)
		}
		switch {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EAGAIN):
		case err != nil:
			return 0, &os.PathError{Op: "read", Path: in.file.Name(), Err: err}
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
	if in.stopped.Load() {
		return 0, ErrStopped
	}
	return 0, nil
}

// Stop ends the current Read and all later ones, and leaves the file open.
func (in *Input) Stop() {
	if in.stopped.Swap(true) {
		return
	}
	in.waking.Close()
	idle := make(chan struct{})
	go func() {
		in.reading.Lock()
		defer in.reading.Unlock()
		in.woken.Close()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(time.Second): // another process took the input that Read had seen
	}
}

const (
	// quietPeriod is longer than the gap between the repeats of a held key.
	quietPeriod = 100 * time.Millisecond
	maxDrain    = 2 * time.Second
)

// Drain discards what has been typed on the terminal in, and goes on until the
// typing pauses, so that keys meant for the guest cannot answer a question. It
// does nothing to a pipe or a file.
func Drain(in *os.File) {
	fd := descriptor(in)
	saved, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return
	}
	// In canonical mode an unfinished line would not count as input.
	silent := *saved
	silent.Lflag &^= unix.ICANON | unix.ECHO
	silent.Cc[unix.VMIN], silent.Cc[unix.VTIME] = 1, 0
	if applyTermios(fd, &silent) == nil {
		discardUntilQuiet(fd)
		_ = applyTermios(fd, saved) // it fails only if the terminal has gone
	}
}

func discardUntilQuiet(fd int) {
	for deadline := time.Now().Add(maxDrain); discardInput(fd) == nil && time.Now().Before(deadline); {
		if ready, err := waitReadable(quietPeriod, fd); !ready && !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// applyTermios retries because a job in the background is stopped in this call
// until it is brought to the foreground.
func applyTermios(fd int, termios *unix.Termios) error {
	for {
		if err := unix.IoctlSetTermios(fd, setTermios, termios); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
