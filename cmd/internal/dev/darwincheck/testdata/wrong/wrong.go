// Package wrong misuses the framework's bindings on each line that says so.
package wrong

import (
	"github.com/Code-Hex/vz/v3"
	"golang.org/x/sys/unix"
)

func misuse(loader vz.BootLoader, config *vz.VirtualMachineConfiguration, machine *vz.VirtualMachine, cpus int) {
	const cached, fsync = vz.DiskImageCachingModeCached, vz.DiskImageSynchronizationModeFsync
	disk, _ := vz.NewDiskImageStorageDeviceAttachmentWithCacheAndSync("disk", false, cached, fsync)

	_, _ = vz.NewDiskImageStorageDeviceAttachmentWithCacheAndSync("disk", false, fsync, cached) // wrong

	config.SetStorageDevicesVirtualMachineConfiguration([]vz.StorageDeviceConfiguration{disk}) // wrong

	_, _ = vz.NewVirtualMachineConfiguration(loader, cpus, 1<<30) // wrong

	_ = machine.Strat()                         // wrong
	_ = config.Validate()                       // wrong
	_ = machine.SaveMachineStateToPath("state") // wrong on amd64
	_, _ = unix.MemfdCreate("memory", 0)        // wrong
}
