package history

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "history-home")
	if err != nil {
		panic(err)
	}
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" {
			os.Unsetenv(name)
		}
	}
	os.Setenv("HOME", home)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	settings := "[user]\nname = Test User\nemail = test@example.com\n[init]\ndefaultBranch = main\ntemplateDir =\n" +
		"[protocol \"file\"]\nallow = always\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(settings), 0o600); err != nil {
		panic(err)
	}
	status := m.Run()
	os.RemoveAll(home)
	os.Exit(status)
}

// A world is three copies of one folder: the user's, the frozen one, and one
// that stands in for the guest.
type world struct {
	*testing.T
	base    string
	project string // relative to each copy
	calls   int    // of git in the guest
}

const (
	shellHelpers = `save() { echo "$2" > "$1"; git add -- "$1"; git commit -qm "$1 $2"; }; `
	oneCommit    = "git init -q; save a one"
)

// newWorld runs setup in host/project, and starts a sandbox there.
func newWorld(t *testing.T, setup string) *world { return newWorldAt(t, setup, "project") }

func newWorldAt(t *testing.T, setup, project string) *world {
	t.Helper()
	t.Parallel()
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{T: t, base: filepath.Join(base, `odd: "dir"`), project: project}
	if err := os.MkdirAll(filepath.Join(w.base, "host", "project"), 0o777); err != nil {
		t.Fatal(err)
	}
	w.sh("host/project", setup)
	// A real guest has the host's paths; this one needs its pointers moved.
	w.sh(".", `cp -Rp host frozen; cp -Rp host guest
		find guest -name .git -type f | while read -r f; do sed 's|/host/|/guest/|' "$f" > pointer; mv pointer "$f"; done`)
	return w
}

func (w *world) sh(dir, script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", shellHelpers+script)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = filepath.Join(w.base, dir), &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimRight(string(out), "\n")
}

func (w *world) host(script string) string  { w.Helper(); return w.sh("host/"+w.project, script) }
func (w *world) guest(script string) string { w.Helper(); return w.sh("guest/"+w.project, script) }
func (w *world) root() string               { return filepath.Join(w.base, "host", w.project) }
func (w *world) store() string              { return filepath.Join(w.base, "sandbox") }

// apply copies files from the guest, as accepting them would.
func (w *world) apply(paths ...string) {
	w.Helper()
	for _, path := range paths {
		w.sh(".", fmt.Sprintf(`p='%s/%s'; rm -rf "host/$p"; mkdir -p "$(dirname "host/$p")"; if test -e "guest/$p"; then cp -Rp "guest/$p" "host/$p"; fi`, w.project, path))
	}
}

func (w *world) run(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	w.calls++
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout = filepath.Join(w.base, "guest", w.project), stdin, stdout
	return cmd.Run()
}

func (w *world) roots() []Root {
	return []Root{
		{w.root(), filepath.Join(w.base, "frozen", w.project)},
		{filepath.Join(w.base, "host"), filepath.Join(w.base, "frozen")},
	}
}

// collectWith returns the history as a later command would open it.
func (w *world) collectWith(run Runner, limits Limits) *History {
	w.Helper()
	w.calls = 0
	if _, err := Collect(w.Context(), w.store(), w.roots(), Guest{Run: run}, limits); err != nil {
		w.Fatal(err)
	}
	return w.open()
}

func (w *world) collect() *History {
	w.Helper()
	h := w.collectWith(w.run, Limits{})
	if problems := h.Problems(); problems != nil {
		w.Fatal(problems)
	}
	return h
}

func (w *world) open() *History {
	w.Helper()
	h, err := Open(w.store())
	if err != nil {
		w.Fatal(err)
	}
	return h
}

// importAs returns the branches as "repo:name".
func (w *world) importAs(h *History, name string) (branches []string) {
	w.Helper()
	made, _, err := h.Import(w.Context(), name)
	if err != nil {
		w.Fatal(err)
	}
	for _, b := range made {
		branches = append(branches, strings.TrimPrefix(b.Repo+":"+b.Name, ":"))
	}
	return branches
}

func (w *world) forward(h *History) []string {
	w.Helper()
	_, notices, err := h.FastForward(w.Context())
	if err != nil {
		w.Fatal(err)
	}
	return notices
}

func (w *world) undo() {
	w.Helper()
	if _, err := w.open().UndoFastForward(w.Context()); err != nil {
		w.Fatal(err)
	}
}

// wholeRepository changes when any file of the user's git folder does.
const wholeRepository = "find .git -type f -exec cksum {} + | sort"

func subjects(h *History) (list []string) {
	for _, c := range h.Commits() {
		list = append(list, c.Subject())
	}
	return list
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got error %v, want one line with %q", err, text)
	}
}
