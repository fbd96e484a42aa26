package terminal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Session is a terminal on loan to the guest. Its methods may be called from
// different goroutines. A signal that kills the process skips Close, so the
// caller must catch SIGINT, SIGTERM and SIGHUP.
type Session struct {
	in, out *os.File
	signals chan os.Signal
	resized chan Size

	mu      sync.Mutex
	changed *sync.Cond
	filter  *Filter
	input   *Input // nil while the host has the terminal
	cooked  *unix.Termios
	closed  bool
}

// Attach puts the terminal in raw mode, so that every key, Ctrl-C included, is
// the guest's to interpret. What was typed earlier is kept for the guest.
func Attach(in, out *os.File) (*Session, error) {
	s := &Session{in: in, out: out, filter: NewFilter(out), signals: make(chan os.Signal, 8), resized: make(chan Size, 1)}
	s.changed = sync.NewCond(&s.mu)
	if err := s.lend(); err != nil {
		return nil, err
	}
	signal.Notify(s.signals, unix.SIGWINCH, unix.SIGCONT)
	go s.watchSignals()
	return s, nil
}

// Size returns the terminal's present size.
func (s *Session) Size() Size { return SizeOf(s.out) }

// Resized delivers the size after each change since Attach, and after each
// Resume. A slow receiver gets only the latest. Close closes the channel.
func (s *Session) Resized() <-chan Size { return s.resized }

// Read returns what the user types. It waits through a pause, and returns
// io.EOF after Close.
func (s *Session) Read(p []byte) (int, error) {
	for {
		s.mu.Lock()
		s.waitForLoan()
		input := s.input
		s.mu.Unlock()
		if input == nil {
			return 0, io.EOF
		}
		if n, err := input.Read(p); !errors.Is(err, ErrStopped) {
			return n, err
		}
	}
}

// Write shows the guest's output, filtered. It waits through a pause.
func (s *Session) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waitForLoan(); s.closed {
		return 0, os.ErrClosed
	}
	return s.filter.Write(p)
}

// MidLine reports whether the guest's last text on the main screen lacked a
// newline, so that a message should begin with one.
func (s *Session) MidLine() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.filter.MidLine()
}

// Pause gives the terminal back to the host, as Close does, until Resume.
func (s *Session) Pause() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.takeBack()
}

// Resume lends the terminal again, in the modes that the guest had set. The
// alternate screen comes back empty: the caller should have the guest redraw.
func (s *Session) Resume() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.input != nil {
		return nil
	}
	if err := s.lend(); err != nil {
		return err
	}
	s.announceSize()
	return s.filter.replay()
}

// Suspend does what Ctrl-Z does to a local program: it pauses, stops the
// process's job, and resumes when the shell continues that.
func (s *Session) Suspend() error {
	if err := s.Pause(); err != nil {
		return err
	}
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	if unix.Kill(0, unix.SIGTSTP) == nil {
		select {
		case <-continued:
		case <-time.After(500 * time.Millisecond): // without job control the signal is discarded
		}
	}
	return s.Resume()
}

// Close undoes the guest's modes, discards unread input and restores the
// terminal's settings. It may be called more than once.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	signal.Stop(s.signals)
	close(s.signals)
	close(s.resized)
	s.changed.Broadcast()
	return s.takeBack()
}

func (s *Session) waitForLoan() {
	for s.input == nil && !s.closed {
		s.changed.Wait()
	}
}

func (s *Session) lend() error {
	fd := descriptor(s.in)
	// A background job would read the settings of the shell's line editor. This
	// call changes nothing, and stops the job until it is in the foreground.
	_ = waitForForeground(fd)
	cooked, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return fmt.Errorf("cannot use %s as a terminal: %w", s.in.Name(), err)
	}
	input, err := NewInput(s.in)
	if err != nil {
		return err
	}
	if err := applyTermios(fd, raw(*cooked)); err != nil {
		input.Stop()
		return fmt.Errorf("cannot put the terminal in raw mode: %w", err)
	}
	s.cooked, s.input = cooked, input
	s.changed.Broadcast()
	return nil
}

func (s *Session) takeBack() error {
	if s.input == nil {
		return nil
	}
	s.input.Stop()
	s.input = nil
	fd := descriptor(s.in)
	reporting := s.filter.reportsInput()
	err := s.filter.restore()
	if reporting {
		// Mouse and key-release reports keep coming until the terminal has
		// read the reset, and the shell would print them.
		discardUntilQuiet(fd)
	}
	return errors.Join(err, discardInput(fd), applyTermios(fd, s.cooked))
}

func (s *Session) watchSignals() {
	for received := range s.signals {
		s.mu.Lock()
		if received == unix.SIGCONT && s.input != nil {
			// After a stop from outside, the shell has put its own settings back.
			_ = applyTermios(descriptor(s.in), raw(*s.cooked)) // it fails only if the terminal has gone
		}
		if !s.closed {
			s.announceSize()
		}
		s.mu.Unlock()
	}
}

func (s *Session) announceSize() {
	select {
	case <-s.resized:
	default:
	}
	s.resized <- s.Size()
}

// raw is cfmakeraw. term.MakeRaw would not let the settings be applied again.
func raw(t unix.Termios) *unix.Termios {
	t.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	t.Oflag &^= unix.OPOST
	t.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	t.Cflag = t.Cflag&^(unix.CSIZE|unix.PARENB) | unix.CS8
	t.Cc[unix.VMIN], t.Cc[unix.VTIME] = 1, 0
	return &t
}
