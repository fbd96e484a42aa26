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

// unpackAll unpacks the system and the kernel.
func (b *build) unpackAll(ctx context.Context, system []debian.Package, kernel debian.Package) error {
	// base-files makes /bin and /lib into links, which the others may write through.
	var first, rest []debian.Package
	for _, p := range append([]debian.Package{kernel}, system...) {
		if p.Name == "base-files" {
			first = append(first, p)
		} else {
			rest = append(rest, p)
		}
	}

	b.unpacked = make([]unpackedPackage, len(system))
	return b.install(ctx, "fetching the guest's packages", func(ctx context.Context, p debian.Package, deb string) (err error) {
		if p.Name == kernel.Name {
			return b.unpackKernel(ctx, deb)
		}
		i := slices.IndexFunc(system, func(other debian.Package) bool { return other.Name == p.Name })
		b.unpacked[i], err = unpackPackage(b.root, p.Name, deb)
		return err
	}, first, rest)
}

// install takes one batch after another, largest package first, and unpacks each as soon as
// it has arrived. The step counts a package's size half when it is fetched and half when it is unpacked.
func (b *build) install(ctx context.Context, title string, unpack func(ctx context.Context, p debian.Package, deb string) error, batches ...[]debian.Package) error {
	var total int64
	for _, p := range slices.Concat(batches...) {
		total += p.Size()
	}
	step, cpus := b.progress.step(title, total), semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))
	installOne := func(ctx context.Context, p debian.Package) error {
		part := step.part(p.Size())
		deb, err := p.Fetch(ctx, b.store.downloads(), func(done, total int64) { part(done/2, total) })
		if err != nil {
			return err
		}
		if err := cpus.Acquire(ctx, 1); err != nil {
			return err
		}
		defer cpus.Release(1)
		if err := unpack(ctx, p, deb); err != nil {
			return fmt.Errorf("unpack %s: %w", p.Name, err)
		}
		part(p.Size(), p.Size())
		return nil
	}

	for _, batch := range batches {
		slices.SortStableFunc(batch, func(a, b debian.Package) int { return cmp.Compare(b.Size(), a.Size()) })
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(parallelDownloads)
		for _, p := range batch {
			if groupCtx.Err() != nil {
				break
			}
			group.Go(func() error { return installOne(groupCtx, p) })
		}
		if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (b *build) writeFile(name string, data []byte) error {
	return os.WriteFile(filepath.Join(b.store.work(), name), data, 0o644)
}
