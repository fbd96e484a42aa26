package mirror

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"bromure/detect/project"
	"bromure/sync/internal/delta"
	"bromure/sync/mirror/internal/ignore"
)

// A pattern is a line of a .gitignore at the project's top. People also type
// paths, as a shell completes them, so one is read in both ways.

// includeLines reads a pattern that spells out an existing path as that path alone.
func includeLines(p project.Project, patterns []string) (lines []string, err error) {
	for _, pattern := range patterns {
		line, err := asLine(p, p.Root, "--include", pattern)
		if err != nil {
			return nil, err
		}
		if paths := existing(p, p.Root, pattern); len(paths) > 0 && strings.Contains(pattern, "[") {
			line = literal(paths[0])
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// hideLines reads each pattern from the top and from the current folder, and follows symlinks.
func hideLines(p project.Project, patterns []string) (lines []string, err error) {
	for _, pattern := range patterns {
		found := len(lines)
		for _, dir := range []string{p.Root, p.Cwd} {
			var line string
			if line, err = asLine(p, dir, "--hide", pattern); err == nil && (dir == p.Root || !strings.HasPrefix(pattern, "!")) {
				lines = append(lines, line)
			}
			for _, path := range existing(p, dir, pattern) {
				lines = append(lines, literal(path))
			}
		}
		if len(lines) == found {
			return nil, err
		}
	}
	return slices.Compact(lines), nil
}

// asLine turns a pattern that was typed in dir into one for the top.
func asLine(p project.Project, dir, flag, pattern string) (string, error) {
	line := pattern
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		line = p.Home + "/" + rest
	}
	here, _ := within(p.Root, dir)
	switch path, inside := within(p.Root, line); {
	case inside && path != "":
		line = "/" + path
	case strings.HasPrefix(line, "#"):
		line = `\` + line
	case !strings.HasPrefix(line, "/") && !strings.HasPrefix(line, "!") && strings.Contains(strings.TrimSuffix(line, "/"), "/"):
		line = filepath.Join(strings.TrimPrefix(literal(here), "/"), line)
		if strings.HasSuffix(pattern, "/") {
			line += "/"
		}
		line = "/" + line
	}
	if !ignore.Valid(line) || slices.Contains(strings.Split(line, "/"), "..") {
		return "", fmt.Errorf("%s %q is not a valid pattern; write it as a line of a .gitignore at the project's top, or as a path inside the project", flag, pattern)
	}
	return line, nil
}

// existing returns the paths in the project that a typed path names: itself, and what it links to.
func existing(p project.Project, dir, typed string) (paths []string) {
	names := []string{dir + "/" + typed}
	if rest, ok := strings.CutPrefix(typed, "~/"); ok {
		names = append(names, p.Home+"/"+rest)
	} else if filepath.IsAbs(typed) {
		names = []string{p.Root + typed, typed}
	}
	for _, name := range names {
		name = strings.TrimRight(name, "/")
		if _, err := os.Lstat(name); err != nil {
			continue
		}
		// What cannot be resolved is "", which lies in no project.
		parent, _ := filepath.EvalSymlinks(delta.Parent(name))
		target, _ := filepath.EvalSymlinks(name)
		for _, place := range []string{filepath.Join(parent, delta.Name(name)), target} {
			if path, inside := within(p.Root, place); inside && path != "" {
				paths = append(paths, asOnDisk(p.Root, path))
			}
		}
	}
	return paths
}

// asOnDisk spells an existing path as its folders list it, since a disk may ignore case and Unicode form.
func asOnDisk(root, path string) (spelt string) {
	for name := range strings.SplitSeq(path, "/") {
		dir := filepath.Join(root, spelt)
		entries, _ := os.ReadDir(dir) // then the name stays as it was typed
		if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name }) {
			for _, e := range entries {
				if strings.EqualFold(norm.NFC.String(e.Name()), norm.NFC.String(name)) {
					name = e.Name()
				}
			}
		}
		spelt = joinPath(spelt, name)
	}
	return spelt
}

// literal returns the line that matches one path.
func literal(path string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?").Replace(path)
}

func rulesOf(lines []string) *ignore.Rules {
	return (*ignore.Rules)(nil).With("", strings.Join(lines, "\n"), false)
}

func matchesOrAbove(rules *ignore.Rules, path string) bool {
	for dir := false; path != "" && rules != nil; dir = true {
		if rules.Match(path, dir) {
			return true
		}
		path = delta.Parent(path)
	}
	return false
}

// PatternOf returns the pattern for a path that exists, as it is typed in the current folder, or "".
func PatternOf(p project.Project, typed string) string {
	if paths := existing(p, p.Cwd, typed); len(paths) > 0 {
		return literal(paths[0])
	}
	return ""
}

// CheckInclude fails if Refresh would refuse the pattern.
func CheckInclude(p project.Project, pattern string) error {
	_, err := includeLines(p, []string{pattern})
	return err
}

// Hidden returns a test of whether patterns, as in Options.Hide, hide a file of the
// project. It is nil if there are none. A pattern that Refresh would refuse hides everything.
func Hidden(p project.Project, patterns []string) func(path string) bool {
	if len(patterns) == 0 {
		return nil
	}
	lines, err := hideLines(p, patterns)
	rules := rulesOf(lines)
	return func(path string) bool { return err != nil || matchesOrAbove(rules, path) }
}

// Misses reports whether a pattern to hide is a plain path, and names nothing in the project.
func (m *Mirror) Misses(p project.Project, pattern string) bool {
	if strings.ContainsAny(pattern, "*?") || strings.HasPrefix(pattern, "!") || len(existing(p, p.Root, pattern))+len(existing(p, p.Cwd, pattern)) > 0 {
		return false
	}
	lines, _ := hideLines(p, []string{pattern}) // Refresh has refused a bad pattern
	rules := rulesOf(lines)
	for path := range m.leftOut() {
		if rules.Match(path, true) {
			return false
		}
	}
	return true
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
