// Package image builds and caches the guest's kernel and root file system.
//
// The packages come from the machine's own Debian mirror, and are checked
// against Debian's keys. They are unpacked on the host, straight into a disk
// image; only dpkg's configure step runs in a VM.
package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/disk/image/debian"
)

// An Image is what a VM boots.
type Image struct {
	ID   string // changes with the recipe and the content
	Arch string // amd64 or arm64
	Dir  string // holds all the files below
	// Kernel is uncompressed: an ELF file for PVH on amd64, a raw Image on arm64.
	Kernel string
	// BzImage is the amd64 kernel as Debian ships it, which Intel Macs need.
	BzImage string
	Root    string // a read-only disk image
	RootFS  string // its file system
	// Modules are the uncompressed modules that the initramfs must load, in order.
	Modules []string

	Built         time.Time
	Suites        []string // the Debian suites that it was built from
	KernelRelease string
}

func (i Image) files() []string {
	files := append([]string{i.Kernel, i.Root}, i.Modules...)
	if i.BzImage != "" {
		files = append(files, i.BzImage)
	}
	return files
}

// Options say which image is wanted and how to build it.
type Options struct {
	CacheDir string
	Arch     string
	// Progress may be nil. It is never called from two goroutines at once.
	Progress func(step string, done, total int64)
	// Rebuild builds from the archive's current packages even if an image is cached.
	Rebuild bool
	// Verify hashes a cached image instead of trusting its files' sizes and times.
	Verify bool
	// Configure boots unpacked and runs script with /bin/sh as root, in a tmpfs
	// overlay over its root, with /proc, /sys, /dev and /run mounted, no network,
	// and the overlay's upper folder visible at /run/bromure/upper. It returns an
	// error unless the script exits with 0.
	Configure func(ctx context.Context, unpacked Image, script string, stdout, stderr io.Writer) error
}

// Cached returns the current image if its files are as they were written. It
// reads one small file, and neither locks nor uses the network.
func Cached(cacheDir, arch string) (Image, bool) {
	store := openStore(cacheDir, arch)
	m, err := store.current()
	if err != nil || !m.untouched(store.folder(m)) {
		return Image{}, false
	}
	return m.image(store.folder(m)), true
}

// Ensure returns the cached image, building it first if it is missing or
// damaged. Of several processes that ask at once, one builds and the others wait.
// A failed build leaves the previous image in place.
func Ensure(ctx context.Context, options Options) (Image, error) {
	return ensure(ctx, options, machineSuites)
}

func ensure(ctx context.Context, options Options, findSuites func() ([]*debian.Suite, error)) (_ Image, err error) {
	if !slices.Contains(architectures, options.Arch) {
		return Image{}, fmt.Errorf("there is no guest image for %q; use an amd64 or arm64 machine", options.Arch)
	}
	cached := func() (Image, bool) {
		if options.Rebuild || options.Verify {
			return Image{}, false
		}
		return Cached(options.CacheDir, options.Arch)
	}
	if image, ok := cached(); ok {
		return image, nil
	}
	defer func() { err = download.Explain(err, options.CacheDir) }()

	store, progress := openStore(options.CacheDir, options.Arch), &progress{report: options.Progress}
	unlock, err := download.Lock(ctx, store.lockFile(), func() { progress.step("waiting for another bromure to build the guest image", 0) })
	if err != nil {
		return Image{}, err
	}
	defer unlock()
	if image, ok := cached(); ok {
		return image, nil
	}
	if !options.Rebuild {
		if m, ok, err := store.verified(); err != nil {
			return Image{}, err
		} else if ok {
			return m.image(store.folder(m)), nil
		}
	}

	suites, err := findSuites()
	if err != nil {
		return Image{}, err
	}
	// A killed build may have left its folder.
	if err := cmp.Or(os.RemoveAll(store.work()), os.Mkdir(store.work(), 0o755)); err != nil {
		return Image{}, err
	}
	defer os.RemoveAll(store.work())
	b := build{Options: options, store: store, progress: progress}
	b.manifest = manifest{Arch: options.Arch, Built: time.Now().UTC().Truncate(time.Second)}
	if err := b.run(ctx, suites); err != nil {
		return Image{}, err
	}
	m, err := store.publish(b.manifest)
	if err != nil {
		return Image{}, err
	}
	return m.image(store.folder(m)), nil
}
