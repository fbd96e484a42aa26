// Package oci turns a container image, from a registry or an archive, into a
// read-only disk that can be a guest's root.
package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"bromure/detect/host"
	"bromure/launcher/internal/cache"
)

// revision must rise with any change to what a disk holds.
const revision = 1

// Options say which image is wanted.
type Options struct {
	// Reference names an image in a registry, or an archive or layout on the disk.
	Reference string
	// Folders are where a relative path is looked for, and Home stands for a leading tilde.
	Folders []string
	Home    string

	CacheDir, Arch string
	// Rebuild pulls again, though the image is cached.
	Rebuild  bool
	Network  host.Network
	Progress func(step string, done, total int64)
}

// A Note describes an image's disk.
type Note struct {
	Digest string
	Env    []string
}

// Ensure returns the image's disk. With that cached it uses no network.
func Ensure(ctx context.Context, o Options) (cache.Disk[Note], error) {
	entry, err := o.ensure(ctx)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("cannot use the image %s: %w", o.Reference, err)
	}
	return entry, err
}

func (o Options) ensure(ctx context.Context) (cache.Disk[Note], error) {
	key, open, err := o.locate()
	if err != nil {
		return cache.Disk[Note]{}, err
	}
	return cache.Disks[Note]{Store: cache.OCIImages.In(o.CacheDir)}.Ensure(ctx, key, cache.Build[Note]{
		Again:   o.Rebuild,
		Waiting: func() { o.Progress("waiting for another bromure to fetch an image", 0, 0) },
		Write: func(path string) (Note, error) {
			image, err := open(ctx, filepath.Dir(path))
			if err != nil {
				return Note{}, err
			}
			return o.flatten(ctx, image, path)
		},
	})
}

type opener func(ctx context.Context, scratch string) (v1.Image, error)

func (o Options) locate() (key string, open opener, err error) {
	path, isPath := o.path()
	if !isPath {
		reference, err := name.ParseReference(strings.TrimPrefix(o.Reference, "docker://"))
		if err != nil {
			return "", nil, errors.New("it is not a reference; write NAME:TAG, or an archive's path such as ./image.tar")
		}
		pull := func(ctx context.Context, _ string) (v1.Image, error) { return o.pull(ctx, reference) }
		return cache.Key(revision, o.Arch, reference.Name()), pull, nil
	}
	info, err := os.Stat(path)
	open = func(_ context.Context, scratch string) (v1.Image, error) { return o.openArchive(path, scratch) }
	if err == nil && info.IsDir() {
		info, err = os.Stat(filepath.Join(path, "index.json"))
		open = func(context.Context, string) (v1.Image, error) { return o.openLayout(path) }
	}
	if err != nil || !info.Mode().IsRegular() {
		return "", nil, fmt.Errorf("there is no archive or OCI layout at %s; `docker save -o FILE IMAGE` writes one", path)
	}
	return cache.Key(revision, o.Arch, path, info.Size(), info.ModTime().UnixNano()), open, nil
}

// path judges by the reference's form alone, so that no file can stand in for a registry's image.
func (o Options) path() (path string, isPath bool) {
	path = o.Reference
	for _, scheme := range []string{"docker-archive:", "oci-archive:", "oci:"} {
		if rest, ok := strings.CutPrefix(path, scheme); ok {
			path, isPath = rest, true
		}
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(o.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path, true
	}
	if !isPath && !strings.HasPrefix(path, ".") && !strings.HasSuffix(path, ".tgz") && !strings.Contains(filepath.Base(path)+".", ".tar.") {
		return "", false
	}
	for _, folder := range o.Folders {
		if _, err := os.Stat(filepath.Join(folder, path)); err == nil {
			return filepath.Join(folder, path), true
		}
	}
	return filepath.Join(o.Folders[0], path), true
}

func (o Options) platform() v1.Platform { return v1.Platform{OS: "linux", Architecture: o.Arch} }

func (o Options) pull(ctx context.Context, reference name.Reference) (v1.Image, error) {
	image, err := remote.Image(reference,
		remote.WithContext(ctx), remote.WithPlatform(o.platform()), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithTransport(cmp.Or(o.Network.Client().Transport, http.DefaultTransport)),
	)
	registry := reference.Context().RegistryStr()
	var refusal *transport.Error
	switch {
	case err == nil:
		return image, nil
	case errors.As(err, &refusal) && refusal.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s does not have it; check its name and tag", registry)
	case errors.As(err, &refusal) && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return nil, fmt.Errorf("%s refuses it; check its name, or run `docker login %[1]s`", registry)
	}
	return nil, fmt.Errorf("%s; check its name and the network", strings.Join(strings.Fields(err.Error()), " "))
}
