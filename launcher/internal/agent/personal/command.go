package personal

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/launcher/internal/agent/folder"
)

// guestPrograms are what a hook can count on: the shell's own words, and the base image.
const guestPrograms = ` : . [ [[ ! { } case cd command do done echo elif else esac eval exec exit export false fi for if printf pwd read
	set source test then true type until wait while
	awk base64 basename bash cat chmod cmp cp curl cut dash date diff dirname du env expr file find git grep gzip head hostname id
	ln ls mkdir mktemp mv nice nohup patch perl ps readlink realpath rg rm sed seq sh sha256sum sleep sort stat sudo tail tar tee
	timeout touch tr uname uniq wc which whoami xargs `

func inGuest(program string) bool {
	return slices.Contains(strings.Fields(guestPrograms), program)
}

// shellWords splits a command line into simple commands, and those into words.
// It expands nothing.
func shellWords(line string) (commands [][]string) {
	var (
		command []string
		word    strings.Builder
		quote   rune
		escaped bool
	)
	endWord := func() {
		if word.Len() > 0 {
			command = append(command, word.String())
			word.Reset()
		}
	}
	for _, r := range line + "\n" {
		switch {
		case escaped:
			word.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'':
			escaped = true
		case r == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(r)
		case r == '"' || r == '\'':
			quote = r
		case r == ' ' || r == '\t':
			endWord()
		case strings.ContainsRune(";|&\n()`", r) && !strings.HasSuffix(word.String(), ">"):
			if endWord(); len(command) > 0 {
				commands, command = append(commands, command), nil
			}
		default:
			word.WriteRune(r)
		}
	}
	return commands
}

// adaptCommand brings what a hook needs. One that needs a program of the host's
// is made to do nothing unless the guest turns out to have it too.
func (c *reader) adaptCommand(line, file string) string {
	var lacking []string
	line = c.fromCommand(line)
	for _, words := range shellWords(line) {
		for len(words) > 0 && strings.Contains(words[0], "=") {
			words = words[1:]
		}
		if len(words) == 0 {
			continue
		}
		if words[0] == "command" || words[0] == "which" || words[0] == "type" {
			return line // it looks for itself
		}
		if program, usable := c.program(words[0]); !usable {
			lacking = addOnce(lacking, program)
		} else if program != words[0] {
			line = strings.Replace(line, words[0], program, 1)
		}
		if script := c.bringScripts(words); script != "" {
			lacking = addOnce(lacking, script)
		}
	}
	if c.inManaged {
		c.requireForCompany(lacking, file)
		return line
	}
	guard := ""
	for _, program := range lacking {
		c.remark("a hook in %s needs %s, which the VM does not come with, so it is skipped there", c.short(file), c.short(program))
		if quoted := "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"; filepath.IsAbs(program) {
			guard += "test -e " + quoted + " || exit 0; "
		} else {
			guard += "command -v " + quoted + " >/dev/null || exit 0; "
		}
	}
	return guard + line
}

// requireForCompany is for a company's hook, which may be a guard and so is never skipped.
func (c *reader) requireForCompany(programs []string, file string) {
	for _, program := range programs {
		if filepath.IsAbs(program) {
			c.Unmet = fmt.Errorf("your company's hook in %s needs %s, which cannot run in the VM; ask for it as a script", file, program)
		} else {
			c.warn("your company's hook in %s needs %s; if the VM lacks it, add it to `packages` in the config", file, program)
		}
	}
}

// program returns how the guest names a program, and whether it can be expected to have it.
func (c *reader) program(word string) (name string, usable bool) {
	base := path.Base(word)
	switch name = c.absolute(word, ""); {
	case strings.ContainsAny(name, "$*<>") || strings.Contains(word, "/") && !filepath.IsAbs(name):
		return word, true // the project's, or not to be known from here
	case agent.RuntimeOf(base) != "":
		c.Runtimes = addOnce(c.Runtimes, agent.RuntimeOf(base))
		return base, true
	case filepath.IsAbs(name) && c.bringScript(name):
		return word, true
	case inGuest(base) || base == c.Profile.Name:
		return base, true
	}
	return name, false
}

// bringScripts brings the files among a command's arguments. It returns the
// script of an interpreter if that cannot come.
func (c *reader) bringScripts(words []string) (lacking string) {
	interpreter := slices.Contains([]string{"sh", "bash", "node", "python", "python3", "perl", "source", "."}, path.Base(words[0]))
	for i, word := range words[1:] {
		if name := c.absolute(word, ""); filepath.IsAbs(name) && !c.bringScript(name) && interpreter && i == 0 {
			lacking = name
		}
	}
	return lacking
}

// bringScript reports whether the guest will have the file. It takes only text
// from the agent's own folder, or that a company's hook names.
func (c *reader) bringScript(name string) bool {
	content, err := folder.Read(name, maxScript)
	if err == nil && bytes.HasPrefix(content, []byte("#!")) {
		first, _, _ := bytes.Cut(content, []byte("\n"))
		c.needRuntimes(string(first))
	}
	if c.has(name) {
		return true
	}
	isAgents := c.Profile.Folder.Path != "" && folder.Holds(c.HostPath(c.Profile.Folder.Path), name)
	isText := err == nil && bytes.IndexByte(content, 0) < 0
	mayCopy := isAgents || c.inManaged
	if !isText || !mayCopy {
		return false
	}
	isScript := bytes.HasPrefix(content, []byte("#!")) || slices.Contains([]string{".sh", ".bash", ".js", ".mjs", ".cjs", ".py", ".pl", ".md", ".txt"}, path.Ext(name))
	if !isScript || !c.copyFile(name, name) {
		return false
	}
	// A guard that cannot read its rules would let everything pass.
	for _, sibling := range siblingsNamed(name, content) {
		// The top of the agent's folder has its logins and history.
		isBeside := filepath.Dir(name) != c.HostPath(c.Profile.Folder.Path) && filepath.Dir(name) != c.Home
		if !c.bringScript(sibling) && isBeside && !holdsCredentials(folder.File{Path: sibling}) {
			c.copyFile(sibling, sibling)
		}
	}
	return true
}

// siblingsNamed returns the files in and below a script's folder that it names.
func siblingsNamed(script string, content []byte) (files []string) {
	for word := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&()<>=,{}", r) }) {
		if _, rest, ok := strings.Cut(word, "/"); ok && strings.ContainsAny(word[:1], "$/") {
			word = rest
		}
		file := filepath.Join(filepath.Dir(script), word)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && filepath.IsLocal(word) {
			files = addOnce(files, file)
		}
	}
	return files
}

// HookScripts returns the scripts in a project that its agents' hooks name, and the files that these name beside them.
func HookScripts(profiles []agent.Profile, root string) (names []string) {
	var queue []string
	for _, settings := range agent.ProjectFiles(profiles) {
		if ext := path.Ext(settings); ext != ".json" && ext != ".toml" {
			continue
		}
		content, _ := folder.Read(filepath.Join(root, settings), maxScript) // most are not there
		table, _ := parse(settings, content)                                // a malformed one names no hook
		descend(table, strings.Split("hooks.*.*.hooks.*.command", "."), func(parent agent.Table, key string) {
			queue = append(queue, siblingsNamed(root+"/hook", []byte(strings.ReplaceAll(stringAt(parent, key), root+"/", "")))...)
		})
	}
	for i := 0; i < len(queue); i++ {
		content, _ := folder.Read(queue[i], maxScript) // one that cannot be read names no other
		inAgentFolder := slices.ContainsFunc(profiles, func(p agent.Profile) bool {
			return p.Folder.Path != "" && folder.Holds(filepath.Join(root, p.Folder.Path), queue[i])
		})
		// Whoever wrote the project wrote its hooks, so these cannot ask for just any ignored file.
		name := strings.TrimPrefix(queue[i], root+"/")
		mayCopy := inAgentFolder || bytes.HasPrefix(content, []byte("#!"))
		if mayCopy && !slices.Contains(names, name) {
			names, queue = append(names, name), append(queue, siblingsNamed(queue[i], content)...)
		}
	}
	return names
}

// findRuntimes looks through a file of MCP servers or hooks.
func (c *reader) findRuntimes(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			c.findRuntimes(item)
		}
	case agent.Table:
		c.needRuntimes(strings.Join(stringsAt(value, "command"), " "))
		for _, key := range sortedKeys(value) {
			c.findRuntimes(value[key])
		}
	}
}

func (c *reader) needRuntimes(line string) {
	for word := range strings.FieldsSeq(line) {
		if runtime := agent.RuntimeOf(path.Base(word)); runtime != "" {
			c.Runtimes = addOnce(c.Runtimes, runtime)
		}
	}
}
