package boot

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"bromure/guest/wire"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/disk/image"
	"bromure/launcher/internal/vm"
	"bromure/launcher/internal/vm/link"
)

// SystemPath is the guest's search path for commands.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// linkedImage returns an image that is linked into the state folder, so that a
// sandbox's work can be reached after the cache has been deleted.
func (p *preparer) linkedImage(ctx context.Context) (image.Image, error) {
	if p.ImageID != "" {
		// Any image can export a sandbox's changes, so a lost one is no disaster.
		if linked, err := openLinked(ImageDir(p.Dirs.State, p.ImageID)); err == nil {
			return linked, nil
		}
	}
	img, err := image.Ensure(ctx, image.Options{
		CacheDir: p.Dirs.Cache, Arch: p.Arch, Progress: p.Progress, Rebuild: p.RebuildImage, Verify: p.ProbeAfresh, Configure: p.configure,
	})
	if err != nil {
		return image.Image{}, err
	}
	linked, err := linkImage(ctx, img, ImageDir(p.Dirs.State, img.ID))
	if err != nil {
		return image.Image{}, download.Explain(err, p.Dirs.State)
	}
	return linked, nil
}

func (p *preparer) configure(ctx context.Context, unpacked image.Image, script string, stdout, stderr io.Writer) error {
	shape, err := p.shape(ctx, unpacked)
	if err != nil {
		return err
	}
	defer os.RemoveAll(filepath.Dir(shape.Initramfs))
	return p.withScratchGuest(ctx, Template{Shape: shape}, "", func(guest *link.Guest) error {
		const path = "/run/bromure/configure"
		if _, err := guest.Ask(ctx, wire.Request{Write: &wire.Write{Files: []wire.File{{Path: path, Content: []byte(script)}}}}); err != nil {
			return err
		}
		return guest.Run(ctx, asRoot("sh", path), nil, stdout, stderr)
	})
}

func asRoot(args ...string) wire.Exec {
	return wire.Exec{Args: args, Env: []string{"PATH=" + SystemPath, "HOME=/root"}, Root: true}
}

// withScratchGuest runs job in a VM that keeps nothing, with disk attached but not mounted.
func (p *preparer) withScratchGuest(ctx context.Context, template Template, disk string, job func(*link.Guest) error) error {
	dir, remove, err := cache.Scratch(p.Dirs.Cache)
	if err != nil {
		return err
	}
	defer remove()
	guest, err := template.Start(ctx, vm.Spec{Dir: dir, Disk: disk})
	if err != nil {
		return fmt.Errorf("start a VM: %w", err)
	}
	defer guest.Close()
	if err := guest.SetUp(ctx, wire.Setup{Scratch: true, Hostname: "bromure"}); err != nil {
		return err
	}
	return job(guest)
}
