package gitconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

const maxIncludeDepth = 10 // as in git

// A Loader reads configuration as git would for one repository.
type Loader struct {
	Home, GitDir, CommonDir string // the last two are empty outside git
}

// User returns the system's and the user's settings, then the environment's.
func (l Loader) User() (Config, error) {
	files, err := l.userFiles()
	return append(files, environment()...), err
}

// All returns every setting in force.
func (l Loader) All() (Config, error) {
	config, err := l.userFiles()
	if err == nil && l.GitDir != "" {
		config, err = l.load(config, filepath.Join(l.CommonDir, "config"), 0)
		if err == nil && config.Get("extensions.worktreeconfig").True() {
			config, err = l.load(config, filepath.Join(l.GitDir, "config.worktree"), 0)
		}
	}
	return append(config, environment()...), err
}

// File returns a file's entries, with its includes replaced by what they hold.
func (l Loader) File(path string) (Config, error) { return l.load(nil, path, 0) }

// UserFile returns the path of one of git's files under the config home.
func (l Loader) UserFile(name string) string {
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		return filepath.Join(dir, "git", name)
	}
	return l.Path("~/.config/git/"+name, "/")
}

// Path expands "~" in a path from a setting, and anchors a relative one at dir.
func (l Loader) Path(value, dir string) string {
	if rest, ok := strings.CutPrefix(value, "~"); ok {
		name, below, _ := strings.Cut(rest, "/")
		if name == "" {
			return l.Home + "/" + below
		}
		if u, err := user.Lookup(name); err == nil {
			return u.HomeDir + "/" + below
		}
	}
	if filepath.IsAbs(value) {
		return value
	}
	return dir + "/" + value
}

func (l Loader) userFiles() (config Config, err error) {
	var files []string
	if !(Entry{Value: os.Getenv("GIT_CONFIG_NOSYSTEM")}).True() {
		if file, ok := os.LookupEnv("GIT_CONFIG_SYSTEM"); ok {
			files = append(files, file)
		} else {
			files = append(files, "/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig")
		}
	}
	if file, ok := os.LookupEnv("GIT_CONFIG_GLOBAL"); ok {
		files = append(files, file)
	} else {
		files = append(files, l.UserFile("config"), l.Home+"/.gitconfig")
	}
	for _, file := range files {
		// git too goes on without a user's file that it may not read.
		if more, err := l.File(file); err == nil {
			config = append(config, more...)
		} else if !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	return config, nil
}

func environment() (config Config) {
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT")) // usually unset
	for i := range count {
		section, rest, ok := strings.Cut(os.Getenv("GIT_CONFIG_KEY_"+strconv.Itoa(i)), ".")
		if !ok {
			break
		}
		dot := strings.LastIndexByte(rest, '.')
		config = append(config, Entry{
			Section: strings.ToLower(section), Subsection: rest[:max(dot, 0)], Name: strings.ToLower(rest[dot+1:]),
			Value: os.Getenv("GIT_CONFIG_VALUE_" + strconv.Itoa(i)),
		})
	}
	return config
}

func (l Loader) load(config Config, path string, depth int) (Config, error) {
	if depth > maxIncludeDepth {
		return nil, fmt.Errorf("git's settings include each other without end at %q; remove the loop", path)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return config, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read git's settings in %q: %w; fix the file's permissions", path, errors.Unwrap(err))
	}
	entries, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read git's settings in %q: %w; correct it", path, err)
	}
	dir := filepath.Dir(path)
	for _, e := range entries {
		if e.Section != "include" && e.Section != "includeif" {
			config = append(config, e)
		} else if e.Name == "path" && e.Value != "" && (e.Section == "include" || l.holds(e.Subsection, dir)) {
			if config, err = l.load(config, l.Path(e.Value, dir), depth+1); err != nil {
				return nil, err
			}
		}
	}
	return config, nil
}

// holds evaluates the condition of an includeIf section in a file in dir. What it cannot read does not match.
func (l Loader) holds(condition, dir string) bool {
	if l.GitDir == "" {
		return false
	}
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**/*"
	}
	switch kind {
	case "gitdir", "gitdir/i":
		return slices.ContainsFunc(l.folderPatterns(pattern, dir), func(pattern string) bool {
			if kind == "gitdir/i" {
				return match(strings.ToLower(pattern), strings.ToLower(l.GitDir))
			}
			return match(pattern, l.GitDir)
		})
	case "onbranch":
		head, _ := os.ReadFile(filepath.Join(l.GitDir, "HEAD"))
		branch, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
		return ok && match(pattern, branch)
	case "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		data, _ := os.ReadFile(filepath.Join(l.CommonDir, "config"))
		local, _ := Parse(data) // a fault in it is reported when it is loaded
		return ok && slices.ContainsFunc(local, func(e Entry) bool {
			return e.Section == "remote" && e.Name == "url" && match(pattern, e.Value)
		})
	}
	return false
}

// folderPatterns expands a gitdir condition. The git folder's path holds no
// symlinks, so those in the pattern's fixed part are resolved too.
func (l Loader) folderPatterns(pattern, dir string) []string {
	if !strings.HasPrefix(pattern, "~") && !strings.HasPrefix(pattern, "./") && !filepath.IsAbs(pattern) {
		return []string{"**/" + pattern}
	}
	pattern = l.Path(strings.TrimPrefix(pattern, "./"), dir)
	fixed, rest := doublestar.SplitPattern(pattern)
	if resolved, err := filepath.EvalSymlinks(fixed); err == nil {
		return []string{pattern, resolved + "/" + rest}
	}
	return []string{pattern}
}

func match(pattern, name string) bool {
	ok, _ := doublestar.Match(strings.NewReplacer("{", `\{`, "}", `\}`).Replace(pattern), name) // a malformed pattern matches nothing, as in git
	return ok
}
