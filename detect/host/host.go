// Package host reads the situation on the user's machine: its folders, CPUs
// and memory, its proxy and CA settings, and the package sources that apt, npm,
// Go, pip and cargo are set to use. It changes nothing, and only NpmRegistry
// starts a process, so the rest is cheap enough to call on every run.
package host

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Dirs are the user's home and bromure's three folders. They may not exist yet.
type Dirs struct {
	Home   string
	Config string
	Cache  string
	State  string
}

// UserDirs follows the XDG base directory rules, on macOS too.
func UserDirs() (Dirs, error) { return thisMachine().dirs() }

// machine is what this package reads, so that tests can describe another one.
type machine struct {
	root   string // prefix of system paths
	goos   string
	getenv func(string) string
}

func thisMachine() machine { return machine{root: "/", goos: runtime.GOOS, getenv: os.Getenv} }

func (m machine) dirs() (Dirs, error) {
	home := m.getenv("HOME")
	if !filepath.IsAbs(home) {
		return Dirs{}, errors.New("cannot find your home folder; set HOME to its absolute path")
	}
	return Dirs{
		Home:   filepath.Clean(home),
		Config: filepath.Join(m.xdg("XDG_CONFIG_HOME", ".config"), "bromure"),
		Cache:  filepath.Join(m.xdg("XDG_CACHE_HOME", ".cache"), "bromure"),
		State:  filepath.Join(m.xdg("XDG_STATE_HOME", ".local/state"), "bromure"),
	}, nil
}

// xdg ignores a relative value, as the specification requires.
func (m machine) xdg(variable, fallback string) string {
	if dir := m.getenv(variable); filepath.IsAbs(dir) {
		return dir
	}
	return m.inHome(fallback)
}

// inHome is empty without a home, so that nothing is read from the current
// folder, which belongs to whoever wrote the project.
func (m machine) inHome(name string) string { return under(m.getenv("HOME"), name) }

func under(dir, name string) string {
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, name)
}

func (m machine) system(path string) string { return filepath.Join(m.root, path) }

// env returns the first of the variables that is set.
func (m machine) env(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(m.getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// installPrefix finds a program on PATH and returns the parent of the folder
// that really holds it.
func (m machine) installPrefix(program string) string {
	for _, dir := range filepath.SplitList(m.getenv("PATH")) {
		path := under(dir, program)
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Dir(filepath.Dir(target))
		}
	}
	return ""
}

// readText returns a settings file without its BOM and carriage returns. A file
// that cannot be read counts as empty: apt's credentials are often root's alone.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
}

// filesIn lists a folder's entries by name. One that cannot be read has none.
func filesIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths
}
