package risk

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// fold maps all spellings that some file system takes for one name to the same
// string: APFS and casefolded ext4 ignore case and normalisation, and HFS+
// skips some characters altogether.
func fold(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	s = strings.Map(func(r rune) rune {
		switch {
		case 0x200c <= r && r <= 0x200f, 0x202a <= r && r <= 0x202e, 0x206a <= r && r <= 0x206f, r == 0xfeff:
			return -1
		case r == 'ı': // NTFS compares upper case, where it is I
			return 'i'
		}
		return r
	}, s)
	return norm.NFD.String(cases.Fold().String(norm.NFD.String(s)))
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// components splits a folded path as a Windows disk mounted in Linux would: at
// backslashes too, and without stream names or trailing dots and spaces.
func components(folded string) []string {
	parts := strings.FieldsFunc(folded, func(r rune) bool { return r == '/' || r == '\\' })
	kept := parts[:0]
	for _, part := range parts {
		part, _, _ = strings.Cut(part, ":")
		if part = strings.TrimRight(part, ". "); part != "" {
			kept = append(kept, part)
		}
	}
	return kept
}
