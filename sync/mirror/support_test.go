package mirror

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bromure/detect/project"
)

func TestMain(m *testing.M) {
	if root := os.Getenv(childRoot); root != "" {
		os.Exit(refreshInChild(root))
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" {
			os.Unsetenv(name)
		}
	}
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Exit(m.Run())
}

// A world is a home folder, a store, and a folder "host" with a project in it.
type world struct {
	testing.TB
	base, home, store, host, root string
	leases                        int
}

func newWorld(t testing.TB) *world {
	base, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, removeTree(base)) })
	w := &world{TB: t, base: base, home: base + "/home", store: base + "/store", host: base + "/host", root: base + "/host/project"}
	must(t, os.MkdirAll(w.root, 0o755))
	w.write(w.home+"/.gitconfig", "[user]\nname = Test User\nemail = test@example.com\n[init]\ndefaultBranch = main\n"+
		"[protocol \"file\"]\nallow = always\n[gc]\nauto = 0\n[maintenance]\nauto = false\n")
	return w
}

func parallelWorld(t *testing.T) *world {
	t.Parallel()
	return newWorld(t)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.root, name)
}

// write takes pairs of a name and its content.
func (w *world) write(pairs ...string) {
	w.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		must(w, os.MkdirAll(filepath.Dir(w.path(pair[0])), 0o755))
		must(w, os.WriteFile(w.path(pair[0]), []byte(pair[1]), 0o644))
	}
}

func (w *world) run(home, dir, script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return string(out)
}

// sh runs a script on the host, in the project.
func (w *world) sh(script string) string {
	w.Helper()
	return w.run(w.home, w.root, script)
}

// commit makes the project a repository that tracks these files.
func (w *world) commit(pairs ...string) {
	w.Helper()
	w.write(pairs...)
	w.sh("git init -q && git add -f . && git commit -qm files")
}

func (w *world) project() project.Project {
	w.Helper()
	p, err := project.Find(w.root, w.home)
	must(w, err)
	return p
}

func (w *world) tryRefresh(options Options) (*Mirror, error) {
	w.leases++
	return Refresh(w.Context(), w.store, w.project(), fmt.Sprint("lease", w.leases), options)
}

func (w *world) refresh(options Options) *Mirror {
	w.Helper()
	m, err := w.tryRefresh(options)
	must(w, err)
	return m
}

func (w *world) releaseAll() {
	w.Helper()
	must(w, ReleaseUnless(w.store, func(string) bool { return false }))
}

// guest runs a script as a guest would: the host's folders are out of reach,
// copies of the roots stand at their paths, and git has the guest's settings.
func (w *world) guest(m *Mirror, script string) string {
	w.Helper()
	home := w.base + "/guest-home"
	files, err := project.GuestGitFiles(w.project())
	must(w, err)
	for _, file := range files {
		w.write(home+strings.TrimPrefix(file.Path, w.home), string(file.Content))
	}
	must(w, os.Rename(w.host, w.host+"-away"))
	defer func() {
		must(w, removeTree(w.host))
		must(w, os.Rename(w.host+"-away", w.host))
	}()
	for _, root := range m.Roots() {
		must(w, os.MkdirAll(root.GuestPath, 0o755))
		if out, err := exec.Command("cp", "-a", m.ShareDir()+"/"+root.Name+"/.", root.GuestPath).CombinedOutput(); err != nil {
			w.Fatalf("%v: %s", err, out)
		}
	}
	return w.run(home, w.root, script)
}

// sameStatus checks that git says the same in the guest as on the host, and returns that.
func (w *world) sameStatus(m *Mirror) string {
	w.Helper()
	const status = "git --no-optional-locks status --porcelain=v2 --branch -uall && git log --oneline && git ls-files -st"
	host := w.sh(status)
	equal(w, w.guest(m, status), host)
	return host
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// snapshot describes each entry below dir by its mode, and its mtime and content.
func snapshot(t testing.TB, dir string) map[string]string {
	t.Helper()
	entries := map[string]string{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		description := info.Mode().String()
		if info.Mode().IsRegular() {
			content, err := os.ReadFile(path)
			must(t, err)
			description += fmt.Sprintf(" %d %s", info.ModTime().UnixNano(), content)
		} else if target, err := os.Readlink(path); err == nil {
			description += fmt.Sprintf(" %d %s", info.ModTime().UnixNano(), target)
		}
		entries[path[len(dir)+1:]] = description
		return nil
	}))
	return entries
}

// files lists the mirror's files outside git's folders.
func files(t testing.TB, m *Mirror) (names []string) {
	t.Helper()
	for name, description := range snapshot(t, m.Tree()) {
		if description[0] != 'd' && !inGitFolder(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// nowhere checks that no file of the generation, shared or not, holds text.
func nowhere(t testing.TB, m *Mirror, text string) {
	t.Helper()
	for name, description := range snapshot(t, m.Dir) {
		if strings.Contains(description, text) {
			t.Errorf("%s holds %q", name, text)
		}
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func sameFile(t testing.TB, a, b string) bool {
	t.Helper()
	infoA, err := os.Lstat(a)
	must(t, err)
	infoB, err := os.Lstat(b)
	must(t, err)
	return os.SameFile(infoA, infoB)
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %q; want one line with %q", err, part)
		}
	}
}
