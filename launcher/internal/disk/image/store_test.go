package image

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestLaterRunsNeedNoNetwork(t *testing.T) {
	w := newWorld(t, "amd64")
	built := w.mustEnsure()
	w.archive.Close()
	cached, ok := Cached(w.CacheDir, w.Arch)
	if diff := cmp.Diff(built, cached); !ok || diff != "" {
		t.Errorf("cached: %v, %s", ok, diff)
	}
	w.Verify = true
	if again := w.mustEnsure(); again.ID != built.ID {
		t.Errorf("got %s, want %s", again.ID, built.ID)
	}
	if _, ok := Cached(w.CacheDir, "arm64"); ok {
		t.Error("the image was offered for another architecture")
	}
}

func TestACopiedCacheWorksOffline(t *testing.T) {
	w := newWorld(t, "arm64")
	built := w.mustEnsure()
	w.archive.Close()
	copied := filepath.Join(t.TempDir(), "a copy, with: odd characters")
	must(t, os.CopyFS(copied, os.DirFS(w.CacheDir)))
	w.CacheDir = copied
	if image := w.mustEnsure(); image.ID != built.ID || !strings.HasPrefix(image.Root, copied) {
		t.Errorf("got %+v", image)
	}
	if _, ok := Cached(copied, w.Arch); !ok {
		t.Error("the copy would be hashed again on every run")
	}
}

func TestFirstRunsAtOnceBuildOnce(t *testing.T) {
	w := newWorld(t, "arm64")
	waiting := make(chan struct{}, 3)
	w.Progress = func(step string, _, _ int64) {
		if strings.HasPrefix(step, "waiting") {
			waiting <- struct{}{}
		}
	}
	configure := w.Configure
	w.Configure = func(ctx context.Context, unpacked Image, script string, stdout, stderr io.Writer) error {
		<-waiting
		<-waiting
		return configure(ctx, unpacked, script, stdout, stderr)
	}
	var ids [3]string
	var group sync.WaitGroup
	for i := range ids {
		group.Go(func() {
			image, err := w.ensure(t.Context())
			if err != nil {
				t.Error(err)
			}
			ids[i] = image.ID
		})
	}
	group.Wait()
	if w.boots.Load() != 1 || ids[0] != ids[1] || ids[1] != ids[2] {
		t.Errorf("%d builds gave %v", w.boots.Load(), ids)
	}
}

func TestABuildCancelledAtAnyStepCanBeRunAgain(t *testing.T) {
	for _, at := range []string{"reading", "fetching", "configuring"} {
		w := newWorld(t, "arm64")
		ctx, cancel := context.WithCancel(t.Context())
		w.Progress = func(step string, done, _ int64) {
			if strings.HasPrefix(step, at) && done > 0 {
				cancel()
			}
		}
		_, err := w.ensure(ctx)
		cancel()
		if _, ok := Cached(w.CacheDir, w.Arch); ok || !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled while %s: got %v, cached: %v", at, err, ok)
		}
		readFile(t, rootOf(t, w.mustEnsure()), "usr/bin/git")
	}
}

func TestAKilledBuildsDownloadsAreReused(t *testing.T) {
	w := newWorld(t, "arm64")
	remains, configure := t.TempDir(), w.Configure
	// A kill leaves the cache as it is at that moment.
	w.Configure = func(ctx context.Context, unpacked Image, script string, stdout, stderr io.Writer) error {
		must(t, os.CopyFS(remains, os.DirFS(w.CacheDir)))
		return configure(ctx, unpacked, script, stdout, stderr)
	}
	w.mustEnsure()
	w.CacheDir, w.Configure = remains, configure
	if _, ok := Cached(remains, w.Arch); ok {
		t.Fatal("an unconfigured image counts as cached")
	}
	before := w.archive.Requests("/pool/")
	readFile(t, rootOf(t, w.mustEnsure()), "usr/bin/git")
	if again := w.archive.Requests("/pool/") - before; again != 0 {
		t.Errorf("%d packages were fetched again", again)
	}
	if left, _ := os.ReadDir(openStore(remains, w.Arch).dir); len(left) != 3 {
		t.Errorf("want the image, its manifest and the lock; got %v", left)
	}
}

func TestDamageIsNoticedAndRebuilt(t *testing.T) {
	w := newWorld(t, "arm64")
	manifestFile := openStore(w.CacheDir, w.Arch).manifestFile()
	overwrite := func(i Image, modified time.Time) error {
		kernel, err := os.ReadFile(i.Kernel)
		return errors.Join(err, os.WriteFile(i.Kernel, make([]byte, len(kernel)), 0o644), os.Chtimes(i.Kernel, modified, modified))
	}
	for name, damage := range map[string]func(Image) error{
		"cut root":        func(i Image) error { return os.Truncate(i.Root, 4096) },
		"missing module":  func(i Image) error { return os.Remove(i.Modules[0]) },
		"missing folder":  func(i Image) error { return os.RemoveAll(i.Dir) },
		"edited kernel":   func(i Image) error { return overwrite(i, time.Now().Add(time.Second)) },
		"broken manifest": func(Image) error { return os.WriteFile(manifestFile, []byte(`{"vers`), 0o644) },
		"stray ID":        func(Image) error { return os.WriteFile(manifestFile, []byte(`{"version":1,"id":".."}`), 0o644) },
		"silent decay": func(i Image) error {
			w.Verify = true
			info, err := os.Stat(i.Kernel)
			must(t, err)
			return overwrite(i, info.ModTime())
		},
	} {
		w.Verify = false
		must(t, damage(w.mustEnsure()))
		before := w.boots.Load()
		readFile(t, rootOf(t, w.mustEnsure()), "usr/bin/git")
		if w.boots.Load() != before+1 {
			t.Errorf("%s: the image was not rebuilt", name)
		}
	}
}

func TestAFailedRebuildKeepsTheImage(t *testing.T) {
	w := newWorld(t, "arm64")
	built := w.mustEnsure()
	w.archive.Edit("/pool/git_1.deb", func(b []byte) []byte { b[len(b)/2]++; return b })
	w.Rebuild = true
	if _, err := w.ensure(t.Context()); err == nil || !strings.Contains(err.Error(), "git_1.deb does not match") {
		t.Errorf("got %v", err)
	}
	if image, ok := Cached(w.CacheDir, w.Arch); !ok || image.ID != built.ID || w.boots.Load() != 1 {
		t.Errorf("got %+v after %d boots", image, w.boots.Load())
	}
}

func TestNoNetworkOnFirstRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "arm64")
	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer broken.Close()
	w.archive.URL = broken.URL
	w.mustFail("check the network")
}

func TestFullDisk(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	w := newWorld(t, "arm64")
	w.Progress = func(step string, _, _ int64) {
		if strings.HasPrefix(step, "reading") {
			_ = os.Symlink("/dev/full", filepath.Join(openStore(w.CacheDir, w.Arch).work(), rootFile))
		}
	}
	w.mustFail("is full")
	w.Progress = nil
	w.mustEnsure()
}

func TestACacheThatIsNotAFolder(t *testing.T) {
	w := newWorld(t, "arm64")
	w.CacheDir = filepath.Join(w.CacheDir, "file")
	must(t, os.WriteFile(w.CacheDir, nil, 0o644))
	w.mustFail("cannot write to " + w.CacheDir)
}

// The user's settings, and the real keys, as opposed to those that tests pass in.
func TestEnsureRefusesAMirrorThatDebianDidNotSign(t *testing.T) {
	w := newWorld(t, "arm64")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("BROMURE_DEBIAN_MIRROR", w.archive.URL)
	t.Setenv("BROMURE_DEBIAN_SECURITY_MIRROR", w.archive.URL)
	if _, err := Ensure(t.Context(), w.Options); err == nil || !strings.Contains(err.Error(), "no valid signature from Debian") {
		t.Errorf("got %v", err)
	}
	if n := w.archive.Requests("/pool/"); n != 0 {
		t.Errorf("%d packages were fetched", n)
	}
}

func TestPruneKeepsOnlyTheCurrentImage(t *testing.T) {
	w := newWorld(t, "arm64")
	old := w.mustEnsure()
	oldIsThere := func() bool { _, err := os.Stat(old.Root); return err == nil }
	w.Rebuild, w.Configure = true, w.configureWith(file("etc/new", ""))
	w.Progress = func(string, int64, int64) {
		if err := Prune(w.CacheDir, 0); err != nil || !oldIsThere() {
			t.Errorf("during a build, the image went: %v", err)
		}
	}
	current := w.mustEnsure()
	if err := Prune(w.CacheDir, time.Hour); err != nil || !oldIsThere() {
		t.Errorf("the old image went too soon: %v", err)
	}
	if err := Prune(w.CacheDir, 0); err != nil || oldIsThere() {
		t.Errorf("the old image stayed: %v", err)
	}
	if image, ok := Cached(w.CacheDir, w.Arch); !ok || image.ID != current.ID {
		t.Errorf("got %+v", image)
	}
}

func TestManifestVersions(t *testing.T) {
	first, err := store{dir: "testdata", recipe: "manifest-v1"}.current()
	must(t, err)
	if image := first.image("dir"); image.Arch != "amd64" || image.Modules[0] != "dir/virtio_blk.ko" || len(first.Files) != len(image.files()) {
		t.Errorf("got %+v", first)
	}

	w := newWorld(t, "arm64")
	s := openStore(w.CacheDir, w.Arch)
	must(t, os.MkdirAll(s.dir, 0o755))
	must(t, os.WriteFile(s.manifestFile(), []byte(`{"version": 2, "id": {}}`), 0o644))
	w.mustFail("newer bromure")
}
