package boot

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"bromure/guest/wire"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/disk/sparse"
	"bromure/launcher/internal/vm"
)

// primedDiskFile is the packed disk that a primed VM has mounted.
const primedDiskFile = "disk"

// savedVM returns the folder of a saved VM that fits, or "" where VMs boot cold.
// Given an empty disk, the VM is primed with it.
func (p *preparer) savedVM(ctx context.Context, shape vm.Shape, emptyDisk string) (string, error) {
	const unusable = "unusable"
	restorer, ok := p.hypervisor.(vm.Restorer)
	if !ok || p.Cold || !restorer.CanRestore(shape.Arch) {
		return "", nil
	}
	// The initramfs is named for its image, so the paths of that image's files do not matter.
	key := fmt.Sprint(p.hypervisor.Fingerprint(), shape.CPUs, shape.Memory, shape.Emulated, shape.Initramfs, shape.Variables, emptyDisk)
	dir, err := p.cached(ctx, cache.SavedVMs, key, func(dir string) error {
		defer p.step("saving a booted VM")()
		bounded, cancel := context.WithTimeoutCause(ctx, startLimit, errNoAnswer)
		defer cancel()
		spec := vm.Spec{Shape: shape, Dir: dir}
		if emptyDisk != "" {
			spec.Disk, spec.Variables = filepath.Join(dir, "raw"), slices.Concat(shape.Variables, []string{wire.EnvPrimed + "=1"})
			defer os.Remove(spec.Disk)
		}
		if err := despitePanics(func() error { return save(bounded, restorer, spec, emptyDisk) }); err != nil {
			return err
		}
		machine, err := restorer.Restore(bounded, spec, dir)
		switch {
		case err == nil:
			return machine.Close()
		case bounded.Err() != nil:
			return err
		}
		// Without this, a hypervisor that cannot restore would save on every run.
		return os.WriteFile(filepath.Join(dir, unusable), []byte(err.Error()+"\n"), 0o600)
	})
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(dir, unusable)); err == nil {
		return "", nil
	}
	return dir, nil
}

func save(ctx context.Context, restorer vm.Restorer, spec vm.Spec, emptyDisk string) error {
	if spec.Disk != "" {
		if err := unpackDisk(emptyDisk, spec.Disk); err != nil {
			return err
		}
	}
	if err := restorer.Save(ctx, spec); err != nil {
		return fmt.Errorf("start a VM: %w", err)
	}
	if spec.Disk == "" {
		return nil
	}
	disk, err := os.Open(spec.Disk)
	if err != nil {
		return err
	}
	defer disk.Close()
	return sparse.Pack(disk, filepath.Join(spec.Dir, primedDiskFile))
}
