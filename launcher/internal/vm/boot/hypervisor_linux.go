package boot

import (
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/qemu"
)

func hostHypervisor(arch string) (vm.Hypervisor, error) {
	return qemu.Find(arch)
}

// RunHelper does the job of a hypervisor's helper process, if role names one.
func RunHelper(role string) (known bool, err error) {
	if role != qemu.ShareRole {
		return false, nil
	}
	return true, qemu.ServeShare()
}
