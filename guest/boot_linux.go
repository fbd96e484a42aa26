package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// Places in the initramfs, which only PID 1 sees.
const (
	baseDir   = "/base"
	diskDir   = "/disk"
	shareDir  = "/share"
	mergedDir = "/merged"
	layersDir = "/layers"
	runDir    = "/run"
)

// deviceWait bounds the wait for a device that the kernel is still probing.
const deviceWait = 60 * time.Second

type mountSpec struct {
	source, target, kind string
	flags                uintptr
	options              string
}

func (m mountSpec) mount() error {
	if err := os.MkdirAll(m.target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", m.source, m.target, err)
	}
	return nil
}

// boot does what is the same for every sandbox.
func (s *server) boot() error {
	unix.Umask(0o022)
	// With the usual 4 MB floor, a collection falls in the middle of every start.
	debug.SetGCPercent(400)
	const plain = unix.MS_NOSUID | unix.MS_NODEV
	for _, m := range []mountSpec{
		{"proc", "/proc", "proc", plain, ""},
		{"sysfs", "/sys", "sysfs", plain, ""},
		{"cgroup2", "/sys/fs/cgroup", "cgroup2", plain, ""},
		{"devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, "mode=0755"},
		{"devpts", "/dev/pts", "devpts", unix.MS_NOSUID, "gid=5,mode=0620,ptmxmode=0666"},
		{"tmpfs", "/dev/shm", "tmpfs", plain, "mode=1777"},
		{"tmpfs", runDir, "tmpfs", plain, "mode=0755"},
	} {
		if err := m.mount(); err != nil {
			return err
		}
	}
	early, late, err := listModules()
	if err != nil {
		return err
	}
	if err := loadModules(early); err != nil {
		return err
	}
	// The network comes up beside the rest of the start.
	s.networkReady = sync.OnceValue(func() error {
		if err := loadModules(late); err != nil {
			return err
		}
		return startNetwork(s.connect)
	})
	go func() { _ = s.networkReady() }() // each command reports the failure

	if err := errors.Join(prepareSystem(), s.serveBrowser()); err != nil {
		return err
	}
	return mountDisk(wire.BaseDisk, baseDir, os.Getenv(wire.EnvRootFS), unix.MS_RDONLY, "")
}

// listModules splits off the modules that only the network needs.
func listModules() (early, late []string, err error) {
	paths, err := filepath.Glob(wire.ModuleDir + "/*")
	for _, path := range paths {
		_, name, _ := strings.Cut(filepath.Base(path), "-")
		if strings.HasPrefix(name, "nf") {
			late = append(late, path)
		} else {
			early = append(early, path)
		}
	}
	return early, late, err
}

func loadModules(paths []string) error {
	for _, path := range paths {
		module, err := os.Open(path)
		if err != nil {
			return err
		}
		err = unix.FinitModule(int(module.Fd()), "", 0)
		module.Close()
		// ENODEV is a driver for a processor or device that this VM lacks.
		if err != nil && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENODEV) {
			return fmt.Errorf("load %s: %w", path, err)
		}
		_ = os.Remove(path) // it only takes up memory now
	}
	return nil
}

// prepareSystem does the small jobs of an init system that programs count on.
func prepareSystem() error {
	for _, link := range [][2]string{
		{"/proc/self/fd", "/dev/fd"},
		{"/proc/self/fd/0", "/dev/stdin"},
		{"/proc/self/fd/1", "/dev/stdout"},
		{"/proc/self/fd/2", "/dev/stderr"},
	} {
		if err := os.Symlink(link[0], link[1]); err != nil {
			return err
		}
	}
	for _, setting := range [][2]string{
		{"/proc/sys/fs/inotify/max_user_watches", "1048576"},
		{"/proc/sys/fs/inotify/max_user_instances", "1024"},
		{"/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"},
		// A folder of the mirror with a longer path cannot be renamed. The path is
		// kept in an attribute, which must fit in one block.
		{"/sys/module/overlay/parameters/redirect_max", "4000"},
	} {
		if err := os.WriteFile(setting[0], []byte(setting[1]), 0); err != nil {
			return err
		}
	}
	_ = os.Chmod("/dev/fuse", 0o666) // absent if the kernel has no FUSE
	return errors.Join(
		unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1 << 16, Max: 1 << 20}),
		os.Mkdir(runDir+"/lock", 0o755),
		unix.Chmod(runDir+"/lock", 0o1777),
	)
}

func mountDisk(position int, target, kind string, flags uintptr, options string) error {
	device := fmt.Sprintf("/dev/vd%c", 'a'+position)
	if err := await(func() error { return unix.Access(device, unix.F_OK) }); err != nil {
		return fmt.Errorf("%s did not appear: %w", device, err)
	}
	return mountSpec{device, target, kind, flags, options}.mount()
}

// await repeats attempt until it succeeds or deviceWait has passed.
func await(attempt func() error) error {
	deadline := time.Now().Add(deviceWait)
	for {
		err := attempt()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(2 * time.Millisecond)
	}
}
