package agentpkg

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"bromure/detect/agent"
	"bromure/detect/host"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/disk/erofs"
)

// EnsureUV returns an image with uv and uvx in /bin, from index or else the public one.
// Of the options, the profile and its pin are not used.
func EnsureUV(ctx context.Context, o Options, index host.Source) (image string, err error) {
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	f := &fetcher{Options: o}
	f.disks.Store = cache.Runtimes.In(o.CacheDir)
	disk, err := f.disks.Ensure(ctx, "uv-"+o.Arch, cache.Build[struct{}]{
		Waiting: func() { f.Progress("waiting for another bromure to fetch uv", 0, 0) },
		Write:   func(image string) (struct{}, error) { return struct{}{}, f.writeUV(ctx, index, image) },
	})
	return disk.Path, err
}

func (f *fetcher) writeUV(ctx context.Context, index host.Source, image string) error {
	// Waiting for a source that is down would hold up every run.
	if reason, ok := cache.Recall[string](f.disks.Store, "failed", 2*time.Minute); ok {
		return errors.New(reason)
	}
	wheel := filepath.Join(filepath.Dir(image), "uv.whl")
	if err := f.fetchWheel(ctx, index, wheel); err != nil {
		if unavailable(err) && ctx.Err() == nil {
			cache.Remember(f.disks.Store, "failed", err.Error())
		}
		return err
	}
	builder, err := erofs.New(filepath.Dir(image))
	if err != nil {
		return err
	}
	defer builder.Close()
	if err := addWheelPrograms(builder, wheel); err != nil {
		return fmt.Errorf("cannot unpack uv: %w", err)
	}
	return builder.Write(image)
}

// fetchWheel downloads the newest that uv's makers have published. Its programs need no Python.
func (f *fetcher) fetchWheel(ctx context.Context, index host.Source, wheel string) error {
	f.Progress("looking up uv", 0, 0)
	index.URL = cmp.Or(index.URL, "https://pypi.org/simple")
	client := f.Network.ClientFor(index)
	defer client.CloseIdleConnections()
	page, err := url.Parse(strings.TrimRight(index.URL, "/") + "/uv/")
	if err != nil {
		return err
	}
	listing, err := download.Bytes(ctx, client, page.String(), http.Header{"Accept": {"text/html"}}, 64<<20)
	if err != nil {
		return err
	}
	link := newestWheel(page, string(listing), f.Arch)
	if link == nil {
		return fmt.Errorf("%s lists no wheel for Linux on %s with its hash", page, f.Arch)
	}
	digest, err := download.SHA256(strings.TrimPrefix(link.Fragment, "sha256="))
	if err != nil {
		return err
	}
	link.Fragment = ""
	file := download.File{URL: link.String(), Digest: digest, Progress: func(done, total int64) { f.Progress("fetching uv", done, total) }}
	return file.To(ctx, client, wheel)
}

// newestWheel reads a page of Python's simple repository API.
func newestWheel(page *url.URL, listing, arch string) (newest *url.URL) {
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch]
	var highest string
	for _, anchor := range regexp.MustCompile(`<a\s[^>]*?href="([^"]+)"[^>]*`).FindAllStringSubmatch(listing, -1) {
		link, err := page.Parse(strings.ReplaceAll(anchor[1], "&amp;", "&"))
		if err != nil || strings.Contains(anchor[0], "data-yanked") || !strings.HasPrefix(link.Fragment, "sha256=") {
			continue
		}
		parts := strings.Split(path.Base(link.Path), "-")
		platform := parts[len(parts)-1]
		if len(parts) == 5 && agent.IsVersion(parts[1]) && strings.HasPrefix(platform, "manylinux") && strings.HasSuffix(platform, machine+".whl") &&
			semver.Compare("v"+parts[1], highest) > 0 {
			newest, highest = link, "v"+parts[1]
		}
	}
	return newest
}

func addWheelPrograms(builder *erofs.Builder, wheel string) error {
	archive, err := zip.OpenReader(wheel)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, program := range []string{"uv", "uvx"} {
		found, _ := fs.Glob(archive, "uv-*.data/scripts/"+program) // the pattern is valid
		if len(found) == 0 {
			return errors.New("uv's wheel has no " + program)
		}
		content, err := archive.Open(found[0])
		if err != nil {
			return err
		}
		info, err := content.Stat()
		if err == nil {
			err = builder.Add(&tar.Header{Name: "bin/" + program, Typeflag: tar.TypeReg, Mode: 0o755, Size: info.Size()}, content)
		}
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return nil
}
