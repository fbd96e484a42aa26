package apply

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"bromure/detect/risk"
	"bromure/sync/internal/delta"
)

// request is what to take of one row.
type request struct {
	row int
	// state is nil for all of a row that nobody has touched.
	state *rowState
	// only, unless nil, picks among the row's changes by path.
	only map[string]bool
}

func (r request) chosen() rowState {
	if r.state == nil {
		return rowState{choice: whole(true)}
	}
	return *r.state
}

func newRequest(row int, state rowState, only map[string]bool) request {
	if state.content == Selected && state.mode && state.text == nil && state.settlement.how == Unresolved {
		return request{row: row, only: only}
	}
	return request{row, new(state), only}
}

// mostRetaken bounds the notices of changes that were rejected before.
const mostRetaken = 20

// selection is the rows to apply, and what was passed over in choosing them.
type selection struct {
	requests          []request
	heldBack, skipped []Skip
	notices           []string
}

// chosen is what the user has selected.
func (s *Session) chosen() (sel selection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.rows {
		if state := s.peekState(i); state.state(&s.rows[i]) != Unselected {
			sel.requests = append(sel.requests, newRequest(i, state, nil))
		}
	}
	return sel
}

// named is all that lies at or below the paths, but for the guarded paths and
// ignored output that none of them names. A row brings those tied to it.
func (s *Session) named(paths []string) (sel selection, err error) {
	names, err := s.readNames(paths)
	if err != nil {
		return sel, err
	}
	for i := range s.rows {
		r := &s.rows[i]
		covered, inside := s.anyPathOf(i, names.cover), r.Ignored && s.anyPathOf(i, names.reaches)
		switch {
		case !covered && !inside:
		case r.Never != "" && names.exact[r.Path]:
			sel.heldBack = append(sel.heldBack, Skip{r.Path, r.Never})
		case r.Never != "":
			sel.skipped = append(sel.skipped, Skip{r.Path, r.Never})
		case r.Ignored && !inside:
			sel.skipped = append(sel.skipped, Skip{r.Path, "ignored output; name it to apply it"})
		default:
			s.addNamed(&sel, i, names)
		}
	}
	return sel, nil
}

// anyPathOf asks about both ends of a rename, and about the rows that are tied to row.
func (s *Session) anyPathOf(row int, test func(path string) bool) bool {
	return slices.ContainsFunc(s.Tied(row), func(row int) bool {
		r := &s.rows[row]
		return test(r.Path) || r.From != "" && test(r.From)
	})
}

func (s *Session) addNamed(sel *selection, row int, names namedPaths) {
	r, changes, taken := &s.rows[row], s.changesOf(row), map[string]bool{}
	for _, c := range changes {
		covered := names.cover(c.Path) || names.cover(cmp.Or(delta.DatabaseOf(c.Path), c.Path))
		if r.Group != "" && !r.Withheld && !covered {
			continue
		}
		if reason := s.unnamedGuard(c, names); reason != "" {
			sel.heldBack = append(sel.heldBack, Skip{c.Path, reason + "; name it to apply it"})
		} else {
			taken[c.Path] = true
		}
	}
	state, isNamed := s.snapshot(row), s.anyPathOf(row, names.names)
	all := state
	all.selectAll(true)
	leftOut := state.state(r) != all.state(r)
	retaken := state.spent && r.startsSelected() && !isNamed && leftOut
	if retaken && len(sel.notices) < mostRetaken {
		sel.notices = append(sel.notices, fmt.Sprintf("taking %q, which an earlier review left out", r.Path))
	}
	if state.spent || !r.startsSelected() || isNamed {
		state = all
	} else if leftOut || !slices.Equal(state.parts, all.parts) {
		sel.skipped = append(sel.skipped, Skip{r.Path, "all or part of it was left out in the review; name it to apply it"})
	}
	switch {
	case len(taken) == 0 || state.state(r) == Unselected:
	case len(taken) == len(changes):
		sel.requests = append(sel.requests, newRequest(row, state, nil))
	default:
		sel.requests = append(sel.requests, newRequest(row, state, taken))
	}
}

// namedPaths is the paths on a command line.
type namedPaths struct {
	exact   map[string]bool
	reach   map[string]bool // those, and the folders above them
	guarded map[string]bool // those that are guarded themselves, and so name all that they hold
}

func within(folders map[string]bool, path string) bool {
	return folders[""] || delta.AtOrAbove(path, func(path string) bool { return folders[path] })
}

func (n namedPaths) cover(path string) bool   { return within(n.exact, path) }
func (n namedPaths) names(path string) bool   { return n.exact[path] }
func (n namedPaths) reaches(path string) bool { return n.reach[path] }

// NoChangeAt is the error for a path that was named in vain.
func NoChangeAt(path string) error {
	return fmt.Errorf("no change is pending at %q; see bromure diff --stat", path)
}

// Has reports whether a change is pending at or below a path, as [Session.ApplyPaths] takes it.
func (s *Session) Has(given string) bool {
	name := path.Clean(given)
	return name == "." || slices.ContainsFunc(s.changes, func(c delta.Change) bool {
		return delta.Within(c.Path, name) || c.Withheld && delta.Within(name, c.Path)
	})
}

func (s *Session) readNames(paths []string) (namedPaths, error) {
	names := namedPaths{map[string]bool{"": len(paths) == 0}, map[string]bool{}, map[string]bool{}}
	for _, given := range paths {
		name := path.Clean(given)
		if name == "." {
			names.exact[""] = true
			continue
		}
		if !s.Has(name) {
			return names, NoChangeAt(given)
		}
		names.exact[name], names.reach[name] = true, true
		markAbove(names.reach, name)
		names.guarded[name] = s.guarded[name] != "" || s.risk.Classify([]risk.Change{{Path: name}})[0].Level == risk.Guarded
	}
	return names, nil
}

// unnamedGuard returns the reason why c is guarded, unless it is named.
func (s *Session) unnamedGuard(c delta.Change, names namedPaths) string {
	if reason := s.guarded[c.Path]; reason != "" && !within(names.guarded, c.Path) {
		return reason
	}
	if reason := s.guarded[c.From]; reason != "" && !within(names.guarded, c.From) && !names.exact[c.Path] {
		return reason
	}
	return ""
}

// Withheld lists the selected rows whose content is still in the sandbox, or
// given paths, the rows that those name. To apply them: Save, fetch them with
// the store's Fetch, and Open again.
func (s *Session) Withheld(paths ...string) (withheld []string) {
	sel := s.chosen()
	if len(paths) > 0 {
		sel, _ = s.named(paths) // a wrong path is for ApplyPaths to report
	}
	for _, r := range sel.requests {
		if s.rows[r.row].Withheld {
			withheld = append(withheld, s.rows[r.row].Path)
		}
	}
	return withheld
}
