package supervisor

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"bromure/guest/wire"
	"bromure/launcher/internal/dev/statetest"
	"bromure/launcher/internal/state"
)

var must = statetest.Must

// A stage is a supervisor whose main process is played by the test.
type stage struct {
	*supervisor
	t       *testing.T
	main    *process
	guest   net.Conn
	stopped chan struct{}
}

func newStage(t *testing.T, terminal bool) *stage {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { theirs.Close() })
	s := &stage{supervisor: &supervisor{sandbox: &state.Sandbox{Dir: t.TempDir()}}, t: t, guest: theirs, stopped: make(chan struct{}, 8)}
	s.stop = func() { s.stopped <- struct{}{} }
	s.main = newProcess(MainProcess, terminal, &wire.Stream{Conn: ours}, new(atomic.Bool))
	s.processes = map[uint32]*process{MainProcess: s.main}
	go s.main.readOutput()
	return s
}

func (s *stage) attach() (*Client, *Process) {
	ours, theirs := net.Pipe()
	served, err := wire.Server(ours)
	must(s.t, err)
	go s.newClient(served).serve()
	session, err := wire.Client(theirs)
	must(s.t, err)
	c := &Client{session: session}
	s.t.Cleanup(func() { c.Close() })
	p, err := c.Attach()
	must(s.t, err)
	return c, p
}

// print returns once the supervisor has dealt with the text, which it does
// before it reads the empty frame that follows.
func (s *stage) print(text string) {
	frames := wire.NewFrameWriter(s.guest)
	must(s.t, frames.Write(wire.Frame{Kind: wire.FrameStdout, Data: []byte(text)}))
	must(s.t, frames.Write(wire.Frame{Kind: wire.FrameStdout}))
}

func (s *stage) exit(status byte) {
	must(s.t, wire.NewFrameWriter(s.guest).Write(wire.Frame{Kind: wire.FrameExit, Data: []byte{status}}))
	<-s.main.done
}

// readUntil returns the output up to and with end.
func readUntil(t *testing.T, p *Process, end string) string {
	t.Helper()
	var output strings.Builder
	for !strings.HasSuffix(output.String(), end) {
		frame, err := p.Next()
		must(t, err)
		output.Write(frame.Data)
	}
	return output.String()
}

func TestASecondClientTakesOverAndIsGivenTheScreen(t *testing.T) {
	s := newStage(t, true)
	first, was := s.attach()
	s.print("drawn\x1b[6n before")
	readUntil(t, was, "before")
	second, now := s.attach()
	if got := readUntil(t, now, "before"); got != clearScreen+"drawn before" {
		t.Errorf("the second client got %q", got)
	}
	for {
		if _, err := was.Next(); err != nil {
			break
		}
	}
	if !was.Alive() {
		t.Error("the first client cannot tell that the process goes on")
	}

	must(t, first.Close())
	must(t, now.Detach())
	must(t, second.Close())
	s.clients.Wait()
	if len(s.stopped) > 0 {
		t.Error("a client that did not own the process stopped it by leaving")
	}
	third, _ := s.attach()
	must(t, third.Close())
	<-s.stopped
}

func TestADetachedTerminalAnswersForItself(t *testing.T) {
	s := newStage(t, true)
	s.print("\x1b[6n")
	answer := make([]byte, len("\x1b[1;1R"))
	if _, err := io.ReadFull(s.guest, answer); err != nil || string(answer) != "\x1b[1;1R" {
		t.Errorf("the answer is %q (%v)", answer, err)
	}
}

func TestADetachedProcessNeverWaitsAndItsLastOutputIsKept(t *testing.T) {
	s := newStage(t, false)
	_, p := s.attach()
	must(t, p.Detach())
	s.print("first" + strings.Repeat(".", 2*backlogLimit) + "last")
	s.exit(3)
	must(t, s.main.saveLastOutput(s.sandbox))
	var kept strings.Builder
	for _, frame := range LastOutput(s.sandbox) {
		kept.Write(frame.Data)
	}
	if text := kept.String(); len(text) > backlogLimit || len(text) < backlogLimit/2 || !strings.HasSuffix(text, ".last\x03") {
		t.Errorf("%d bytes are kept", len(text))
	}
}
