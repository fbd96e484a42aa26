package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// tinyRoot is a guest's script that prints a tar of its shell and that shell's libraries.
const tinyRoot = `tar -ch /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') 2>/dev/null`

func imageOf(t *testing.T, rootTar string) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: []string{"PATH=/opt/app:/bin", "FLAVOUR=tiny", "HOME=/wrong"}},
	})
	must(t, err)
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(rootTar)), nil })
	must(t, err)
	image, err = mutate.AppendLayers(image, layer)
	must(t, err)
	return image
}

func TestImageFromARegistryIsTheRoot(t *testing.T) {
	w := layerWorld(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/tiny:1")
	must(t, err)
	must(t, remote.Write(tag, imageOf(t, w.Guest(tinyRoot).OK().Stdout)))

	w.Write("a.txt", "one\n")
	const script = `test ! -e /etc/debian_version; case $PATH in *:/opt/app:*) echo $FLAVOUR $SHELL $HOME; esac; echo two >>a.txt`
	want := "tiny /bin/sh " + w.Home + "\n"
	w.Bromure("run", "--image", tag.String(), "--name", "tiny", "--", "sh", "-ec", script).OK().Prints(want)
	server.Close()
	w.Bromure("resume", "tiny").OK().Prints(want)
	w.Bromure("apply").OK()
	w.WantFile("a.txt", "one\ntwo\ntwo\n")
	w.Bromure("resume", "tiny", "--detach", "--", "sh", "-c", "kill -STOP $$; while :; do :; done").OK()
	shell := w.Start("exec", "tiny")
	shell.Send("echo $FLAVOUR; exit 5\n")
	shell.Wait().Exits(5).Prints("tiny\n")
	w.Bromure("discard", "tiny").OK()
	w.Bromure("run", "--image", "./missing.tar", "--", "true").Refuses(125, "cannot use the image ./missing.tar")
}
