package risk

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"

	"bromure/detect/secret"
)

// Line returns what is suspect in an added line, at most one flag of each kind.
// The line may end in its line break. first says that it is the file's first
// line, where a byte order mark is normal.
func Line(line []byte, first bool) []Flag {
	if first {
		line = bytes.TrimPrefix(line, []byte("\ufeff"))
	}
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	var flags []Flag
	if what := secret.InLine(line); what != "" {
		flags = append(flags, Flag{LikelySecret, "looks like " + what})
	}
	var invisible, direction bool
	var previous rune
	for i := 0; i < len(line); {
		if c := line[i]; ' ' <= c && c < 0x7f || c == '\t' || c == '\f' {
			previous = rune(c)
			i++
			continue
		}
		r, size := utf8.DecodeRune(line[i:])
		i += size
		next, _ := utf8.DecodeRune(line[i:])
		switch {
		case unicode.Is(unicode.Bidi_Control, r):
			if !direction {
				direction = true
				flags = append(flags, Flag{DirectionChange, fmt.Sprintf("holds the direction-changing character %U", r)})
			}
		case !invisible && isInvisible(r) && !shapesText(previous, r, next):
			invisible = true
			flags = append(flags, Flag{Invisible, fmt.Sprintf("holds the invisible character %U", r)})
		}
		previous = r
	}
	return flags
}

func isInvisible(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) &&
		!unicode.Is(unicode.Prepended_Concatenation_Mark, r)
}

// shapesText reports whether r does its ordinary job between its neighbours: in
// an emoji, an ideograph's variant, or a word of a script that needs joiners.
// A run of such characters, which can carry a hidden message, never does.
func shapesText(previous, r, next rune) bool {
	const (
		nonJoiner, joiner         = 0x200c, 0x200d
		textStyle, emojiStyle     = 0xfe0e, 0xfe0f
		keycap                    = 0x20e3
		firstJoining, lastJoining = 0x0600, 0x109f // Arabic to Myanmar
	)
	isSymbol := func(r rune) bool {
		return r >= utf8.RuneSelf && r != utf8.RuneError && (unicode.IsSymbol(r) || unicode.IsPunct(r) || r == 'ℹ' || r>>12 == 0x1f)
	}
	switch r {
	case textStyle, emojiStyle:
		return isSymbol(previous) || next == keycap
	case joiner, nonJoiner:
		if firstJoining <= previous && previous <= lastJoining {
			return true
		}
		return r == joiner && (isSymbol(previous) || previous == emojiStyle) && isSymbol(next)
	}
	return unicode.Is(unicode.Variation_Selector, r) && unicode.Is(unicode.Han, previous)
}
