package tools

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/mod/sumdb"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/mod/sumdb/note"

	"bromure/detect/host"
	"bromure/detect/toolchain"
	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/dev/imagetest"
	"bromure/launcher/internal/disk/erofs"
)

type asks = map[toolchain.Tool][]toolchain.Ask

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newBuilder returns a builder whose every source is site.
func newBuilder(t *testing.T, site http.Handler) *builder {
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)
	root, err := erofs.New(t.TempDir())
	must(t, err)
	t.Cleanup(func() { root.Close() })
	b := &builder{root: root, dir: t.TempDir(), Options: Options{
		Arch: "amd64", NodeMirror: server.URL + "/", Sources: host.Sources{GoProxies: []host.Source{{URL: server.URL}}},
		Progress: func(string, int64, int64) {},
	}}
	must(t, os.Mkdir(b.downloads(), 0o700))
	return b
}

func serve(site *http.ServeMux, path string, content *[]byte) {
	site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(*content) })
}

func wantFile(t *testing.T, b *builder, name, want string) {
	t.Helper()
	if got, err := fs.ReadFile(b.root.Files(), name); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func TestNodeIsTheNewestMatchAndIsChecked(t *testing.T) {
	const top = "node-v22.10.1-linux-x64"
	genuine := imagetest.Gzip(imagetest.Tar(imagetest.Folder(top+"/", 0o755), imagetest.File(top+"/bin/node", "node"), imagetest.File(top+"/README.md", "")))
	served, site := []byte("something else"), http.NewServeMux()
	serve(site, "/index.json", new([]byte(`[{"version":"v220.0.0"},{"version":""},{"version":"v22.9.0"},{"version":"v22.10.1"}]`)))
	serve(site, "/v22.10.1/SHASUMS256.txt", new(fmt.Appendf(nil, "%x  %s.tar.gz\n", sha256.Sum256(genuine), top)))
	serve(site, "/v22.10.1/"+top+".tar.gz", &served)
	b := newBuilder(t, site)
	if _, _, err := b.fetchNode(t.Context(), "22"); !errors.Is(err, download.ErrMismatch) {
		t.Errorf("a changed archive gave %v", err)
	}
	if _, _, err := b.fetchNode(t.Context(), "23"); err == nil {
		t.Error("a release that does not exist was fetched")
	}
	served = genuine
	archive, version, err := b.fetchNode(t.Context(), "22")
	must(t, errors.Join(err, b.unpackNode(archive)))
	wantFile(t, b, "usr/local/bin/node", "node")
	if _, err := fs.Stat(b.root.Files(), "usr/local/README.md"); err == nil || version != "22.10.1" {
		t.Errorf("got version %s, and for the readme %v", version, err)
	}
}

func goArchive(t *testing.T, release, program string) []byte {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for name, text := range map[string]string{"bin/go": program, "src/_go.mod": "module std"} {
		file, err := archive.Create(goModule + "@" + release + "/" + name)
		must(t, err)
		_, err = file.Write([]byte(text))
		must(t, err)
	}
	must(t, archive.Close())
	return content.Bytes()
}

func TestGoIsCheckedAgainstTheChecksumDatabase(t *testing.T) {
	const release, database = "v0.0.1-go1.30.0.linux-amd64", "sums.example.com"
	genuine, file := goArchive(t, release, "go"), t.TempDir()+"/go.zip"
	must(t, os.WriteFile(file, genuine, 0o600))
	sum, hashErr := dirhash.HashZip(file, dirhash.Hash1)
	signer, verifier, keyErr := note.GenerateKey(rand.Reader, database)
	_, stranger, err := note.GenerateKey(rand.Reader, database)
	must(t, errors.Join(hashErr, keyErr, err))
	served, site := goArchive(t, release, "changed"), http.NewServeMux()
	serve(site, "/"+goModule+"/@v/"+release+".zip", &served)
	serve(site, "/sumdb/"+database+"/supported", new([]byte))
	site.Handle("/sumdb/", http.StripPrefix("/sumdb/"+database, sumdb.NewServer(sumdb.NewTestServer(signer, func(module, version string) ([]byte, error) {
		return fmt.Appendf(nil, "%s %s %s\n", module, version, sum), nil
	}))))
	b := newBuilder(t, site)
	b.Sources.GoSumDB = verifier
	if _, _, err := b.fetchGo(t.Context(), "1.30"); !errors.Is(err, download.ErrMismatch) {
		t.Errorf("a changed archive gave %v", err)
	}
	served = genuine
	for _, b.Sources.GoSumDB = range []string{stranger, "off"} {
		if _, _, err := b.fetchGo(t.Context(), "1.30"); err == nil {
			t.Errorf("Go was fetched with GOSUMDB=%s", b.Sources.GoSumDB)
		}
	}
	b.Sources.GoSumDB = verifier
	archive, _, err := b.fetchGo(t.Context(), "1.30")
	must(t, errors.Join(err, b.unpackGo(archive)))
	wantFile(t, b, "usr/local/bin/go", "go")
	wantFile(t, b, "usr/local/go/src/go.mod", "module std")
	if info, err := fs.Stat(b.root.Files(), "usr/local/bin/go"); err != nil || info.Mode() != 0o755 {
		t.Errorf("the go command is %v (%v)", info, err)
	}
}

func TestOnlyWhatDebianLacksComesFromTheMakers(t *testing.T) {
	for _, c := range []struct {
		tool toolchain.Tool
		ask  toolchain.Ask
		want string
	}{
		{toolchain.Go, toolchain.Ask{Version: "1.18", OrNewer: true}, ""},
		{toolchain.Go, toolchain.Ask{Version: "1.25.1", OrNewer: true}, "1.25.1"},
		{toolchain.Go, toolchain.Ask{Version: "1.24.0"}, "1.24.0"},
		{toolchain.Node, toolchain.Ask{Version: "20"}, ""},
		{toolchain.Node, toolchain.Ask{Version: "18"}, "18"},
		{toolchain.Node, toolchain.Ask{Version: "22.3.1", OrNewer: true}, "22"},
		{toolchain.Rust, toolchain.Ask{Version: "1.90.0"}, ""},
	} {
		if got, found := (Options{Tools: asks{c.tool: {c.ask}}}).wanted()[c.tool]; !found || got != c.want {
			t.Errorf("%s %v: %q, want %q", c.tool, c.ask, got, c.want)
		}
	}
}

func TestNoticesNameTheVersionUsed(t *testing.T) {
	n := Note{
		Versions: map[toolchain.Tool]string{toolchain.Go: "1.25.0", toolchain.Node: upstream("1:20.19.2+dfsg-1"), toolchain.Rust: "1.85.0"},
		Problems: map[toolchain.Tool]string{toolchain.Node: "no route"},
	}
	got := n.Notices(asks{
		toolchain.Go: {{Version: "1.22", OrNewer: true}}, toolchain.Node: {{Version: "22", File: ".nvmrc"}},
		toolchain.Rust: {{Version: "1.90", OrNewer: true, File: "Cargo.toml"}},
	})
	if !slices.Equal(got, []string{
		"using Node 20.19.2, though .nvmrc asks for 22 (no route); `--toolchain rebuild` tries again",
		"using Rust 1.85.0, though Cargo.toml asks for 1.90 or newer",
	}) {
		t.Errorf("got %q", got)
	}
}

func TestAnOutageIsNotWaitedForTwice(t *testing.T) {
	var requests atomic.Int32
	mirror := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		requests.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer mirror.Close()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("BROMURE_DEBIAN_MIRROR", mirror.URL)
	t.Setenv("BROMURE_DEBIAN_SECURITY_MIRROR", mirror.URL)
	o := Options{CacheDir: t.TempDir(), Arch: "amd64", Tools: asks{toolchain.Rust: nil}, Progress: func(string, int64, int64) {}, Offline: true}
	if _, err := Ensure(t.Context(), o); !errors.Is(err, ErrOffline) || requests.Load() > 0 {
		t.Fatalf("offline, it made %d requests and gave %v", requests.Load(), err)
	}
	o.Offline = false
	_, first := Ensure(t.Context(), o)
	made := requests.Load()
	if _, second := Ensure(t.Context(), o); first == nil || second == nil || made == 0 || requests.Load() != made {
		t.Errorf("%d requests gave %v, and %d in all gave %v", made, first, requests.Load(), second)
	}
}
