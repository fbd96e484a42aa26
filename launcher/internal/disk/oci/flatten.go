package oci

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"bromure/guest/wire"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/image"
)

// maxLayer bounds one layer, unpacked.
const maxLayer = 16 << 30

func (o Options) flatten(ctx context.Context, source v1.Image, disk string) (Note, error) {
	config, configErr := source.ConfigFile()
	digest, digestErr := source.ConfigName()
	layers, err := source.Layers()
	if err = cmp.Or(configErr, digestErr, err); err != nil {
		return Note{}, err
	}
	if config.OS != "linux" || config.Architecture != o.Arch {
		return Note{}, fmt.Errorf("it is for %.20s/%.20s; use one for linux/%s", config.OS, config.Architecture, o.Arch)
	}
	root, err := erofs.New(filepath.Dir(disk))
	if err != nil {
		return Note{}, err
	}
	defer root.Close()
	const step = "unpacking the image"
	total := int64(len(layers) + 1)
	defer o.Progress(step, total, total)
	for i, layer := range layers {
		o.Progress(step, int64(i), total)
		if err := cmp.Or(ctx.Err(), addLayer(root, layer, disk+".layer")); err != nil {
			return Note{}, fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	note := Note{Digest: digest.String()}
	for _, variable := range config.Config.Env {
		if strings.Index(variable, "=") > 0 && !strings.ContainsRune(variable, 0) {
			note.Env = append(note.Env, variable)
		}
	}
	if _, err := fs.Stat(root.Files(), "bin/bash"); err != nil {
		note.Env = append(note.Env, "SHELL=/bin/sh")
	}
	if err := furnish(root); err != nil {
		return Note{}, err
	}
	return note, root.Write(disk)
}

// addLayer reads the layer twice, since its deletions apply to lower layers only, wherever they stand in it.
func addLayer(root *erofs.Builder, layer v1.Layer, scratch string) error {
	stream, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer stream.Close()
	// Reading to the end is what checks a download's hash.
	if err := writeFile(scratch, stream); err != nil {
		return err
	}
	file, err := os.Open(scratch)
	if err != nil {
		return err
	}
	defer file.Close()
	const whiteout, opaque = ".wh.", ".wh..wh..opq"
	if err := erofs.EachEntry(file, func(header *tar.Header, _ io.Reader) error {
		dir, name := path.Split(path.Clean("/" + header.Name))
		if name == opaque {
			entries, _ := fs.ReadDir(root.Files(), path.Clean("."+dir)) // a folder that is new hides nothing
			for _, entry := range entries {
				root.Remove(dir + entry.Name())
			}
		} else if hidden, ok := strings.CutPrefix(name, whiteout); ok {
			root.Remove(dir + hidden)
		}
		return nil
	}); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return root.AddTar(file, func(header *tar.Header) bool {
		special := header.Typeflag == tar.TypeChar || header.Typeflag == tar.TypeBlock || header.Typeflag == tar.TypeFifo
		return !special && !strings.HasPrefix(path.Base(header.Name), whiteout)
	})
}

// furnish adds what a container runtime would, and the user's right to sudo if the image has that.
func furnish(root *erofs.Builder) error {
	if _, err := fs.Stat(root.Files(), "tmp"); err != nil {
		if err := root.Add(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777}, nil); err != nil {
			return err
		}
	}
	return cmp.Or(
		root.AddFile("etc/resolv.conf", 0o644, image.ResolverConfig()),
		root.AddFile("etc/sudoers.d/bromure", 0o440, []byte("%"+wire.UserName+" ALL=(ALL:ALL) NOPASSWD: ALL\n")),
	)
}

func writeFile(name string, content io.Reader) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, io.LimitReader(content, maxLayer+1))
	if size > maxLayer {
		err = fmt.Errorf("it is larger than %d GiB", maxLayer>>30)
	}
	return cmp.Or(err, file.Close())
}
