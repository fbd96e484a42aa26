package review

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"bromure/launcher/netlog"
	"bromure/sync/apply"
	"bromure/sync/change"
	"bromure/sync/history"
	"bromure/sync/land"
)

// files maps a path to its content, which may start with one of the marks below.
type files map[string]string

const (
	linkTo     = "\x00link "
	executable = "\x00executable "
	gone       = "\x00gone"
)

// A sandbox is a real store and project in a folder, with a map standing in for the guest.
type sandbox struct {
	dir   string
	guest files
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSandbox(t testing.TB, before, written files) *sandbox {
	s := &sandbox{must(filepath.EvalSymlinks(t.TempDir())), written}
	s.write(t, "mirror", before)
	s.write(t, "project", before)
	check(t, s.export(t.Context(), nil))
	return s
}

func (s *sandbox) path(names ...string) string {
	return filepath.Join(append([]string{s.dir}, names...)...)
}

func (s *sandbox) write(t testing.TB, root string, tree files) {
	check(t, os.MkdirAll(s.path(root), 0o755))
	for name, content := range tree {
		full := s.path(root, name)
		check(t, os.MkdirAll(filepath.Dir(full), 0o755))
		switch item, text := parseFile(name, content); item.Type {
		case change.Absent:
			check(t, os.Remove(full))
		case change.Symlink:
			check(t, os.Symlink(item.Target, full))
		default:
			check(t, os.WriteFile(full, []byte(text), item.Mode))
			check(t, os.Chmod(full, item.Mode))
		}
	}
}

func parseFile(name, content string) (change.Item, string) {
	if content == gone {
		return change.Item{Path: name}, ""
	}
	if target, ok := strings.CutPrefix(content, linkTo); ok {
		return change.Item{Path: name, Type: change.Symlink, Target: target}, ""
	}
	mode := fs.FileMode(0o644)
	if rest, ok := strings.CutPrefix(content, executable); ok {
		mode, content = 0o755, rest
	}
	return change.Item{Path: name, Type: change.File, Mode: mode, Size: int64(len(content))}, content
}

func (s *sandbox) store() *change.Store {
	return must(change.OpenStore(s.path("store"), change.Lower{
		Tree: s.path("mirror"),
		Ignored: func(name string, _ bool) bool {
			return strings.HasPrefix(name, "node_modules") || path.Ext(name) == ".log"
		},
		LeftOut: func(string) bool { return false },
	}))
}

// export sends the guest's files through the real protocol.
func (s *sandbox) export(ctx context.Context, fetch []string) error {
	items := map[string]change.Item{}
	for name, content := range s.guest {
		items[name], _ = parseFile(name, content)
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			items[dir] = change.Item{Path: dir, Type: change.Folder, Mode: 0o755}
		}
	}
	list := func(yield func(change.Item, error) bool) {
		for _, name := range slices.SortedFunc(maps.Keys(items), func(a, b string) int {
			return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
		}) {
			if !yield(items[name], nil) {
				return
			}
		}
	}
	guest, host := net.Pipe()
	defer host.Close()
	go func() {
		defer guest.Close()
		// The host's end reports any failure.
		_ = change.Send(guest, change.Source{Items: list, Open: func(name string) (io.ReadCloser, error) {
			_, text := parseFile(name, s.guest[name])
			return io.NopCloser(strings.NewReader(text)), nil
		}})
	}()
	return s.store().Receive(ctx, host, change.ExportOptions{Fetch: fetch})
}

func (s *sandbox) options() Options {
	return Options{
		Source: land.Source{
			Name:    "sample",
			Changes: apply.Options{Store: s.store(), Project: s.path("project"), StateDir: s.path("state")},
			History: must(history.Open(s.path("history"))),
			Fetch: func(ctx context.Context, paths []string, _ land.Progress) error {
				return cmp.Or(ctx.Err(), s.export(ctx, paths))
			},
		},
		Branch: "bromure/sample",
		Log:    func() (netlog.Summary, error) { return netlog.Read(s.dir) },
	}
}

// wantFiles checks files in the project. Those that must not exist are gone.
func (s *sandbox) wantFiles(t testing.TB, want files) {
	t.Helper()
	for name, content := range want {
		got, full := gone, s.path("project", name)
		if info, err := os.Lstat(full); err == nil {
			switch {
			case info.Mode()&fs.ModeSymlink != 0:
				got = linkTo + must(os.Readlink(full))
			case info.Mode()&0o100 != 0:
				got = executable + string(must(os.ReadFile(full)))
			default:
				got = string(must(os.ReadFile(full)))
			}
		}
		if got != content {
			t.Errorf("%s holds %q, want %q", name, got, content)
		}
	}
}

// numbered is "line 1" to "line n", with some lines replaced.
func numbered(n int, replaced map[int]string) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		line, ok := replaced[i]
		if !ok {
			line = "line " + strconv.Itoa(i)
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

// twoHunks has one file that changes at lines 5 and 30.
func twoHunks(t testing.TB) *sandbox {
	return newSandbox(t, files{"a.txt": numbered(40, nil)}, files{"a.txt": numbered(40, map[int]string{5: "first edit", 30: "second edit"})})
}

// everyKind has a row of each kind.
func everyKind(t testing.TB) *sandbox {
	moved := numbered(20, map[int]string{1: "moved"})
	return newSandbox(t, files{
		"src/main.go": "package main\n\nfunc total(items []int) int {\n\treturn 0\n}\n",
		"old.txt":     moved, "obsolete.txt": "no longer needed\n", "run.sh": "echo run\n",
		"logo.png": "\x89PNG\x00\x01", "link": linkTo + "old.txt", "Makefile": "all:\n",
	}, files{
		"src/main.go": "package main\n\nfunc total(prices []int) int {\n\treturn 0\n}\n",
		"src/keys.go": "package main\n\n// a\u202eb\n",
		"old.txt":     gone, "new.txt": moved, "obsolete.txt": gone, "run.sh": executable + "echo run\n",
		"logo.png": "\x89PNG\x00\x02\x03", "link": linkTo + "new.txt", "Makefile": "all:\n\ttrue\n",
		".envrc": "export A=1\n", "build.log": "built\n", "vendor/x/.git/config": "[core]\n",
	})
}

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}
