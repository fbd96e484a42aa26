package oci

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/image/debian"
)

// maxNesting bounds the indexes within indexes that are searched.
const maxNesting = 4

// openArchive reads what `docker save` writes, or an OCI layout in a tar, compressed or not.
func (o Options) openArchive(file, scratch string) (v1.Image, error) {
	open := func() (io.ReadCloser, error) {
		source, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		stream, err := debian.Decompress(source)
		if err != nil {
			source.Close()
		}
		return struct {
			io.Reader
			io.Closer
		}{stream, source}, err
	}
	stream, err := open()
	if err == nil {
		err = errors.Join(extractLayout(stream, scratch), stream.Close())
	}
	if _, lacking := os.Stat(filepath.Join(scratch, "index.json")); err == nil && lacking == nil {
		return o.openLayout(scratch)
	}
	var image v1.Image
	if err == nil {
		image, err = tarball.Image(open, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not an archive of one image (%w); `docker save -o FILE IMAGE` writes one", err)
	}
	return image, nil
}

// extractLayout writes the index and the blobs, whose names are hashes, and nothing else.
func extractLayout(stream io.Reader, dir string) error {
	const blobs = "blobs/sha256/"
	if err := os.MkdirAll(filepath.Join(dir, blobs), 0o700); err != nil {
		return err
	}
	return erofs.EachEntry(stream, func(header *tar.Header, content io.Reader) error {
		name := path.Clean(header.Name)
		_, notHash := v1.NewHash(strings.Replace(name, blobs, "sha256:", 1))
		wanted := notHash == nil || name == "index.json"
		if header.Typeflag != tar.TypeReg || !wanted {
			return nil
		}
		return writeFile(filepath.Join(dir, name), content)
	})
}

func (o Options) openLayout(dir string) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	return o.choose(index, maxNesting)
}

// choose returns the first image that can be for this platform.
func (o Options) choose(index v1.ImageIndex, depth int) (v1.Image, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, entry := range manifest.Manifests {
		switch {
		case entry.Platform != nil && !entry.Platform.Satisfies(o.platform()):
		case entry.MediaType.IsImage():
			return index.Image(entry.Digest)
		case entry.MediaType.IsIndex() && depth > 0:
			inner, err := index.ImageIndex(entry.Digest)
			if err != nil {
				return nil, err
			}
			return o.choose(inner, depth-1)
		}
	}
	return nil, fmt.Errorf("it holds no image for linux/%s; save one for that platform", o.Arch)
}
