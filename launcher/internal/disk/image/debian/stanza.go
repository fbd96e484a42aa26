package debian

import (
	"iter"
	"strings"
)

// A Stanza is one paragraph of a control file. It stays text until a field is
// asked for, because an index has some 70,000 of them and few are ever read.
type Stanza string

// ParseStanza returns the first paragraph of a control file.
func ParseStanza(text string) Stanza {
	for stanza := range Stanzas(text) {
		return stanza
	}
	return ""
}

// Stanzas yields a control file's paragraphs.
func Stanzas(text string) iter.Seq[Stanza] {
	return func(yield func(Stanza) bool) {
		for paragraph := range strings.SplitSeq(text, "\n\n") {
			if paragraph = strings.Trim(paragraph, "\n"); paragraph != "" && !yield(Stanza(paragraph)) {
				return
			}
		}
	}
}

// Get returns a field's value with its continuation lines, or "".
func (s Stanza) Get(field string) string {
	rest, found := strings.CutPrefix(string(s), field+":")
	if !found {
		if _, rest, found = strings.Cut(string(s), "\n"+field+":"); !found {
			return ""
		}
	}
	end := 0
	for line := range strings.Lines(rest) {
		if end > 0 && line[0] != ' ' && line[0] != '\t' {
			break
		}
		end += len(line)
	}
	return strings.TrimSpace(rest[:end])
}
