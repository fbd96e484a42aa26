//go:build cgo

package vz

import (
	"cmp"
	"errors"
	"net"
	"os"
	"runtime"

	apple "github.com/Code-Hex/vz/v3"

	"bromure/guest/wire"
)

func linkedFramework() (framework, error) { return newInstance, nil }

type appleVM struct{ machine *apple.VirtualMachine }

func newInstance(plan layout, consoleIn, consoleOut *os.File) (instance, error) {
	loader, err := apple.NewLinuxBootLoader(plan.kernel, apple.WithInitrd(plan.initramfs), apple.WithCommandLine(plan.commandLine))
	if err != nil {
		return nil, err
	}
	config, err := apple.NewVirtualMachineConfiguration(loader,
		min(max(plan.cpus, apple.VirtualMachineConfigurationMinimumAllowedCPUCount()), apple.VirtualMachineConfigurationMaximumAllowedCPUCount()),
		min(max(plan.memory, apple.VirtualMachineConfigurationMinimumAllowedMemorySize()), apple.VirtualMachineConfigurationMaximumAllowedMemorySize()),
	)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(
		attachConsole(config, consoleIn, consoleOut), attachDisks(config, plan.disks), attachShare(config, plan.share),
		attachSocket(config), attachEntropy(config),
	); err != nil {
		return nil, err
	}
	if valid, err := config.Validate(); err != nil || !valid {
		return nil, cmp.Or(err, errors.New("its devices were refused"))
	}
	machine, err := apple.NewVirtualMachine(config)
	if err != nil {
		return nil, err
	}
	return appleVM{machine}, nil
}

func attachConsole(config *apple.VirtualMachineConfiguration, in, out *os.File) error {
	attachment, err := apple.NewFileHandleSerialPortAttachment(in, out)
	if err != nil {
		return err
	}
	port, err := apple.NewVirtioConsoleDeviceSerialPortConfiguration(attachment)
	if err != nil {
		return err
	}
	config.SetSerialPortsVirtualMachineConfiguration([]*apple.VirtioConsoleDeviceSerialPortConfiguration{port})
	return nil
}

func attachDisks(config *apple.VirtualMachineConfiguration, disks []disk) error {
	var devices []apple.StorageDeviceConfiguration
	for _, disk := range disks {
		// The default caching mode has corrupted Linux guests' disks on Apple silicon.
		attachment, err := apple.NewDiskImageStorageDeviceAttachmentWithCacheAndSync(
			disk.path, disk.readOnly, apple.DiskImageCachingModeCached, apple.DiskImageSynchronizationModeFsync)
		if err != nil {
			return err
		}
		device, err := apple.NewVirtioBlockDeviceConfiguration(attachment)
		if err != nil {
			return err
		}
		devices = append(devices, device)
	}
	config.SetStorageDevicesVirtualMachineConfiguration(devices)
	return nil
}

func attachShare(config *apple.VirtualMachineConfiguration, dir string) error {
	if dir == "" {
		return nil
	}
	const readOnly = true
	folder, err := apple.NewSharedDirectory(dir, readOnly)
	if err != nil {
		return err
	}
	share, err := apple.NewSingleDirectoryShare(folder)
	if err != nil {
		return err
	}
	device, err := apple.NewVirtioFileSystemDeviceConfiguration(wire.ShareTag)
	if err != nil {
		return err
	}
	device.SetDirectoryShare(share)
	config.SetDirectorySharingDevicesVirtualMachineConfiguration([]apple.DirectorySharingDeviceConfiguration{device})
	return nil
}

func attachSocket(config *apple.VirtualMachineConfiguration) error {
	device, err := apple.NewVirtioSocketDeviceConfiguration()
	if err != nil {
		return err
	}
	config.SetSocketDevicesVirtualMachineConfiguration([]apple.SocketDeviceConfiguration{device})
	return nil
}

func attachEntropy(config *apple.VirtualMachineConfiguration) error {
	device, err := apple.NewVirtioEntropyDeviceConfiguration()
	if err != nil {
		return err
	}
	config.SetEntropyDevicesVirtualMachineConfiguration([]*apple.VirtioEntropyDeviceConfiguration{device})
	return nil
}

func (a appleVM) start() error { return a.machine.Start() }
func (a appleVM) stop() error  { return a.machine.Stop() }

func (a appleVM) listen(port uint32) (net.Listener, error) {
	devices := a.machine.SocketDevices()
	if len(devices) == 0 {
		return nil, errors.New("the VM has no vsock")
	}
	return devices[0].Listen(port)
}

// wait is the only reader of the states, which all come on one channel.
func (a appleVM) wait() error {
	defer runtime.KeepAlive(a.machine) // its finalizer frees the VM
	for state := range a.machine.StateChangedNotify() {
		if state == apple.VirtualMachineStateStopped {
			return nil
		}
		if state == apple.VirtualMachineStateError {
			break
		}
	}
	return errors.New("the VM was stopped by a fault in Virtualization.framework, or by a full disk")
}
