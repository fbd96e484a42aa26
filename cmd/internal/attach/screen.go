package attach

import (
	"bytes"
	"io"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"bromure/cmd/internal/terminal"
	"bromure/guest/wire"
)

// mostHeld is how much output a command can write behind the review before it has to wait.
const mostHeld = 16 << 20

// A screenRelay joins a process that has a PTY to our terminal. It drops the errors of
// writes and resizes, since the end of either side also ends the stream of frames.
type screenRelay struct {
	Relay
	detach func()

	session *terminal.Session
	// suspendKeyAt is when the user last pressed Ctrl-Z, until that has had its effect.
	suspendKeyAt atomic.Pointer[time.Time]
}

// Write passes the user's keys on.
func (r *screenRelay) Write(keys []byte) (int, error) {
	if holdsSuspendKey(keys) {
		r.suspendKeyAt.Store(new(time.Now()))
	}
	return r.Keys.Write(keys)
}

// holdsSuspendKey knows Ctrl-Z in all the encodings that the hotkeys have.
func holdsSuspendKey(keys []byte) bool {
	if !bytes.Contains(keys, []byte{0x1a}) && !bytes.Contains(keys, []byte{0x1b}) {
		return false
	}
	_, err := terminal.NewHotkeys(bytes.NewReader(keys), terminal.Key('z')).Copy(io.Discard)
	return err == nil
}

// suspensionAsked keeps a guest from stopping the user's job of its own accord.
func (r *screenRelay) suspensionAsked() bool {
	const patience = 10 * time.Second // an emulated agent is slow to answer
	at := r.suspendKeyAt.Swap(nil)
	return at != nil && time.Since(*at) < patience
}

func wireSize(size terminal.Size) wire.Size {
	return wire.Size{Rows: size.Rows, Columns: size.Cols, Width: size.Width, Height: size.Height}
}

func (r *screenRelay) run() (status int, err error) {
	if r.session, err = terminal.Attach(r.In, r.Out); err != nil {
		return 0, err
	}
	over := make(chan struct{})
	defer func() {
		close(over)
		r.session.Close()
		if r.session.MidLine() {
			_, _ = r.Out.WriteString("\n")
		}
	}()
	frames, reviews := make(chan wire.Frame), make(chan struct{})
	go r.readFrames(frames, over)
	go r.readKeys(reviews, over)
	go r.followSize()
	var held []wire.Frame
	for {
		var frame wire.Frame
		if len(held) > 0 {
			frame, held = held[0], held[1:]
		} else {
			select {
			case frame = <-frames:
			case <-reviews:
				held = r.openReview(frames)
				continue
			}
		}
		switch frame.Kind {
		case wire.FrameStdout, wire.FrameStderr:
			// If the terminal is gone, its hang-up signal stops the command.
			_, _ = r.session.Write(frame.Data)
		case wire.FrameSuspended:
			if r.suspensionAsked() {
				_ = r.session.Suspend()
			}
			_ = r.Process.Signal(wire.SignalContinue)
		case wire.FrameExit:
			return int(frame.Data[0]), nil
		default:
			return 0, ErrLost
		}
	}
}

func (r *screenRelay) readFrames(frames chan<- wire.Frame, over <-chan struct{}) {
	defer close(frames)
	for {
		frame, err := r.Process.Next()
		if err != nil {
			return
		}
		select {
		case frames <- frame:
		case <-over:
			return
		}
	}
}

func (r *screenRelay) readKeys(reviews chan<- struct{}, over <-chan struct{}) {
	if r.Review == nil {
		_, _ = io.Copy(r, r.session)
		return
	}
	keys := terminal.NewHotkeys(r.session, terminal.DetachKey, terminal.ReviewKey)
	for {
		key, err := keys.Copy(r)
		if err != nil {
			return
		}
		if key == terminal.DetachKey {
			r.detach()
			return
		}
		select {
		case reviews <- struct{}{}:
		case <-over:
			return
		}
	}
}

func (r *screenRelay) followSize() {
	if r.Rejoining {
		r.redraw()
	} else {
		// The window may have changed while the VM started.
		_ = r.Process.Resize(wireSize(r.session.Size()))
	}
	for size := range r.session.Resized() {
		_ = r.Process.Resize(wireSize(size))
	}
}

// redraw changes the terminal's width and changes it back, which is the one
// thing that makes every full-screen program draw itself again.
func (r *screenRelay) redraw() {
	const noticed = 200 * time.Millisecond
	narrower := wireSize(r.session.Size())
	narrower.Columns = max(narrower.Columns, 2) - 1
	_ = r.Process.Resize(narrower)
	time.Sleep(noticed)
	_ = r.Process.Resize(wireSize(r.session.Size()))
}

// openReview lends the terminal to the review while the process goes on, and
// returns what the process wrote meanwhile.
func (r *screenRelay) openReview(frames <-chan wire.Frame) (held []wire.Frame) {
	if r.session.Pause() != nil {
		return nil
	}
	closed := make(chan string)
	go func() { closed <- r.Review.Open() }()
	for size := 0; ; {
		select {
		case frame, open := <-frames:
			held = append(held, frame)
			if size += len(frame.Data) + 64; !open || size > mostHeld {
				frames = nil
			}
		case typed := <-closed:
			if r.session.Resume() != nil {
				return held
			}
			go func() {
				r.redraw()
				if typed != "" {
					r.Review.Typed(submit(r.Process, typed))
				}
			}()
			return held
		}
	}
}

// submit pastes text into a process, and presses Enter.
func submit(process io.Writer, text string) error {
	// It quotes the guest's files, which must not be able to end the paste.
	text = strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return -1
		}
		return c
	}, text)
	if _, err := io.WriteString(process, "\x1b[200~"+text+"\x1b[201~"); err != nil {
		return err
	}
	// An Enter that follows too closely is taken for part of the paste.
	time.Sleep(time.Second)
	_, err := io.WriteString(process, "\r")
	return err
}
