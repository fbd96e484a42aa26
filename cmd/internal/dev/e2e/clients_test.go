//go:build long

package e2e

import (
	"archive/zip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
	"bromure/launcher/netlog"
)

// hostProgram returns the real path of a program that a guest can run a copy of.
func hostProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil || runtime.GOOS != "linux" {
		t.Skipf("this test needs %s for Linux on the PATH", name)
	}
	path, err = filepath.EvalSymlinks(path)
	must(t, err)
	return path
}

// Lend copies a file or folder of the host's into the project's tools folder.
func (w *world) Lend(from, name string) {
	w.T.Helper()
	to := w.Path("tools/" + name)
	must(w.T, os.MkdirAll(filepath.Dir(to), 0o755))
	w.Do(w.Command("cp", "-RL", from, to)).OK()
}

// lendNpm returns the guest's command for a copy of the host's npm, and the flags that it needs.
func lendNpm(w *world) (command string, flags []string) {
	w.T.Helper()
	w.Lend(hostProgram(w.T, "node"), "node")
	w.Lend(filepath.Dir(filepath.Dir(hostProgram(w.T, "npm"))), "npm")
	return "tools/node tools/npm/bin/npm-cli.js --no-update-notifier", []string{"--include", "tools/**"}
}

func TestNpmInstallsFromTheRealRegistry(t *testing.T) {
	w := newWorld(t)
	w.UsePackageSources()
	npm, flags := lendNpm(w)
	w.Write("package.json", `{"name": "app", "version": "1.0.0"}`)
	w.Guest(npm+` install is-number@7.0.0 @sindresorhus/is@4.6.0 >&2
		tools/node -p 'require("is-number")(5) && require("@sindresorhus/is")(5)'`, flags...).OK().Prints("number\n")
	wantNoDenials(t, w.Log())
}

func TestGoDownloadsFromTheRealProxy(t *testing.T) {
	w := newWorld(t)
	w.UsePackageSources()
	w.Lend(hostProgram(t, "go"), "go/bin/go")
	w.Lend(filepath.Join(hostProgram(t, "go"), "../../go.env"), "go/go.env")
	w.Write("go.mod", "module example.com/app\n\ngo 1.21\n\nrequire github.com/google/uuid v1.6.0\n")
	w.Guest(`GOROOT=$PWD/tools/go tools/go/bin/go mod download all; head -1 ~/go/pkg/mod/github.com/google/uuid@v1.6.0/go.mod`).
		OK().Prints("module github.com/google/uuid\n")
	w.Bromure("diff").OK().Shows("+github.com/google/uuid v1.6.0 h1:")
	wantNoDenials(t, w.Log())
}

// A pathEcho is a site that answers with the path as it arrived.
func pathEcho(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "got", r.URL.EscapedPath()) }

func TestAptInstallsAPythonThatWorksOnReadOnlyHosts(t *testing.T) {
	w := newWorld(t)
	w.Patience = firstRunPatience
	online := w.For(t)
	online.UsePackageSources()
	online.Guest(`sudo apt-get -q update; sudo apt-get -qy install hello; hello
		cd ~; apt-get -q download python3.13-minimal libpython3.13-minimal libpython3.13-stdlib python3-pip-whl
		for package in *.deb; do dpkg -x $package python; done
		tar -cf "$OLDPWD/python.tar" python`).OK().Shows("Hello, world!")
	wantNoDenials(t, w.Log())
	w.Bromure("apply").OK()

	outside := w.Internet(mockmodel.Options{})
	outside.Sites.HandleFunc("/", pathEcho)
	outside.Sites.HandleFunc("pypi.org/simple/lib/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<html><a href="https://files.pythonhosted.org/lib-1.0-py3-none-any.whl">lib</a></html>`)
	})
	outside.Text("files.pythonhosted.org/", zipOf(t, map[string]string{
		"lib.py":                     "print('the library')",
		"lib-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: lib\nVersion: 1.0\n",
		"lib-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"lib-1.0.dist-info/RECORD":   "",
	}))
	w.Guest(`tar -C ~ -xf python.tar; cd ~; python=python/usr/bin/python3.13
		$python -c 'import urllib.request as u; print(u.urlopen("https://docs.python.org/a%2fb").read().decode())'
		$python $(echo python/usr/share/python-wheels/pip-*.whl)/pip install -q --isolated --index-url https://pypi.org/simple --target site lib
		$python site/lib.py`).OK().Prints("got /a%2fb\n\nthe library\n")
}

func zipOf(t *testing.T, files map[string]string) string {
	t.Helper()
	var content strings.Builder
	archive := zip.NewWriter(&content)
	for name, text := range files {
		file, err := archive.Create(name)
		must(t, err)
		fmt.Fprint(file, text)
	}
	must(t, archive.Close())
	return content.String()
}

func TestJavaWorksOnReadOnlyAndTunnelledHosts(t *testing.T) {
	w := newWorld(t)
	jdk := filepath.Dir(hostProgram(t, "jlink"))
	w.Write("Fetch.java", `public class Fetch {
		public static void main(String[] addresses) throws Exception {
			for (String address : addresses) java.net.URI.create(address).toURL().openStream().transferTo(System.out);
		}
	}`)
	w.Do(w.Command(jdk+"/javac", "Fetch.java")).OK()
	w.Do(w.Command(jdk+"/jlink", "--add-modules", "java.base,jdk.crypto.ec", "--output", w.Root+"/java")).OK()
	w.Lend(w.Root+"/java", "java")
	w.Internet(mockmodel.Options{}).Sites.HandleFunc("/", pathEcho)

	w.Guest(`tools/java/bin/java Fetch https://repo.maven.apache.org/a%2fb https://tunnel.example.com/c`, "--allow", "tunnel.example.com").
		OK().Prints("got /a%2fb\ngot /c\n")
	wantHost(t, w.Log(), "repo.maven.apache.org", netlog.ReadOnly)
}

func TestCargoDownloadsFromReadOnlyHosts(t *testing.T) {
	w := newWorld(t)
	hostProgram(t, "rustc")
	// What is on the PATH is usually rustup, which needs the developer's own home.
	toolchain, err := exec.Command("rustc", "--print", "sysroot").Output()
	must(t, err)
	w.Lend(strings.TrimSpace(string(toolchain))+"/bin/cargo", "cargo")
	w.Write(w.Root+"/demo-1.0.0/Cargo.toml", "[package]\nname = \"demo\"\nversion = \"1.0.0\"\ndescription = \"the library\"\n")
	w.Write(w.Root+"/demo-1.0.0/src/lib.rs", "")
	crate := w.Do(w.Command("tar", "-C", w.Root, "-cz", "demo-1.0.0")).OK().Stdout
	outside := w.Internet(mockmodel.Options{})
	outside.Text("index.crates.io/config.json", `{"dl": "https://static.crates.io/crates"}`)
	outside.Text("index.crates.io/de/mo/demo", fmt.Sprintf(`{"name": "demo", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`, sha256.Sum256([]byte(crate))))
	outside.Text("static.crates.io/", crate)

	// This downloads the crate as a build would, and needs nothing of the compiler but its version.
	version, err := exec.Command("rustc", "-vV").Output()
	must(t, err)
	w.WriteMode("tools/rustc", "#!/bin/sh\necho '"+string(version)+"'\n", 0o755)
	w.Guest(`RUSTC=$PWD/tools/rustc tools/cargo info demo`).OK().Shows("the library")
}

func TestNodeClientsWorkOnReadOnlyHosts(t *testing.T) {
	w := newWorld(t)
	npm, flags := lendNpm(w)
	outside := w.Internet(mockmodel.Options{})
	w.Write(w.Root+"/package/package.json", `{"name": "@team/lib", "version": "1.0.0"}`)
	w.Write(w.Root+"/package/index.js", `console.log("the library")`)
	tarball := w.Do(w.Command("tar", "-C", w.Root, "-cz", "package")).OK().Stdout
	sum := sha512.Sum512([]byte(tarball))
	outside.Text("npm.example.com/lib.tgz", tarball)
	outside.Sites.HandleFunc("npm.example.com/", func(w http.ResponseWriter, r *http.Request) {
		if !strings.EqualFold(r.URL.EscapedPath(), "/@team%2flib") {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"name": "@team/lib", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "@team/lib", "version": "1.0.0",
			"dist": {"tarball": "https://npm.example.com/lib.tgz", "integrity": "sha512-%s"}}}}`, base64.StdEncoding.EncodeToString(sum[:]))
	})
	outside.Sites.HandleFunc("POST rpc.example.com/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Trailer", "Grpc-Status")
		fmt.Fprint(w, "\x00\x00\x00\x00\x00")
		w.Header().Set("Grpc-Status", "0")
	})
	w.Write(w.Home+"/.npmrc", "registry=https://npm.example.com/\n")
	w.Write("package.json", `{"name": "@team/app", "version": "1.0.0", "files": []}`)
	w.Write("call.js", `const session = require("http2").connect(process.argv[2]);
		const call = session.request({":method": "POST", ":path": "/pkg.Service/Get", "content-type": "application/grpc", te: "trailers", authorization: process.env.TOKEN});
		const report = headers => headers["grpc-status"] && console.log("status", headers["grpc-status"], headers["grpc-message"] ?? "");
		call.on("response", report).on("trailers", report).on("close", () => session.close()).resume().end(Buffer.alloc(5));`)
	w.Setenv("TOKEN", realKey)
	guest := w.GuestShell(append(flags, "--secret", "TOKEN@rpc.example.com")...)

	t.Run("npm installs a scoped package but cannot publish", func(t *testing.T) {
		guest.Run(t, npm+` install --silent --no-audit @team/lib; tools/node -e 'require("@team/lib")'`).OK().Prints("the library\n")
		guest.Run(t, npm+` publish --//npm.example.com/:_authToken=thief`).Fails().Shows("the host is read-only", "bromure allow npm.example.com")
	})
	t.Run("gRPC is spoken, and a call on a read-only host is refused in its terms", func(t *testing.T) {
		guest.Run(t, `tools/node call.js https://rpc.example.com`).OK().Prints("status 0 \n")
		guest.Run(t, `tools/node call.js https://npm.example.com`).OK().Shows("status 7 bromure denied npm.example.com")
	})
	guest.Finish().OK()
}
