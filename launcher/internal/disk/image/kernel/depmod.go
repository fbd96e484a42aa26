package kernel

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Indexes returns, by file name, what depmod would write for modprobe. Running
// depmod itself would unpack a thousand modules under emulation.
func (m *Modules) Indexes() (map[string][]byte, error) {
	var deps, aliases, builtIn, builtInAliases, symbols trie
	var depText, aliasText, softDepText []byte
	for priority, module := range m.all {
		order, err := m.LoadOrder(module.name)
		if err != nil {
			return nil, err
		}
		// modprobe loads a line's modules from right to left.
		line := module.path + ":"
		for _, name := range slices.Backward(order[:len(order)-1]) {
			line += " " + m.byName[name].path
		}
		deps.add(module.name, line, priority)
		depText = fmt.Appendln(depText, line)
		for _, alias := range module.aliases {
			aliases.add(normalAlias(alias), module.name, priority)
			aliasText = fmt.Appendln(aliasText, "alias", alias, module.name)
		}
		for _, softDep := range module.softDeps {
			softDepText = fmt.Appendln(softDepText, "softdep", module.name, softDep)
		}
	}
	for _, name := range m.builtIn {
		builtIn.add(name, "", 0)
	}
	for _, pair := range m.builtInAliases {
		builtInAliases.add(normalAlias(pair[0]), pair[1], 0)
	}
	return map[string][]byte{
		"modules.dep":               depText,
		"modules.dep.bin":           deps.encode(),
		"modules.alias":             aliasText,
		"modules.alias.bin":         aliases.encode(),
		"modules.softdep":           softDepText,
		"modules.builtin.bin":       builtIn.encode(),
		"modules.builtin.alias.bin": builtInAliases.encode(),
		"modules.symbols.bin":       symbols.encode(),
	}, nil
}

// normalAlias turns dashes into underscores, except in a range such as [0-9].
func normalAlias(alias string) string {
	inRange := false
	return strings.Map(func(r rune) rune {
		inRange = r == '[' || (inRange && r != ']')
		if r == '-' && !inRange {
			return '_'
		}
		return r
	}, alias)
}

// A trie is kmod's binary index, here with one node for each byte of a key.
type trie struct {
	children map[byte]*trie
	count    uint32
	values   []byte // encoded
}

func (t *trie) add(key, value string, priority int) {
	for _, c := range []byte(key) {
		if t.children == nil {
			t.children = map[byte]*trie{}
		}
		if t.children[c] == nil {
			t.children[c] = &trie{}
		}
		t = t.children[c]
	}
	t.count++
	t.values = append(binary.BigEndian.AppendUint32(t.values, uint32(priority)), value+"\x00"...)
}

func (t *trie) encode() []byte {
	// The magic number, version 2.1, and room for the root's reference.
	file := []byte("\xb0\x07\xf4\x57\x00\x02\x00\x01\x00\x00\x00\x00")
	file, root := t.appendNode(file)
	binary.BigEndian.PutUint32(file[8:], root)
	return file
}

// appendNode writes children before their parent. A reference is an offset whose
// top bits say which parts the node has.
func (t *trie) appendNode(file []byte) (_ []byte, reference uint32) {
	const hasValues, hasChildren = 0x40000000, 0x20000000
	var node []byte
	if keys := slices.Sorted(maps.Keys(t.children)); len(keys) > 0 {
		first, last := keys[0], keys[len(keys)-1]
		node, reference = []byte{first, last}, hasChildren
		for c := int(first); c <= int(last); c++ {
			var child uint32
			if next := t.children[byte(c)]; next != nil {
				file, child = next.appendNode(file)
			}
			node = binary.BigEndian.AppendUint32(node, child)
		}
	}
	// An empty index still needs a root with some content.
	if t.count > 0 || node == nil {
		node = append(binary.BigEndian.AppendUint32(node, t.count), t.values...)
		reference |= hasValues
	}
	return append(file, node...), reference | uint32(len(file))
}
