// Command bareboot is a baseline for the benchmarks. It boots the guest's kernel,
// on the machine that a cold run has, to an init that ends the VM at once.
//
//	bareboot INIT CPUS MEMORY-IN-MIB tcg|kvm
//
// It prints the nanoseconds that the VM lived.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"bromure/detect/host"
	"bromure/guest/wire"
	"bromure/launcher/internal/disk/image"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/boot"
	"bromure/launcher/internal/vm/qemu"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: bareboot INIT CPUS MEMORY-IN-MIB tcg|kvm")
	}
	cpus, cpusErr := strconv.Atoi(os.Args[2])
	memory, memoryErr := strconv.ParseInt(os.Args[3], 10, 64)
	if err := errors.Join(cpusErr, memoryErr); err != nil {
		log.Fatal(err)
	}
	lived, err := timeBoot(os.Args[1], vm.Shape{Arch: runtime.GOARCH, CPUs: cpus, Memory: memory << 20, Emulated: os.Args[4] == "tcg"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(lived.Nanoseconds())
}

func timeBoot(initProgram string, shape vm.Shape) (time.Duration, error) {
	dirs, dirsErr := host.UserDirs()
	hypervisor, qemuErr := qemu.Find(shape.Arch)
	program, programErr := os.ReadFile(initProgram)
	dir, dirErr := os.MkdirTemp("", "bareboot")
	if err := errors.Join(dirsErr, qemuErr, programErr, dirErr); err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	img, cached := image.Cached(dirs.Cache, shape.Arch)
	if !cached {
		return 0, errors.New("there is no image; run `bromure image`")
	}
	shape.Kernel, shape.Base, shape.Initramfs = img.Kernel, img.Root, filepath.Join(dir, "initramfs")
	spec := vm.Spec{Shape: shape, Dir: dir, Disk: filepath.Join(dir, "disk")}
	files := []wire.File{{Path: "/init", Content: program}}
	if err := errors.Join(boot.WriteInitramfs(shape.Initramfs, files), os.WriteFile(spec.Disk, make([]byte, 1<<20), 0o600)); err != nil {
		return 0, err
	}
	began := time.Now()
	_, err := hypervisor.Boot(context.Background(), spec)
	if !errors.Is(err, vm.ErrShutDown) {
		return 0, fmt.Errorf("the VM did not reach its init and end: %w", err)
	}
	return time.Since(began), nil
}
