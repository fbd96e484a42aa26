package vz

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// thisMac takes a value that cannot be read for zero, which checks treat as unknown.
func thisMac() mac {
	version, _ := unix.Sysctl("kern.osproductversion")
	translated, _ := unix.SysctlUint32("sysctl.proc_translated")
	virtualizes, err := unix.SysctlUint32("kern.hv_support")
	system, _ := unix.SysctlUint32("kern.maxfiles")
	process, _ := unix.SysctlUint32("kern.maxfilesperproc")
	return mac{
		arch: runtime.GOARCH, version: version, translated: translated == 1,
		virtualizes: virtualizes == 1 || err != nil, mostFiles: int(min(system, process)),
	}
}
