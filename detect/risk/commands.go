package risk

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
)

// A manifestUse is the part of a package.json that a hook runs. The rest of that file changes too often to guard.
type manifestUse struct {
	path    string // absolute
	entries []string
	reason  string
}

// lintStaged is the entry for lint-staged's commands. The others are scripts.
const lintStaged = "lint-staged"

// commandsIn returns what a package.json has for each of the entries.
func (m manifestUse) commandsIn(content string) (commands []string) {
	var manifest struct {
		Scripts    map[string]string
		LintStaged json.RawMessage `json:"lint-staged"`
	}
	_ = json.Unmarshal([]byte(strings.TrimPrefix(content, "\ufeff")), &manifest) // then it has none
	for _, entry := range m.entries {
		command := manifest.Scripts[entry]
		if entry == lintStaged {
			command += " " + strings.Join(wordsOf(string(manifest.LintStaged)), " ")
		}
		commands = append(commands, command)
	}
	return commands
}

// A commandWalk follows a hook's commands word by word, through package.json, make and cd.
type commandWalk struct {
	root      string
	dirs      []string // where a name may be found
	words     []string
	seen      map[string]bool
	scripts   []string
	manifests []manifestUse
}

func followCommands(root, file, commands string) *commandWalk {
	w := &commandWalk{root: root, dirs: []string{root}, words: wordsOf(commands), seen: map[string]bool{}}
	const mostWords = 100_000
	for i := 0; i < min(len(w.words), mostWords); i++ {
		word, next := w.words[i], w.words[i+1:min(len(w.words), i+6)]
		switch filepath.Base(word) {
		case "cd", "pushd", "-C", "--prefix", "--cwd", "--dir":
			w.enter(next)
		case "npm", "pnpm", "yarn", "bun":
			w.runScripts(next)
		case lintStaged:
			w.runScripts([]string{lintStaged})
		case "make":
			w.runRecipes(next)
		case "-m":
			for _, module := range next[:min(len(next), 1)] {
				module = strings.ReplaceAll(module, ".", "/")
				w.find(module+".py", w.dirs, false)
				w.find(module+"/__main__.py", w.dirs, false)
			}
		}
		// As in "$(dirname "$0")/x.sh" and "$CLAUDE_PROJECT_DIR"/x.sh.
		if before, rest, ok := strings.Cut(word, "/"); ok && (before == "" || before[0] == '$') && !strings.HasPrefix(word, root+"/") {
			word = rest
		}
		w.find(word, w.dirs, true)
		w.find(word, []string{filepath.Dir(file), filepath.Dir(filepath.Dir(file))}, false)
	}
	return w
}

func (w *commandWalk) find(name string, dirs []string, mayBeAbsent bool) {
	for _, dir := range dirs {
		if script := filepath.Clean(locate(dir, name)); strings.HasPrefix(script, w.root+"/") && isScript(script, mayBeAbsent) {
			w.scripts = append(w.scripts, script)
		}
	}
}

func (w *commandWalk) isNew(key string) bool {
	isNew := !w.seen[key]
	w.seen[key] = true
	return isNew
}

func (w *commandWalk) enter(next []string) {
	for _, name := range next[:min(len(next), 1)] {
		if dir := filepath.Join(w.root, name); len(list(dir)) > 0 && !slices.Contains(w.dirs, dir) {
			w.dirs = append(w.dirs, dir)
		}
	}
}

// runScripts follows the first of next that is no flag, with the scripts that run before and after it.
func (w *commandWalk) runScripts(next []string) {
	for i := 0; i < len(next); i++ {
		name := next[i]
		if slices.Contains([]string{"-C", "--prefix", "--cwd", "--dir"}, name) {
			w.enter(next[i+1:])
			i++
			continue
		} else if name == "run" || name == "run-script" || name == "exec" || name[0] == '-' {
			continue
		}
		for _, dir := range w.dirs {
			if m := (manifestUse{path: dir + "/package.json", entries: []string{"pre" + name, name, "post" + name}}); w.isNew(dir + " " + name) {
				w.manifests = append(w.manifests, m)
				w.words = append(w.words, wordsOf(strings.Join(m.commandsIn(readScript(m.path)), " "))...)
			}
		}
		return
	}
}

// runRecipes follows the targets among next, and what they depend on.
func (w *commandWalk) runRecipes(next []string) {
	for _, dir := range w.dirs {
		for _, file := range []string{dir + "/Makefile", dir + "/makefile", dir + "/GNUmakefile"} {
			text := readScript(file)
			if text == "" {
				continue
			}
			w.scripts = append(w.scripts, file)
			for targets := slices.Clone(next); len(targets) > 0; targets = targets[1:] {
				if w.isNew(file + " " + targets[0]) {
					needs, recipe := ruleOf(text, targets[0])
					targets, w.words = append(targets, needs...), append(w.words, wordsOf(recipe)...)
				}
			}
		}
	}
}

func ruleOf(makefile, target string) (needs []string, recipe string) {
	inRule := false
	for line := range strings.Lines(makefile) {
		if line[0] == '\t' && inRule {
			recipe += strings.TrimLeft(line, "\t@-+")
		} else if targets, rest, isRule := strings.Cut(line, ":"); line[0] != '\t' && isRule {
			if inRule = slices.Contains(strings.Fields(targets), target); inRule {
				needs = append(needs, strings.Fields(rest)...)
			}
		}
	}
	return needs, recipe
}
