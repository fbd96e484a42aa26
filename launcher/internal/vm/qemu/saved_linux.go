package qemu

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"bromure/launcher/internal/disk/sparse"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/socket"
)

// The files of a saved VM, both packed by package sparse.
const (
	memoryFile  = "memory"
	devicesFile = "devices"
)

// CanRestore is false for arm64, whose board takes longer to hot-plug the share
// than to boot.
func (QEMU) CanRestore(arch string) bool { return arch == "amd64" }

// Save boots a VM and stores it.
func (q QEMU) Save(ctx context.Context, spec vm.Spec) error {
	m, err := q.boot(ctx, spec, saving)
	if err != nil {
		return err
	}
	defer m.Close()
	return m.guard(ctx, func() error {
		devices, err := scratchFile()
		if err != nil {
			return err
		}
		defer devices.Close()
		if err := m.monitor.run("stop"); err != nil {
			return err
		}
		if err := m.transfer("migrate", func(stream io.ReadWriter) error {
			_, err := io.Copy(devices, stream)
			return err
		}); err != nil {
			return err
		}
		if err := sparse.Pack(devices, filepath.Join(spec.Dir, devicesFile)); err != nil {
			return err
		}
		return sparse.Pack(m.memory, filepath.Join(spec.Dir, memoryFile))
	})
}

// Restore starts a VM from a copy of a saved one.
func (q QEMU) Restore(ctx context.Context, spec vm.Spec, dir string) (vm.Machine, error) {
	m, err := newMachine(spec)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var memory, shared errgroup.Group
	err = m.guard(ctx, func() error {
		memory.Go(func() error { return sparse.Unpack(filepath.Join(dir, memoryFile), m.memory) })
		if spec.Share != nil {
			m.Parts.Add(1)
			shared.Go(func() error {
				defer m.Parts.Done()
				return m.startShare(ctx)
			})
		}
		if err := m.launch(ctx, q.Program, restoring); err != nil {
			return err
		}
		if err := m.load(filepath.Join(dir, devicesFile), &memory); err != nil || spec.Share == nil {
			return err
		}
		if err := shared.Wait(); err != nil {
			return err
		}
		// The share cannot be saved, and so is plugged in afterwards.
		if err := m.monitor.runHuman("chardev-add socket,id=share,path=" + shareSocket); err != nil {
			return err
		}
		return m.monitor.runHuman("device_add " + shareDevice + ",bus=" + sharePort)
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *machine) load(path string, memory *errgroup.Group) error {
	devices, err := scratchFile()
	if err != nil {
		return err
	}
	defer devices.Close()
	if err := sparse.Unpack(path, devices); err != nil {
		return err
	}
	if err := m.monitor.Connect(); err != nil {
		return err
	}
	m.watch()
	// Devices read their queues from the guest's memory as they load.
	if err := memory.Wait(); err != nil {
		return err
	}
	if err := m.transfer("migrate-incoming", func(stream io.ReadWriter) error {
		// QEMU hangs up once it has all that it needs, which migrate checks.
		_, _ = io.Copy(stream, devices)
		return nil
	}); err != nil {
		return err
	}
	return m.monitor.run("cont")
}

// transfer migrates through a socket, since newer QEMUs take no plain file.
func (m *machine) transfer(command string, copyState func(io.ReadWriter) error) error {
	ours, theirs, err := socket.Pair()
	if err != nil {
		return err
	}
	defer ours.Close()
	var copying errgroup.Group
	copying.Go(func() error { return copyState(ours) })
	err = m.monitor.migrate(command, theirs)
	theirs.Close()
	if err != nil {
		return err
	}
	return copying.Wait()
}

func scratchFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("devices", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "devices"), nil
}
