package agentpkg

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func install(t *testing.T, o Options, script string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(o.PathList, "tool"), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

func cached(t *testing.T, o Options, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(o.CacheDir, "agents/tool-amd64", pattern))
	must(t, err)
	return paths
}

func age(t *testing.T, o Options, pattern string, by time.Duration) {
	t.Helper()
	for _, path := range cached(t, o, pattern) {
		info, err := os.Stat(path)
		must(t, err)
		must(t, os.Chtimes(path, time.Time{}, info.ModTime().Add(-by)))
	}
}

func TestImageHoldsThePackage(t *testing.T) {
	r := newRegistry(t, "1.0.0")
	r.token = "invented-token"
	o := r.options(t)
	var steps []string
	o.Progress = func(step string, _, _ int64) { steps = append(steps, step) }
	image := openImage(t, ensure(t, o, "x64 1.0.0"))

	var files []string
	must(t, fs.WalkDir(image, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	if want := []string{"bin/tool", "package/lib/data", "package/tool"}; !slices.Equal(files, want) {
		t.Errorf("files = %q, want %q", files, want)
	}
	if info, err := fs.Stat(image, "package/tool"); err != nil || info.Mode().Perm() != 0o755 {
		t.Errorf("the program is not executable by all: %v, %v", info, err)
	}
	if want := []string{"looking up tool", "fetching tool 1.0.0", "unpacking tool 1.0.0"}; !slices.Equal(slices.Compact(steps), want) {
		t.Errorf("steps = %q, want %q", steps, want)
	}
	if left := cached(t, o, ".partial-*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
	o.Arch = "arm64"
	ensure(t, o, "arm64 1.0.0")
}

func TestPinBeatsHostBeatsLatest(t *testing.T) {
	for _, listsOnly := range []bool{false, true} {
		r := newRegistry(t, "1.0.0", "2.0.0", "3.0.0")
		r.listsOnly = listsOnly
		o := r.options(t)
		install(t, o, "echo tool-cli 2.0.0")
		o.Version = "1.0.0"
		ensure(t, o, "x64 1.0.0")
		o.Version = ""
		ensure(t, o, "x64 2.0.0")
		o.PathList = ""
		ensure(t, o, "x64 3.0.0")
	}
}

func TestANamedProgramBeatsTheOneOnThePath(t *testing.T) {
	o := newRegistry(t, "1.0.0", "2.0.0", "3.0.0").options(t)
	install(t, o, "echo 2.0.0")
	o.Program = filepath.Join(t.TempDir(), "other-name")
	if err := os.WriteFile(o.Program, []byte("#!/bin/sh\necho 1.0.0\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	ensure(t, o, "x64 1.0.0")
}

func TestLaterRunsAskNobody(t *testing.T) {
	r := newRegistry(t, "1.0.0")
	o := r.options(t)
	ensure(t, o, "x64 1.0.0")
	r.publish(t, "2.0.0")
	age(t, o, "*", 1000*time.Hour)
	before := r.count("")
	if p := ensure(t, o, "x64 1.0.0"); r.count("") != before || len(p.Notices) > 0 {
		t.Errorf("requests %q, notices %q", r.requests[before:], p.Notices)
	}
}

func TestLatestPinLooksOnceADay(t *testing.T) {
	r := newRegistry(t, "1.0.0")
	o := r.options(t)
	o.Version = Latest
	ensure(t, o, "x64 1.0.0")
	r.publish(t, "2.0.0")
	ensure(t, o, "x64 1.0.0")
	age(t, o, "*", 25*time.Hour)
	ensure(t, o, "x64 2.0.0")
}

func TestHostCopyIsRunOnceUntilItChanges(t *testing.T) {
	o := newRegistry(t, "1.0.0", "1.10.0", "2.0.0").options(t)
	log := filepath.Join(t.TempDir(), "runs")
	install(t, o, "echo $"+probeVariable+" >> '"+log+"'; echo '1.0.0 (Tool)'")
	ensure(t, o, "x64 1.0.0")
	ensure(t, o, "x64 1.0.0")
	if runs, _ := os.ReadFile(log); string(runs) != "1\n" {
		t.Errorf("runs = %q, want one, marked as a probe", runs)
	}
	install(t, o, "echo v1.10.0")
	ensure(t, o, "x64 1.10.0")
	install(t, o, "exit 1")
	ensure(t, o, "x64 2.0.0")
}

func TestHostVersionThatCannotBeFetchedFallsBack(t *testing.T) {
	r := newRegistry(t, "1.0.0")
	o := r.options(t)
	install(t, o, "echo 1.5.0")
	if p := ensure(t, o, "x64 1.0.0"); !slices.Equal(p.Notices, []string{"could not fetch tool@1.5.0; using 1.0.0"}) {
		t.Errorf("notices = %q", p.Notices)
	}
	r.publish(t, "1.5.0")
	ensure(t, o, "x64 1.0.0")
	age(t, o, ".missing-*", 2*time.Hour)
	ensure(t, o, "x64 1.5.0")
}

func TestNoNetwork(t *testing.T) {
	for _, warm := range []bool{false, true} {
		r := newRegistry(t, "1.0.0")
		o := r.options(t)
		if warm {
			ensure(t, o, "x64 1.0.0")
		}
		r.Close()
		t.Run("", func(t *testing.T) {
			t.Parallel()
			o.Version = Latest
			age(t, o, "*", 25*time.Hour)
			if warm {
				ensure(t, o, "x64 1.0.0")
			} else if _, err := Ensure(t.Context(), o); err == nil || !strings.Contains(err.Error(), "check the network") {
				t.Errorf("error = %v", err)
			}
		})
	}
}

func TestFailuresSayWhyAndCacheNothing(t *testing.T) {
	const name, tarball = "@maker/tool-linux-x64", "/@maker/tool-linux-x64/-/1.0.0.tgz"
	for want, spoil := range map[string]func(*registry, *Options){
		"has no tool 9.9.9":      func(_ *registry, o *Options) { o.Version = "9.9.9" },
		"is not a version":       func(_ *registry, o *Options) { o.Version = "../1" },
		"no Linux build":         func(_ *registry, o *Options) { o.Arch = "riscv64" },
		"published hash":         func(r *registry, _ *Options) { r.tarballs[tarball][20]++ },
		"check your credentials": func(r *registry, _ *Options) { r.refusal = http.StatusForbidden },
		"no usable hash":         func(r *registry, _ *Options) { r.releases[name]["1.0.0"] = release{Version: "1.0.0"} },
		"it has no tool":         func(r *registry, _ *Options) { r.add(t, name, "1.0.0", map[string]string{"package/x": ""}) },
	} {
		r := newRegistry(t, "1.0.0")
		o := r.options(t)
		spoil(r, &o)
		if _, err := Ensure(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("error = %v, want one line with %q", err, want)
		}
		if images := cached(t, o, "*/disk"); len(images) > 0 {
			t.Errorf("%s: cached %q", want, images)
		}
	}
}

func TestDoubledFirstRunDownloadsOnce(t *testing.T) {
	r := newRegistry(t, "1.0.0")
	o := r.options(t)
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			if _, err := Ensure(t.Context(), o); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	ensure(t, o, "x64 1.0.0")
	if n := r.count(".tgz"); n != 1 {
		t.Errorf("%d downloads, want 1", n)
	}
}

func TestInterruptedFirstRunLeavesAUsableCache(t *testing.T) {
	for _, stage := range []string{"looking up", "unpacking"} {
		r := newRegistry(t, "1.0.0")
		o := r.options(t)
		ctx, interrupt := context.WithCancel(t.Context())
		o.Progress = func(step string, _, _ int64) {
			if strings.HasPrefix(step, stage) {
				interrupt()
			}
		}
		if _, err := Ensure(ctx, o); !errors.Is(err, context.Canceled) || len(cached(t, o, "*/disk")) > 0 {
			t.Fatalf("interrupted while %s: %v", stage, err)
		}
		ensure(t, o, "x64 1.0.0")
		if n := r.count(".tgz"); n != 1 {
			t.Errorf("interrupted while %s: %d downloads, want 1", stage, n)
		}
	}
}

func TestLeastRecentlyUsedImageGoes(t *testing.T) {
	o := newRegistry(t, "1.0.0", "2.0.0", "3.0.0", "4.0.0").options(t)
	for _, o.Version = range []string{"1.0.0", "2.0.0", "3.0.0", "1.0.0", "4.0.0"} {
		age(t, o, "[0-9]*", time.Minute)
		ensure(t, o, "x64 "+o.Version)
	}
	if len(cached(t, o, "*/disk")) != 3 || len(cached(t, o, "2.0.0")) > 0 {
		t.Errorf("cached: %q", cached(t, o, "*/disk"))
	}
}

func TestPublicTarballAddressGoesToTheMirror(t *testing.T) {
	r := newRegistry(t, "1.0.0")
	f := fetcher{Options: r.options(t)}
	var listed release
	listed.Dist.Tarball = "https://example.npmjs.org/tool/-/tool-1.0.0.tgz"
	if got, want := f.tarballURL(listed), r.URL+"/tool/-/tool-1.0.0.tgz"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
