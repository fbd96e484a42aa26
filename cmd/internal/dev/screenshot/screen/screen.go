// Package screen runs a command on a pseudo-terminal and emulates its display,
// for screenshots and for tests that press real keys.
package screen

import (
	"context"
	"errors"
	"fmt"
	"image/color"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

const pollEvery = 10 * time.Millisecond

// Options describe the terminal.
type Options struct {
	Columns, Rows int
	// Background is the answer to a program that asks. The default is black.
	Background color.Color
}

// A Screen is a running command and what it has drawn.
type Screen struct {
	command *exec.Cmd
	pty     *os.File
	exited  chan struct{}
	exit    error

	mu        sync.Mutex
	emulator  *vt.Emulator
	lastDrawn time.Time
	written   []byte
}

// Start runs command in a session of its own. The caller must call Close.
func Start(command *exec.Cmd, o Options) (*Screen, error) {
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Cols: uint16(o.Columns), Rows: uint16(o.Rows)})
	if err != nil {
		return nil, err
	}
	s := &Screen{command: command, pty: terminal, exited: make(chan struct{}), emulator: vt.NewEmulator(o.Columns, o.Rows)}
	if o.Background != nil {
		s.emulator.SetDefaultBackgroundColor(o.Background)
	}
	go s.answer()
	go s.draw()
	return s, nil
}

// answer passes on the emulator's replies to queries. The emulator blocks if nobody reads them.
// Either copy fails only when the command has ended.
func (s *Screen) answer() {
	_, _ = io.Copy(s.pty, s.emulator)
	_, _ = io.Copy(io.Discard, s.emulator)
}

func (s *Screen) draw() {
	buffer := make([]byte, 32<<10)
	for {
		n, err := s.pty.Read(buffer)
		s.Inspect(func(e *vt.Emulator) {
			_, _ = e.Write(buffer[:n]) // the emulator takes any bytes
			s.lastDrawn, s.written = time.Now(), append(s.written, buffer[:n]...)
		})
		if err != nil {
			break
		}
	}
	if replies, ok := s.emulator.InputPipe().(io.Closer); ok {
		replies.Close()
	}
	s.exit = s.command.Wait()
	close(s.exited)
}

// Inspect calls look while the display holds still.
func (s *Screen) Inspect(look func(*vt.Emulator)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	look(s.emulator)
}

// Text returns what is on the display.
func (s *Screen) Text() (text string) {
	s.Inspect(func(e *vt.Emulator) { text = e.String() })
	return text
}

// Written returns every byte that the command has sent to the terminal.
func (s *Screen) Written() (written string) {
	s.Inspect(func(*vt.Emulator) { written = string(s.written) })
	return written
}

// Send types the given bytes.
func (s *Screen) Send(keys string) error {
	_, err := s.pty.WriteString(keys)
	return err
}

// Resize changes the size of the terminal.
func (s *Screen) Resize(columns, rows int) error {
	s.Inspect(func(e *vt.Emulator) { e.Resize(columns, rows) })
	return pty.Setsize(s.pty, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)})
}

// WaitFor waits until text is on the display.
func (s *Screen) WaitFor(ctx context.Context, text string) error {
	if err := s.until(ctx, func() bool { return strings.Contains(s.Text(), text) }); err != nil {
		return fmt.Errorf("waiting for %q: %w; the screen shows:\n%s", text, err, s.Text())
	}
	return nil
}

// Settle waits until nothing has been drawn for the given time, counted from now.
func (s *Screen) Settle(ctx context.Context, quiet time.Duration) error {
	began := time.Now()
	return s.until(ctx, func() (settled bool) {
		s.Inspect(func(*vt.Emulator) { settled = min(time.Since(s.lastDrawn), time.Since(began)) >= quiet })
		return settled || s.ended()
	})
}

func (s *Screen) until(ctx context.Context, done func() bool) error {
	for {
		ended := s.ended()
		switch {
		case done():
			return nil
		case ended:
			return fmt.Errorf("the command ended (%s)", s.command.ProcessState)
		case ctx.Err() != nil:
			return ctx.Err()
		}
		time.Sleep(pollEvery)
	}
}

func (s *Screen) ended() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the command to end, and returns its error.
func (s *Screen) Wait(ctx context.Context) error {
	if err := s.until(ctx, s.ended); err != nil {
		return fmt.Errorf("waiting for the command to end: %w; the screen shows:\n%s", err, s.Text())
	}
	return s.exit
}

// HangUp closes the terminal under the command, as closing its window does.
func (s *Screen) HangUp() error {
	// A read that is blocked keeps the terminal open until something is drawn.
	return errors.Join(s.pty.Close(), syscall.Kill(-s.command.Process.Pid, syscall.SIGHUP))
}

// Close kills the command's process group if it is still running.
func (s *Screen) Close() error {
	if !s.ended() {
		_ = syscall.Kill(-s.command.Process.Pid, syscall.SIGKILL) // it may have ended just now
	}
	return s.pty.Close()
}
