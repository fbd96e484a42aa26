package vz

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"time"

	"bromure/guest/wire"
	"bromure/launcher/bounded"
	"bromure/launcher/internal/vm"
	"bromure/launcher/trace"
)

// lastWordsWait is how long a broken lane waits for the console to explain it.
const lastWordsWait = 200 * time.Millisecond

// A machine is one instance with its lanes and console.
type machine struct {
	*vm.Life
	console bounded.Tail
}

func boot(ctx context.Context, framework framework, plan layout) (*machine, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	m := &machine{Life: vm.NewLife()}
	stop := context.AfterFunc(ctx, func() { m.End(context.Cause(ctx)) })
	running, err := m.launch(ctx, framework, plan)
	if err == nil {
		if err = m.connect(running); err != nil {
			select {
			case <-m.Done():
			case <-time.After(lastWordsWait):
			}
		}
	}
	if stop() && err == nil {
		return m, nil
	}
	m.End(cmp.Or(context.Cause(ctx), err))
	m.Parts.Wait()
	return nil, m.Err()
}

func (m *machine) launch(ctx context.Context, framework framework, plan layout) (instance, error) {
	trace.From(ctx).Printf("Virtualization.framework %+v", plan)
	// A pipe, since a guest could fill the disk with a log file. Nothing is ever
	// typed, but the end of the input would keep the framework reading it.
	output, consoleOut, outErr := os.Pipe()
	consoleIn, input, inErr := os.Pipe()
	// The framework keeps these descriptors by number, so they must outlive it.
	closeConsole := func() {
		for _, file := range []*os.File{output, consoleOut, consoleIn, input} {
			file.Close()
		}
	}
	var running instance
	err := errors.Join(outErr, inErr)
	if err == nil {
		if running, err = framework(plan, consoleIn, consoleOut); err == nil {
			err = running.start()
		}
	}
	if err != nil {
		closeConsole()
		return nil, fmt.Errorf("the Mac did not start the VM: %w", err)
	}
	go m.readConsole(io.TeeReader(output, trace.From(ctx).Lines("console")))
	stopped := make(chan struct{})
	go func() {
		err := running.wait()
		close(stopped)
		if err == nil {
			err = vm.ShutDown(&m.console)
		}
		m.End(err)
	}()
	m.AtEnd(func() {
		if running.stop() == nil {
			<-stopped
		}
		closeConsole()
	})
	return running, nil
}

// readConsole also ends a VM whose kernel restarts or panics, which the framework
// would boot again, and again.
func (m *machine) readConsole(output io.Reader) {
	lastWords := []string{"] reboot: Restarting system", "] reboot: Power down", "] reboot: System halted", "] Kernel panic - not syncing"}
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadSlice('\n')
		_, _ = m.console.Write(line) // it takes anything
		if slices.ContainsFunc(lastWords, func(words string) bool { return bytes.Contains(line, []byte(words)) }) {
			m.End(vm.ShutDown(&m.console))
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// connect takes one connection for each lane, and then no more.
func (m *machine) connect(running instance) error {
	defer runtime.KeepAlive(running) // a listener uses its VM without holding it
	var listeners [2]net.Listener
	for i, port := range []uint32{wire.ControlVsockPort, wire.BulkVsockPort} {
		var err error
		if listeners[i], err = running.listen(port); err != nil {
			return err
		}
		defer listeners[i].Close()
	}
	for i, lane := range []*net.Conn{&m.Control, &m.Bulk} {
		var err error
		if *lane, err = m.accept(listeners[i]); err != nil {
			return err
		}
		m.AtEnd(func() { (*lane).Close() })
	}
	return vm.AwaitGreeting(m.Control)
}

func (m *machine) accept(listener net.Listener) (net.Conn, error) {
	accepted, failed := make(chan net.Conn), make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			failed <- err
			return
		}
		select {
		case accepted <- conn:
		case <-m.Done():
			conn.Close()
		}
	}()
	select {
	case conn := <-accepted:
		return conn, nil
	case err := <-failed:
		return nil, err
	case <-m.Done():
		return nil, m.Err()
	}
}
