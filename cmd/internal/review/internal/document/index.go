package document

import (
	"strconv"
	"strings"

	"bromure/sync/apply"
)

type kind uint8

// What an entry is, and what its a and b mean. In a hunk, -1 is no line.
const (
	note      kind = iota // a indexes notes
	header                // neither
	single                // a indexes the hunk's lines; b is the line that it replaces, or that replaces it
	pair                  // a and b index the hunk's lines, on the left and on the right
	unchanged             // a and b are old and new line numbers, outside any hunk
	hidden                // a lines are not shown, in the gap that starts at old line b
)

// An entry is one line of the document, which takes one row or more.
type entry struct {
	kind       kind
	part, hunk int32
	a, b       int32
}

// A gap is the unchanged lines between two hunks, named by the first.
type gap struct{ part, start int32 }

func (v *View) index() {
	v.entries, v.notes, v.digits = v.entries[:0], v.notes[:0], 3
	for p := range v.parts {
		v.indexPart(int32(p))
	}
	if len(v.entries) == 0 {
		v.addNotes(0, -1, Note{})
	}
}

func (v *View) addNotes(p, h int32, notes ...Note) {
	for _, n := range notes {
		v.entries = append(v.entries, entry{note, p, h, int32(len(v.notes)), 0})
		v.notes = append(v.notes, n)
	}
}

func (v *View) indexPart(p int32) {
	part := &v.parts[p]
	v.addNotes(p, -1, part.Notes...)
	if len(part.Hunks) == 0 {
		return
	}
	next := 1
	for h := range part.Hunks {
		hunk := &part.Hunks[h]
		v.indexGap(p, next, hunk.OldStart, hunk.NewStart-hunk.OldStart, h > 0, true)
		v.indexHunk(p, int32(h))
		next = hunk.OldStart + hunk.OldLines
	}
	v.indexGap(p, next, len(part.Old)+1, len(part.New)-len(part.Old), true, false)
	last := part.Hunks[len(part.Hunks)-1]
	v.digits = max(v.digits, len(strconv.Itoa(max(next, last.NewStart+last.NewLines, len(part.Old), len(part.New)))))
}

// indexGap adds old lines from start up to end, whose new numbers are greater by shift.
func (v *View) indexGap(p int32, start, end, shift int, afterHunk, beforeHunk bool) {
	end = min(end, len(v.parts[p].Old)+1)
	hideFrom, hideTo := start, end
	if afterHunk {
		hideFrom += v.layout.Context
	}
	if beforeHunk {
		hideTo -= v.layout.Context
	}
	// Saying that one line is hidden takes as much room as showing it.
	hide := hideTo-hideFrom > 1 && v.layout.Context != WholeFile && !v.opened[gap{p, int32(start)}]
	for n := start; n < end; n++ {
		if hide && n == hideFrom {
			v.entries = append(v.entries, entry{hidden, p, -1, int32(hideTo - hideFrom), int32(start)})
			n = hideTo - 1
			continue
		}
		v.entries = append(v.entries, entry{unchanged, p, -1, int32(n), int32(n + shift)})
	}
}

func (v *View) indexHunk(p, h int32) {
	lines := v.parts[p].Hunks[h].Lines
	v.entries = append(v.entries, entry{header, p, h, -1, -1})
	add := func(k kind, a, b int) {
		v.entries = append(v.entries, entry{k, p, h, int32(a), int32(b)})
		if a >= 0 {
			v.annotate(p, h, &lines[a])
		}
		if k == pair && b >= 0 && b != a {
			v.annotate(p, h, &lines[b])
		}
	}
	for i := 0; i < len(lines); {
		removed := runOf(lines[i:], '-')
		added := runOf(lines[i+removed:], '+')
		nthRemoved := func(n int) int { return within(i, n, removed) }
		nthAdded := func(n int) int { return within(i+removed, n, added) }
		switch {
		case removed+added == 0 && v.layout.SideBySide:
			add(pair, i, i)
		case removed+added == 0:
			add(single, i, -1)
		case v.layout.SideBySide:
			left, right := align(lines[i:i+removed], lines[i+removed:i+removed+added])
			for n := range max(removed, added) {
				add(pair, nthRemoved(n-left), nthAdded(n-right))
			}
		default:
			for n := range removed {
				add(single, nthRemoved(n), nthAdded(n))
			}
			for n := range added {
				add(single, nthAdded(n), nthRemoved(n))
			}
		}
		i += max(removed+added, 1)
	}
	v.addNotes(p, h, v.parts[p].BelowHunk[int(h)]...)
}

func (v *View) annotate(p, h int32, line *apply.Line) {
	if !strings.HasSuffix(line.Text, "\n") {
		side := map[byte]string{'-': " the old", '+': " the new", ' ': " the"}[line.Op]
		v.addNotes(p, h, Note{Text: line1(v.theme.Muted, `\ no newline at the end of`+side+" file")})
	}
	if part := &v.parts[p]; line.Op == '+' && len(part.BelowLine) > 0 && !part.Hunks[h].Edited {
		v.addNotes(p, h, part.BelowLine[line.New]...)
	}
}

// align slides the shorter of two runs down the longer, to where their lines
// start most alike, and returns how many rows down each one begins. It runs for
// the whole document, so it cannot afford to compare words.
func align(removed, added []apply.Line) (left, right int) {
	if len(removed) > len(added) {
		right, left = align(added, removed)
		return left, right
	}
	if len(added) == len(removed) || len(added) > longestPairedRun {
		return 0, 0
	}
	best := 0
	for shift := range len(added) - len(removed) + 1 {
		alike := 0
		for i := range removed {
			a, b := strings.TrimSpace(removed[i].Text), strings.TrimSpace(added[i+shift].Text)
			for n := 0; n < min(len(a), len(b), longLine) && a[n] == b[n]; n++ {
				alike++
			}
		}
		if alike > best {
			best, left = alike, shift
		}
	}
	return left, 0
}

func runOf(lines []apply.Line, op byte) (n int) {
	for n < len(lines) && lines[n].Op == op {
		n++
	}
	return n
}

func within(start, n, count int) int {
	if n >= 0 && n < count {
		return start + n
	}
	return -1
}

// sides returns an entry's lines on the left and on the right. A missing one has no Op.
func (v *View) sides(e entry) (left, right apply.Line) {
	switch e.kind {
	case unchanged:
		left = apply.Line{Op: ' ', Old: int(e.a), New: int(e.b), Text: v.parts[e.part].Old[e.a-1]}
		if v.layout.SideBySide {
			right = left
		}
	case single, pair:
		lines := v.parts[e.part].Hunks[e.hunk].Lines
		if e.a >= 0 {
			left = lines[e.a]
		}
		if e.b >= 0 && e.kind == pair {
			right = lines[e.b]
		}
	}
	return left, right
}

func (v *View) numbers(e entry) (before, after int) {
	left, right := v.sides(e)
	return left.Old, max(left.New, right.New)
}

// text is a line as it is drawn: a carriage return stays.
func text(line apply.Line) string { return strings.TrimSuffix(line.Text, "\n") }
