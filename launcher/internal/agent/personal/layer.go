package personal

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"howett.net/plist"

	"bromure/detect/agent"
	"bromure/launcher/internal/agent/folder"
)

// System says where a company's settings are on the host.
type System struct {
	Root string // the prefix of its absolute paths
	Mac  bool
}

// A layer is one source of an agent's settings: a file, or a flag.
type layer struct {
	agent.Document
	source string // as the user knows it
	table  agent.Table
	err    error
	// applies is false for a file that only some other flag would choose.
	applies bool
	// flag is set for settings from the command line.
	flag *agent.FlagValue
}

// readLayers returns the profile's documents and then the flags' settings.
func (c *reader) readLayers() (layers []layer) {
	for _, document := range c.Profile.Personal.Documents {
		dir, pattern := path.Split(document.File)
		if !strings.Contains(pattern, "*") {
			layers = append(layers, c.readLayer(document))
			continue
		}
		entries, err := os.ReadDir(c.HostPath(path.Clean(dir)))
		if err != nil && !missing(err) {
			layers = append(layers, layer{Document: document, source: c.HostPath(path.Clean(dir)), err: err, applies: true})
		}
		chosen := strings.Replace(pattern, "*", agent.LastValue(c.Input.Args, c.Profile.CommandLine.Profile...), 1)
		for _, entry := range entries {
			if matches, _ := path.Match(pattern, entry.Name()); matches && entry.Name()[0] != '.' { // the profile's pattern is valid
				document.File = dir + entry.Name()
				l := c.readLayer(document)
				l.applies = document.Rank != agent.Chosen || entry.Name() == chosen
				layers = append(layers, l)
			}
		}
	}
	return append(layers, c.flagLayers()...)
}

func (c *reader) readLayer(document agent.Document) layer {
	l := layer{Document: document, source: c.HostPath(document.File), applies: true}
	if moved := c.Getenv(document.Variable); moved != "" {
		l.source = moved
	}
	l.table, l.err = c.readTable(document.File, l.source)
	if !c.System.Mac || document.Preferences.Domain == "" || l.err != nil && !missing(l.err) {
		return l
	}
	for _, user := range []string{"", c.Getenv("USER")} {
		file := filepath.Join(c.System.Root, "/Library/Managed Preferences", user, document.Preferences.Domain+".plist")
		table, err := readPreferences(file, document)
		if err != nil && !missing(err) {
			l.source, l.err = file, err
			break
		} else if table != nil {
			l.source, l.table, l.err = file, overlay(l.table, table), nil
		}
	}
	return l
}

func (c *reader) readTable(name, hostPath string) (agent.Table, error) {
	content, err := c.read(hostPath, maxDocument)
	if err != nil {
		return nil, err
	}
	return parse(name, content)
}

func readPreferences(file string, document agent.Document) (table agent.Table, err error) {
	content, err := folder.Read(file, maxDocument)
	if err != nil {
		return nil, err
	}
	if _, err := plist.Unmarshal(content, &table); err != nil {
		return nil, errors.New("not a property list")
	}
	for key := range table {
		if strings.HasPrefix(key, "Payload") { // the profile's own
			delete(table, key)
		}
	}
	if document.Preferences.Key == "" {
		return table, nil
	}
	encoded := strings.Join(strings.Fields(stringAt(table, document.Preferences.Key)), "")
	if encoded == "" {
		return nil, fs.ErrNotExist
	}
	if content, err = base64.StdEncoding.DecodeString(encoded); err != nil {
		return nil, fmt.Errorf("%s is not in base64", document.Preferences.Key)
	}
	return parse(document.File, content)
}

func (c *reader) flagLayers() (layers []layer) {
	line := c.Profile.CommandLine
	for _, use := range slices.Concat(agent.FlagValues(c.Input.Args, line.Assign...), agent.FlagValues(c.Input.Args, line.Settings...)) {
		l := layer{Document: c.Profile.Personal.Documents[0], source: c.Input.Args[use.From], applies: true, flag: &use}
		l.source, _, _ = strings.Cut(l.source, "=")
		l.Rank = agent.Flags
		switch key, value, _ := strings.Cut(use.Value, "="); {
		case len(line.Assign) > 0:
			// What is not a TOML value counts as text.
			if l.table, l.err = parse(l.File, []byte(use.Value)); l.err != nil {
				l.table, l.err = parse(l.File, fmt.Appendf(nil, "%s = %q", key, strings.Trim(strings.TrimSpace(value), `"'`)))
			}
			if l.err != nil {
				continue // the agent has its own words for that
			}
		case strings.HasPrefix(strings.TrimSpace(use.Value), "{"):
			l.table, l.err = parse(l.File, []byte(use.Value))
		default:
			l.source = c.absolute(use.Value, c.Project.Cwd)
			if l.table, l.err = c.readTable(l.File, l.source); missing(l.err) {
				l.err = errors.New("there is no such file")
			}
		}
		layers = append(layers, l)
	}
	return layers
}

// overlay returns into with a copy of from on top, table by table.
func overlay(into, from agent.Table) agent.Table {
	if into == nil {
		into = agent.Table{}
	}
	for key, value := range from {
		switch value := value.(type) {
		case agent.Table:
			into[key] = overlay(tableAt(into, key), value)
		case []any:
			into[key] = slices.Clone(value)
		default:
			into[key] = value
		}
	}
	return into
}
