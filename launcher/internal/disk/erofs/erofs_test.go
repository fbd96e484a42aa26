package erofs_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	goerofs "github.com/erofs/go-erofs"

	"bromure/launcher/internal/disk/erofs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBuilder(t *testing.T) *erofs.Builder {
	dir := t.TempDir()
	b, err := erofs.New(dir)
	must(t, err)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("the builder put %v on the host", left)
		}
		b.Close()
	})
	return b
}

func written(t *testing.T, b *erofs.Builder) fs.FS {
	path := filepath.Join(t.TempDir(), "disk.img")
	must(t, b.Write(path))
	data, err := os.ReadFile(path)
	must(t, err)
	image, err := goerofs.Open(bytes.NewReader(data))
	must(t, err)
	return image
}

func expect(t *testing.T, image fs.FS, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if got, err := fs.ReadFile(image, name); err != nil || string(got) != want {
			t.Errorf("%s holds %.40q, %v; want %.40q", name, got, err, want)
		}
	}
}

func TestOwnersModesTimesAndLinksSurvive(t *testing.T) {
	var stream bytes.Buffer
	archive := tar.NewWriter(&stream)
	modified := time.Unix(1_700_000_000, 0)
	for _, header := range []*tar.Header{
		{Typeflag: tar.TypeReg, Name: "package/sudo", Mode: 0o4755, Uid: 70000, Gid: 42, Size: 4, ModTime: modified},
		{Typeflag: tar.TypeReg, Name: "package/SUDO", Size: 2},
		{Typeflag: tar.TypeLink, Name: "package/hard", Linkname: "sudo"},
		{Typeflag: tar.TypeSymlink, Name: "package/soft", Linkname: "SUDO"},
		{Typeflag: tar.TypeReg, Name: "skipped", Size: 3},
	} {
		must(t, archive.WriteHeader(header))
		_, _ = archive.Write([]byte("data")[:header.Size])
	}
	must(t, archive.Close())
	b := newBuilder(t)
	must(t, b.AddTar(&stream, func(h *tar.Header) (keep bool) {
		h.Name, keep = strings.CutPrefix(h.Name, "package/")
		return keep
	}))

	image := written(t, b)
	expect(t, image, map[string]string{"sudo": "data", "SUDO": "da", "hard": "data", "soft": "da"})
	info, err := fs.Stat(image, "sudo")
	must(t, err)
	if stat := info.Sys().(*goerofs.Stat); stat.Mode != fs.ModeSetuid|0o755 || stat.UID != 70000 || stat.GID != 42 || !info.ModTime().Equal(modified) {
		t.Errorf("got %+v", stat)
	}
	if _, err := fs.Stat(image, "skipped"); err == nil {
		t.Error("a skipped entry is in the image")
	}
}

func TestSymlinksResolveInsideTheImage(t *testing.T) {
	b, outside := newBuilder(t), t.TempDir()
	must(t, b.AddFolder("usr/bin"))
	must(t, b.AddSymlink("bin", "../../usr/bin"))
	must(t, b.AddSymlink("usr/out", outside))
	must(t, b.AddFolder("bin"))
	must(t, b.AddFile("bin/sh", 0o755, []byte("shell")))
	must(t, b.AddFile("usr/out/file", 0o644, []byte("kept in")))
	expect(t, written(t, b), map[string]string{"usr/bin/sh": "shell", outside[1:] + "/file": "kept in"})
	if escaped, _ := os.ReadDir(outside); len(escaped) > 0 {
		t.Errorf("%v reached the host", escaped)
	}
}

func TestTheTreeCanChangeBetweenWrites(t *testing.T) {
	b := newBuilder(t)
	for _, name := range []string{"kept", "replaced", "gone/file"} {
		must(t, b.AddFile(name, 0o644, []byte("old")))
	}
	first := written(t, b)
	must(t, b.AddFile("replaced", 0o644, []byte("new")))
	b.Remove("gone")
	second := written(t, b)
	expect(t, first, map[string]string{"replaced": "old", "gone/file": "old"})
	expect(t, second, map[string]string{"replaced": "new", "kept": "old"})
	if _, err := fs.Stat(second, "gone"); err == nil {
		t.Error("a removed folder is in the image")
	}
}

func TestConcurrentFilesOfEverySizeStayApart(t *testing.T) {
	b, want := newBuilder(t), map[string]string{}
	var group sync.WaitGroup
	for i := range 400 {
		name, content := fmt.Sprint("a folder of many blocks/file ", i), strings.Repeat(fmt.Sprintf("%3d,", i), i*8)
		want[name] = content
		group.Go(func() {
			if err := b.AddFile(name, 0o644, []byte(content)); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	expect(t, written(t, b), want)
}

func TestBadEntriesAreRefused(t *testing.T) {
	b := newBuilder(t)
	must(t, b.AddFile("file", 0o644, nil))
	must(t, b.AddSymlink("loop", "loop"))
	for reason, header := range map[string]tar.Header{
		`".."`:                  {Typeflag: tar.TypeReg, Name: "a/../../b"},
		"NUL":                   {Typeflag: tar.TypeReg, Name: "a\x00b"},
		"longer than 255":       {Typeflag: tar.TypeReg, Name: strings.Repeat("n", 256)},
		"folders deep":          {Typeflag: tar.TypeReg, Name: strings.Repeat("d/", 300) + "f"},
		"root must be a folder": {Typeflag: tar.TypeReg, Name: "."},
		"folders is a file":     {Typeflag: tar.TypeReg, Name: "file/below"},
		"levels of symlinks":    {Typeflag: tar.TypeReg, Name: "loop/below"},
		"unexpected EOF":        {Typeflag: tar.TypeReg, Name: "short", Size: 100},
		"would exceed":          {Typeflag: tar.TypeReg, Name: "huge", Size: 1 << 62},
		"not an earlier file":   {Typeflag: tar.TypeLink, Name: "hard", Linkname: "/etc/passwd"},
		"target is empty":       {Typeflag: tar.TypeSymlink, Name: "soft"},
		"not a file, folder":    {Typeflag: tar.TypeFifo, Name: "pipe"},
	} {
		if err := b.Add(&header, strings.NewReader("abc")); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want an error with %q", err, reason)
		}
	}
	expect(t, written(t, b), map[string]string{"file": ""})
}
