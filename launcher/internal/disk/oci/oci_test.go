package oci

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/erofs/go-erofs"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"bromure/launcher/internal/dev/imagetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newImage(t *testing.T, arch string, layers ...[]imagetest.Entry) v1.Image {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: v1.Config{Env: []string{"A=1", "broken"}}})
	must(t, err)
	for _, entries := range layers {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(imagetest.Tar(entries...))), nil })
		must(t, err)
		image, err = mutate.AppendLayers(image, layer)
		must(t, err)
	}
	return image
}

func layered(t *testing.T) v1.Image {
	file := imagetest.File
	return newImage(t, "amd64",
		[]imagetest.Entry{file("app/kept", "1"), file("app/gone", "1"), file("app/changed", "1"), file("app/dir/old", "1")},
		[]imagetest.Entry{file("app/.wh.gone", ""), file("app/changed", "2"), file("app/dir/new", "2"), file("app/dir/.wh..wh..opq", "")},
	)
}

func options(t *testing.T, dir, reference string) Options {
	t.Setenv("HOME", dir)
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("REGISTRY_AUTH_FILE", "")
	t.Setenv("XDG_RUNTIME_DIR", dir)
	t.Setenv("XDG_CONFIG_HOME", dir)
	return Options{Reference: reference, Folders: []string{dir}, Home: dir, CacheDir: t.TempDir(), Arch: "amd64", Progress: func(string, int64, int64) {}}
}

func wantLayered(t *testing.T, o Options) {
	t.Helper()
	entry, err := Ensure(t.Context(), o)
	must(t, err)
	disk, err := os.Open(entry.Path)
	must(t, err)
	defer disk.Close()
	root, err := erofs.Open(disk)
	must(t, err)
	var got []string
	must(t, fs.WalkDir(root, "app", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = fs.ReadFile(root, name)
			got = append(got, name+"="+string(content))
		}
		return err
	}))
	if !slices.Equal(got, []string{"app/changed=2", "app/dir/new=2", "app/kept=1"}) || !slices.Equal(entry.Note.Env, []string{"A=1", "SHELL=/bin/sh"}) {
		t.Errorf("%s holds %q, and sets %q", o.Reference, got, entry.Note.Env)
	}
}

func wantRefusal(t *testing.T, o Options, part string) {
	t.Helper()
	if _, err := Ensure(t.Context(), o); err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
		t.Errorf("%s: got %v, want one line with %q", o.Reference, err, part)
	}
}

func TestRegistryImageIsPulledOnce(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	address := server.Listener.Addr().String()
	o := options(t, t.TempDir(), address+"/team/app:1")
	tag, err := name.NewTag(o.Reference)
	must(t, errors.Join(err, remote.Write(tag, layered(t))))
	wantLayered(t, o)
	wantRefusal(t, options(t, t.TempDir(), address+"/team/app:2"), "does not have it")
	server.Close()
	wantLayered(t, o)
}

func TestArchivesAndLayouts(t *testing.T) {
	dir := t.TempDir()
	tag, err := name.NewTag("example.com/app:1")
	must(t, errors.Join(err, tarball.WriteToFile(dir+"/docker.tar", tag, layered(t)), tarball.WriteToFile(dir+"/arm.tar", tag, newImage(t, "arm64"))))
	platforms := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: newImage(t, "arm64"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}},
		mutate.IndexAddendum{Add: layered(t), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}},
	)
	_, err = layout.Write(dir+"/layout", mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: platforms}))
	must(t, errors.Join(err, exec.Command("tar", "-czf", dir+"/oci.tar.gz", "-C", dir+"/layout", ".").Run()))
	for _, reference := range []string{"docker.tar", "docker-archive:" + dir + "/docker.tar", "~/oci.tar.gz", "./layout", "oci:layout"} {
		wantLayered(t, options(t, dir, reference))
	}

	must(t, errors.Join(
		os.WriteFile(dir+"/text.tar", []byte("not an archive"), 0o600),
		tarball.WriteToFile(dir+"/climbs.tar", tag, newImage(t, "amd64", []imagetest.Entry{imagetest.File("../outside", "")})),
	))
	for reference, part := range map[string]string{
		"arm.tar": "it is for linux/arm64", "text.tar": "not an archive of one image", "./missing": "there is no archive",
		"climbs.tar": `".." part`, "Two Words": "it is not a reference",
	} {
		wantRefusal(t, options(t, dir, reference), part)
	}
}
