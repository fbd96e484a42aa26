package layer

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/detect/toolchain"
	"bromure/launcher/internal/cache"
	"bromure/sync/mirror"
)

func write(t *testing.T, root string, names ...string) {
	t.Helper()
	for _, name := range names {
		file := filepath.Join(root, name)
		old, _ := os.ReadFile(file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, append(old, 'x'), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestInputsAreManifestsAndTheScriptsThatSetupNames(t *testing.T) {
	root, settings := t.TempDir(), config.Tools{Setup: []string{"true && sh './scripts/deps.sh'"}}
	write(t, root, "main.c")
	if !Look(root, root, config.Tools{}).Empty() {
		t.Error("a project with no manifest has something to build")
	}
	for name, counts := range map[string]bool{"web/yarn.lock": true, "scripts/deps.sh": true, "main.c": false, "node_modules/a/package.json": false} {
		before := Look(root, root, settings).inputs
		if write(t, root, name); (Look(root, root, settings).inputs != before) != counts {
			t.Errorf("%s should count: %t", name, counts)
		}
	}
	if Look(root, root, config.Tools{}).Empty() || !Look(root, root, config.Tools{Toolchain: config.ToolchainOff}).Empty() {
		t.Error("a lockfile should count unless toolchains are off")
	}
}

func TestWhatARequirementsFileIncludesIsAnInput(t *testing.T) {
	root, settings := t.TempDir(), config.Tools{Setup: []string{"pip install -r ci.txt"}}
	write(t, root, "api/deps/other.txt")
	if err := errors.Join(
		os.WriteFile(root+"/api/requirements.txt", []byte("-r deps/base.txt # -r deps/other.txt\n--constraint=../pins\n-r pipe\n"), 0o644),
		os.WriteFile(root+"/api/deps/base.txt", []byte("-r ../requirements.txt\n-cdeep.txt\n--requirement \\\n 'wrapped.txt'\n"), 0o644),
		os.WriteFile(root+"/ci.txt", []byte("-r lint.txt\n"), 0o644),
		syscall.Mkfifo(root+"/api/pipe", 0o644),
	); err != nil {
		t.Fatal(err)
	}
	for name, counts := range map[string]bool{
		"api/deps/base.txt": true, "pins": true, "api/deps/deep.txt": true, "api/deps/wrapped.txt": true, "lint.txt": true, "api/deps/other.txt": false,
	} {
		before := Look(root, root, settings).inputs
		if write(t, root, name); (Look(root, root, settings).inputs != before) != counts {
			t.Errorf("%s should count: %t", name, counts)
		}
	}
}

func TestAVersionThatIsAskedForByNameGetsANotice(t *testing.T) {
	used := map[toolchain.Tool]string{toolchain.Rust: "1.85.0", toolchain.Node: "20.19.2", toolchain.Python: "3.13.5"}
	for _, c := range []struct{ file, content, want string }{
		{"rust-toolchain.toml", "[toolchain]\nchannel = 'nightly-2025-01-01'", "using Rust 1.85.0 where rust-toolchain.toml asks for nightly-2025-01-01"},
		{"rust-toolchain", "beta\n", "using Rust 1.85.0 where rust-toolchain asks for beta"},
		{".nvmrc", "lts/*\n", "using Node 20.19.2 where .nvmrc asks for lts/*"},
		{".python-version", "pypy3.10", "using Python 3.13.5 where .python-version asks for pypy3.10"},
		{"package.json", `{"packageManager": "yarn@berry"}`, "using yarn latest where package.json asks for berry"},
		{".tool-versions", "pnpm latest\npython system", ""},
		{".nvmrc", "lts/iron", ""},
		{"package.json", `{"engines": {"node": "*"}}`, ""},
		{"Cargo.toml", "[package]", ""},
	} {
		needs := toolchain.Detect(fstest.MapFS{c.file: {Data: []byte(c.content)}}, []string{c.file})
		if got := strings.Join(namedNotices(needs, used), "\n"); got != c.want {
			t.Errorf("%s with %q: %q, want %q", c.file, c.content, got, c.want)
		}
	}
}

func TestOnlyFoldersThatTheMirrorLeavesOutAreKept(t *testing.T) {
	root := t.TempDir()
	write(t, root, "app/main.js", "node_modules/host", "shared/node_modules/included")
	m, err := mirror.Refresh(t.Context(), t.TempDir(), project.Project{Root: root, Cwd: root}, "pin", mirror.Options{Include: []string{"/shared/node_modules"}})
	if err != nil {
		t.Fatal(err)
	}
	p := &provider{mirror: m}
	for folder, want := range map[string]bool{
		"node_modules": true, "app/node_modules": true, ".venv": true,
		"app": false, "generated": false, "gone/node_modules": false, "shared/node_modules": false,
		"": false, ".": false, "../node_modules": false, "/node_modules": false, "app/../node_modules": false,
	} {
		if p.mayKeep(folder) != want {
			t.Errorf("%q may be kept: %t", folder, !want)
		}
	}
}

func TestWhenACachedLayerIsBuiltAgain(t *testing.T) {
	p := &provider{disks: cache.Disks[note]{Store: cache.Layers.In(t.TempDir())}}
	p.Project.Root, p.Config = t.TempDir(), config.Default()
	now, policy := time.Now().Unix(), p.policy()
	for _, c := range []struct {
		why    string
		note   note
		preset config.Preset
		used   bool
	}{
		{"all went well under other rules", note{Kept: []string{"node_modules"}}, config.PresetDefault, true},
		{"a kept folder's parent is gone", note{Kept: []string{"gone/node_modules"}}, config.PresetDefault, false},
		{"an install has just failed", note{Failed: now, Policy: policy}, config.PresetDefault, true},
		{"it failed under other rules", note{Failed: now, Policy: policy}, config.PresetOpen, false},
		{"it failed long ago", note{Failed: 1, Policy: policy}, config.PresetDefault, false},
		{"it failed, and there is no network", note{Failed: 1, Policy: policy}, config.PresetNone, true},
	} {
		if _, err := p.disks.Put("key", func(disk string) (note, error) { return c.note, os.WriteFile(disk, nil, 0o600) }); err != nil {
			t.Fatal(err)
		}
		p.Config.Network.Preset = c.preset
		if _, used := p.cached("key", &recent{Kept: c.note.Kept}); used != c.used {
			t.Errorf("%s: the layer is used: %t", c.why, used)
		}
	}
}

func TestOnlyTheConfigsStepsAreRequired(t *testing.T) {
	var required []bool
	for _, s := range stepsFor(
		toolchain.Needs{Tools: map[toolchain.Tool][]toolchain.Ask{toolchain.Yarn: nil}, Installs: []toolchain.Install{{Dir: ".", Command: "yarn"}}},
		config.Tools{Packages: []string{"jq"}, Setup: []string{"make"}},
	) {
		required = append(required, s.Required)
	}
	if !slices.Equal(required, []bool{true, false, false, true}) {
		t.Errorf("got %v", required)
	}
}
