package vz

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"bromure/guest/wire"
	"bromure/launcher/internal/vm"
)

// A layout is a vm.Spec in the framework's terms. Every VM also gets a console,
// a vsock and a source of entropy.
type layout struct {
	cpus                           uint
	memory                         uint64
	kernel, initramfs, commandLine string
	// disks are in the order in which the guest names them.
	disks []disk
	// share is a folder to offer read-only under wire.ShareTag, or empty.
	share string
}

type disk struct {
	path     string
	readOnly bool
}

func layOut(ctx context.Context, spec vm.Spec) (layout, error) {
	switch {
	case spec.Emulated:
		return layout{}, errors.New("a Mac cannot emulate a VM; use --accel auto")
	case len(spec.Layers) > vm.MaxLayers:
		return layout{}, fmt.Errorf("a VM takes at most %d layers", vm.MaxLayers)
	}
	if err := checkKernel(spec.Arch, spec.Kernel); err != nil {
		return layout{}, err
	}
	plan := layout{
		cpus: uint(spec.CPUs), memory: uint64(spec.Memory), kernel: spec.Kernel, initramfs: spec.Initramfs,
		commandLine: strings.Join(slices.Concat(vm.KernelOptions(), spec.Variables, []string{wire.EnvVsock + "=1"}), " "),
		disks:       []disk{{spec.Base, true}},
	}
	if spec.Disk != "" {
		plan.disks = append(plan.disks, disk{spec.Disk, false})
		for _, layer := range spec.Layers {
			plan.disks = append(plan.disks, disk{layer, true})
		}
	}
	for _, disk := range plan.disks {
		if err := checkDisk(disk.path); err != nil {
			return layout{}, err
		}
	}
	if spec.Share != nil {
		share, err := spec.Share(ctx)
		if err != nil {
			return layout{}, err
		}
		plan.share = share.Dir
	}
	return plan, nil
}

// checkKernel looks for the mark of the one form that the boot loader takes.
// Given any other, it hangs and says nothing.
func checkKernel(arch, path string) error {
	offset, mark, form := int64(0x202), "HdrS", "a bzImage"
	if arch == "arm64" {
		offset, mark, form = 0x38, "ARMd", "an uncompressed arm64 Image"
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	found := make([]byte, len(mark))
	if _, err := file.ReadAt(found, offset); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(found) != mark {
		return fmt.Errorf("%s is not %s; run `bromure image --rebuild`", path, form)
	}
	return nil
}

// checkDisk names the file, which the framework's own error does not.
func checkDisk(path string) error {
	const sector = 512
	info, err := os.Stat(path)
	if err == nil && (info.Size() == 0 || info.Size()%sector != 0) {
		return fmt.Errorf("the disk %s is cut short", path)
	}
	return err
}
