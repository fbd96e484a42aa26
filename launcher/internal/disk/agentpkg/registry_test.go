package agentpkg

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/erofs/go-erofs"

	"bromure/detect/agent"
	"bromure/detect/host"
)

// registry is an npm registry that publishes the agent "tool".
type registry struct {
	*httptest.Server
	mu       sync.Mutex
	latest   string
	releases map[string]map[string]release // by package and version
	tarballs map[string][]byte             // by path
	requests []string

	listsOnly bool   // serve no single versions
	refusal   int    // answer everything with this status
	token     string // require it
}

func newRegistry(t *testing.T, versions ...string) *registry {
	r := &registry{releases: map[string]map[string]release{}, tarballs: map[string][]byte{}}
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	for _, version := range versions {
		r.publish(t, version)
	}
	return r
}

func (r *registry) publish(t *testing.T, version string) {
	r.latest = version
	r.add(t, "@maker/tool", version, nil)
	r.add(t, "@maker/tool-linux-x64", version, map[string]string{
		"package/tool": "x64 " + version, "package/lib/data": "data", "package/../../escaped": "no",
	})
	r.add(t, "@maker/tool", version+"-linux-arm64", map[string]string{"other-top/old/tool": "arm64 " + version})
}

func (r *registry) add(t *testing.T, name, version string, files map[string]string) {
	t.Helper()
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	for name, content := range files {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Uid: 501, Size: int64(len(content))}))
		_, err := archive.Write([]byte(content))
		must(t, err)
	}
	must(t, archive.Close())
	must(t, zip.Close())

	path := "/" + name + "/-/" + version + ".tgz"
	sum := sha512.Sum512(packed.Bytes())
	published := release{Version: version}
	published.Dist.Tarball = r.URL + path
	published.Dist.Integrity = "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
	if r.releases[name] == nil {
		r.releases[name] = map[string]release{}
	}
	r.releases[name][version], r.tarballs[path] = published, packed.Bytes()
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	path := request.URL.Path
	r.requests = append(r.requests, path)
	if r.refusal != 0 {
		w.WriteHeader(r.refusal)
		return
	}
	if r.token != "" && request.Header.Get("Authorization") != "Bearer "+r.token {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if tarball, ok := r.tarballs[path]; ok {
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(tarball))
		return
	}
	if all, ok := r.releases[path[1:]]; ok {
		_ = json.NewEncoder(w).Encode(struct {
			Tags     map[string]string `json:"dist-tags"`
			Versions map[string]release
		}{map[string]string{Latest: r.latest}, all})
		return
	}
	cut := strings.LastIndex(path, "/")
	if one, ok := r.releases[path[1:cut]][strings.Replace(path[cut+1:], Latest, r.latest, 1)]; ok && !r.listsOnly {
		_ = json.NewEncoder(w).Encode(one)
		return
	}
	w.WriteHeader(http.StatusNotFound)
}

// count returns the number of requests whose path ends in suffix.
func (r *registry) count(suffix string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range r.requests {
		if strings.HasSuffix(path, suffix) {
			n++
		}
	}
	return n
}

func (r *registry) options(t *testing.T) Options {
	return Options{
		Profile: agent.Profile{Name: "tool", Package: agent.Package{Name: "@maker/tool", Builds: map[string]agent.Build{
			"amd64": {Name: "@maker/tool-linux-x64", Programs: []string{"tool"}},
			"arm64": {Name: "@maker/tool", VersionSuffix: "-linux-arm64", Programs: []string{"new/tool", "old/tool"}},
		}}},
		Arch:     "amd64",
		CacheDir: t.TempDir(),
		PathList: t.TempDir(),
		Registry: host.Source{URL: r.URL, Credential: host.Credential{Token: r.token}},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openImage(t *testing.T, p Package) fs.FS {
	t.Helper()
	data, err := os.ReadFile(p.Image)
	must(t, err)
	image, err := erofs.Open(bytes.NewReader(data))
	must(t, err)
	return image
}

// ensure checks that Ensure gives the program whose content is want.
func ensure(t *testing.T, o Options, want string) Package {
	t.Helper()
	p, err := Ensure(t.Context(), o)
	must(t, err)
	program, err := fs.ReadFile(openImage(t, p), "bin/tool")
	must(t, err)
	if string(program) != want || !strings.HasSuffix(want, " "+p.Version) {
		t.Fatalf("got version %s with program %q, want %q", p.Version, program, want)
	}
	return p
}
