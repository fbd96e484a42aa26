package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These only turn a hang into a failure. No test asserts on speed.
var (
	usualPatience    = 4 * time.Minute
	firstRunPatience = 20 * time.Minute
)

// A world is one user's machine: a home, a project, and an environment that
// holds nothing of the real one. Its methods fail the test on any error.
type world struct {
	T *testing.T
	// Root holds Home and Project, and is free for a test's other files.
	Root, Home, Project string
	// Dir is where commands start: Project, unless a test moves it.
	Dir string
	Env []string
	// Binary is the bromure that runs.
	Binary string
	// User is whom commands run as, if not the test's own user.
	User *syscall.Credential
	// Patience bounds each command and each wait.
	Patience time.Duration
}

// newWorld returns a world with an empty project that is no git repository.
func newWorld(t *testing.T) *world {
	t.Helper()
	warmCache(t)
	return emptyWorld(t)
}

func emptyWorld(t *testing.T) *world {
	t.Helper()
	// Not t.TempDir, which other users cannot enter.
	root, err := os.MkdirTemp("", "e2e-")
	must(t, err)
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	w := &world{T: t, Root: root, Project: root + "/project", Dir: root + "/project", Binary: binary, Patience: usualPatience}
	t.Cleanup(w.close)
	must(t, os.Chmod(root, 0o755))
	must(t, os.Mkdir(w.Project, 0o755))
	w.Env = []string{"PATH=" + os.Getenv("PATH"), "XDG_CACHE_HOME=" + sharedCache, "GIT_CONFIG_NOSYSTEM=1", "LANG=C.UTF-8"}
	w.Env = append(w.Env, "BROMURE_MANAGED_ROOT="+root+"/system", "AWS_EC2_METADATA_DISABLED=true")
	w.MoveHome(root + "/home")
	return w
}

// MoveHome gives the user a fresh home folder, which must be below Root.
func (w *world) MoveHome(home string) {
	w.T.Helper()
	w.Home = home
	w.Setenv("HOME", home)
	w.Configure("")
	w.Write(home+"/.gitconfig", "[user]\n\tname = Test User\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n")
}

// For returns the same world, reporting to a subtest.
func (w *world) For(t *testing.T) *world {
	other := *w
	other.T, other.Env = t, slices.Clone(w.Env)
	return &other
}

// In returns the same world with commands starting in dir.
func (w *world) In(dir string) *world {
	other := w.For(w.T)
	other.Dir = w.Path(dir)
	return other
}

// Setenv sets a variable for later commands.
func (w *world) Setenv(name, value string) {
	w.Env = slices.DeleteFunc(slices.Clone(w.Env), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	w.Env = append(w.Env, name+"="+value)
}

// UsePackageSources lets bromure reach this machine's package sources.
func (w *world) UsePackageSources() {
	for _, entry := range packageSourceEnv() {
		name, value, _ := strings.Cut(entry, "=")
		w.Setenv(name, value)
	}
}

// Configure replaces the user's config.toml, which always sets the accelerator
// and turns toolchains off.
func (w *world) Configure(toml string) {
	w.T.Helper()
	w.Write(w.Home+"/.config/bromure/config.toml", fmt.Sprintf("accel = %q\ntoolchain = \"off\"\n%s", accelerator(), toml))
}

// StateDir holds the world's sandboxes.
func (w *world) StateDir() string { return w.Home + "/.local/state/bromure" }

// Path makes a name absolute, starting at Project.
func (w *world) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.Project, name)
}

// Write makes a file and its folders.
func (w *world) Write(name, content string) {
	w.T.Helper()
	must(w.T, os.MkdirAll(filepath.Dir(w.Path(name)), 0o755))
	must(w.T, os.WriteFile(w.Path(name), []byte(content), 0o644))
}

// WriteMode is Write with a mode.
func (w *world) WriteMode(name, content string, mode fs.FileMode) {
	w.T.Helper()
	w.Write(name, content)
	must(w.T, os.Chmod(w.Path(name), mode))
}

// Read returns a file's content.
func (w *world) Read(name string) string {
	w.T.Helper()
	content, err := os.ReadFile(w.Path(name))
	must(w.T, err)
	return string(content)
}

// Exists does not follow a final symlink.
func (w *world) Exists(name string) bool {
	w.T.Helper()
	_, err := os.Lstat(w.Path(name))
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		must(w.T, err)
	}
	return err == nil
}

// WantFile checks a file's exact content.
func (w *world) WantFile(name, want string) {
	w.T.Helper()
	if got, err := os.ReadFile(w.Path(name)); err != nil || string(got) != want {
		w.T.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

// WantAbsent checks that none of the names exists.
func (w *world) WantAbsent(names ...string) {
	w.T.Helper()
	for _, name := range names {
		if w.Exists(name) {
			w.T.Errorf("%s exists on the host", name)
		}
	}
}

// Git runs the host's git in Dir, and returns its output without the last newline.
func (w *world) Git(args ...string) string {
	w.T.Helper()
	return strings.TrimSuffix(w.Do(w.Command("git", args...)).OK().Stdout, "\n")
}

// Commit commits everything in Dir, making it a repository first if need be.
func (w *world) Commit(message string) {
	w.T.Helper()
	if !w.Exists(filepath.Join(w.Dir, ".git")) {
		w.Git("init", "-q")
	}
	w.Git("add", "-A")
	w.Git("commit", "-q", "--allow-empty", "-m", message)
}

// Eventually polls until done is true.
func (w *world) Eventually(what string, done func() bool) {
	w.T.Helper()
	for deadline := time.Now().Add(w.Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (w *world) close() {
	w.endProcesses()
	logs, _ := filepath.Glob(w.StateDir() + "/sandboxes/*/crash.log")
	for _, log := range logs {
		if text, _ := os.ReadFile(log); len(text) > 0 {
			w.T.Errorf("a supervisor left %s:\n%s", log, text)
		}
	}
	_ = filepath.WalkDir(w.Root, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	if err := os.RemoveAll(w.Root); err != nil {
		w.T.Error(err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantIn checks that text holds each of the parts.
func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// wantNotIn checks that text holds none of the parts.
func wantNotIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}
