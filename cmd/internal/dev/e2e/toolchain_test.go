package e2e

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func TestSetupIsBuiltOnceAndNoRunChangesIt(t *testing.T) {
	w := layerWorld(t)
	var builds atomic.Int32
	counter := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { builds.Add(1) }))
	defer counter.Close()
	address := "host.bromure.internal:" + counter.URL[strings.LastIndex(counter.URL, ":")+1:]
	run := func(script string, flags ...string) result {
		return w.Guest("set -e; "+script, append(flags, "--allow", address, "--env", "PRIVATE=1")...)
	}
	wantBuilds := func(want int32) {
		t.Helper()
		if got := builds.Load(); got != want {
			t.Fatalf("the setup has run %d times, want %d", got, want)
		}
	}
	w.Write(".bromure.toml", `setup = ["sh deps.sh"]`)
	w.Write("deps.sh", `set -e; curl -s http://`+address+`; test -z "$PRIVATE"
		mkdir -p node_modules/lib app/node_modules .venv generated
		for dir in node_modules/lib app/node_modules .venv generated; do cat uv.lock >$dir/marker; done
		echo setup >source.txt; echo setup >stray.txt
		cat uv.lock >>~/.cache/uv/store; cat uv.lock >>~/home.txt; echo tool | sudo tee /usr/local/tool >/dev/null`)
	w.Write("uv.lock", "one\n")
	w.Write("source.txt", "host\n")
	w.Write("app/main.js", "")
	w.Commit("Start")
	w.Write("node_modules/lib/marker", "the host's\n")
	w.Bromure("trust", "--yes").OK()

	run(`cat node_modules/lib/marker app/node_modules/marker .venv/marker source.txt /usr/local/tool
		test ! -e generated; test ! -e stray.txt
		mv node_modules/lib lib; rm -r node_modules; echo agent | tee .venv/marker ~/.cache/uv/store >/dev/null`, "--name", "first").
		OK().Prints("one\none\none\nhost\ntool\n")
	wantBuilds(1)
	w.Bromure("resume", "first", "--", "cat", "lib/marker", "app/node_modules/marker", "/usr/local/tool").OK().Prints("one\none\ntool\n")
	w.Bromure("apply", "first").OK()
	w.WantFile("lib/marker", "one\n")
	w.WantFile("node_modules/lib/marker", "the host's\n")
	w.WantAbsent(".venv", "app/node_modules", "generated", "stray.txt")

	w.Write("source.txt", "edited\n")
	run(`cat node_modules/lib/marker .venv/marker ~/.cache/uv/store source.txt; git status --short -uno`, "--net", "none").
		OK().Prints("one\none\none\nedited\n M source.txt\n")
	wantBuilds(1)

	w.Write("uv.lock", "two\n")
	run(`cat .venv/marker ~/.cache/uv/store ~/home.txt`).OK().Prints("two\none\ntwo\ntwo\n")
	wantBuilds(2)
}

// layerWorld has the shared cache, but for the layers and images that it builds, which go with it.
func layerWorld(t *testing.T) *world {
	w := newWorld(t)
	shared, own := sharedCache+"/bromure/", w.Root+"/cache/bromure/"
	must(t, errors.Join(os.MkdirAll(shared+"toolchains", 0o700), os.MkdirAll(own, 0o700)))
	entries, err := os.ReadDir(shared)
	must(t, err)
	for _, entry := range entries {
		if name := entry.Name(); name != "layers" && name != "oci" {
			must(t, os.Symlink(shared+name, own+name))
		}
	}
	w.Setenv("XDG_CACHE_HOME", w.Root+"/cache")
	return w
}

func TestFailingSetupAndMissingLayer(t *testing.T) {
	w := layerWorld(t)
	w.Configure(`setup = ["sh deps.sh"]`)
	w.Write("deps.sh", "echo working; echo 'no such thing' >&2; exit 3")
	r := w.Guest(`echo ran`).Exits(125).Prints("")
	lines := strings.Split(strings.TrimSpace(r.Stderr), "\n")
	wantIn(t, lines[len(lines)-1], "the setup command `sh deps.sh` failed (status 3): ", "build.log")
	wantNotIn(t, r.Stderr, "working\n")
	if left := w.Sandboxes(); len(left) > 0 {
		t.Errorf("a run that never started left %v", left)
	}

	w.Write("go.mod", "module example.com/app\n\ngo 1.999\n")
	w.Guest(`echo ran`, "--toolchain", "auto", "--net", "none").OK().Prints("ran\n").Says("running without the project's toolchain")
}
