package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Fields holds the values of template fields, by name without the braces.
type Fields map[string]string

// File is a rendered settings file.
type File struct {
	Path    string // as in [Setting]
	Content []byte
}

// A Table is a settings file of another program's, or part of one, so its shape is open.
type Table = map[string]any

// Render fills in the templates of setups and merges their settings, later
// ones winning. It returns the variables, and the files sorted by path.
func Render(fields Fields, setups ...Setup) (env []string, files []File, err error) {
	return RenderOver(nil, fields, setups...)
}

// RenderOver is [Render] on top of the user's own files, by path, which it changes.
func RenderOver(own map[string]Table, fields Fields, setups ...Setup) (env []string, files []File, err error) {
	var pairs []string
	for name, value := range fields {
		// Neither format can hold other bytes, and the agents read paths the same lossy way.
		pairs = append(pairs, "{"+name+"}", strings.ToValidUTF8(value, "\uFFFD"))
	}
	fill := strings.NewReplacer(pairs...)

	documents := map[string]Table{}
	maps.Copy(documents, own)
	for _, setup := range setups {
		for _, variable := range setup.Env {
			env = append(env, fill.Replace(variable))
		}
		for _, setting := range setup.Settings {
			if _, has := own[setting.File][setting.Unless]; has && setting.Unless != "" {
				continue
			}
			var fragment Table
			decoder := json.NewDecoder(strings.NewReader(setting.JSON))
			decoder.UseNumber()
			if err := decoder.Decode(&fragment); err != nil {
				return nil, nil, fmt.Errorf("the setting for %s is not a JSON object: %w", setting.File, err)
			}
			documents[setting.File] = merge(documents[setting.File], fragment, fill)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(documents)) {
		content, err := encode(name, documents[name])
		if err != nil {
			return nil, nil, fmt.Errorf("cannot write %s: %w", name, err)
		}
		files = append(files, File{Path: name, Content: content})
	}
	return env, files, nil
}

func merge(into, from Table, fill *strings.Replacer) Table {
	if into == nil {
		into = Table{}
	}
	for key, value := range from {
		key = fill.Replace(key)
		into[key] = mergeValue(into[key], value, fill)
	}
	return into
}

func mergeValue(old, value any, fill *strings.Replacer) any {
	switch value := value.(type) {
	case Table:
		table, _ := old.(Table)
		return merge(table, value, fill)
	case []any:
		for i, item := range value {
			value[i] = mergeValue(nil, item, fill)
		}
	case string:
		return fill.Replace(value)
	}
	return value
}

func encode(name string, content Table) ([]byte, error) {
	if path.Ext(name) != ".toml" {
		data, err := json.MarshalIndent(content, "", "  ")
		return append(data, '\n'), err
	}
	var out strings.Builder
	err := toml.NewEncoder(&out).SetMarshalJSONNumbers(true).Encode(content)
	return []byte(out.String()), err
}

// WithKey returns the setup with its own {key}, for one of several.
func (s Setup) WithKey(placeholder string) Setup {
	s.Settings = slices.Clone(s.Settings)
	for i := range s.Settings {
		s.Settings[i].JSON = strings.ReplaceAll(s.Settings[i].JSON, "{key}", placeholder)
	}
	return s
}
