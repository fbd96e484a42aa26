package image

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/image/debian"
)

// Extras are packages for a disk that lies over the image. They are only
// unpacked: no script of theirs runs, and dpkg is not told of them.
type Extras struct {
	Arch     string
	Packages []string
	// Dir is a folder that the caller has locked, for a folder of downloads.
	Dir      string
	Progress func(step string, done, total int64)
}

// AddTo unpacks the packages, and what they need that the image lacks. It
// returns the version of each.
func (e Extras) AddTo(ctx context.Context, root *erofs.Builder) (map[string]string, error) {
	suites, err := machineSuites()
	if err != nil {
		return nil, err
	}
	return e.addFrom(ctx, suites, strings.Fields(packages), root)
}

func (e Extras) addFrom(ctx context.Context, suites []*debian.Suite, base []string, root *erofs.Builder) (map[string]string, error) {
	b := &build{Options: Options{Arch: e.Arch}, store: store{dir: e.Dir}, progress: &progress{report: e.Progress}}
	index, err := b.readIndex(ctx, suites)
	if err != nil {
		return nil, err
	}
	had, hadErr := index.Resolve(base)
	wanted, err := index.Resolve(slices.Concat(base, e.Packages))
	if err = cmp.Or(hadErr, err); err != nil {
		return nil, err
	}
	wanted = slices.DeleteFunc(wanted, func(p debian.Package) bool {
		return slices.ContainsFunc(had, func(old debian.Package) bool { return old.Name == p.Name })
	})
	// A real folder of one of these names would hide the image's link.
	for _, merged := range []string{"bin", "sbin", "lib"} {
		if err := cmp.Or(root.AddFolder("usr/"+merged), root.AddSymlink(merged, "usr/"+merged)); err != nil {
			return nil, err
		}
	}
	versions := map[string]string{}
	for _, p := range wanted {
		versions[p.Name] = p.Get("Version")
	}
	return versions, b.install(ctx, "fetching the toolchain's packages", func(_ context.Context, _ debian.Package, deb string) error {
		return debian.ReadDeb(deb, debian.Data, func(data io.Reader) error {
			return root.AddTar(data, func(header *tar.Header) bool { return !leftOut(path.Clean("/"+header.Name), header) })
		})
	}, wanted)
}

// ResolverConfig is the /etc/resolv.conf that any root of a guest needs.
func ResolverConfig() []byte {
	content, _ := recipeFiles.ReadFile("recipe/root/etc/resolv.conf") // embedded
	return content
}
