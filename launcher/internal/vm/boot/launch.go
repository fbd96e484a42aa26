package boot

import (
	"context"
	"fmt"

	"bromure/guest/wire"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/link"
	"bromure/launcher/trace"
	"bromure/sync/mirror"
)

// A Layer is a read-only disk on the host, with its place in the guest.
// The disk's position is added at the launch.
type Layer struct {
	Disk  string
	Mount wire.Layer
}

// A Job is a VM that holds a project: a sandbox's, the toolchain builder's, or one that reads a disk.
type Job struct {
	// Dir is a private folder for sockets, and Disk the writable disk.
	Dir, Disk string
	Layers    []Layer
	User      wire.User
	Binds     []wire.Bind
	// Stores and Rescue are as in [wire.Setup].
	Stores []string
	Rescue bool

	// Contents waits for what is made while the VM starts. It may be called more than once.
	Contents func() (Contents, error)
	// Booted, unless nil, is called once the VM has its disks open.
	Booted func()
	// Answer, unless nil, serves the guest's calls.
	Answer func(context.Context, wire.Call, *wire.Stream)
}

// Contents are a job's project, and the files that are written into its guest.
type Contents struct {
	Mirror *mirror.Mirror
	Files  []wire.File
}

// Launch starts a job's VM, and returns once its guest can run commands.
func (t *Template) Launch(ctx context.Context, job Job) (*link.Guest, error) {
	spec := vm.Spec{Dir: job.Dir, Disk: job.Disk, Share: func(context.Context) (vm.Share, error) {
		contents, err := job.Contents()
		if err != nil {
			return vm.Share{}, err
		}
		return vm.Share{Dir: contents.Mirror.ShareDir(), UID: job.User.UID, GID: job.User.GID}, nil
	}}
	setup := wire.Setup{Hostname: "bromure", User: job.User, Binds: job.Binds, Stores: job.Stores, Rescue: job.Rescue}
	for _, layer := range job.Layers {
		layer.Mount.Disk = wire.FirstLayerDisk + len(spec.Layers)
		spec.Layers = append(spec.Layers, layer.Disk)
		setup.Layers = append(setup.Layers, layer.Mount)
	}
	guest, err := t.Start(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("start the VM: %w; `bromure doctor` checks this machine", err)
	}
	if job.Booted != nil {
		job.Booted()
	}
	if job.Answer != nil {
		go guest.Serve(job.Answer)
	}
	if err := job.setUp(ctx, guest, setup); err != nil {
		guest.Close()
		return nil, err
	}
	return guest, nil
}

func (job Job) setUp(ctx context.Context, guest *link.Guest, setup wire.Setup) error {
	contents, err := job.Contents()
	if err != nil {
		return err
	}
	defer trace.From(ctx).Step("setting the guest up")()
	setup.Files = contents.Files
	for _, root := range contents.Mirror.Roots() {
		setup.Roots = append(setup.Roots, wire.Root{Name: root.Name, Path: root.GuestPath})
	}
	return guest.SetUp(ctx, setup)
}
