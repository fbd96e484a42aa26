// Package diff compares and merges text by line, keeping every byte.
package diff

import (
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
)

// The largest file that is compared by line. The two bound the memory that a comparison takes.
const (
	MaxSize  = 32 << 20
	maxLines = 1_000_000
)

// TooLong reports whether any of the texts has too many lines to compare.
func TooLong(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Count(text, "\n") > maxLines })
}

// Encoding says how a file divides into lines.
type Encoding uint8

// The encodings. Bytes covers UTF-8, Latin-1 and all else that ends lines with 0x0A.
const (
	Bytes Encoding = iota
	UTF16LE
	UTF16BE
	Binary
)

// Detect returns the encoding that all the texts share, empty ones aside, or Binary.
func Detect(texts ...string) Encoding {
	shared, seen := Bytes, false
	for _, text := range texts {
		if text == "" {
			continue
		}
		encoding := detect(text)
		if seen && encoding != shared {
			return Binary
		}
		shared, seen = encoding, true
	}
	return shared
}

func detect(text string) Encoding {
	if !strings.Contains(text, "\x00") {
		return Bytes
	}
	var encoding Encoding
	switch {
	case len(text)%2 != 0:
		return Binary
	case strings.HasPrefix(text, "\xff\xfe"):
		encoding = UTF16LE
	case strings.HasPrefix(text, "\xfe\xff"):
		encoding = UTF16BE
	default:
		return Binary
	}
	for i := 0; i < len(text); i += 2 {
		if text[i] == 0 && text[i+1] == 0 {
			return Binary
		}
	}
	return encoding
}

// Lines divides text after each newline. Joined, the lines are text again.
func (e Encoding) Lines(text string) []string {
	lines := make([]string, 0, strings.Count(text, "\n")+1)
	if e == Bytes {
		return slices.AppendSeq(lines, strings.Lines(text))
	}
	start, newline := 0, e.Encode("\n")
	for end := 2; end <= len(text); end += 2 {
		if text[end-2:end] == newline || end == len(text) {
			lines, start = append(lines, text[start:end]), end
		}
	}
	return lines
}

// Decode turns UTF-16 into UTF-8, and leaves any other text alone.
func (e Encoding) Decode(text string) string {
	if e != UTF16LE && e != UTF16BE {
		return text
	}
	units := make([]uint16, len(text)/2)
	for i := range units {
		units[i] = uint16(text[2*i])<<8 | uint16(text[2*i+1])
		if e == UTF16LE {
			units[i] = bits.ReverseBytes16(units[i])
		}
	}
	return string(utf16.Decode(units))
}

// Encode reverses Decode.
func (e Encoding) Encode(text string) string {
	if e != UTF16LE && e != UTF16BE {
		return text
	}
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if e == UTF16LE {
			unit = bits.ReverseBytes16(unit)
		}
		encoded = append(encoded, byte(unit>>8), byte(unit))
	}
	return string(encoded)
}
