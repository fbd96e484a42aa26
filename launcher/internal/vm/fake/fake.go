// Package fake is a hypervisor for tests of a sandbox's life cycle, which then take milliseconds.
//
// Its guest speaks the real protocol, and runs commands on the host in a copy of the
// project. It isolates nothing, has no network, and brings no commits home. Its disk
// holds that copy as a tar archive, so that resume, fork and recovery work as on a VM.
package fake

import (
	"context"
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
	m.Life = vm.NewLife()
	m.life = m.Context
	m.AtEnd(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.disk.Close()
		os.RemoveAll(m.dir)
	})
	for _, lane := range []*net.Conn{&m.Control, &m.Bulk} {
		ours, theirs := net.Pipe()
		session, err := wire.Server(theirs)
		if err != nil {
			return nil, err
		}
		*lane = ours
		m.AtEnd(func() { ours.Close() })
		go m.serve(session)
	}
	_, err = trace.From(ctx).Lines("console").Write([]byte("the fake guest is up\n"))
	return m, err
}

type machine struct {
	guest
	*vm.Life
}
