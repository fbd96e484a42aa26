// Command bareboot is a baseline for the benchmarks. It boots the guest's kernel,
// on the machine that a cold run has, to an init that ends the VM at once.
//
//	bareboot INIT CPUS MEMORY-IN-MIB tcg|kvm
//
// It prints the nanoseconds that the VM lived.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/cavaliergopher/cpio"

	"bromure/detect/host"
	"bromure/launcher/internal/disk/image"
	"bromure/launcher/internal/vm"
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
	lived, err := boot(os.Args[1], vm.Shape{Arch: runtime.GOARCH, CPUs: cpus, Memory: memory << 20, Emulated: os.Args[4] == "tcg"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(lived.Nanoseconds())
}

func boot(initProgram string, shape vm.Shape) (time.Duration, error) {
	dirs, dirsErr := host.UserDirs()
	hypervisor, qemuErr := qemu.Find(shape.Arch)
	dir, dirErr := os.MkdirTemp("", "bareboot")
	if err := errors.Join(dirsErr, qemuErr, dirErr); err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	img, cached := image.Cached(dirs.Cache, shape.Arch)
	if !cached {
		return 0, errors.New("there is no image; run `bromure image`")
	}
	shape.Kernel, shape.Base, shape.Initramfs = img.Kernel, img.Root, filepath.Join(dir, "initramfs")
	spec := vm.Spec{Shape: shape, Dir: dir, Disk: filepath.Join(dir, "disk")}
	if err := errors.Join(writeInitramfs(shape.Initramfs, initProgram), os.WriteFile(spec.Disk, make([]byte, 1<<20), 0o600)); err != nil {
		return 0, err
	}
	began := time.Now()
	_, err := hypervisor.Boot(context.Background(), spec)
	if !errors.Is(err, vm.ErrShutDown) {
		return 0, fmt.Errorf("the VM did not reach its init and end: %w", err)
	}
	return time.Since(began), nil
}

func writeInitramfs(path, initProgram string) error {
	program, err := os.ReadFile(initProgram)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	archive := cpio.NewWriter(&packed)
	if err := archive.WriteHeader(&cpio.Header{Name: "init", Mode: cpio.TypeReg | 0o755, Size: int64(len(program))}); err != nil {
		return err
	}
	_, err = archive.Write(program)
	return errors.Join(err, archive.Close(), os.WriteFile(path, packed.Bytes(), 0o600))
}
