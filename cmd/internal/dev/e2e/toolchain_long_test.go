//go:build long

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// toolchainWorld downloads from the machine's package sources, but has a site of Node's that holds nothing.
func toolchainWorld(t *testing.T) *world {
	w := layerWorld(t)
	w.UsePackageSources()
	w.Patience = firstRunPatience
	nodeSite := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nodeSite.Close)
	w.Setenv("NODEJS_ORG_MIRROR", nodeSite.URL)
	return w
}

func TestPnpmWorkspaceWithAGoService(t *testing.T) {
	w := toolchainWorld(t)
	for name, content := range map[string]string{
		".nvmrc":              "v22\n",
		"package.json":        `{"private": true, "packageManager": "pnpm@9.15.9", "scripts": {"test": "pnpm -r test"}}`,
		"pnpm-workspace.yaml": "packages:\n  - apps/*\n",
		"pnpm-lock.yaml": `lockfileVersion: '9.0'
settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}
importers:
  .: {}
  apps/web:
    dependencies:
      ms: {specifier: 2.1.3, version: 2.1.3}
packages:
  ms@2.1.3:
    resolution: {integrity: sha512-6FlzubTLZG3J2a/NVCAleEhjzq5oxgHyaCU9yYXvcLsvoVaHJq/s5xXI6/XXP6tz7R9xAOtHnSO/tXtF3WRTlA==}
snapshots:
  ms@2.1.3: {}
`,
		"apps/web/package.json": `{"name": "web", "dependencies": {"ms": "2.1.3"}, "scripts": {"test": "node test.js"}}`,
		"apps/web/test.js":      `console.log("a minute is", require("ms")("1m"))`,
		"services/api/go.mod":   "module example.com/api\n\ngo 1.26.8\n\nrequire github.com/google/uuid v1.6.0\n",
		"services/api/go.sum": "github.com/google/uuid v1.6.0 h1:NIvaJDMOsjHA8n1jAhLSgzrAzy1Hgr+hNrb57e+94F0=\n" +
			"github.com/google/uuid v1.6.0/go.mod h1:TIyPZe4MgqvfeYDBFedMoGGpEw/LqOeaOT+nhxU+yHo=\n",
		"services/api/api_test.go": `package api

import (
	"testing"

	"github.com/google/uuid"
)

func TestVersion(t *testing.T) {
	if uuid.New().Version() != 4 {
		t.Fail()
	}
}
`,
	} {
		w.Write(name, content)
	}
	w.Commit("Start")
	r := w.Guest(`pnpm --version; go env GOVERSION`, "--toolchain", "auto").OK().Prints("9.15.9\ngo1.26.8\n")
	r.Says("using Node 20.", ".nvmrc asks for 22")
	wantNotIn(t, r.Stderr, "failed")

	r = w.Guest(`pnpm test && cd services/api && CGO_ENABLED=0 go test -vet=off -gcflags='all=-N -l' .`, "--toolchain", "auto", "--net", "none").OK()
	wantIn(t, r.Stdout, "a minute is 60000", "ok  \texample.com/api")
	if changes := w.Changes(); len(changes) > 0 {
		t.Errorf("the review holds %v", changes)
	}
}

func TestNpmAndYarnLockfilesAreInstalled(t *testing.T) {
	const integrity = "sha512-6FlzubTLZG3J2a/NVCAleEhjzq5oxgHyaCU9yYXvcLsvoVaHJq/s5xXI6/XXP6tz7R9xAOtHnSO/tXtF3WRTlA=="
	w := toolchainWorld(t)
	for _, dir := range []string{"api", "web"} {
		w.Write(dir+"/package.json", `{"private": true, "dependencies": {"ms": "2.1.3"}}`)
	}
	w.Write("api/package-lock.json", `{"lockfileVersion": 3, "packages": {"": {"dependencies": {"ms": "2.1.3"}},
		"node_modules/ms": {"version": "2.1.3", "integrity": "`+integrity+`"}}}`)
	w.Write("web/yarn.lock", "# yarn lockfile v1\n\nms@2.1.3:\n  version \"2.1.3\"\n  integrity "+integrity+"\n")
	w.Commit("Start")
	r := w.Guest(`for dir in api web; do (cd $dir; node -p 'require("ms")("1s")'); done`, "--toolchain", "auto").OK().Prints("1000\n1000\n")
	wantNotIn(t, r.Stderr, "failed")
}

func TestPythonRustAndC(t *testing.T) {
	w := toolchainWorld(t)
	w.Configure("packages = [\"tree\"]\nsetup = [\"python3 -m venv --without-pip .venv\"]\n")
	w.Write("pyproject.toml", "[project]\nname = \"sums\"\nrequires-python = \">=3.10\"\n")
	w.Write(".python-version", "3.12\n")
	w.Write("test_sums.py", "import unittest\n\nclass Sums(unittest.TestCase):\n    def test_sum(self):\n        self.assertEqual(sum([1, 2]), 3)\n")
	w.Write("crates/hello/Cargo.toml", "[package]\nname = \"hello\"\nversion = \"0.1.0\"\nedition = \"2021\"\n")
	w.Write("crates/hello/src/main.rs", `fn main() { println!("from Rust"); }`)
	w.Write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"from C\"); }\n")
	w.Commit("Start")
	w.Guest(`set -e; python3 -m unittest; .venv/bin/python -c 'import sys; print(sys.prefix != sys.base_prefix)'
		cc -o /tmp/hello hello.c; /tmp/hello; tree --noreport -i crates/hello/src; cd crates/hello; cargo run -q --offline`, "--toolchain", "auto").
		OK().Prints("True\nfrom C\ncrates/hello/src\nmain.rs\nfrom Rust\n").Says("Ran 1 test", "using Python 3.13", ".python-version asks for 3.12")
}

func TestMuslImage(t *testing.T) {
	w := toolchainWorld(t)
	w.Write("setup.py", "") // for the C compiler
	w.Write("Cargo.toml", "")
	w.Write("probe.c", `#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
	struct addrinfo *found;
	printf("%s %d\n", getpwuid(getuid())->pw_name, getaddrinfo("host.bromure.internal", "80", NULL, &found));
	return !fopen("made.txt", "w");
}`)
	root := w.Guest(`{ sudo apt-get update; cp probe.c /tmp; cd /tmp; apt-get download musl musl-dev musl-tools
		for deb in *.deb; do sudo dpkg -x $deb /tmp/all; done; sudo cp -a all/usr/. /usr
		mkdir -p root/lib root/bin; musl-gcc -o root/bin/probe probe.c; cp -L /usr/lib/ld-musl-* root/lib; } >&2
		tar -cC root .`, "--toolchain", "auto").OK().Stdout
	must(t, tarball.WriteToFile(w.Root+"/musl.tar", name.MustParseReference("example.com/musl"), imageOf(t, root)))
	w.Bromure("run", "--image", w.Root+"/musl.tar", "--apply", "--", "probe").OK().Prints("agent 0\n")
	w.WantFile("made.txt", "")
}

func TestContainersRunInTheGuest(t *testing.T) {
	w := toolchainWorld(t)
	w.Configure(`packages = ["podman", "crun"]`)
	port := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { _, _ = reply.Write([]byte("allowed\n")) }))
	defer port.Close()
	address := strings.Replace(port.Listener.Addr().String(), "127.0.0.1", "host.bromure.internal", 1)
	w.Guest(`tar -ch /bin/sh /bin/curl $(ldd /bin/curl | grep -o '/[^ ]*') 2>/dev/null | sudo podman import -q - tiny >&2
		sudo podman run --rm -v "$PWD:/work" tiny /bin/sh -ec 'test ! -e /etc/debian_version; echo $$; curl -s `+address+` >/work/reply.txt'
		sudo podman info --format '{{.Store.GraphDriverName}}'`, "--allow", address, "--apply").OK().Prints("1\noverlay\n")
	w.WantFile("reply.txt", "allowed\n")
}
