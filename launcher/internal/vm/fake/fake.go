// Package fake is a hypervisor for tests of a sandbox's life cycle, which then take milliseconds.
//
// Its guest speaks the real protocol, and runs commands on the host in a copy of the
// project. It isolates nothing, has no network, and brings no commits home. Its disk
// holds that copy as a tar archive, so that resume, fork and recovery work as on a VM.
package fake

import (
	"context"
	"errors"
	"net"
	"os"

	"bromure/guest/wire"
	"bromure/launcher/internal/vm"
	"bromure/launcher/trace"
)

// Hypervisor is a [vm.Hypervisor].
type Hypervisor struct{}

// Describe names it.
func (Hypervisor) Describe(context.Context) (string, error) { return "a fake", nil }

// Fingerprint never changes.
func (Hypervisor) Fingerprint() string { return "fake" }

// CanAccelerate never fails.
func (Hypervisor) CanAccelerate(string) error { return nil }

// Boot starts a guest in this process.
func (Hypervisor) Boot(ctx context.Context, spec vm.Spec) (_ vm.Machine, err error) {
	m := &machine{guest: guest{processes: map[uint32]*os.Process{}}}
	if spec.Disk != "" {
		if m.disk, err = os.OpenFile(spec.Disk, os.O_RDWR, 0); err != nil {
			return nil, err
		}
	}
	if spec.Share != nil {
		if m.share, err = spec.Share(ctx); err != nil {
			return nil, err
		}
	}
	if m.dir, err = os.MkdirTemp("", "fake-guest"); err != nil {
		return nil, err
	}
	m.life, m.end = context.WithCancelCause(context.Background())
	for _, lane := range []*net.Conn{&m.control, &m.bulk} {
		ours, theirs := net.Pipe()
		session, err := wire.Server(theirs)
		if err != nil {
			return nil, err
		}
		*lane = ours
		go m.serve(session)
	}
	_, err = trace.From(ctx).Lines("console").Write([]byte("the fake guest is up\n"))
	return m, err
}

type machine struct {
	guest
	control, bulk net.Conn
	end           context.CancelCauseFunc
}

func (m *machine) Lanes() (control, bulk net.Conn) { return m.control, m.bulk }
func (m *machine) Done() <-chan struct{}           { return m.life.Done() }
func (m *machine) Err() error                      { return context.Cause(m.life) }

func (m *machine) Close() error {
	m.end(errors.New("the VM was stopped"))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disk.Close()
	return errors.Join(m.control.Close(), m.bulk.Close(), os.RemoveAll(m.dir))
}
