package image

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"bromure/launcher/internal/disk/image/debian"
	"bromure/launcher/internal/disk/image/kernel"
)

// unpackKernel puts the kernel and the modules needed at boot beside the root,
// and all the modules in it. dpkg is not told of this package, whose scripts and
// dependencies serve only to make an initramfs and a boot menu.
func (b *build) unpackKernel(ctx context.Context, deb string) error {
	var release string
	err := debian.ReadDeb(deb, debian.Data, func(r io.Reader) error {
		return b.root.AddTar(r, func(header *tar.Header) bool {
			name := path.Clean("/" + header.Name)
			if version, ok := strings.CutPrefix(name, "/boot/vmlinuz-"); ok {
				release = version
			}
			return header.Typeflag != tar.TypeDir &&
				(strings.HasPrefix(name, "/boot/") || strings.Contains(name, "/lib/modules/") || path.Base(name) == "copyright")
		})
	})
	if err != nil {
		return err
	}
	if release == "" {
		return errors.New("it holds no kernel")
	}
	b.manifest.KernelRelease = release
	if err := b.moveKernelOut("boot/vmlinuz-" + release); err != nil {
		return err
	}
	return b.prepareModules(ctx, "usr/lib/modules/"+release)
}

func (b *build) moveKernelOut(name string) error {
	vmlinuz, err := fs.ReadFile(b.root.Files(), name)
	if err != nil {
		return err
	}
	b.root.Remove(name)
	if b.Arch == "amd64" {
		if err := b.writeFile(bzImageFile, vmlinuz); err != nil {
			return err
		}
	}
	unwrapped, err := kernel.Unwrap(b.Arch, vmlinuz)
	if err != nil {
		return err
	}
	return b.writeFile(kernelFile, unwrapped)
}

func (b *build) prepareModules(ctx context.Context, folder string) error {
	files, err := fs.Sub(b.root.Files(), folder)
	if err != nil {
		return err
	}
	modules, err := kernel.ReadModules(ctx, files)
	if err != nil {
		return err
	}
	if b.manifest.Modules, err = modules.LoadOrder(strings.Fields(drivers)...); err != nil {
		return err
	}
	for _, name := range b.manifest.Modules {
		object, err := modules.Object(name)
		if err != nil {
			return err
		}
		if object, err = kernel.Strip(object); err != nil {
			return err
		}
		if err := b.writeFile(name+moduleSuffix, object); err != nil {
			return err
		}
	}
	indexes, err := modules.Indexes()
	if err != nil {
		return err
	}
	for name, data := range indexes {
		if err := b.root.AddFile(folder+"/"+name, 0o644, data); err != nil {
			return err
		}
	}
	return nil
}
