package conformance

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"bromure/detect/host"
	"bromure/guest/wire"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/boot"
)

const (
	moduleRoot = "../../../.."
	cpus       = 2
	memory     = 512 << 20
)

var dirs host.Dirs

func TestMain(m *testing.M) {
	if len(os.Args) == 2 {
		known, err := boot.RunHelper(os.Args[1])
		if os.Args[1] == ownerRole {
			known, err = true, own()
		}
		exitIf(err)
		if known {
			return
		}
	}
	caches := os.Getenv("BROMURE_TEST_CACHE")
	if caches == "" {
		usual, err := os.UserCacheDir()
		exitIf(err)
		caches = filepath.Join(usual, "bromure-test")
	} else if !filepath.IsAbs(caches) {
		caches = filepath.Join(moduleRoot, caches)
	}
	caches, err := filepath.Abs(caches)
	exitIf(err)
	dirs = host.Dirs{Cache: caches + "/bromure", State: caches + "/bromure"}
	exitIf(boot.PrepareHost(dirs))
	exitIf(os.MkdirAll(caches, 0o700))
	dirs.State, err = os.MkdirTemp(caches, "conformance-")
	exitIf(err)
	defer os.RemoveAll(dirs.State)
	m.Run()
}

func exitIf(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A program is the guest program's content.
type program []byte

func (p program) Identity(string) (string, error) { return fmt.Sprintf("%x", sha256.Sum256(p)), nil }
func (p program) Files(string) ([]wire.File, error) {
	return []wire.File{{Path: "/init", Content: p}}, nil
}

var prepare = sync.OnceValues(func() (boot.Template, error) {
	path := filepath.Join(dirs.State, "guest")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/bromure-guest")
	build.Dir, build.Env = moduleRoot, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if output, err := build.CombinedOutput(); err != nil {
		return boot.Template{}, fmt.Errorf("%s: %w\n%s", build, err, output)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return boot.Template{}, err
	}
	return boot.Prepare(context.Background(), boot.Options{
		Dirs: dirs, Program: program(content), CPUs: cpus, Memory: memory, Accel: accel, Cold: true,
	})
})

// fullSpec has a device of every kind, and as many layers as a VM takes. Each
// disk starts with its own name.
func fullSpec(t *testing.T) (hypervisor vm.Hypervisor, spec vm.Spec, shared string) {
	t.Helper()
	hypervisor, err := findHypervisor()
	must(t, err)
	plan, err := prepare()
	must(t, err)
	// No path may need quoting, or be short enough for a socket's address.
	dir := filepath.Join(t.TempDir(), fmt.Sprintf("a b,c=%0120d", 0))
	shared = filepath.Join(dir, "shared")
	must(t, os.MkdirAll(shared+"/project/sub", 0o755))
	must(t, os.WriteFile(shared+"/project/sub/file", []byte("shared\n"), 0o644))
	disk := func(name string) string {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, []byte(name+"\n"), 0o600))
		must(t, os.Truncate(path, 1<<20))
		return path
	}
	spec = vm.Spec{Shape: plan.Shape, Dir: dir, Disk: disk("disk"), Share: func(context.Context) (vm.Share, error) {
		return vm.Share{Dir: shared, UID: 1000, GID: 1000}, nil
	}}
	for i := range vm.MaxLayers {
		spec.Layers = append(spec.Layers, disk(fmt.Sprint("layer", i)))
	}
	return hypervisor, spec, shared
}
