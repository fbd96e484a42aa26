package vz

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"bromure/guest/wire"
	"bromure/launcher/internal/vm"
)

func writeFile(t *testing.T, name string, size, offset int, mark string) string {
	t.Helper()
	content := make([]byte, size)
	copy(content[offset:], mark)
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, content, 0o644))
	return path
}

func sampleSpec(t *testing.T) vm.Spec {
	return vm.Spec{
		Shape: vm.Shape{
			Arch: "arm64", CPUs: 3, Memory: 1 << 30, Variables: []string{"NAME=value"},
			Kernel: writeFile(t, "Image", 1024, 0x38, "ARMd"), Initramfs: "initramfs", Base: writeFile(t, "base", 512, 0, ""),
		},
		Disk: writeFile(t, "disk", 512, 0, ""), Layers: []string{writeFile(t, "layer", 4096, 0, "")},
		Share: func(context.Context) (vm.Share, error) { return vm.Share{Dir: "/mirror"}, nil },
	}
}

func TestOnlyTheSandboxsDiskIsWritable(t *testing.T) {
	spec := sampleSpec(t)
	plan, err := layOut(t.Context(), spec)
	must(t, err)
	want := make([]disk, 3)
	want[wire.BaseDisk], want[wire.SandboxDisk], want[wire.FirstLayerDisk] = disk{spec.Base, true}, disk{spec.Disk, false}, disk{spec.Layers[0], true}
	if !slices.Equal(plan.disks, want) || plan.share != "/mirror" || plan.cpus != 3 || plan.memory != 1<<30 {
		t.Errorf("unexpected layout %+v", plan)
	}
	for _, option := range []string{"console=hvc0", "NAME=value", wire.EnvVsock + "=1"} {
		if !slices.Contains(strings.Fields(plan.commandLine), option) {
			t.Errorf("%s is missing from %q", option, plan.commandLine)
		}
	}
}

func TestWhatWouldHangTheFrameworkIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*vm.Spec){
		"not an uncompressed arm64 Image": func(s *vm.Spec) { s.Kernel = writeFile(t, "vmlinuz", 1024, 0, "MZ\x00\x00zimg") },
		"not a bzImage":                   func(s *vm.Spec) { s.Arch, s.Kernel = "amd64", writeFile(t, "vmlinux", 16, 0, "\x7fELF") },
		"cut short":                       func(s *vm.Spec) { s.Layers[0] = writeFile(t, "layer", 1000, 0, "") },
		"--accel auto":                    func(s *vm.Spec) { s.Emulated = true },
		"at most":                         func(s *vm.Spec) { s.Layers = slices.Repeat(s.Layers, vm.MaxLayers+1) },
		"no mirror": func(s *vm.Spec) {
			s.Share = func(context.Context) (vm.Share, error) { return vm.Share{}, errors.New("no mirror") }
		},
	} {
		spec := sampleSpec(t)
		spoil(&spec)
		_, err := VZ{}.Boot(t.Context(), spec)
		wantError(t, err, want)
	}
	must(t, checkKernel("amd64", writeFile(t, "bzImage", 1024, 0x202, "HdrS")))
}

func TestEachUnfitMacIsToldWhatToDo(t *testing.T) {
	for _, c := range []struct {
		host       mac
		arch, want string
	}{
		{mac{arch: "arm64", version: "13.0", virtualizes: true}, "arm64", ""},
		{mac{arch: "arm64", version: "26", virtualizes: true}, "arm64", ""},
		{mac{arch: "arm64", virtualizes: true}, "arm64", ""},
		{mac{arch: "amd64", version: "13.10.1", virtualizes: true}, "amd64", ""},
		{mac{arch: "amd64", version: "13.4.1", virtualizes: true}, "amd64", "update to 13.5"},
		{mac{arch: "arm64", version: "12.7.6", virtualizes: true}, "arm64", "needs macOS 13"},
		{mac{arch: "amd64", version: "15.1", translated: true}, "amd64", "install the arm64 build"},
		{mac{arch: "arm64", version: "15.1", virtualizes: true}, "amd64", "only arm64 guests"},
		{mac{arch: "arm64", version: "15.1"}, "arm64", "itself a VM"},
	} {
		if err := (VZ{host: c.host}).CanAccelerate(c.arch); c.want == "" {
			must(t, err)
		} else {
			wantError(t, err, c.want)
		}
	}
}

func TestBuildWithoutTheFrameworkExplainsItself(t *testing.T) {
	if _, err := linkedFramework(); err == nil {
		t.Skip("this build has the framework")
	}
	_, err := Find(runtime.GOARCH)
	wantError(t, err, "xcode-select --install")
}

func TestShareStaysWellWithinTheMacsDescriptors(t *testing.T) {
	for mostFiles, want := range map[int]int{0: 2000, 24_576: 6144, 245_760: 30_000} {
		if got := vm.TraitsOf(VZ{host: mac{mostFiles: mostFiles}}).SharedFiles; got != want {
			t.Errorf("with %d descriptors the guest may cache %d files, want %d", mostFiles, got, want)
		}
	}
}
