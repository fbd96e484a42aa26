package qemu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"bromure/launcher/bounded"

	"golang.org/x/sys/unix"

	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/child"
	"bromure/launcher/internal/vm/socket"
	"bromure/launcher/trace"
)

// A machine is one QEMU process, with the server of its share.
type machine struct {
	*vm.Life
	spec       vm.Spec
	memory     *os.File
	monitor    *monitor
	console    bounded.Tail
	complaints bounded.Tail
}

func newMachine(spec vm.Spec) (*machine, error) {
	if len(spec.Layers) > vm.MaxLayers {
		return nil, fmt.Errorf("a VM takes at most %d layers", vm.MaxLayers)
	}
	// A file in /dev/shm would kill QEMU wherever that is small.
	fd, err := unix.MemfdCreate("guest-memory", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make the guest's memory: %w", err)
	}
	m := &machine{Life: vm.NewLife(), spec: spec, memory: os.NewFile(uintptr(fd), "guest-memory")}
	if err := m.memory.Truncate(spec.Memory); err != nil {
		m.memory.Close()
		return nil, err
	}
	m.AtEnd(func() { m.memory.Close() })
	return m, nil
}

// guard runs steps that wait on QEMU. If they fail or ctx ends, so does the VM.
func (m *machine) guard(ctx context.Context, steps func() error) error {
	stop := context.AfterFunc(ctx, func() { m.End(context.Cause(ctx)) })
	err := steps()
	if stop() && err == nil {
		return nil
	}
	if m.monitor != nil {
		// A broken connection is better explained by QEMU's last words.
		select {
		case <-m.Done():
		case <-time.After(200 * time.Millisecond):
		}
	}
	m.End(err)
	m.Parts.Wait()
	return m.Err()
}

func (m *machine) launch(ctx context.Context, program string, purpose purpose) error {
	var line commandLine
	defer line.close()
	var ours [3]net.Conn
	var theirs [3]*os.File
	for i := range ours {
		var err error
		if ours[i], theirs[i], err = socket.Pair(); err != nil {
			return err
		}
		m.AtEnd(func() { ours[i].Close() })
	}
	m.Control, m.Bulk = ours[1], ours[2]
	line.addPlatform(m.spec.Shape, m.memory)
	line.addKernel(m.spec.Shape, purpose)
	line.addLanes(theirs[0], theirs[1], theirs[2])
	line.addDisks(m.spec, purpose)
	if purpose != booting {
		line.addSharePort()
	}
	if purpose == restoring {
		line.add("-incoming", "defer")
	} else if m.spec.Share != nil {
		line.addShare()
	}
	monitor, listener, err := openMonitor(filepath.Join(m.spec.Dir, "qmp.sock"))
	if err != nil {
		return err
	}
	line.add("-chardev", "socket,id=qmp,server=on,wait=off,fd="+line.hand(listener), "-mon", "chardev=qmp,mode=control")

	var process *child.Tied
	if err = line.err; err == nil {
		cmd := exec.Command(program, line.args...)
		trace.From(ctx).Printf("%s", cmd)
		cmd.Dir, cmd.Env, cmd.ExtraFiles, cmd.Stderr = m.spec.Dir, []string{}, line.files, &m.complaints
		process, err = child.StartTied(cmd)
	}
	if err != nil {
		_ = monitor.Disconnect() // it was never connected to
		return fmt.Errorf("start QEMU: %w", err)
	}
	m.monitor = monitor
	consoleRead := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.MultiWriter(&m.console, trace.From(ctx).Lines("console")), ours[0]) // it ends with QEMU
		close(consoleRead)
	}()
	go func() {
		<-process.Done()
		<-consoleRead
		m.End(m.explainExit(process.Outcome()))
	}()
	m.AtEnd(process.Kill)
	return nil
}

func (m *machine) explainExit(outcome string) error {
	if outcome != "exit status 0" {
		return ended("QEMU", outcome, m.complaints.Line())
	}
	return vm.ShutDown(&m.console)
}

func ended(process, outcome, lastWords string) error {
	return errors.New(strings.TrimSuffix(fmt.Sprintf("%s ended (%s): %s", process, outcome, lastWords), ": "))
}

// watch ends the VM when the host's disk is full. QEMU pauses instead of failing
// the guest's write, so the sandbox's disk is left as a power cut would leave it.
// The share does not survive a pause, or the VM could wait for space.
func (m *machine) watch() {
	events, _ := m.monitor.Events(m.Context) // this monitor always has events
	go func() {
		for event := range events {
			if event.Event == "BLOCK_IO_ERROR" && event.Data["action"] == "stop" {
				m.End(errors.New("the host's disk is full, so the VM was stopped; free some space"))
			}
		}
		_ = m.monitor.Disconnect() // QEMU has gone by now
	}()
}
