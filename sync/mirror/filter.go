package mirror

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/sync/mirror/internal/ignore"
	"bromure/sync/statefile"
)

// A filter holds the user's choices of what to mirror.
type filter struct {
	include, hide *ignore.Rules
	store         string // the store's path within the project, if it lies there
	maxEntries    int64
	secret        func(dir, name string) bool
}

// maxEntries bounds a mirror's files and folders, and with them a refresh's memory.
const maxEntries = 4_000_000

func newFilter(root, storeDir string, options Options) (*filter, error) {
	f := &filter{maxEntries: maxEntries, secret: options.Secret}
	var err error
	if f.include, err = parsePatterns(root, "--include", options.Include); err != nil {
		return nil, err
	}
	if f.hide, err = parsePatterns(root, "--hide", options.Hide); err != nil {
		return nil, err
	}
	if err := statefile.MkdirAll(storeDir); err != nil {
		return nil, storeError(storeDir, err)
	}
	if resolved, err := filepath.EvalSymlinks(storeDir); err == nil {
		if path, inside := within(root, resolved); inside {
			f.store = path
		}
	}
	return f, nil
}

// Hidden returns a test of whether patterns, as in Options.Hide, hide a file of the
// project at root. It is nil if there are none. A pattern that Refresh would refuse hides everything.
func Hidden(root string, patterns []string) func(path string) bool {
	if len(patterns) == 0 {
		return nil
	}
	rules, err := parsePatterns(root, "--hide", patterns)
	return func(path string) bool {
		for dir := false; path != ""; dir = true {
			if err != nil || rules.Match(path, dir) {
				return true
			}
			path, _ = splitPath(path)
		}
		return false
	}
}

func parsePatterns(root, flag string, patterns []string) (*ignore.Rules, error) {
	lines := make([]string, len(patterns))
	for i, pattern := range patterns {
		// Paths as a shell completes them.
		if path, inside := within(root, pattern); inside && path != "" {
			lines[i] = "/" + path
		} else if strings.HasPrefix(pattern, "./") {
			lines[i] = pattern[1:]
		} else if strings.HasPrefix(pattern, "#") {
			lines[i] = `\` + pattern
		} else {
			lines[i] = pattern
		}
		if !ignore.Valid(lines[i]) || slices.Contains(strings.Split(pattern, "/"), "..") {
			return nil, fmt.Errorf("%s %q is not a valid pattern; write it as a line of a .gitignore at the project's top", flag, pattern)
		}
	}
	return (*ignore.Rules)(nil).With("", strings.Join(lines, "\n"), false), nil
}

// patternFor returns a pattern for path, as one would type it in a shell.
func patternFor(path string) string {
	pattern, plain := []byte("/"), true
	for _, c := range []byte(path) {
		switch {
		case c < ' ' || c > '~' || c == '\'':
			pattern, plain = append(pattern, '?'), false
		case strings.IndexByte(`*?[\ `, c) >= 0:
			pattern, plain = append(pattern, '\\', c), false
		default:
			pattern, plain = append(pattern, c), plain && strings.IndexByte("!\"#$&();<>]^`{|}~", c) < 0
		}
	}
	if plain {
		return string(pattern)
	}
	return "'" + string(pattern) + "'"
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

func isSecretFolder(name string) bool {
	return name == ".ssh" || name == ".aws" || name == ".gnupg" || name == ".kube" || name == ".azure"
}

// isSecret reports whether the file called name in dir looks as if it held credentials.
func isSecret(dir int, name string) bool {
	lower := strings.ToLower(name)
	extension := filepath.Ext(lower)
	switch extension {
	case ".example", ".sample", ".template", ".tmpl", ".dist", ".defaults", ".pub":
		return false
	case ".env", ".envrc", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore", ".kdbx", ".tfstate", ".tfvars",
		".netrc", ".git-credentials", ".pypirc", ".pgpass", ".htpasswd", ".vault-token", ".dockercfg", ".s3cfg":
		return true
	case ".key":
		return !startHolds(dir, name, "PUBLIC KEY")
	case ".pem":
		return startHolds(dir, name, "PRIVATE KEY")
	case ".npmrc":
		return startHolds(dir, name, "_auth", "_password")
	case ".json":
		if strings.HasPrefix(lower, "client_secret") || strings.HasPrefix(strings.NewReplacer("-", "", "_", "").Replace(lower), "serviceaccount") {
			return true
		}
	}
	switch lower {
	case "credentials.json", ".credentials.json", "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml",
		"kubeconfig", "_netrc", ".dev.vars", "terraform.tfstate.backup":
		return true
	case ".yarnrc.yml":
		return startHolds(dir, name, "npmAuth")
	}
	for _, prefix := range [...]string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"} {
		if strings.HasPrefix(lower, prefix) {
			return extension == "" || startHolds(dir, name, "PRIVATE KEY")
		}
	}
	return strings.HasPrefix(lower, ".env.") || strings.HasPrefix(lower, ".env-") || strings.HasPrefix(lower, ".env_") ||
		strings.HasPrefix(lower, ".envrc.") || lower == ".env~"
}

// startHolds reports whether one of the words occurs early in a file.
func startHolds(dir int, name string, words ...string) bool {
	fd, err := openAt(dir, name, unix.O_NOFOLLOW, 0)
	if err != nil {
		return false // copying it reports the fault
	}
	defer unix.Close(fd)
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	n, _ := readFull(fd, buf[:], 0)
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(buf[:n], []byte(word)) })
}

// A reason says why something is not in the mirror.
type reason uint8

const (
	kept reason = iota
	omitIgnored
	omitDependency
	omitSecret
	omitSpecial
	omitHidden
	omitTracked // hidden, though git tracks it
	omitForeign
	omitCredentials // from a file that is itself mirrored
	omitStore
)

func (r reason) notice(list string) string {
	switch r {
	case omitIgnored:
		return "left out as ignored: " + list + " (--include shares them)"
	case omitDependency:
		return "left out as installed dependencies or caches: " + list + " (--include shares them)"
	case omitSecret:
		return "left out as likely secrets: " + list + " (--include shares them)"
	case omitSpecial:
		return "left out as sockets, pipes or devices: " + list
	case omitHidden:
		return "hidden: " + list
	case omitTracked:
		return "hidden, but tracked, so git's history still holds them: " + list
	case omitForeign:
		return "left out of git's folder as other tools' files: " + list + " (--include shares them)"
	case omitCredentials:
		return "left out the credentials in " + list
	default:
		return "left out as bromure's own: " + list
	}
}

// An omission is something that the host has and the mirror has not.
type omission struct {
	path   string // within the project; absolute in other roots
	folder bool
	reason reason
}

// listNames names the first few of paths on one line, shallow ones first.
func listNames(paths []string) string {
	const shown = 4
	depth := func(path string) int { return strings.Count(strings.TrimSuffix(path, "/"), "/") }
	slices.Sort(paths)
	slices.SortStableFunc(paths, func(a, b string) int { return depth(a) - depth(b) })
	var names []string
	for _, path := range paths[:min(shown, len(paths))] {
		if quoted := strconv.Quote(path); len(quoted) != len(path)+2 || strings.ContainsAny(path, ", ") {
			path = quoted
		}
		names = append(names, path)
	}
	if len(paths) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-shown)
	}
	return strings.Join(names, ", ")
}
