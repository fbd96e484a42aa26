package vz

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"

	"bromure/launcher/internal/vm"
)

// A framework makes an instance that has not been started. The guest's console
// is the pair of files, which stay open until the instance has stopped.
type framework func(plan layout, consoleIn, consoleOut *os.File) (instance, error)

// An instance is the framework's own VM.
type instance interface {
	start() error
	// listen takes the guest's connections to a vsock port. Closing the
	// listener may leave Accept waiting for ever.
	listen(port uint32) (net.Listener, error)
	// wait returns once the VM has stopped, with an error if the framework failed.
	wait() error
	// stop cuts the power.
	stop() error
}

// A mac is what we need to know of the host.
type mac struct {
	arch string
	// version is that of macOS, such as 14.5.
	version string
	// translated is an Intel program on Apple silicon.
	translated bool
	// virtualizes is false in most VMs.
	virtualizes bool
	// mostFiles is how many descriptors a process, and the system, may hold.
	mostFiles int
}

// VZ is this Mac's hypervisor.
type VZ struct {
	host      mac
	framework framework
}

var _ vm.Hypervisor = VZ{}

// Find checks that this process can start a guest of that architecture.
func Find(arch string) (VZ, error) {
	framework, err := linkedFramework()
	if err != nil {
		return VZ{}, err
	}
	host := thisMac()
	if err := host.check(arch); err != nil {
		return VZ{}, err
	}
	program, err := os.Executable()
	if err != nil {
		return VZ{}, err
	}
	if !entitled(program) {
		return VZ{}, unsignedError(program)
	}
	return VZ{host: host, framework: framework}, nil
}

func (m mac) check(arch string) error {
	switch {
	case m.translated:
		return errors.New("this is bromure for Intel Macs, which cannot start a VM under Rosetta; install the arm64 build")
	case arch != m.arch:
		return fmt.Errorf("this Mac runs only %s guests; unset BROMURE_ARCH", m.arch)
	case m.olderThan(13, 0):
		return fmt.Errorf("macOS %s is too old; bromure needs macOS 13 or later", m.version)
	case m.arch == "amd64" && m.olderThan(13, 5):
		return fmt.Errorf("macOS %s cannot boot a current Linux on an Intel Mac; update to 13.5 or later", m.version)
	case !m.virtualizes:
		return errors.New("this Mac offers no virtualization, probably because it is itself a VM; run bromure on its host")
	}
	return nil
}

// olderThan is false for a version that cannot be read: the framework is then the judge.
func (m mac) olderThan(major, minor int) bool {
	parts := strings.Split(m.version+".0", ".")
	ourMajor, err := strconv.Atoi(parts[0])
	ourMinor, _ := strconv.Atoi(parts[1]) // a missing one is 0
	return err == nil && (ourMajor < major || ourMajor == major && ourMinor < minor)
}

// Describe gives the version of macOS, which the framework is part of.
func (v VZ) Describe(context.Context) (string, error) {
	return "Virtualization.framework on macOS " + v.host.version, nil
}

// Fingerprint covers the system.
func (v VZ) Fingerprint() string { return runtime.GOOS + v.host.arch + v.host.version }

// CanAccelerate is nil for any guest that can run at all.
func (v VZ) CanAccelerate(arch string) error { return v.host.check(arch) }

// Traits leave most of the Mac's descriptors to other sandboxes and programs.
func (v VZ) Traits() vm.Traits {
	return vm.Traits{NativeOnly: true, NeedsBzImage: true, SharedFiles: min(max(v.host.mostFiles/4, 2000), 30_000)}
}

// Boot starts a VM from its kernel. The framework takes the share with the other
// devices, so it is waited for first.
func (v VZ) Boot(ctx context.Context, spec vm.Spec) (vm.Machine, error) {
	plan, err := layOut(ctx, spec)
	if err != nil {
		return nil, err
	}
	m, err := boot(ctx, v.framework, plan)
	if err != nil {
		return nil, err
	}
	return m, nil
}
