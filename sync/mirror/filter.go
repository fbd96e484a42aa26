package mirror

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/detect/project"
	"bromure/detect/secret"
	"bromure/sync/mirror/internal/ignore"
	"bromure/sync/statefile"
)

// A filter holds the user's choices of what to mirror.
type filter struct {
	include, hide *ignore.Rules
	store         string // the store's path within the project, if it lies there
	maxEntries    int64
	personal      []string
	redact        func(path string, content []byte) []byte
	// terms changes with whatever of this decides about a file.
	terms string
}

// maxEntries bounds a mirror's files and folders, and with them a refresh's memory.
const maxEntries = 4_000_000

func newFilter(p project.Project, storeDir string, options Options) (*filter, error) {
	include, err := includeLines(p, options.Include)
	if err != nil {
		return nil, err
	}
	hide, err := hideLines(p, options.Hide)
	if err != nil {
		return nil, err
	}
	f := &filter{include: rulesOf(include), hide: rulesOf(hide), maxEntries: maxEntries, personal: options.Personal, redact: options.Redact}
	f.terms = extendTerms(secret.Revision, fmt.Sprintf("%q %q %q", include, hide, options.Personal))
	if err := statefile.MkdirAll(storeDir); err != nil {
		return nil, storeError(storeDir, err)
	}
	if resolved, err := filepath.EvalSymlinks(storeDir); err == nil {
		if path, inside := within(p.Root, resolved); inside {
			f.store = path
		}
	}
	return f, nil
}

func extendTerms(terms, more string) string { return sourceSum([]byte(terms + more))[:8] }

// isPersonal reports whether path is an agent's own file or folder.
func (f *filter) isPersonal(path string) bool {
	return slices.ContainsFunc(f.personal, func(end string) bool { return path == end || strings.HasSuffix(path, "/"+end) })
}

// holdsPersonal reports whether a folder of this name is an agent's.
func (f *filter) holdsPersonal(name string) bool {
	return slices.ContainsFunc(f.personal, func(end string) bool { return strings.HasPrefix(end, name+"/") })
}

var dependencyFolders = []string{
	"node_modules", "bower_components", "jspm_packages", ".pnpm-store", ".venv", "__pycache__", "__pypackages__",
	".tox", ".nox", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle", ".terraform", ".dart_tool",
}

// dependencyFolder reports whether a folder of this name holds installed
// packages or a tool's cache. A name with other uses counts only if the folder
// holds the file called marker.
func dependencyFolder(name string) (known bool, marker string) {
	switch name {
	case "venv", "env", ".env":
		return true, "pyvenv.cfg"
	case "target":
		return true, "CACHEDIR.TAG"
	}
	return slices.Contains(dependencyFolders, name), ""
}

func isDependency(dir int, name string) bool {
	known, marker := dependencyFolder(name)
	return known && (marker == "" || unix.Faccessat(dir, name+"/"+marker, unix.F_OK, 0) == nil)
}
