package document

import (
	"slices"

	"bromure/cmd/internal/review/internal/paint"
	"bromure/cmd/internal/review/internal/theme"
	"bromure/cmd/internal/review/internal/words"
)

// In a longer run of changes, lines are paired by position instead of by likeness.
const longestPairedRun = 16

type lineKey struct{ part, hunk, line int32 }

type changedWords []words.Range

func covers(ranges []words.Range, offset int) bool {
	return slices.ContainsFunc(ranges, func(r words.Range) bool { return offset >= r.Start && offset < r.End })
}

// side chooses a line's pens. A rejected hunk loses its tint.
func (v *View) side(e entry, op byte) theme.Side {
	var side theme.Side
	switch op {
	case '+':
		side = v.theme.Added
	case '-':
		side = v.theme.Removed
	default:
		return theme.Side{Sign: v.theme.Muted}
	}
	if part := &v.parts[e.part]; part.Boxes && !part.Hunks[e.hunk].Selected {
		side.Line, side.Word = paint.Pen{}, paint.Pen{Underline: true}.On(side.Sign)
	}
	return side
}

// changedWords finds what differs in the hunk's line at index. other is its partner by position.
func (v *View) changedWords(e entry, index, other int32) changedWords {
	key := func(line int) lineKey { return lineKey{e.part, e.hunk, int32(line)} }
	if known, ok := v.changed[key(int(index))]; ok {
		return known
	}
	lines := v.parts[e.part].Hunks[e.hunk].Lines
	compare := func(before, after int) bool {
		removed, added, similar := words.Changed(text(lines[before]), text(lines[after]))
		v.changed[key(before)], v.changed[key(after)] = removed, added
		return similar
	}
	start, end := int(index), int(index)
	for start > 0 && lines[start-1].Op != ' ' && end-start <= longestPairedRun {
		start--
	}
	for end < len(lines) && lines[end].Op != ' ' && end-start <= longestPairedRun {
		end++
	}
	switch {
	case end-start <= longestPairedRun:
		firstAdded := start + runOf(lines[start:end], '-')
		next := firstAdded
		for before := start; before < firstAdded; before++ {
			for after := next; after < end && lines[after].Op == '+'; after++ {
				if compare(before, after) {
					next = after + 1
					break
				}
			}
		}
	case other >= 0:
		compare(int(min(index, other)), int(max(index, other)))
	}
	found := v.changed[key(int(index))]
	v.changed[key(int(index))] = found
	return found
}
