package qemu

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"bromure/guest/wire"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/share"
)

// A purpose is why QEMU is started.
type purpose int

const (
	booting purpose = iota
	saving
	restoring
)

// A commandLine collects QEMU's arguments and the files that they refer to.
type commandLine struct {
	args  []string
	files []*os.File
	// opened are the files to close once QEMU has them.
	opened []*os.File
	err    error
}

func (c *commandLine) add(args ...string) { c.args = append(c.args, args...) }

// descriptor returns the number that file will have in QEMU.
func (c *commandLine) descriptor(file *os.File) string {
	c.files = append(c.files, file)
	return strconv.Itoa(2 + len(c.files))
}

// hand is descriptor for a file that is QEMU's alone.
func (c *commandLine) hand(file *os.File) string {
	c.opened = append(c.opened, file)
	return c.descriptor(file)
}

// path returns a name for a file that needs no quoting.
func (c *commandLine) path(name string) string {
	file, err := os.Open(name)
	if err != nil {
		c.err = err
		return ""
	}
	return "/proc/self/fd/" + c.hand(file)
}

func (c *commandLine) close() {
	for _, file := range c.opened {
		file.Close()
	}
}

func (c *commandLine) addPlatform(shape vm.Shape, memory *os.File) {
	// On the older "pc" board, an emulated guest spends 150 ms in ACPI code to
	// find each device's interrupt, the share's included.
	machine, accelerator := "q35,smm=off,vmport=off,graphics=off,sata=off,smbus=off,i8042=off", "kvm"
	// Nested virtualization and performance counters are code in the host's kernel that no guest needs.
	cpu := "host,vmx=off,svm=off,pmu=off"
	if shape.Emulated {
		// Emulated, these features cost more than they give: "rep movsb" moves
		// one byte a step, and a fifth level lengthens every page walk.
		cpu, accelerator = "max,erms=off,fsrm=off,la57=off,smap=off", "tcg,thread=multi,tb-size=256"
	}
	if shape.Arch == "arm64" {
		machine, cpu = "virt,gic-version=max", "host,pmu=off" // this board offers no nesting
		if shape.Emulated {
			cpu = "cortex-a72"
		}
	}
	size := strconv.FormatInt(shape.Memory>>20, 10) + "M"
	c.add(
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-machine", machine+",memory-backend=ram", "-accel", accelerator, "-cpu", cpu,
		"-smp", strconv.Itoa(shape.CPUs), "-m", size,
		// The share's server maps the guest's memory, so it has to be a file.
		"-object", "memory-backend-file,id=ram,share=on,size="+size+",mem-path=/proc/self/fd/"+c.descriptor(memory),
	)
}

func (c *commandLine) addKernel(shape vm.Shape, purpose purpose) {
	if purpose == restoring {
		// The kernel is in the saved memory, but the state names the ROM that loaded it.
		c.add("-option-rom", "pvh.bin")
		return
	}
	options := slices.Concat(vm.KernelOptions(), shape.Variables)
	if shape.Arch == "amd64" {
		options = append(options, "no_timer_check", "tsc=reliable", "reboot=t")
	}
	if purpose == saving {
		options = append(options, wire.EnvSaving+"=1")
	}
	c.add("-kernel", c.path(shape.Kernel), "-initrd", c.path(shape.Initramfs), "-append", strings.Join(options, " "))
}

func (c *commandLine) addLanes(console, control, bulk *os.File) {
	c.add(
		"-device", "virtio-serial-pci,max_ports=4",
		"-chardev", "socket,id=console,fd="+c.hand(console), "-device", "virtconsole,chardev=console",
		"-chardev", "socket,id=control,fd="+c.hand(control), "-device", "virtserialport,chardev=control,name="+wire.ControlPort,
		"-chardev", "socket,id=bulk,fd="+c.hand(bulk), "-device", "virtserialport,chardev=bulk,name="+wire.BulkPort,
		"-device", "virtio-balloon-pci,free-page-reporting=on",
	)
}

// addDisks gives a VM that is saved or restored every slot, with a huge empty
// disk in those that it does not use. The guest keeps the size that it saw at boot and
// reads only within a file system, so any real disk can take that place later,
// and nothing has to be hot-plugged.
func (c *commandLine) addDisks(spec vm.Spec, purpose purpose) {
	disks := []string{spec.Base}
	if spec.Disk != "" {
		disks = append(append(disks, spec.Disk), spec.Layers...)
	}
	for purpose != booting && len(disks) < wire.FirstLayerDisk+vm.MaxLayers {
		disks = append(disks, "")
	}
	for position, disk := range disks {
		source := fmt.Sprintf("driver=null-co,size=%d,read-zeroes=on", int64(16)<<40)
		if disk != "" {
			source = "driver=file,locking=off,filename=" + c.path(disk)
		}
		access, errors := "read-only=on", ""
		if position == wire.SandboxDisk {
			// On a full host disk the VM pauses, and the guest sees no failed write.
			access, errors = "discard=unmap", ",werror=enospc"
		}
		c.add(
			"-blockdev", fmt.Sprintf("node-name=disk%d,%s,%s", position, source, access),
			"-device", fmt.Sprintf("virtio-blk-pci,drive=disk%d,num-queues=1%s", position, errors),
		)
	}
}

// addSharePort makes the place where the share is plugged into a restored VM.
func (c *commandLine) addSharePort() {
	c.add("-device", "pcie-root-port,id="+sharePort+",chassis=1,io-reserve=0")
}

const sharePort = "share-port"

func (c *commandLine) addShare() {
	c.add(
		"-chardev", "socket,id=share,path="+shareSocket,
		"-device", shareDevice,
	)
}

const shareDevice = "vhost-user-fs-pci,chardev=share,tag=" + wire.ShareTag + "," + share.DeviceOptions
