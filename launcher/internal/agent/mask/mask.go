// Package mask takes values that are known to be credentials out of what a guest is given.
package mask

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"bromure/detect/secret"
)

const (
	// Shortest is the length below which a value could turn up in other text by chance.
	Shortest = 8
	// longestWord is the length past which plain words are taken for a passphrase.
	longestWord = 15
)

// Values lists credentials, longest first.
type Values []string

// Add passes over what is too short to look for, and what already stands in for a credential.
func (v *Values) Add(values ...string) {
	for _, value := range values {
		if len(value) < Shortest || secret.IsPlaceholder(value) {
			continue
		}
		for _, form := range []string{value, asInJSON(value)} {
			if !slices.Contains(*v, form) {
				*v = append(*v, form)
			}
		}
	}
	slices.SortStableFunc(*v, func(a, b string) int { return len(b) - len(a) })
}

func asInJSON(value string) string {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a string always can be
	return string(quoted.Bytes()[1 : quoted.Len()-len("\"\n")])
}

// isWord reports whether a password, such as "postgres", is also ordinary text.
func isWord(value string) bool {
	return len(value) <= longestWord && strings.Trim(strings.ToLower(value[:1])+value[1:], "abcdefghijklmnopqrstuvwxyz-_") == ""
}

// From returns content without the values. One that is a word goes only where it
// is the password of an address. A binary keeps its length, and so its offsets.
func (v Values) From(content []byte) []byte {
	for _, value := range v {
		before, after := "", ""
		if isWord(value) {
			before, after = ":", "@"
		}
		found := []byte(before + value + after)
		if !bytes.Contains(content, found) {
			continue
		}
		stand := secret.Withheld
		if bytes.IndexByte(content, 0) >= 0 {
			stand = strings.Repeat("x", len(value))
		}
		content = bytes.ReplaceAll(content, found, []byte(before+stand+after))
	}
	return content
}
