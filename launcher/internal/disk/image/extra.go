package image

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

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
	slices.SortStableFunc(wanted, func(a, b debian.Package) int { return cmp.Compare(b.Size(), a.Size()) })
	// A real folder of one of these names would hide the image's link.
	for _, merged := range []string{"bin", "sbin", "lib"} {
		if err := cmp.Or(root.AddFolder("usr/"+merged), root.AddSymlink(merged, "usr/"+merged)); err != nil {
			return nil, err
		}
	}
	versions, total := map[string]string{}, int64(0)
	for _, p := range wanted {
		versions[p.Name], total = p.Get("Version"), total+p.Size()
	}
	step, cpus := b.progress.step("fetching the toolchain's packages", total), semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	for _, p := range wanted {
		group.Go(func() error {
			part := step.part(p.Size())
			deb, err := p.Fetch(ctx, b.store.downloads(), func(done, total int64) { part(done/2, total) })
			if err == nil {
				err = cpus.Acquire(ctx, 1)
			}
			if err != nil {
				return err
			}
			defer cpus.Release(1)
			defer part(p.Size(), p.Size())
			if err := debian.ReadDeb(deb, debian.Data, func(data io.Reader) error {
				return root.AddTar(data, func(header *tar.Header) bool { return !leftOut(path.Clean("/"+header.Name), header) })
			}); err != nil {
				return fmt.Errorf("unpack %s: %w", p.Name, err)
			}
			return nil
		})
	}
	return versions, group.Wait()
}

// ResolverConfig is the /etc/resolv.conf that any root of a guest needs.
func ResolverConfig() []byte {
	content, _ := recipeFiles.ReadFile("recipe/root/etc/resolv.conf") // embedded
	return content
}
