// Package boot gets a VM from nothing to a guest that answers.
//
// Prepare makes whatever is missing from the cache: the image, the initramfs,
// the verdict on hardware acceleration, a saved VM and an empty disk. With all
// of them there it costs a few stat calls. Template.Start then restores or boots.
package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/guest/wire"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/disk/image"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/link"
	"bromure/launcher/trace"
)

// startLimit bounds a boot, which takes seconds even when emulated.
const startLimit = 3 * time.Minute

// Options say what kind of VM is wanted. Zero sizes take the defaults.
type Options struct {
	Dirs    host.Dirs
	Program Program
	// Arch is the guest's architecture, and the host's when empty.
	Arch         string
	CPUs         int
	Memory, Disk int64
	Accel        config.Accel
	// ImageID is set for a sandbox that has its disk, and names the image that it used.
	ImageID string
	// RebuildImage takes the archive's current packages even if an image is cached.
	RebuildImage bool
	// ProbeAfresh forgets what is known about acceleration, and checks the image's hashes.
	ProbeAfresh bool
	// Cold boots every time, though the hypervisor could restore.
	Cold bool

	Progress func(step string, done, total int64)
}

// A Template is all that starting a VM needs. It is plain data.
type Template struct {
	Shape   vm.Shape
	ImageID string
	// WhyEmulated is set when emulation was not asked for.
	WhyEmulated string
	// Saved is the folder of a saved VM that takes any disk, and Primed of one
	// that has the disk from NewDisk mounted already. At most one is set.
	Saved, Primed string
	// EmptyDisk is a packed disk with an empty file system.
	EmptyDisk string
	Sharing   Sharing

	// primedDisk is the file that NewDisk made for Primed, until a VM has used it.
	primedDisk os.FileInfo
}

type preparer struct {
	Options
	hypervisor vm.Hypervisor
	// verdict is known once the first VM has needed it.
	verdict *verdict
	// reformatted is set once a damaged empty disk has been thrown away.
	reformatted bool
}

// StandIn, if a test sets it, takes the place of the host's hypervisor. It brings its own guest.
var StandIn vm.Hypervisor

func findHypervisor(arch string) (vm.Hypervisor, error) {
	if StandIn != nil {
		return StandIn, nil
	}
	return hostHypervisor(arch)
}

// Prepare makes what a VM needs.
func Prepare(ctx context.Context, options Options) (Template, error) {
	defer trace.From(ctx).Step("preparing the machine")()
	options.Arch = cmp.Or(options.Arch, runtime.GOARCH)
	hypervisor, err := findHypervisor(options.Arch)
	if err != nil {
		return Template{}, err
	}
	p := &preparer{Options: options, hypervisor: hypervisor}
	if p.Progress == nil {
		p.Progress = func(string, int64, int64) {}
	}
	if err := p.settleSizes(); err != nil {
		return Template{}, err
	}
	if StandIn != nil {
		template := Template{Shape: vm.Shape{Arch: p.Arch, CPUs: p.CPUs, Memory: p.Memory}}
		template.EmptyDisk, err = p.emptyDisk(ctx, template)
		return template, err
	}
	// These would otherwise come to light only after the image's download.
	if _, err := p.Program.Identity(p.Arch); err != nil {
		return Template{}, err
	}
	if p.Accel == config.AccelTCG && vm.TraitsOf(hypervisor).NativeOnly {
		return Template{}, errors.New("a Mac cannot emulate a VM; use --accel auto")
	}
	img, err := p.linkedImage(ctx)
	if err != nil {
		return Template{}, err
	}
	shape, err := p.shape(ctx, img)
	if err != nil {
		return Template{}, err
	}
	template := Template{Shape: shape, ImageID: img.ID, WhyEmulated: p.verdict.Reason}
	if template.Sharing, err = sharing(os.Getenv(shareVariable), vm.TraitsOf(hypervisor)); err != nil {
		return Template{}, err
	}
	if p.ImageID != "" {
		template.Saved, err = p.savedVM(ctx, shape, "")
		return template, err
	}
	if template.EmptyDisk, err = p.emptyDisk(ctx, template); err != nil {
		return Template{}, err
	}
	template.Primed, err = p.savedVM(ctx, shape, template.EmptyDisk)
	return template, err
}

func (p *preparer) shape(ctx context.Context, img image.Image) (vm.Shape, error) {
	initramfs, err := p.initramfs(ctx, img)
	if err != nil {
		return vm.Shape{}, err
	}
	shape := vm.Shape{
		Arch: p.Arch, CPUs: p.CPUs, Memory: p.Memory,
		Kernel: kernelFor(vm.TraitsOf(p.hypervisor), img), Initramfs: initramfs, Base: img.Root,
		Variables: []string{wire.EnvRootFS + "=" + img.RootFS, libraryPath},
	}
	if p.verdict == nil {
		if p.verdict, err = p.chooseAccelerator(ctx, shape); err != nil {
			return vm.Shape{}, err
		}
	}
	shape.Emulated = p.verdict.Emulated
	return shape, nil
}

// step shows a step of unknown length until the function that it returns is called.
func (p *preparer) step(name string) (finish func()) {
	p.Progress(name, 0, 0)
	return func() { p.Progress(name, 1, 1) }
}

// cached returns the folder for key in the cache, and has build fill it if it is missing.
func (p *preparer) cached(ctx context.Context, kind cache.Kind, key string, build func(dir string) error) (string, error) {
	endWait := func() {}
	defer func() { endWait() }()
	waiting := func() { endWait = sync.OnceFunc(p.step("waiting for another bromure")) }
	return kind.In(p.Dirs.Cache).Ensure(ctx, cache.Key(key), waiting, func(dir string) error {
		endWait()
		return build(dir)
	})
}

// Start restores or boots a VM with the devices in spec.
func (t *Template) Start(ctx context.Context, spec vm.Spec) (*link.Guest, error) {
	defer trace.From(ctx).Step("starting the VM")()
	spec.Shape = t.Shape
	hypervisor, err := findHypervisor(spec.Arch)
	if err != nil {
		return nil, err
	}
	// A guest that believes it has another disk mounted would wreck this one.
	saved := t.Saved
	if disk, err := os.Stat(spec.Disk); err == nil && t.primedDisk != nil && os.SameFile(disk, t.primedDisk) {
		saved, t.primedDisk = t.Primed, nil
	}
	machine, err := startMachine(ctx, hypervisor, t.Sharing.applyTo(spec), saved)
	if err != nil {
		return nil, err
	}
	guest, err := link.Open(machine, link.Patience)
	if err == nil {
		guest.Share = t.Sharing.Guest
	}
	return guest, err
}

func startMachine(ctx context.Context, hypervisor vm.Hypervisor, spec vm.Spec, saved string) (vm.Machine, error) {
	restorer, canRestore := hypervisor.(vm.Restorer)
	if canRestore && saved != "" {
		machine, err := within(ctx, startLimit, spec, func(ctx context.Context, spec vm.Spec) (vm.Machine, error) {
			return restorer.Restore(ctx, spec, saved)
		})
		if err == nil || ctx.Err() != nil {
			return machine, err
		}
		trace.From(ctx).Printf("the saved VM failed, so this one boots: %v", err)
	}
	var machine vm.Machine
	err := despitePanics(func() (err error) {
		machine, err = within(ctx, startLimit, spec, hypervisor.Boot)
		return err
	})
	if err == nil && saved != "" {
		// Only the saved VM can have been at fault. The next run makes another.
		_ = os.RemoveAll(saved) // a saved VM that stays fails over to a boot again
	}
	return machine, err
}

var errNoAnswer = errors.New("the guest did not answer")

// within bounds a start, not counting the time that it waits for its share.
func within(ctx context.Context, limit time.Duration, spec vm.Spec, start func(context.Context, vm.Spec) (vm.Machine, error)) (vm.Machine, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(limit, func() { cancel(fmt.Errorf("%w within %s of its start", errNoAnswer, limit)) })
	defer timer.Stop()
	if share := spec.Share; share != nil {
		spec.Share = func(ctx context.Context) (vm.Share, error) {
			timer.Stop()
			defer timer.Reset(limit)
			return share(ctx)
		}
	}
	return start(ctx, spec)
}
