package apply

import (
	"errors"
	"slices"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/diff"
)

// choice is what the user wants of one row. It is copied freely, so parts is
// replaced and never written to.
type choice struct {
	content    State
	mode       bool
	parts      []part // once the text is loaded
	settlement settlement
	spent      bool // the review that made it went on to apply
}

// part is one hunk: the text's edits from first up to end.
type part struct {
	first, end int
	selected   bool
	edited     bool
	text       string // the user's version of the hunk's new side, context included
}

// settlement is a resolution, with the two sides that it was made for.
type settlement struct {
	how   Resolution
	sides delta.Hash
	text  string
}

func whole(on bool) choice {
	if on {
		return choice{content: Selected, mode: true}
	}
	return choice{}
}

func divide(edits []diff.Edit, selected bool) (parts []part) {
	first := 0
	for _, group := range diff.Group(edits) {
		parts = append(parts, part{first: first, end: first + len(group), selected: selected})
		first += len(group)
	}
	return parts
}

// setParts replaces the parts and works out how much they select.
func (c *choice) setParts(parts []part) {
	c.parts = parts
	some := slices.ContainsFunc(parts, func(p part) bool { return p.selected })
	all := !slices.ContainsFunc(parts, func(p part) bool { return !p.selected || p.edited })
	switch {
	case len(parts) == 0:
	case all:
		c.content = Selected
	case some:
		c.content = Partial
	default:
		c.content = Unselected
	}
}

// hasOwnMode reports a change of mode that can be chosen apart from the content.
func (r *Row) hasOwnMode() bool {
	return r.Tie == "" && r.Old.Type == delta.File && r.New.Type == delta.File && r.Old.Mode != r.New.Mode && r.Old.Hash != r.New.Hash
}

// divisible reports a row that can be taken in part.
func (r *Row) divisible() bool {
	return r.Tie == "" && r.New.Type == delta.File && (r.Old.Type == delta.File || r.Old.Type == delta.Absent)
}

func (c *choice) state(row *Row) State {
	if row.hasOwnMode() && c.mode != (c.content == Selected) {
		return Partial
	}
	return c.content
}

func (r *rowState) touch() { r.version, r.status = r.version+1, nil }

func (r *rowState) selectAll(on bool) {
	parts := slices.Clone(r.parts)
	for i := range parts {
		parts[i].selected = on
	}
	// The status of an unselected row is that of all of it, so it outlives a toggle.
	if r.content == Partial || r.mode != (r.content == Selected) || slices.ContainsFunc(parts, func(p part) bool { return p.edited }) {
		r.touch()
	}
	r.content, r.mode = whole(on).content, on
	r.setParts(parts)
}

// State says how much of a row is selected. It reads nothing.
func (s *Session) State(row int) State {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.peekState(row)
	return state.state(&s.rows[row])
}

// Select takes or leaves all of a row, and of those tied to it, in memory. Edited
// hunks keep their edits. A row that is never applied cannot be selected.
func (s *Session) Select(row int, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, row := range s.Tied(row) {
		if s.state[row] == nil && on == s.rows[row].startsSelected() {
			continue
		}
		state := s.stateOf(row)
		state.selectAll(on && s.rows[row].Never == "")
		state.spent = false
	}
}

// SelectMode takes or leaves a row's change of mode, apart from its content.
func (s *Session) SelectMode(row int, on bool) error {
	r := &s.rows[row]
	if r.Old.Type != r.New.Type || r.Old.Mode == r.New.Mode {
		return errors.New("this change has no mode to choose")
	}
	if !r.hasOwnMode() || r.Never != "" {
		s.Select(row, on)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.stateOf(row)
	state.mode, state.spent = on, false
	state.touch()
	return nil
}
