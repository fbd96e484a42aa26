package agentpkg

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"bromure/detect/host"
	"bromure/launcher/internal/cache/download"
)

func TestUVIsCheckedAndThenCached(t *testing.T) {
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for _, name := range []string{"uv", "uvx"} {
		file, err := archive.Create("uv-0.10.0.data/scripts/" + name)
		must(t, err)
		fmt.Fprint(file, "the real "+name)
	}
	must(t, archive.Close())
	const wanted = "0.10.0-py3-none-manylinux_2_17_x86_64.manylinux2014_x86_64"
	var tampered atomic.Bool
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/files/uv-" + wanted + ".whl":
			_, _ = w.Write(wheel.Bytes())
			if tampered.Load() {
				fmt.Fprint(w, "more")
			}
		case "/simple/uv/":
			for _, build := range []string{
				"0.9.0-py3-none-manylinux_2_17_x86_64", wanted, "0.11.0-py3-none-manylinux_2_28_aarch64",
				"0.11.0-py3-none-macosx_10_12_x86_64", "0.12.0rc1-py3-none-manylinux_2_17_x86_64",
			} {
				fmt.Fprintf(w, `<a href="../../files/uv-%s.whl#sha256=%x" data-requires-python="&gt;=3.8">uv</a>`, build, sha256.Sum256(wheel.Bytes()))
			}
		default:
			http.NotFound(w, r)
		}
	}))
	o, source := newRegistry(t).options(t), host.Source{URL: index.URL + "/simple"}

	tampered.Store(true)
	if _, err := EnsureUV(t.Context(), o, source); !errors.Is(err, download.ErrMismatch) {
		t.Fatalf("a changed wheel gave %v", err)
	}
	tampered.Store(false)
	image, err := EnsureUV(t.Context(), o, source)
	must(t, err)
	if content, err := fs.ReadFile(openImage(t, Package{Image: image}), "bin/uvx"); string(content) != "the real uvx" {
		t.Errorf("uvx is %q (%v)", content, err)
	}
	index.Close()
	if again, err := EnsureUV(t.Context(), o, source); err != nil || again != image {
		t.Errorf("with no network: %s, %v", again, err)
	}
}
