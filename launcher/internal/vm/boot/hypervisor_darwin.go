package boot

import (
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/vz"
)

func hostHypervisor(arch string) (vm.Hypervisor, error) {
	return vz.Find(arch)
}

// RunHelper knows no role: the Mac runs the VM and its share in a service of its own.
func RunHelper(string) (known bool, err error) { return false, nil }
