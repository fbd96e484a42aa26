package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"bromure/detect/host"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/image/debian"
)

const parallelDownloads = 8

// machineSuites returns Debian 13 and its security updates, from the machine's
// own sources.
func machineSuites() ([]*debian.Suite, error) {
	network, err := host.ReadNetwork(os.Getenv)
	if err != nil {
		return nil, err
	}
	keys, err := debian.ArchiveKeys()
	if err != nil {
		return nil, err
	}
	var suites []*debian.Suite
	add := func(source host.Source, name string) {
		if source.URL != "" {
			suites = append(suites, &debian.Suite{URL: source.URL, Name: name, Client: network.ClientFor(source), Keys: keys, IgnoreExpiry: source.IgnoreExpiry})
		}
	}
	sources := host.PackageSources()
	add(sources.Debian, suite)
	add(sources.DebianSecurity, suite+"-security")
	return suites, nil
}

// A build makes one image in the store's work folder.
type build struct {
	Options
	store    store
	progress *progress
	root     *erofs.Builder
	unpacked []unpackedPackage
	manifest manifest
}

func (b *build) run(ctx context.Context, suites []*debian.Suite) (err error) {
	if b.root, err = erofs.New(b.store.work()); err != nil {
		return err
	}
	defer b.root.Close()

	index, err := b.readIndex(ctx, suites)
	if err != nil {
		return err
	}
	system, err := index.Resolve(strings.Fields(packages))
	if err != nil {
		return err
	}
	kernel, err := index.Behind("linux-image-cloud-"+b.Arch, "linux-image-")
	if err != nil {
		return err
	}
	if err := b.unpackAll(ctx, system, kernel); err != nil {
		return err
	}
	if err := cmp.Or(writeDatabase(b.root, b.unpacked), addOwnFiles(b.root)); err != nil {
		return err
	}

	unpacked := b.manifest.image(b.store.work())
	unpacked.ID = "unpacked"
	if err := b.root.Write(unpacked.Root); err != nil {
		return err
	}
	if err := b.configure(ctx, unpacked); err != nil {
		return err
	}
	b.progress.step("writing the guest image", 0)
	// A new file, since the VM may still be closing the old one.
	if err := os.Remove(unpacked.Root); err != nil {
		return err
	}
	return b.root.Write(unpacked.Root)
}

// readIndex reads the suites at once. Only the first must exist: a company's
// mirror may lack this release's security updates.
func (b *build) readIndex(ctx context.Context, suites []*debian.Suite) (debian.Index, error) {
	step := b.progress.step("reading Debian's package index", 0)
	lists := make([][]debian.Package, len(suites))
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range suites {
		group.Go(func() (err error) {
			lists[i], err = s.Packages(ctx, b.Arch, b.store.downloads(), step.part(0))
			if i > 0 && errors.Is(err, debian.ErrNoSuite) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return debian.Index{}, err
	}
	for i, s := range suites {
		if lists[i] != nil {
			b.manifest.Suites = append(b.manifest.Suites, s.Name)
		}
	}
	return debian.NewIndex(lists...), nil
}

// unpackAll unpacks each package as soon as it has arrived. The step counts a
// package's size half when it is fetched and half when it is unpacked.
func (b *build) unpackAll(ctx context.Context, system []debian.Package, kernel debian.Package) error {
	total := kernel.Size()
	for _, p := range system {
		total += p.Size()
	}
	step := b.progress.step("fetching the guest's packages", total)
	downloads, cpus := semaphore.NewWeighted(parallelDownloads), semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))
	install := func(ctx context.Context, p debian.Package, unpack func(deb string) error) error {
		defer downloads.Release(1)
		part := step.part(p.Size())
		deb, err := p.Fetch(ctx, b.store.downloads(), func(done, total int64) { part(done/2, total) })
		if err != nil {
			return err
		}
		if err := cpus.Acquire(ctx, 1); err != nil {
			return err
		}
		defer cpus.Release(1)
		if err := unpack(deb); err != nil {
			return fmt.Errorf("unpack %s: %w", p.Name, err)
		}
		part(p.Size(), p.Size())
		return nil
	}

	b.unpacked = make([]unpackedPackage, len(system))
	installAll := func(batch []debian.Package) error {
		group, groupCtx := errgroup.WithContext(ctx)
		for _, p := range batch {
			if downloads.Acquire(groupCtx, 1) != nil {
				break
			}
			group.Go(func() error {
				return install(groupCtx, p, func(deb string) (err error) {
					if p.Name == kernel.Name {
						return b.unpackKernel(groupCtx, deb)
					}
					i := slices.IndexFunc(system, func(other debian.Package) bool { return other.Name == p.Name })
					b.unpacked[i], err = unpackPackage(b.root, p.Name, deb)
					return err
				})
			})
		}
		return cmp.Or(group.Wait(), ctx.Err())
	}

	// base-files makes /bin and /lib into links, which the others may write through.
	var first, rest []debian.Package
	for _, p := range append([]debian.Package{kernel}, system...) {
		if p.Name == "base-files" {
			first = append(first, p)
		} else {
			rest = append(rest, p)
		}
	}
	slices.SortStableFunc(rest, func(a, b debian.Package) int { return cmp.Compare(b.Size(), a.Size()) })
	if err := installAll(first); err != nil {
		return err
	}
	return installAll(rest)
}

func (b *build) writeFile(name string, data []byte) error {
	return os.WriteFile(filepath.Join(b.store.work(), name), data, 0o644)
}
