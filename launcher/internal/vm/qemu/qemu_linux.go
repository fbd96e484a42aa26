package qemu

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/launcher/internal/vm"
)

// QEMU is the installed emulator for one guest architecture.
type QEMU struct {
	// Program is its path.
	Program string
}

var (
	_ vm.Hypervisor = QEMU{}
	_ vm.Restorer   = QEMU{}
)

// Find looks QEMU up in PATH.
func Find(arch string) (QEMU, error) {
	name, debian := "qemu-system-x86_64", "qemu-system-x86"
	if arch == "arm64" {
		name, debian = "qemu-system-aarch64", "qemu-system-arm"
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return QEMU{}, fmt.Errorf("%s is not installed; install QEMU (on Debian or Ubuntu: sudo apt-get install %s)", name, debian)
	}
	return QEMU{Program: program}, nil
}

// Describe asks QEMU for its version.
func (q QEMU) Describe(ctx context.Context) (string, error) {
	output, err := exec.CommandContext(ctx, q.Program, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("%s does not run (%w); install it again", q.Program, err)
	}
	version, _, _ := strings.Cut(string(output), "\n")
	return version, nil
}

// layoutVersion changes with the board, its devices or the kernel's options, any
// of which outdates a saved VM.
const layoutVersion = 4

// Fingerprint covers the program, the host's kernel and its processor.
// What cannot be read counts as empty.
func (q QEMU) Fingerprint() string {
	var program unix.Stat_t
	_ = unix.Stat(q.Program, &program)
	var system unix.Utsname
	_ = unix.Uname(&system)
	return fmt.Sprint(layoutVersion, q.Program, program.Size, program.Mtim, unix.ByteSliceToString(system.Release[:]), unix.ByteSliceToString(system.Version[:]), processor())
}

// processor names the host's processor with its features.
func processor() string {
	text, _ := os.ReadFile("/sys/devices/system/cpu/modalias") // not every kernel has it
	return strings.TrimSpace(string(text))
}

// CanAccelerate checks that this user may use KVM.
func (QEMU) CanAccelerate(arch string) error {
	if arch != runtime.GOARCH {
		return fmt.Errorf("this is not an %s machine", arch)
	}
	return explainKVM(unix.Access("/dev/kvm", unix.R_OK|unix.W_OK))
}

func explainKVM(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission):
		return errors.New("you may not use /dev/kvm; run `sudo usermod -aG kvm $USER` and log in again")
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("there is no /dev/kvm; turn virtualization on in the firmware, or nested virtualization if this machine is a VM")
	default:
		return fmt.Errorf("/dev/kvm cannot be used: %w", err)
	}
}

// Boot starts a VM from its kernel.
func (q QEMU) Boot(ctx context.Context, spec vm.Spec) (vm.Machine, error) {
	m, err := q.boot(ctx, spec, booting)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (q QEMU) boot(ctx context.Context, spec vm.Spec, purpose purpose) (*machine, error) {
	m, err := newMachine(spec)
	if err != nil {
		return nil, err
	}
	return m, m.guard(ctx, func() error {
		if spec.Share != nil {
			if err := m.startShare(ctx); err != nil {
				return err
			}
		}
		if err := m.launch(ctx, q.Program, purpose); err != nil {
			return err
		}
		if err := m.monitor.Connect(); err != nil {
			return err
		}
		m.watch()
		return vm.AwaitGreeting(m.Control)
	})
}
