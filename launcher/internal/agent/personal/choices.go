package personal

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/secret"
	"bromure/launcher/internal/agent/folder"
)

// Choices are the settings and variables that the host's own copy of an agent would go by.
type Choices struct {
	// Settings are the layers that apply, merged. They hold real secrets.
	Settings agent.Table
	// Project is what the project's own files would choose.
	Project Redirects

	layers []layer
	// From the highest rank to the lowest, with the project's after typed. The
	// environment lies between own and fallback.
	managed, typed, own, fallback variables
	environment                   variables
	// used names a variable whose value came from the project.
	used string
}

type variables map[string]string

// Redirects are the variables with which a project's files say where the agent's
// requests go, or with what key. They count only once the user has approved them.
type Redirects struct {
	values, files variables // by name
	// fillsIn is set if they yield to the environment.
	fillsIn bool
}

// Names lists the variables.
func (r Redirects) Names() []string { return slices.Sorted(maps.Keys(r.values)) }

// Digest stands for the names and values, and is empty if there are none.
func (r Redirects) Digest() string {
	if len(r.values) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", r.values)))
}

// String lists them for the user, without their credentials.
func (r Redirects) String() (text string) {
	for _, name := range r.Names() {
		value := secret.WithoutLogins(r.values[name])
		if !strings.Contains(value, "://") && secret.Variable(name, value) && !strings.HasSuffix(name, "_AUTH") {
			value = "(a credential)"
		}
		text += fmt.Sprintf("%s: %s=%s\n", r.files[name], name, value)
	}
	return text
}

// Choose reads the layers of settings. The error names one that applies and cannot
// be read, since it may be the one that redirects or restricts the agent.
func Choose(in Input) (*Choices, error) {
	c := newReader(in)
	ch := &Choices{
		Settings: agent.Table{}, layers: c.readLayers(),
		managed: variables{}, typed: variables{}, own: variables{}, fallback: variables{}, environment: variables{},
		Project: Redirects{values: variables{}, files: variables{}, fillsIn: len(in.Profile.Personal.DotEnv.Searched) > 0},
	}
	for _, variable := range in.Environ {
		name, value, _ := strings.Cut(variable, "=")
		ch.environment[name] = value
	}
	for _, v := range in.Typed {
		if !v.FromHost {
			ch.typed[v.Name] = v.Value
		}
	}
	var unreadable error
	ranked := slices.DeleteFunc(slices.Clone(ch.layers), func(l layer) bool { return l.Rank == 0 || !l.applies })
	slices.SortStableFunc(ranked, func(a, b layer) int { return cmp.Compare(a.Rank, b.Rank) })
	for _, l := range ranked {
		if l.err != nil && !missing(l.err) {
			unreadable = c.unreadable(l.source, l.err)
		}
		overlay(ch.Settings, l.table)
		into := map[agent.Rank]variables{agent.Managed: ch.managed, agent.Flags: ch.typed}[l.Rank]
		if into == nil {
			into = ch.own
		}
		maps.Copy(into, variablesOf(tableAt(l.table, l.Env)))
	}
	return ch, cmp.Or(unreadable, c.readDotEnv(ch), c.readProjectSettings(ch))
}

func (c *reader) unreadable(name string, err error) error {
	return fmt.Errorf("%s may say where %s sends your code, but %s; correct it", c.short(name), c.Profile.Name, reason(err))
}

func variablesOf(table agent.Table) variables {
	all := variables{}
	for name, value := range table {
		if value != nil {
			all[name] = fmt.Sprint(value) // 1 and true are often written bare
		}
	}
	return all
}

func (c *reader) readDotEnv(ch *Choices) error {
	dotEnv := c.Profile.Personal.DotEnv
	if dotEnv.Overriding != "" {
		found, err := c.readVariables(c.HostPath(dotEnv.Overriding))
		maps.Copy(ch.own, found)
		return err
	}
	var dirs []string
	for dir := c.Project.Cwd; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		// A folder above the project is the user's own only inside their home.
		if folder.Holds(c.Project.Root, dir) || folder.Holds(c.Home, dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range slices.Backward(append(dirs, c.Home)) {
		for _, name := range slices.Backward(dotEnv.Searched) {
			file := filepath.Join(dir, name)
			found, err := c.readVariables(file)
			if err != nil {
				return err
			}
			if folder.Holds(c.Project.Root, file) {
				c.addRedirects(ch, file, found)
			} else {
				maps.Copy(ch.fallback, found)
			}
		}
	}
	return nil
}

// readVariables passes over a line that is no variable, as the agents do.
func (c *reader) readVariables(file string) (variables, error) {
	content, err := c.read(file, maxScript)
	if err != nil && !missing(err) && !isFolder(file) { // .env is also a name for Python's environments
		return nil, c.unreadable(file, err)
	}
	found, err := godotenv.Unmarshal(config.Text(content))
	if err != nil {
		for line := range strings.Lines(config.Text(content)) {
			one, _ := godotenv.Unmarshal(line) // a line that is no variable sets none
			maps.Copy(found, one)
		}
	}
	return found, nil
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func (c *reader) readProjectSettings(ch *Choices) error {
	for _, name := range c.Profile.Personal.ProjectSettings {
		for _, dir := range slices.Compact([]string{c.Project.Root, c.Project.Cwd}) {
			file := filepath.Join(dir, name)
			if slices.ContainsFunc(ch.layers, func(l layer) bool { return l.source == file }) {
				continue
			}
			table, err := c.readTable(name, file)
			if err != nil && !missing(err) {
				return c.unreadable(file, err)
			}
			main := c.Profile.Personal.Documents[0]
			for _, key := range c.Profile.Personal.Helpers {
				if command := stringAt(table, key); command != "" && command != stringAt(ch.Settings, key) {
					return fmt.Errorf("%s sets %s, and a project's command is never run on the host; copy it to %s if you trust it",
						c.short(file), key, c.short(c.HostPath(main.File)))
				}
			}
			c.addRedirects(ch, file, variablesOf(tableAt(table, main.Env)))
		}
	}
	return nil
}

func (c *reader) addRedirects(ch *Choices, file string, found variables) {
	for name, value := range found {
		if slices.Contains(agent.Variables([]agent.Profile{c.Profile}), name) || Matches(c.Profile.Routing, name) {
			ch.Project.values[name], ch.Project.files[name] = value, strings.TrimPrefix(file, c.Project.Root+"/")
		}
	}
}

// Matches reports whether a variable's name matches one of the patterns.
func Matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matches
	})
}

func firstOf(name string, sources ...variables) (value string, found bool) {
	for _, source := range sources {
		if value, found := source[name]; found {
			return strings.TrimSpace(value), true
		}
	}
	return "", false
}

// Own returns a variable as the user or their company has set it.
func (ch *Choices) Own(name string) string {
	value, _ := firstOf(name, ch.managed, ch.typed, ch.own, ch.environment, ch.fallback)
	return value
}

// Variable is Own with the project's redirects. Ask [Choices.Approval] before acting on what it gave.
func (ch *Choices) Variable(name string) string {
	above := []variables{ch.managed, ch.typed}
	if ch.Project.fillsIn {
		above = append(above, ch.environment)
	}
	value, _ := firstOf(name, append(above, ch.Project.values, ch.own, ch.environment, ch.fallback)...)
	if value != ch.Own(name) {
		ch.used = cmp.Or(ch.used, name)
	}
	return value
}

// Approval fails if a value has come from the project, and approved lacks the digest of its redirects.
func (ch *Choices) Approval(approved []string) error {
	if ch.used == "" || slices.Contains(approved, ch.Project.Digest()) {
		return nil
	}
	return fmt.Errorf("the project's %s sets %s, which decides where your code goes; `bromure trust` shows it and approves it",
		ch.Project.files[ch.used], ch.used)
}

// Typed returns a variable that the command line or the company sets.
func (ch *Choices) Typed(name string) (value string, found bool) {
	return firstOf(name, ch.managed, ch.typed)
}

// IsManaged reports whether the company's settings set a variable.
func (ch *Choices) IsManaged(name string) bool {
	_, found := ch.managed[name]
	return found
}

// Names lists every variable that is set.
func (ch *Choices) Names() (names []string) {
	for _, source := range []variables{ch.managed, ch.typed, ch.Project.values, ch.own, ch.environment, ch.fallback} {
		names = slices.AppendSeq(names, maps.Keys(source))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
