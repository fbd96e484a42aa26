package conformance

import (
	"runtime"

	"bromure/detect/config"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/vz"
)

const accel = config.AccelAuto

func findHypervisor() (vm.Hypervisor, error) { return vz.Find(runtime.GOARCH) }
