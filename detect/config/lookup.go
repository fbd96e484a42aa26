package config

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A setting is an entry matched with its key.
type setting struct {
	key    Key
	name   string // what stood for the key's "*"
	label  string // the key as the file has it, fit for a message
	line   int
	values []value
}

func (s setting) section() string {
	section, _, _ := strings.Cut(s.key.Path, ".")
	return section
}

func (k Key) leaf() string { return k.Path[strings.LastIndexByte(k.Path, '.')+1:] }

// match compares a path with the key's. A name may span several parts, since
// people write [prices.gpt-5.1] without quotes.
func (k Key) match(path []string) (name string, ok bool) {
	parts := strings.Split(k.Path, ".")
	if len(parts) == 3 && len(path) >= 3 {
		last := len(path) - 1
		return strings.Join(path[1:last], "."), path[0] == parts[0] && path[last] == parts[2]
	}
	if k.leaf() == "*" && len(path) == 2 {
		return path[1], path[0] == parts[0]
	}
	return "", slices.Equal(parts, path)
}

// resolve matches entries with keys and checks the type of each value.
func resolve(entries []entry) ([]setting, error) {
	all := fileKeys()
	var settings []setting
	for _, e := range entries {
		s, err := resolveEntry(all, e)
		if err != nil {
			return nil, err
		}
		if s != nil {
			settings = append(settings, *s)
		}
	}
	return settings, nil
}

// resolveEntry returns nil for a table's header.
func resolveEntry(all []Key, e entry) (*setting, error) {
	name := label(e.path)
	if e.kind == unstable.ArrayTable {
		return nil, errorAt(e.line, "[[%s]] is not a setting; write tables with single brackets, as in [network] or [secrets.NAME]", name)
	}
	if e.kind == unstable.Table && isTable(all, e.path) {
		return nil, nil
	}
	for _, k := range all {
		chosen, ok := k.match(e.path)
		if !ok {
			continue
		}
		s := &setting{key: k, name: chosen, label: name, line: e.line, values: []value{e.value}}
		switch {
		case e.kind == unstable.Array && k.shape != scalar:
			s.values = e.items
		case e.kind == unstable.String && k.shape == command:
			s.values = []value{{kind: e.kind, text: "/bin/sh"}, {kind: e.kind, text: "-c"}, e.value}
		}
		for _, v := range s.values {
			if !k.accepts(v.kind) {
				return nil, errorAt(v.line, "%s cannot take %s; write, for example, %s = %s",
					name, describe(v.kind), label(e.path[len(e.path)-1:]), k.Example)
			}
		}
		return s, nil
	}
	return nil, unknownKey(all, e)
}

func (k Key) accepts(kind unstable.Kind) bool {
	switch kind {
	case unstable.String:
		return true
	case unstable.Integer, unstable.Float:
		return k.shape == scalar && !strings.HasPrefix(k.Path, "secrets.") || k.Path == "budget"
	case unstable.Bool:
		return k.Example == "true" || k.leaf() == "*"
	}
	return false
}

func describe(kind unstable.Kind) string {
	switch kind {
	case unstable.Integer, unstable.Float:
		return "a number"
	case unstable.Bool:
		return "a boolean"
	case unstable.Array:
		return "a list"
	case unstable.Table, unstable.InlineTable:
		return "a table"
	}
	return "a date or time"
}

// isTable reports whether keys can follow the header [path].
func isTable(all []Key, path []string) bool {
	return slices.ContainsFunc(all, func(k Key) bool {
		parts := strings.Split(k.Path, ".")
		return len(parts) > 1 && parts[0] == path[0] && (len(path) == 1 || len(parts) == 3)
	})
}

// unknownKey finds the first part of the path that is wrong, and its likely fix.
func unknownKey(all []Key, e entry) error {
	sections, siblings := []string{"version"}, []string(nil)
	var first Key // of the section that the entry is in
	for _, k := range all {
		section, _, nested := strings.Cut(k.Path, ".")
		sections = addOnce(sections, section)
		if nested && section == e.path[0] && k.leaf() != "*" {
			if siblings == nil {
				first = k
			}
			siblings = append(siblings, k.leaf())
		}
	}
	name := label(e.path)
	word, choices := e.path[0], sections
	if siblings != nil {
		table := strings.Replace(strings.TrimSuffix(first.Path, "."+first.leaf()), "*", "NAME", 1)
		word, choices = e.path[len(e.path)-1], siblings
		if len(e.path) <= strings.Count(first.Path, ".") {
			return errorAt(e.line, "%s must be a table; write, for example, [%s] and below it %s = %s", name, table, first.leaf(), first.Example)
		}
		if slices.Contains(sections, word) {
			return errorAt(e.line, "unknown key %s; move %s above the first [table]", name, word)
		}
	}
	if slices.Contains(choices, word) {
		return errorAt(e.line, "unknown key %s; give %s its value directly", name, word)
	}
	for _, k := range all {
		if leaf, ok := strings.CutPrefix(k.Path, "network."); ok && len(e.path) == 1 && e.kind != unstable.Table && (word == leaf || word == k.Flag) {
			return errorAt(e.line, "unknown key %s; did you mean %s under [network]?", name, leaf)
		}
	}
	if fix := nearest(word, choices); fix != "" {
		return errorAt(e.line, "unknown key %s; did you mean %s?", name, fix)
	}
	return errorAt(e.line, "unknown key %s; the keys here are %s", name, joinWith(choices, "and"))
}

func label(path []string) string {
	parts := make([]string, len(path))
	for i, part := range path {
		parts[i] = clip(part)
		if !isVariableName("_"+strings.ReplaceAll(part, "-", "_")) || part == "" {
			parts[i] = quote(part)
		}
	}
	return strings.Join(parts, ".")
}
