package conformance

import (
	"runtime"

	"bromure/detect/config"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/qemu"
)

// accel makes the suite behave the same with and without KVM.
const accel = config.AccelTCG

func findHypervisor() (vm.Hypervisor, error) { return qemu.Find(runtime.GOARCH) }
