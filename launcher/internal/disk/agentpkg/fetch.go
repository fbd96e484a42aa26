package agentpkg

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/disk/erofs"
)

// fetch returns the image of a version, or of the one that Latest stands for now.
func (f *fetcher) fetch(ctx context.Context, version string) (disk, error) {
	if version != Latest {
		return f.disks.Ensure(ctx, version, cache.Build[struct{}]{
			Waiting: func() { f.Progress("waiting for another bromure to fetch "+f.Profile.Name, 0, 0) },
			Write:   func(image string) (struct{}, error) { return struct{}{}, f.download(ctx, version, image) },
		})
	}
	release, err := f.lookUp(ctx, f.Profile.Package.Name, Latest)
	if err != nil {
		return disk{}, err
	}
	fetched, err := f.fetch(ctx, release.Version)
	if err == nil {
		cache.Remember(f.disks.Store, Latest, release.Version)
	}
	return fetched, err
}

func (f *fetcher) download(ctx context.Context, version, image string) error {
	title := f.Profile.Name + " " + version
	release, err := f.lookUp(ctx, f.build.Name, version+f.build.VersionSuffix)
	if err != nil {
		return err
	}
	digest, err := download.Integrity(release.Dist.Integrity)
	if err != nil {
		return fmt.Errorf("your npm registry gives no usable hash for %s, so it was not fetched: %w", title, err)
	}
	// An interrupted download continues from this folder.
	partial := filepath.Join(f.disks.Dir, ".partial-"+version)
	if err := os.MkdirAll(partial, 0o700); err != nil {
		return err
	}
	tarball := filepath.Join(partial, "package.tgz")
	file := download.File{URL: f.tarballURL(release), Digest: digest, Progress: func(done, total int64) {
		f.Progress("fetching "+title, done, total)
	}}
	client := f.client(ctx)
	defer client.CloseIdleConnections()
	if err := file.To(ctx, client, tarball); err != nil {
		return err
	}
	if err := f.unpack(ctx, tarball, image, title); err != nil {
		return fmt.Errorf("cannot unpack %s: %w", title, err)
	}
	return os.RemoveAll(partial)
}

// unpack streams a checked tarball into a disk image.
func (f *fetcher) unpack(ctx context.Context, tarball, image, title string) error {
	file, err := os.Open(tarball)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	f.Progress("unpacking "+title, 0, info.Size())
	stream, err := gzip.NewReader(&watchedReader{ctx: ctx, reader: file, report: func(done int64) {
		f.Progress("unpacking "+title, done, info.Size())
	}})
	if err != nil {
		return err
	}
	builder, err := erofs.New(filepath.Dir(image))
	if err != nil {
		return err
	}
	defer builder.Close()
	if err := builder.AddTar(stream, asNpmUnpacks); err != nil {
		return err
	}

	i := slices.IndexFunc(f.build.Programs, func(program string) bool {
		info, err := fs.Stat(builder.Files(), path.Join("package", program))
		return err == nil && info.Mode().IsRegular()
	})
	if i < 0 {
		return fmt.Errorf("it has no %s; set agents.%s.version in the config to another version", f.build.Programs[0], f.Profile.Name)
	}
	if err := builder.AddSymlink(path.Join("bin", f.Profile.Name), path.Join("../package", f.build.Programs[i])); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return builder.Write(image)
}

// asNpmUnpacks keeps only files, below whatever the top folder is called. All
// are made executable, since npm's packers do not always keep the bit.
func asNpmUnpacks(header *tar.Header) bool {
	_, name, _ := strings.Cut(strings.TrimPrefix(header.Name, "./"), "/")
	if header.Typeflag != tar.TypeReg || !filepath.IsLocal(name) {
		return false
	}
	header.Name = path.Join("package", name)
	header.Mode, header.Uid, header.Gid = 0o755, 0, 0
	return true
}

// A watchedReader reports how much has been read, and stops when ctx ends.
type watchedReader struct {
	ctx    context.Context
	reader io.Reader
	report func(done int64)
	done   int64
}

func (w *watchedReader) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.reader.Read(p)
	const step = 256 << 10
	if before := w.done; (before+int64(n))/step != before/step || err != nil {
		w.report(before + int64(n))
	}
	w.done += int64(n)
	return n, err
}
