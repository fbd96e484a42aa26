package vz

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"bromure/guest/wire"
)

// A fakeVM has the faults of the real bindings: Accept outlasts Close, and a
// kernel that restarts does not stop the VM.
type fakeVM struct {
	guest            func(*fakeVM)
	startErr, ending error

	console  *os.File
	ports    map[uint32]*fakeListener
	stopped  chan struct{}
	powerOff func()
}

type fakeListener struct {
	net.Listener
	conns  chan net.Conn
	closed bool
}

func (l *fakeListener) Accept() (net.Conn, error) { return <-l.conns, nil }
func (l *fakeListener) Close() error {
	l.closed = true
	return nil
}

func (f *fakeVM) framework(_ layout, _, consoleOut *os.File) (instance, error) {
	f.console, f.stopped = consoleOut, make(chan struct{})
	f.powerOff = sync.OnceFunc(func() { close(f.stopped) })
	f.ports = map[uint32]*fakeListener{
		wire.ControlVsockPort: {conns: make(chan net.Conn, 1)}, wire.BulkVsockPort: {conns: make(chan net.Conn, 1)},
	}
	return f, nil
}

func (f *fakeVM) start() error {
	if f.startErr == nil {
		go f.guest(f)
	}
	return f.startErr
}

func (f *fakeVM) listen(port uint32) (net.Listener, error) { return f.ports[port], nil }

func (f *fakeVM) wait() error {
	<-f.stopped
	return f.ending
}

func (f *fakeVM) stop() error {
	f.powerOff()
	return nil
}

func (f *fakeVM) dial() (control, bulk net.Conn) {
	control, hostControl := net.Pipe()
	bulk, hostBulk := net.Pipe()
	f.ports[wire.ControlVsockPort].conns <- hostControl
	f.ports[wire.BulkVsockPort].conns <- hostBulk
	return control, bulk
}

func (f *fakeVM) wantStopped(t *testing.T) {
	t.Helper()
	select {
	case <-f.stopped:
	default:
		t.Error("the VM is still running")
	}
	if _, err := f.console.WriteString("x"); !errors.Is(err, os.ErrClosed) {
		t.Errorf("the console is still open: %v", err)
	}
}

func greet(f *fakeVM) {
	control, bulk := f.dial()
	_, _ = io.WriteString(control, wire.Greeting)
	_, _ = io.WriteString(bulk, "bulk")
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got the error %v, want one line with %q", err, part)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBootedVMOutlivesItsStartAndTakesNoMoreConnections(t *testing.T) {
	fake := &fakeVM{guest: greet}
	ctx, cancel := context.WithCancel(t.Context())
	m, err := boot(ctx, fake.framework, layout{})
	must(t, err)
	cancel()
	control, bulk := m.Lanes()
	if heard, err := io.ReadAll(io.LimitReader(bulk, 4)); string(heard) != "bulk" || m.Err() != nil {
		t.Errorf("the bulk lane carried %q (%v), and the VM's error is %v", heard, err, m.Err())
	}
	for port, listener := range fake.ports {
		if !listener.closed {
			t.Errorf("port %d is still open", port)
		}
	}
	must(t, errors.Join(m.Close(), m.Close()))
	fake.wantStopped(t)
	wantError(t, m.Err(), "was stopped")
	if _, err := control.Read(make([]byte, 1)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("the control lane is still open: %v", err)
	}
}

func TestFailedBootSaysWhyAndLeavesNothing(t *testing.T) {
	prints := func(text string) func(*fakeVM) {
		return func(f *fakeVM) { _, _ = f.console.WriteString(text) }
	}
	for want, fake := range map[string]*fakeVM{
		"shut down: bromure-guest: no disk": {guest: prints(strings.Repeat("x", 100_000) + "\nbromure-guest: no disk\r\n[1.0] reboot: Restarting system\r\n")},
		"shut down: [0.5] Kernel panic":     {guest: prints("[0.5] Kernel panic - not syncing\r\n")},
		"the VM shut down":                  {guest: func(f *fakeVM) { f.powerOff() }},
		"a fault":                           {guest: func(f *fakeVM) { f.powerOff() }, ending: errors.New("a fault")},
		"in place of its greeting": {guest: func(f *fakeVM) {
			control, _ := f.dial()
			_, _ = io.WriteString(control, strings.ToUpper(wire.Greeting))
		}},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := boot(t.Context(), fake.framework, layout{})
			wantError(t, err, want)
			fake.wantStopped(t)
		})
	}
	_, err := boot(t.Context(), (&fakeVM{startErr: errors.New("the keychain is locked")}).framework, layout{})
	wantError(t, err, "did not start the VM: the keychain is locked")
}

func TestCancellingEndsABootThatHangs(t *testing.T) {
	for name, dials := range map[string]bool{"before it connects": false, "before it greets": true} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			fake := &fakeVM{guest: func(f *fakeVM) {
				if dials {
					f.dial()
				}
				cancel(errors.New("out of patience"))
			}}
			_, err := boot(ctx, fake.framework, layout{})
			wantError(t, err, "out of patience")
			fake.wantStopped(t)
		})
	}
}

func TestRestartEndsARunningVM(t *testing.T) {
	fake := &fakeVM{guest: greet}
	m, err := boot(t.Context(), fake.framework, layout{})
	must(t, err)
	_, err = fake.console.WriteString("bromure-guest: export: a passing fault\r\n[9.0] reboot: Restarting system\r\n")
	must(t, err)
	<-m.Done()
	must(t, m.Close())
	wantError(t, m.Err(), "shut down")
	fake.wantStopped(t)
}
