package personal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/secret"
	"bromure/launcher/internal/agent/folder"
	"bromure/launcher/internal/egress"
)

// inlineFiles fills in {file:PATH}, since the guest would not have that file.
func (c *reader) inlineFiles(text string) string {
	before, rest, _ := strings.Cut(text, "{file:")
	name, after, closed := strings.Cut(rest, "}")
	if !closed {
		return text
	}
	name = c.absolute(name, c.HostPath(c.Profile.Folder.Path))
	content, _ := folder.Read(name, maxScript) // one that cannot be read is left empty
	inlined := strings.TrimSpace(string(content))
	if c.hides(name) {
		c.hidden.Add(inlined) // it may yet serve on the host, as a key
	}
	return before + inlined + c.inlineFiles(after)
}

// adaptLayers makes the guest's copy of each document.
func (c *reader) adaptLayers(choices *Choices) {
	for i := range choices.layers {
		l := &choices.layers[i]
		if l.err == nil {
			c.inManaged = l.Rank == agent.Managed
			l.table = c.adaptDocument(l.Document, l.source, l.table)
		} else if !missing(l.err) {
			c.warn("%s is not used, because %s", c.short(l.source), reason(l.err))
		}
		if l.flag == nil && l.err == nil {
			c.Documents[l.File] = l.table
		} else if l.flag == nil && c.Documents[l.File] == nil {
			c.remove(c.GuestPath(l.File))
		}
	}
	c.inManaged = false
	if len(choices.layers) > 0 {
		c.addChosen(choices)
	}
}

// addChosen puts the addresses and the provider that are in force in the user's
// main file. No other document keeps a say in them.
func (c *reader) addChosen(choices *Choices) {
	main, chosen := choices.layers[0].Document, agent.Table{}
	for _, key := range main.Addresses {
		if address := stringAt(choices.Settings, key); address != "" {
			c.hidden.Add(secret.URLPassword(address))
			chosen[key] = egress.GuestURL(address)
		}
	}
	if provider := tableAt(tableAt(choices.Settings, main.Providers), c.Provider); provider != nil {
		provider = overlay(nil, provider)
		c.adaptProvider(c.Provider, provider)
		c.remarkRemoved(c.HostPath(main.File), c.scrub(provider, false))
		chosen[main.Providers] = agent.Table{c.Provider: provider}
	}
	if len(chosen) > 0 {
		c.Documents[main.File] = overlay(c.Documents[main.File], chosen)
	}
}

// rewriteFlags writes each flag of settings anew, or leaves it out if addChosen has taken its place.
func (c *reader) rewriteFlags(layers []layer) {
	c.Setup.Args = slices.Clone(c.Input.Args)
	for _, l := range slices.Backward(layers) {
		if l.flag == nil || l.err != nil {
			continue
		}
		var args []string
		if len(c.Profile.CommandLine.Assign) == 0 {
			text, _ := json.Marshal(l.table) // it was just decoded
			args = []string{c.Profile.CommandLine.Settings[0], string(text)}
		} else if len(l.table) > 0 {
			continue
		}
		c.Setup.Args = slices.Replace(c.Setup.Args, l.flag.From, l.flag.To, args...)
	}
}

func (c *reader) adaptDocument(document agent.Document, hostPath string, table agent.Table) agent.Table {
	if providers := tableAt(table, document.Providers); providers[c.Provider] != nil {
		if delete(providers, c.Provider); len(providers) == 0 {
			delete(table, document.Providers)
		}
	}
	for _, key := range document.Addresses {
		delete(table, key)
	}
	if document.Rank == agent.Flags && len(c.Profile.CommandLine.Assign) > 0 {
		return table // the rest of the flag passes as it was typed
	}
	if len(document.Keep) > 0 {
		kept := agent.Table{}
		for _, pattern := range document.Keep {
			keep(kept, table, c.keys(pattern))
		}
		table = kept
	}
	c.each(table, document.OnHost, func(parent agent.Table, key string) { delete(parent, key) })
	c.each(table, document.Drop, func(parent agent.Table, key string) {
		delete(parent, key)
		say := c.remark
		if c.inManaged {
			say = c.warn
		}
		say("%s in %s has no effect in the VM", key, c.short(hostPath))
	})
	c.each(table, document.Paths, func(parent agent.Table, key string) {
		for _, name := range stringsAt(parent, key) {
			source, target := c.absolute(name, filepath.Dir(hostPath)), c.absolute(name, path.Dir(c.GuestPath(document.File)))
			if _, err := os.Stat(source); err == nil && name != "" && !c.has(target) && !folder.Holds(source, c.Home) && !folder.Holds(source, hostPath) {
				c.copy(source, target, folder.Options{Dotfiles: true}) // a marketplace may be a stranger's clone
			}
		}
	})
	c.each(table, []string{document.Env}, func(parent agent.Table, key string) { c.liftVariables(tableAt(parent, key)) })
	c.each(table, document.Servers, func(parent agent.Table, key string) { c.adaptServers(tableAt(parent, key), document) })
	if providers, key, ok := strings.Cut(document.Endpoints, ".*."); ok {
		c.each(table, []string{providers + ".*"}, func(parent agent.Table, name string) { c.adaptEndpoint(name, tableAt(tableAt(parent, name), key)) })
	}
	c.each(table, document.Commands, func(parent agent.Table, key string) {
		if command, ok := parent[key].(string); ok {
			parent[key] = c.adaptCommand(command, hostPath)
		}
	})
	editStrings(table, c.inlineFiles)
	c.remarkRemoved(hostPath, c.scrub(table, false))
	return table
}

// A syntaxError says where a file is malformed. A parser's own message may quote a token.
type syntaxError struct {
	format string
	line   int
}

func (e *syntaxError) Error() string { return fmt.Sprintf("line %d is not valid %s", e.line, e.format) }

func reason(err error) string {
	if syntax, ok := errors.AsType[*syntaxError](err); ok {
		return syntax.Error()
	}
	return "it cannot be read: " + err.Error()
}

func parse(name string, content []byte) (agent.Table, error) {
	text, table := []byte(config.Text(content)), agent.Table{}
	if path.Ext(name) == ".toml" {
		err := toml.Unmarshal(text, &table)
		if err == nil {
			return table, nil
		}
		line := 1
		if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = decode.Position()
		}
		return nil, &syntaxError{"TOML", line}
	}
	if text = plainJSON(text); len(bytes.TrimSpace(text)) == 0 {
		return table, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&table)
	offset := decoder.InputOffset()
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if err != nil && offset == 0 {
		offset = int64(len(bytes.TrimRight(text, " \n")))
	}
	if err != nil || table == nil || len(bytes.TrimSpace(text[offset:])) > 0 {
		return nil, &syntaxError{"JSON", 1 + bytes.Count(text[:offset], []byte("\n"))}
	}
	return table, nil
}

// plainJSON blanks comments and trailing commas in place, so lines keep their numbers.
func plainJSON(text []byte) []byte {
	comma := -1
	blank := func(from int, until string) int {
		end := len(text)
		if at := bytes.Index(text[from+2:], []byte(until)); at >= 0 {
			end = from + 2 + at + len(until)
		}
		for i := from; i < end; i++ {
			if text[i] != '\n' {
				text[i] = ' '
			}
		}
		return end - 1
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == ' ' || c == '\t' || c == '\n' || c == '\r':
		case bytes.HasPrefix(text[i:], []byte("//")):
			i = blank(i, "\n")
		case bytes.HasPrefix(text[i:], []byte("/*")):
			i = blank(i, "*/")
		case c == ',':
			comma = i
		case c == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			comma = -1
		default:
			if comma >= 0 && (c == '}' || c == ']') {
				text[comma] = ' '
			}
			comma = -1
		}
	}
	return text
}

func (c *reader) keys(pattern string) []string {
	keys := strings.Split(pattern, ".")
	for i, key := range keys {
		switch key {
		case "{project}":
			keys[i] = c.Project.Root
		case "{cwd}":
			keys[i] = c.Project.Cwd
		}
	}
	return keys
}

// each visits once every key that one of the patterns leads to.
func (c *reader) each(table agent.Table, patterns []string, visit func(parent agent.Table, key string)) {
	var done [][]string
	for _, pattern := range patterns {
		keys := c.keys(pattern)
		if pattern != "" && !slices.ContainsFunc(done, func(other []string) bool { return slices.Equal(keys, other) }) {
			done = append(done, keys)
			descend(table, keys, visit)
		}
	}
}

func descend(value any, keys []string, visit func(parent agent.Table, key string)) {
	switch value := value.(type) {
	case []any:
		if keys[0] == "*" && len(keys) > 1 {
			for _, item := range value {
				descend(item, keys[1:], visit)
			}
		}
	case agent.Table:
		for _, key := range sortedKeys(value) {
			switch {
			case keys[0] != "*" && keys[0] != key:
			case len(keys) == 1:
				visit(value, key)
			default:
				descend(value[key], keys[1:], visit)
			}
		}
	}
}

func keep(into, from agent.Table, keys []string) {
	value, ok := from[keys[0]]
	switch {
	case !ok:
	case len(keys) == 1:
		into[keys[0]] = value
	default:
		if into[keys[0]] == nil {
			into[keys[0]] = agent.Table{}
		}
		keep(tableAt(into, keys[0]), tableAt(from, keys[0]), keys[1:])
	}
}

func sortedKeys(table agent.Table) []string { return slices.Sorted(maps.Keys(table)) }

// tableAt returns nil, which reads as an empty table, for anything but a table.
func tableAt(parent agent.Table, key string) agent.Table {
	table, _ := parent[key].(agent.Table)
	return table
}

func stringAt(parent agent.Table, key string) string {
	text, _ := parent[key].(string)
	return text
}

// stringsAt returns a string, or the strings of a list.
func stringsAt(parent agent.Table, key string) (all []string) {
	items, isList := parent[key].([]any)
	if !isList {
		items = []any{parent[key]}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

func listOf(texts []string) []any {
	items := make([]any, len(texts))
	for i, text := range texts {
		items[i] = text
	}
	return items
}

func editStrings(value any, edit func(string) string) any {
	switch value := value.(type) {
	case string:
		return edit(value)
	case []any:
		for i, item := range value {
			value[i] = editStrings(item, edit)
		}
	case agent.Table:
		for key, item := range value {
			value[key] = editStrings(item, edit)
		}
	}
	return value
}

// liftVariables takes out the variables that describe the host, and those that sign the agent in.
func (c *reader) liftVariables(env agent.Table) {
	for _, name := range agent.Variables([]agent.Profile{c.Profile}) {
		if value := stringAt(env, name); !strings.Contains(value, "://") && secret.Variable(name, value) {
			c.hidden.Add(value)
		}
		delete(env, name)
	}
	maps.DeleteFunc(env, func(name string, _ any) bool { return describesHost(name) || name == c.Profile.Folder.Variable })
}

func describesHost(variable string) bool {
	switch strings.ToUpper(variable) {
	case "PATH", "HOME", "SHELL", "TMPDIR", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
		"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE":
		return true
	}
	return false
}
