package apply

import (
	"errors"
	"slices"
	"strings"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/diff"
)

// Diff returns a row's hunks, which it works out on first use.
func (s *Session) Diff(row int) (d Diff, err error) {
	err = s.withText(row, func(state *rowState) error {
		text := state.text
		if state.hunks == nil {
			state.hunks = s.rows[row].layOut(text, state.parts)
		}
		d = Diff{
			Binary: text.Binary(), TooLarge: text.TooLarge, Hunks: slices.Clone(state.hunks), ModeSelected: state.mode,
			Old: decode(text.Encoding, text.Old), New: decode(text.Encoding, text.New),
		}
		d.Added, d.Removed = diff.Count(text.Edits)
		for i, p := range state.parts {
			d.Hunks[i].Selected = p.selected
		}
		return nil
	})
	return d, err
}

func decode(encoding diff.Encoding, lines []string) []string {
	if encoding == diff.Bytes {
		return lines
	}
	decoded := make([]string, len(lines))
	for i, line := range lines {
		decoded[i] = encoding.Decode(line)
	}
	return decoded
}

// span returns the lines that p covers on each side, with its share of the context.
func (p part) span(text *delta.Text) diff.Edit {
	first, last := text.Edits[p.first], text.Edits[p.end-1]
	before, after := first.A0, len(text.Old)-last.A1
	if p.first > 0 {
		before = (first.A0 - text.Edits[p.first-1].A1) / 2
	}
	if p.end < len(text.Edits) {
		after = (text.Edits[p.end].A0 - last.A1 + 1) / 2
	}
	before, after = min(before, diff.Context), min(after, diff.Context)
	return diff.Edit{A0: first.A0 - before, A1: last.A1 + after, B0: first.B0 - before, B1: last.B1 + after}
}

func (r *Row) layOut(text *delta.Text, parts []part) []Hunk {
	hunks := make([]Hunk, len(parts))
	for i, p := range parts {
		at := p.span(text)
		before, after := text.Old[at.A0:at.A1], text.New[at.B0:at.B1]
		var edits []diff.Edit // counted from the start of the hunk
		if p.edited {
			after = text.Encoding.Lines(p.text)
			edits = diff.Compare(before, after)
		} else {
			for _, e := range text.Edits[p.first:p.end] {
				edits = append(edits, diff.Edit{A0: e.A0 - at.A0, A1: e.A1 - at.A0, B0: e.B0 - at.B0, B1: e.B1 - at.B0})
			}
		}
		added, _ := diff.Count(edits)
		lines := make([]Line, 0, len(before)+added)
		a, b := 0, 0
		for _, e := range append(edits, diff.Edit{A0: len(before), A1: len(before)}) {
			for ; a < e.A0; a, b = a+1, b+1 {
				lines = append(lines, Line{' ', at.A0 + a + 1, at.B0 + b + 1, text.Encoding.Decode(before[a])})
			}
			for ; a < e.A1; a++ {
				lines = append(lines, Line{'-', at.A0 + a + 1, 0, text.Encoding.Decode(before[a])})
			}
			for ; b < e.B1; b++ {
				lines = append(lines, Line{'+', 0, at.B0 + b + 1, text.Encoding.Decode(after[b])})
			}
		}
		hunks[i] = Hunk{
			OldStart: at.A0 + 1, OldLines: len(before), NewStart: at.B0 + 1, NewLines: len(after), Lines: lines,
			Splittable: p.end-p.first > 1 && !p.edited && r.divisible(), Edited: p.edited,
		}
	}
	return hunks
}

var errNoSuchHunk = errors.New("there is no such hunk")

// replaceHunk puts what do returns in a hunk's place.
func (s *Session) replaceHunk(row, hunk int, do func(*rowState, part) ([]part, error)) error {
	return s.withText(row, func(state *rowState) error {
		if hunk < 0 || hunk >= len(state.parts) {
			return errNoSuchHunk
		}
		replacement, err := do(state, state.parts[hunk])
		if err == nil {
			state.setParts(slices.Concat(state.parts[:hunk], replacement, state.parts[hunk+1:]))
			state.spent = false
			state.touch()
		}
		return err
	})
}

// SelectHunk takes or leaves one hunk. A deletion, a symlink and a change of
// type are all or nothing.
func (s *Session) SelectHunk(row, hunk int, on bool) error {
	if !s.rows[row].divisible() {
		s.Select(row, on)
		return nil
	}
	return s.replaceHunk(row, hunk, func(_ *rowState, p part) ([]part, error) {
		p.selected = on
		return []part{p}, nil
	})
}

// Split divides a hunk at its unchanged lines.
func (s *Session) Split(row, hunk int) error {
	return s.replaceHunk(row, hunk, func(state *rowState, p part) (pieces []part, err error) {
		if p.end-p.first == 1 || p.edited || !s.rows[row].divisible() {
			return nil, errors.New("this hunk cannot be split; edit it instead")
		}
		for i := p.first; i < p.end; i++ {
			pieces = append(pieces, part{first: i, end: i + 1, selected: p.selected})
		}
		state.hunks = nil
		return pieces, nil
	})
}

var errNotEditable = errors.New("only an added or modified text file can be edited")

func (p part) guestText(text *delta.Text) string {
	at := p.span(text)
	return strings.Join(text.New[at.B0:at.B1], "")
}

// HunkText returns the lines that a hunk would leave in the file, context
// included, for an editor. It is plain text, not a patch.
func (s *Session) HunkText(row, hunk int) (content []byte, err error) {
	if !s.rows[row].divisible() {
		return nil, errNotEditable
	}
	err = s.withText(row, func(state *rowState) error {
		if hunk < 0 || hunk >= len(state.parts) {
			return errNoSuchHunk
		}
		p := state.parts[hunk]
		if !p.edited {
			p.text = p.guestText(state.text)
		}
		content = []byte(state.text.Encoding.Decode(p.text))
		return nil
	})
	return content, err
}

// EditHunk replaces what HunkText returned, and selects the hunk.
func (s *Session) EditHunk(row, hunk int, content []byte) error {
	if !s.rows[row].divisible() {
		return errNotEditable
	}
	return s.replaceHunk(row, hunk, func(state *rowState, p part) ([]part, error) {
		text := state.text
		original := text.Encoding.Decode(p.guestText(text))
		edited := keepEnding(string(content), original, p.span(text).A1 == len(text.Old))
		p.selected, p.edited, p.text = true, edited != original, ""
		if p.edited {
			p.text = text.Encoding.Encode(edited)
		}
		state.hunks = nil
		return []part{p}, nil
	})
}

// keepEnding undoes what editors do to a last line: many add a newline to it,
// and one that is missing in mid-file would join two lines.
func keepEnding(edited, original string, atEnd bool) string {
	newline := "\n"
	if strings.Contains(original, "\r\n") {
		newline = "\r\n"
	}
	if atEnd && original != "" && !strings.HasSuffix(original, "\n") {
		return strings.TrimSuffix(edited, newline)
	}
	if !atEnd && edited != "" && !strings.HasSuffix(edited, "\n") {
		return edited + newline
	}
	return edited
}

// ResetHunk drops the user's edit of a hunk.
func (s *Session) ResetHunk(row, hunk int) error {
	return s.replaceHunk(row, hunk, func(state *rowState, p part) ([]part, error) {
		p.edited, p.text, state.hunks = false, "", nil
		return []part{p}, nil
	})
}

// compose returns the file that the selected parts make for the host, and for base.
//
// The two differ only by edited hunks. An edit that just picks among the
// guest's lines goes into base too, which leaves the other lines pending. Any
// other edit stands for the whole hunk: base takes the guest's version, so
// that no later apply offers to overwrite the user's.
func compose(text *delta.Text, parts []part) (forHost, forBase string) {
	var host, base []string
	done := 0
	for _, p := range parts {
		if !p.selected {
			continue
		}
		at, guest := p.span(text), p.guestText(text)
		forHost, forBase = guest, guest
		if p.edited {
			forHost = p.text
			before, after, edited := text.Old[at.A0:at.A1], text.New[at.B0:at.B1], text.Encoding.Lines(p.text)
			if distance(before, edited)+distance(edited, after) == distance(before, after) {
				forBase = p.text
			}
		}
		unchanged := strings.Join(text.Old[done:at.A0], "")
		host, base, done = append(host, unchanged, forHost), append(base, unchanged, forBase), at.A1
	}
	rest := strings.Join(text.Old[done:], "")
	return strings.Join(append(host, rest), ""), strings.Join(append(base, rest), "")
}

func distance(a, b []string) int {
	added, removed := diff.Count(diff.Compare(a, b))
	return added + removed
}
