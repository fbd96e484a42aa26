// Package secret is the one judge of whether a file or a value is a credential.
//
// [Name] and [Content] judge a file. [Find] and [Redact] work on
// any text. [Variable], [Setting] and [Arguments] judge parsed settings, where a
// name says more than it does in running text.
//
// Issuers' formats come from gitleaks' rule set. It is read when the first
// random-looking word is met, and a rule is compiled when its keyword is.
package secret

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"
)

// Revision changes when the judge would find more, so that remembered verdicts lapse.
const Revision = "2"

// Withheld stands where a credential was.
const Withheld = "withheld-by-bromure"

// IsPlaceholder reports whether value holds something of bromure's in place of a credential.
func IsPlaceholder(value string) bool {
	return strings.Contains(value, "bromure-placeholder-") || strings.Contains(value, Withheld)
}

// A Confidence says how little else a finding could be.
type Confidence uint8

// The confidences, from the lowest.
const (
	// Faint is a weak password after its name, in a form that code also has.
	Faint Confidence = iota
	// Possible is a weak password after its name, in quotes, in a variable or in an address.
	Possible
	// Likely is a random value after a telling name, a private key, a signed
	// token or a password in an address. Tests are full of invented ones.
	Likely
	// Sure is a key in its issuer's own format.
	Sure
)

// A Finding is a credential at text[Start:End].
type Finding struct {
	Start, End int
	// What names its kind, as in "a private key". It never quotes the text.
	What       string
	Confidence Confidence
}

// Find returns the credentials in text of at least that confidence, in order
// and without overlaps. None splits an escape, so JSON stays valid without them.
func Find(text []byte, least Confidence) []Finding {
	s := search{text: text, least: least}
	s.run()
	slices.SortStableFunc(s.found, func(a, b Finding) int { return cmp.Compare(a.Start, b.Start) })
	var merged []Finding
	for _, f := range s.found {
		if last := len(merged) - 1; last >= 0 && f.Start < merged[last].End {
			merged[last].End = max(merged[last].End, f.End)
			if f.Confidence > merged[last].Confidence {
				merged[last].What, merged[last].Confidence = f.What, f.Confidence
			}
			continue
		}
		merged = append(merged, f)
	}
	return merged
}

// InLine names the first likely credential in one line, or returns "".
func InLine(line []byte) string {
	if privateKeyHeader(line) {
		return privateKey
	}
	if found := Find(line, Likely); len(found) > 0 {
		return found[0].What
	}
	return ""
}

// Redact returns text without its possible credentials, wherever one is
// repeated. A binary keeps its length, and so its offsets. If there are none,
// the result is text itself.
func Redact(text []byte) []byte { return RedactFrom(text, Possible) }

// RedactFile is [Redact] for the file at that path. Of one that is a key as a whole,
// or an archive that holds one, it returns only [Withheld].
func RedactFile(file string, content []byte) []byte {
	least := min(leastFor(file), Possible)
	if isCode(strings.ToLower(path.Ext(file))) {
		least = Likely
	}
	content = RedactFrom(content, least)
	if what, _ := Content(file, bytes.NewReader(content), int64(len(content))); what != "" { // reading memory does not fail
		return []byte(Withheld + "\n")
	}
	return content
}

// RedactFrom is [Redact] for the findings of at least that confidence.
func RedactFrom(text []byte, least Confidence) []byte {
	if encoding := utf16Of(text); encoding != nil {
		decoded, _ := encoding.NewDecoder().Bytes(text) // it replaces what is not valid
		redacted := RedactFrom(decoded, least)
		if bytes.Equal(redacted, decoded) {
			return text
		}
		encoded, _ := encoding.NewEncoder().Bytes(redacted) // decoding left only valid text
		return encoded
	}
	binary := bytes.IndexByte(text, 0) >= 0
	if binary {
		least = max(least, Likely)
	}
	found := Find(text, least)
	if len(found) == 0 {
		return text
	}
	var out bytes.Buffer
	var repeats []string
	at := 0
	for _, f := range found {
		value, stand := string(text[f.Start:f.End]), Withheld
		if binary {
			stand = strings.Repeat("x", len(value))
		}
		out.Write(text[at:f.Start])
		out.WriteString(stand)
		at = f.End
		if Random(value) {
			repeats = append(repeats, value, stand)
		}
	}
	out.Write(text[at:])
	return []byte(strings.NewReplacer(repeats...).Replace(out.String()))
}
