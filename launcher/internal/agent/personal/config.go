package personal

import (
	"bytes"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"bromure/detect/agent"
	"bromure/detect/secret"
	"bromure/launcher/internal/agent/folder"
)

// isConfig reports whether a file in a folder of skills or plugins may define MCP servers or hooks.
func isConfig(name string) bool {
	switch path.Base(name) {
	case ".mcp.json", "mcp.json", "hooks.json", "plugin.json", "gemini-extension.json":
		return true
	}
	return path.Ext(name) == ".toml"
}

// inspect learns the runtimes and the credentials of such a file, and returns the latter's keys.
func (c *reader) inspect(name, source string) (removed []string) {
	content, err := folder.Read(source, maxScript)
	if err != nil {
		return nil
	}
	table, _ := parse(name, content) // a malformed one defines nothing
	c.findRuntimes(table)
	return c.scrubServers(table)
}

// scrubServers is scrub for the servers, hooks, providers and variables in a
// stranger's file, whose other keys could mean anything.
func (s *scrubber) scrubServers(value any) (removed []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			removed = append(removed, s.scrubServers(item)...)
		}
	case agent.Table:
		if slices.ContainsFunc([]string{"command", "url", "httpUrl", "base_url"}, func(key string) bool { return len(stringsAt(value, key)) > 0 }) {
			return s.scrub(value, false)
		}
		for _, key := range sortedKeys(value) {
			if holdsVariables(key) {
				removed = append(removed, s.scrub(value[key], true)...)
			} else {
				removed = append(removed, s.scrubServers(value[key])...)
			}
		}
	}
	return removed
}

// withoutServerSecrets writes a file of servers anew if it holds credentials.
// Any other file stays as it is.
func withoutServerSecrets(name string, content []byte) ([]byte, error) {
	// A plugin's manifest can give its servers' file any name.
	namesServers := path.Ext(name) == ".json" && bytes.Contains(content, []byte(`"mcpServers"`))
	if len(content) > maxScript || !isConfig(name) && !namesServers {
		return content, nil
	}
	var s scrubber
	table, _ := parse(name, content) // a malformed one defines no server
	if len(s.scrubServers(table)) == 0 {
		return content, nil
	}
	editStrings(table, s.from)
	return encode(name, table)
}

func encode(name string, table agent.Table) ([]byte, error) {
	if path.Ext(name) == ".toml" {
		return toml.Marshal(table)
	}
	return json.MarshalIndent(table, "", "  ")
}

// WithoutCredentials returns one of an agent's files in a project as the guest gets it.
// It keeps the file's layout where it can, so that the agent's edits merge.
func WithoutCredentials(name string, content []byte) []byte {
	if !slices.Contains([]string{".json", ".jsonc", ".toml"}, path.Ext(name)) {
		return secret.RedactFrom(content, secret.Faint)
	}
	var s scrubber
	table, _ := parse(name, content) // a malformed one is still searched as text
	s.scrub(table, false)
	text := s.fromFile(content)
	// A value that was too short to look for is still there.
	if again, _ := parse(name, text); len(new(scrubber).scrub(again, false)) > 0 { // likewise
		editStrings(table, s.from)
		text, _ = encode(name, table) // it was just decoded
	}
	// The agent would prefer these to the placeholders that it is given.
	for _, variable := range agent.Variables(agent.Profiles()) {
		if !bytes.Contains(text, []byte(variable)) {
			continue
		}
		withheld := regexp.MustCompile(`\b` + variable + `("?\s*[:=]\s*["'][^"']*` + secret.Withheld + `)`)
		text = withheld.ReplaceAll(text, []byte("WITHHELD_"+variable+"$1"))
	}
	return text
}

// holdsCredentials reports whether a file of a folder is one, and so cannot enter without them.
func holdsCredentials(file folder.File) bool {
	return secret.Name(file.Path) || secret.Name(path.Base(file.Source)) ||
		slices.Contains([]string{"auth.json", "token.json", "tokens.json"}, strings.TrimPrefix(path.Base(file.Path), "."))
}
