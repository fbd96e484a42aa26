package paint

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"bromure/cmd/internal/terminal/visible"
)

const (
	tabWidth = 4
	// More marks than this on one letter spill over the rows around it.
	mostMarks = 3
)

// A glyph is the smallest piece of text that is never split across rows.
type glyph struct {
	shown   string
	size    int // bytes of the source
	width   int // cells on the screen
	escaped bool
}

// nextGlyph reads the start of s. A tab reaches from column to the next stop,
// or is escaped if column is negative.
func nextGlyph(s string, column int) glyph {
	if c := s[0]; c >= ' ' && c <= '~' && (len(s) == 1 || s[1] < utf8.RuneSelf) {
		return glyph{shown: s[:1], size: 1, width: 1}
	}
	r, size, escape := visible.Next(s)
	if r == '\t' && column >= 0 {
		width := tabWidth - column%tabWidth
		return glyph{shown: strings.Repeat(" ", width), size: 1, width: width}
	}
	// A character with no cell of its own would merge into our decoration, or vanish.
	if escape == "" && (isMark(r) || ansi.StringWidthWc(s[:size]) == 0) {
		escape = strings.Trim(strconv.QuoteRuneToASCII(r), "'")
	}
	if escape != "" {
		return glyph{shown: escape, size: size, width: len(escape), escaped: true}
	}
	for marks := 0; marks < mostMarks && size < len(s); marks++ {
		mark, n, escape := visible.Next(s[size:])
		if escape != "" || !isMark(mark) {
			break
		}
		size += n
	}
	// Terminals measure by character or by cluster. Room for the wider hides nothing.
	width := max(ansi.StringWidthWc(s[:size]), ansi.StringWidth(s[:size]))
	return glyph{shown: s[:size], size: size, width: width}
}

func isMark(r rune) bool { return r >= 0x300 && unicode.Is(unicode.M, r) }

// Width returns how many cells s takes in a [Line].
func Width(s string) (cells int) {
	for s != "" {
		g := nextGlyph(s, -1)
		cells += g.width
		s = s[g.size:]
	}
	return cells
}

// Shorten returns s, or if it is wider than width, its start and end around an ellipsis.
func Shorten(s string, width int) string {
	excess := Width(s) - width
	if excess <= 0 {
		return s
	}
	head, tail := 0, 0
	for used := 0; tail < len(s) && used < width/3+excess+1; {
		g := nextGlyph(s[tail:], -1)
		tail += g.size
		if used += g.width; used <= width/3 {
			head = tail
		} else if used-g.width < width/3 {
			excess -= width/3 - (used - g.width)
		}
	}
	return s[:head] + "…" + s[tail:]
}
