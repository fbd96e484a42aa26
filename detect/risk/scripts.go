package risk

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Bounds on following hooks to the scripts that they call.
const (
	largestScript = 256 << 10
	mostScripts   = 2000
)

// namesScripts reports whether a file is a guarded one that runs commands by itself.
func namesScripts(dir, name string) bool {
	// Most files are ruled out without folding their paths.
	hidden := name[0] == '.' || strings.Contains("/"+dir, "/.")
	hookTool := strings.HasPrefix(name, "lefthook") || strings.HasPrefix(name, "lint-staged") || strings.HasPrefix(name, "mise")
	if !hidden && !hookTool {
		return false
	}
	switch verdict := Path(path.Join(dir, name)); {
	case verdict.Level != Guarded || path.Ext(name) == ".md" || strings.Contains("/"+dir+"/", "/worktrees/"):
		return false
	case verdict.Reason == agentRuns:
		return strings.Contains(dir+"/", "/hooks/") || slices.Contains([]string{".json", ".jsonc", ".toml"}, path.Ext(name))
	case verdict.Reason == editorRuns:
		return name == "tasks.json"
	default:
		return verdict.Reason == gitRuns || verdict.Reason == shellRuns
	}
}

// A caller is a file whose commands run on the host, and the hook that leads to it.
type caller struct{ path, hook string }

// calledScripts finds the project's scripts that hooks name, and those that these name in turn.
func calledScripts(root string, uses []use, hookFiles []string) (called []use, manifests []manifestUse) {
	var queue []caller
	add := func(file string) {
		queue = append(queue, caller{file, strings.TrimPrefix(file, root+"/")})
	}
	for _, name := range slices.Sorted(slices.Values(hookFiles)) {
		add(root + "/" + name)
	}
	for _, u := range uses {
		if strings.HasPrefix(u.reason, "git runs this") {
			add(u.path)
		} else if u.reason == hooksFolder && u.folder {
			for _, e := range list(u.path) {
				if !strings.HasSuffix(e.Name(), ".sample") {
					add(u.path + "/" + e.Name())
				}
			}
		}
	}
	seen := map[string]bool{}
	for i := 0; i < min(len(queue), mostScripts); i++ {
		from := queue[i]
		found := followCommands(root, from.path, commandsOf(from.path))
		for _, m := range found.manifests {
			m.reason = "the hook " + from.hook + " runs a script that this changes"
			manifests = append(manifests, m)
		}
		for _, script := range found.scripts {
			if !seen[script] {
				seen[script] = true
				called = append(called, use{script, "the hook " + from.hook + " runs this", false})
				if isShellScript(script) {
					queue = append(queue, caller{script, from.hook})
				}
			}
		}
	}
	return called, manifests
}

func readScript(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > largestScript {
		return ""
	}
	content, _ := os.ReadFile(file) // what the user cannot read, no hook can run
	return string(content)
}

// commandsOf returns the text of a file that may be commands: a script less its
// comments, and of settings the lines that are not lists of files or permissions.
func commandsOf(file string) string {
	isSettings := slices.Contains([]string{".json", ".jsonc"}, path.Ext(file)) && !strings.Contains(file, "lintstaged")
	text := readScript(file)
	var commands strings.Builder
	if isSettings {
		for _, match := range commandSetting().FindAllString(text, -1) {
			commands.WriteString(strings.ReplaceAll(match, `\"`, `"`) + "\n")
		}
		return commands.String()
	}
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			commands.WriteString(line)
		}
	}
	return commands.String()
}

var commandSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:\w*[cC]ommand|\w+Helper|bash)"\s*:\s*"(?:[^"\\]|\\.)*"|"(?:args|command)"\s*:\s*\[[^\]]*\]`)
})

func wordsOf(commands string) []string {
	return strings.FieldsFunc(commands, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&()<>=,[]:", r) })
}

// isScript reports whether a file is a program, or with mayBeAbsent, would be one once it was made.
func isScript(file string, mayBeAbsent bool) bool {
	byName := slices.Contains([]string{".sh", ".bash", ".zsh", ".fish", ".js", ".mjs", ".cjs", ".ts", ".mts", ".py", ".rb", ".pl", ".php", ".ps1"}, path.Ext(file))
	info, err := os.Stat(file)
	if err != nil {
		return byName && mayBeAbsent && !strings.ContainsAny(file, "*$")
	}
	return info.Mode().IsRegular() && (byName || info.Mode()&0o111 != 0 || strings.HasPrefix(readScript(file), "#!"))
}

func isShellScript(file string) bool {
	first, _, _ := strings.Cut(readScript(file), "\n")
	return strings.HasSuffix(file, "sh") || strings.HasPrefix(first, "#!") && strings.Contains(first, "sh")
}
