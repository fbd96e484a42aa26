package image

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	erofs "github.com/erofs/go-erofs"

	"bromure/launcher/internal/dev/imagetest"
	"bromure/launcher/internal/disk/image/debian"
)

type entries = []imagetest.Entry

var (
	file    = imagetest.File
	folder  = imagetest.Folder
	symlink = imagetest.Symlink
)

// A world is a mirror, an empty cache and a stand-in for the VM.
type world struct {
	*testing.T
	Options
	archive *imagetest.Archive
	boots   atomic.Int32
}

func newWorld(t *testing.T, arch string) *world {
	w := &world{T: t, archive: imagetest.NewArchive(t)}
	w.Options = Options{CacheDir: t.TempDir(), Arch: arch, Configure: w.configureWith()}
	w.archive.Publish(suite, arch, "", samplePackages(t, arch)...)
	return w
}

func samplePackages(t *testing.T, arch string) []imagetest.Package {
	vmlinuz := imagetest.ARM64Kernel
	if arch == "amd64" {
		vmlinuz = string(imagetest.BzImage(imagetest.XZ([]byte(imagetest.ELFKernel))))
	}
	const modules = "./usr/lib/modules/6.12/"
	module := func(name, depends string) imagetest.Entry {
		return file(modules+"kernel/"+name+".ko.xz", string(imagetest.XZ(imagetest.Module("depends="+depends))))
	}
	all := []imagetest.Package{
		{Name: "base-files", Fields: "Essential: yes\n", Data: entries{
			folder("./", 0o755), folder("./tmp/", 0o1777), folder("./usr/bin/", 0o755), symlink("./bin", "usr/bin")}},
		{Name: "git", Fields: "Depends: libc6\n", Control: entries{file("./conffiles", "/etc/git.conf\nremove-on-upgrade /etc/old\n")}, Data: entries{
			folder("./", 0o755), folder("./tmp/", 0o755), folder("./bin/", 0o755), file("./bin/git", "git 1"), file("./etc/git.conf", "a"),
			file("./usr/share/doc/git/README", "b"), file("./usr/share/doc/git/copyright", "c"),
			folder("./usr/share/man/man1/", 0o755), file("./usr/share/man/man1/git.1", "d")}},
		{Name: "libc6", Fields: "Multi-Arch: same\n", Control: entries{
			file("./postinst", "#!/bin/sh"), file("./triggers", "# A comment\ninterest ldconfig\ninterest-noawait /usr/lib32\nactivate other\n")}},
		{Name: "ca-certificates", Data: entries{file("./usr/share/ca-certificates/mozilla/Test_(Root).crt", readFile(t, os.DirFS("testdata"), "root.crt"))}},
		{Name: "unwanted", Data: entries{file("./unwanted", "")}},
		{Name: "linux-image-cloud-" + arch, Fields: "Depends: linux-image-6.12 (= 1)\n"},
		{Name: "linux-image-6.12", Fields: "Depends: initramfs-tools\n", Data: entries{
			file("./boot/vmlinuz-6.12", vmlinuz), file(modules+"modules.builtin", drivers), file(modules+"modules.builtin.modinfo", ""),
			module("erofs", "libcrc32c"), module("libcrc32c", ""), module("veth", "")}},
	}
	for name := range strings.FieldsSeq(packages) {
		if !slices.ContainsFunc(all, func(p imagetest.Package) bool { return p.Name == name }) {
			all = append(all, imagetest.Package{Name: name})
		}
	}
	for i := range all {
		all[i].Version = "1"
	}
	return all
}

type configureFunc = func(ctx context.Context, unpacked Image, script string, stdout, stderr io.Writer) error

// configureWith answers as the VM does after dpkg has succeeded.
func (w *world) configureWith(changes ...imagetest.Entry) configureFunc {
	return func(_ context.Context, unpacked Image, _ string, stdout, stderr io.Writer) error {
		w.boots.Add(1)
		status := readFile(w.T, rootOf(w.T, unpacked), dpkgDir+"status")
		_, _ = io.WriteString(stderr, strings.Repeat("Setting up a package ...\n", strings.Count(status, "ok unpacked")))
		status = strings.ReplaceAll(status, "ok unpacked", "ok installed")
		_, err := stdout.Write(imagetest.Tar(slices.Concat(entries{file(dpkgDir+"status", status)}, changes, entries{file("configured", "")})...))
		return err
	}
}

func (w *world) ensure(ctx context.Context) (Image, error) {
	return ensure(ctx, w.Options, func() (suites []*debian.Suite, _ error) {
		for _, name := range []string{suite, suite + "-security"} {
			suites = append(suites, &debian.Suite{URL: w.archive.URL, Name: name, Client: w.archive.Client(), Keys: w.archive.Keys})
		}
		return suites, nil
	})
}

func (w *world) mustEnsure() Image {
	w.Helper()
	image, err := w.ensure(w.Context())
	if err != nil {
		w.Fatal(err)
	}
	return image
}

// mustFail expects one line with the text and a next step, and no image.
func (w *world) mustFail(text string) {
	w.Helper()
	_, err := w.ensure(w.Context())
	if err == nil || !strings.Contains(err.Error(), text) || !strings.Contains(err.Error(), "; ") || strings.Contains(err.Error(), "\n") {
		w.Errorf("got %v, want one line with %q and a next step", err, text)
	}
	if _, ok := Cached(w.CacheDir, w.Arch); ok {
		w.Error("a failed build left an image")
	}
	if _, err := os.Stat(openStore(w.CacheDir, w.Arch).work()); err == nil {
		w.Error("a failed build left its work folder")
	}
}

func rootOf(t *testing.T, image Image) fs.FS {
	data, err := os.ReadFile(image.Root)
	if err != nil {
		t.Error(err)
	}
	root, err := erofs.Open(bytes.NewReader(data))
	if err != nil {
		t.Error(err)
	}
	return root
}

func readFile(t *testing.T, files fs.FS, name string) string {
	t.Helper()
	data, err := fs.ReadFile(files, name)
	if err != nil {
		t.Error(err)
	}
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
