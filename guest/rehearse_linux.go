package guest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// prepareForSaving finishes the boot, and pays once for what would otherwise be
// done for the first time in every restored VM. The warm-ups in this file drop
// their errors, since a failure only makes a start slower.
func (s *server) prepareForSaving() error {
	if err := s.networkReady(); err != nil {
		return err
	}
	if os.Getenv(wire.EnvPrimed) != "" {
		if err := primeDisk(); err != nil {
			return err
		}
	}
	settleKernel()
	readAhead()
	startThreads()
	if err := rehearseProtocol(); err != nil {
		return err
	}
	mapProgram()
	// A start then finds its heap mapped.
	runtime.KeepAlive(bytes.Repeat([]byte{1}, 1<<20))
	runtime.GC()
	return nil
}

// rehearseCommand runs a command that does nothing. An emulator translates code
// the first time that it runs and forgets it when saved, so this has an idle
// processor translate fork, exec and exit while another mounts the project.
func rehearseCommand(reaper *reaper) {
	if os.Getenv(wire.EnvSaving) == "" || runtime.NumCPU() < 2 {
		return
	}
	const nobody = 65534
	_, _, _ = reaper.spawn(func() (int, error) {
		return forkExec("/usr/bin/true", []string{"true"}, &syscall.ProcAttr{Dir: "/", Sys: &syscall.SysProcAttr{
			Chroot: baseDir, Setsid: true, Credential: &syscall.Credential{Uid: nobody, Gid: nobody},
		}})
	})
}

// primeDisk mounts the empty disk, and leaves in memory the parts of it that
// mounting an overlay needs.
func primeDisk() error {
	const target = "/rehearsal"
	if err := mountSandboxDisk(); err != nil {
		return err
	}
	for _, storage := range []string{systemStorage, rootStorage(0)} {
		if err := mountOverlay(baseDir, storage, target, nil); err != nil {
			return err
		}
		if err := errors.Join(unix.Unmount(target, 0), os.RemoveAll(storage+"/upper"), os.RemoveAll(storage+"/work/work")); err != nil {
			return err
		}
	}
	unix.Sync()
	return nil
}

// mapProgram spares a run a fault for each page of this program that it is the first to touch.
func mapProgram() {
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil && strings.HasSuffix(line, " /init\n") {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_POPULATE_READ)
		}
	}
}

// readAhead lets a start read nothing from the image, since even one block makes
// an emulator translate all of the kernel's path to a disk.
func readAhead() {
	for _, pattern := range []string{"/*/*", "/etc/*/*", "/usr/local/*/*"} {
		_, _ = filepath.Glob(baseDir + pattern)
	}
	for _, pattern := range []string{
		"/etc/passwd", "/etc/group", "/etc/shadow", "/etc/hosts", "/etc/ld.so.cache", "/etc/ssl/certs/ca-certificates.crt",
		"/etc/apt/sources.list.d/*", "/usr/local/share/ca-certificates/*",
		"/usr/lib/*/ld-linux-*", "/usr/lib/*/libc.so.6", "/usr/bin/dash", "/usr/bin/true",
		// Agents and SDKs run each command in a login shell.
		"/usr/bin/bash", "/usr/lib/*/libtinfo.so.6", "/etc/profile", "/etc/profile.d/*", "/etc/nsswitch.conf",
		"/usr/lib/locale/C.utf8/*", "/usr/lib/locale/C.utf8/*/*", "/usr/lib/*/gconv/gconv-modules.cache", "/usr/share/locale/locale.alias",
	} {
		paths, _ := filepath.Glob(baseDir + pattern)
		for _, path := range paths {
			_, _ = os.ReadFile(path)
		}
	}
}

// startThreads leaves Go's scheduler as many idle threads as a start blocks.
func startThreads() {
	var sleepers sync.WaitGroup
	for range 6 {
		sleepers.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			time.Sleep(20 * time.Millisecond)
		})
	}
	sleepers.Wait()
}

// rehearseProtocol has the codec study the messages' types.
func rehearseProtocol() error {
	reader, writer := net.Pipe()
	go func() {
		_ = wire.WriteMessage(writer, wire.Request{
			Setup:  &wire.Setup{Roots: []wire.Root{{}}, Layers: []wire.Layer{{}}, Files: []wire.File{{}}},
			Exec:   &wire.Exec{Args: []string{""}, Terminal: &wire.Size{}},
			Export: &wire.Export{},
		})
	}()
	if _, err := wire.ReadMessage[wire.Request](reader, wire.MaxRequest); err != nil {
		return err
	}
	return wire.WriteMessage(io.Discard, wire.Reply{})
}
