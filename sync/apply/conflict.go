package apply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"bromure/sync/internal/delta"
	"bromure/sync/internal/diff"
)

// ErrMarkersRemain is returned for a resolution that still holds conflict markers.
var ErrMarkersRemain = errors.New("the conflict markers are still there; remove them to resolve the conflict")

// jobsFor makes the jobs that land the chosen part of a row, and merges them
// with the host's state. If only is set, it picks among the row's changes.
func (s *Session) jobsFor(p *planner, row int, state rowState, only map[string]bool) (jobs []*job, sides delta.Hash) {
	r := &s.rows[row]
	for _, c := range s.changesOf(row) {
		if c.Never == "" && (only == nil || only[c.Path]) {
			j := newJob(r.Path, &c)
			j.together, jobs = r.Tie, append(jobs, j)
		}
	}
	if len(jobs) == 1 && state.state(r) == Partial {
		j, accepted := jobs[0], &jobs[0].moves[0].After
		switch state.content {
		case Unselected:
			j.after, *accepted = r.Old, r.Old
		case Partial:
			forHost, forBase := compose(state.text, state.parts)
			j.after, *accepted = p.file(forHost, 0), p.file(forBase, 0)
		}
		mode := r.New.Mode
		if r.hasOwnMode() && !state.mode {
			mode = r.Old.Mode
		}
		j.after.Mode, accepted.Mode = mode, mode
	}
	for _, j := range jobs {
		p.look(j)
		p.findDatabase(j, s.set.Sides)
	}
	sides = identify(jobs)
	if state.settlement.sides != sides {
		state.settlement = settlement{}
	}
	// Two builds of one folder must not be mixed, even where their names differ.
	leftOutFolder := len(jobs) > 0 && r.Group != "" && r.LeftOut && jobs[0].path == r.Path
	ownFolder := leftOutFolder && r.Old.Type == delta.Absent && jobs[0].mine.Type != delta.Absent
	for _, j := range jobs {
		j.settlement = state.settlement
		if obstacle := s.obstacle(p, j); obstacle != "" {
			if how := j.clash(obstacle); how != Mine {
				j.held, j.status.Resolution = obstacle, Unresolved
			}
			continue
		}
		how := Theirs
		if ownFolder {
			how = j.clash("the host has its own folder, which the sandbox did not see")
		}
		if how == Theirs {
			jobs = append(jobs, p.resolveAny(j)...)
		}
	}
	if ownFolder && jobs[0].held != "" {
		return jobs[:1:1], sides
	}
	return jobs, sides
}

// obstacle says what on the host leaves no place for the job's path, whatever else is selected.
func (s *Session) obstacle(p *planner, j *job) string {
	if j.after.Type == delta.Absent || j.held != "" {
		return ""
	}
	for folder := delta.Parent(j.path); folder != ""; folder = delta.Parent(folder) {
		host := p.above(folder)
		if host.Type == delta.Folder {
			break
		}
		i, pending := s.indexOf(folder)
		baseHasFolder := !pending || s.changes[i].Old.Type == delta.Folder
		if host.Type != delta.Absent && baseHasFolder {
			return fmt.Sprintf("%s is a %s on the host, not a folder", folder, host.Type)
		}
	}
	if j.aliased && !s.names().removed[s.names().fold(j.path)] {
		return collidesWithHost
	}
	return ""
}

// examine merges a row's selected part, or all of an unselected row, with the project as it is now.
func (s *Session) examine(row int) (jobs []*job, sides delta.Hash, err error) {
	s.mu.Lock()
	state := *s.stateOf(row)
	s.mu.Unlock()
	p, err := newPlanner(s.options, s.set)
	if err != nil {
		return nil, sides, err
	}
	defer p.close()
	jobs, sides = s.jobsFor(p, row, state, nil)
	status := s.summarize(row, jobs)
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := s.stateOf(row); now.version == state.version {
		now.status, now.shown = &status, sides
	}
	return jobs, sides, nil
}

func (s *Session) summarize(row int, jobs []*job) Status {
	r := &s.rows[row]
	status := Status{Done: len(jobs) > 0 && !r.Withheld}
	for _, j := range jobs {
		if j.label == "" {
			continue
		}
		status.Done, status.Merged = status.Done && j.status.Done, status.Merged || j.status.Merged
		conflict := cmp.Or(j.status.Conflict, j.held)
		if conflict == "" && j.mine.Type == delta.Absent {
			conflict = s.names().trouble(j.path)
		}
		if conflict != "" && status.Conflict == "" {
			if j.path != r.Path {
				conflict = j.path + ": " + conflict
			}
			status.Conflict, status.Resolution, status.Markers = conflict, j.status.Resolution, j.status.Markers && r.Group == ""
		}
	}
	return status
}

// Status says how a row meets the project. It reads the host's file on first
// use, and again after the row's choice changes. Apply never relies on it.
func (s *Session) Status(row int) (Status, error) {
	if known := s.snapshot(row).status; known != nil {
		return *known, nil
	}
	jobs, _, err := s.examine(row)
	return s.summarize(row, jobs), err
}

// Resolve settles a row's conflict, as Status last showed it, and selects the
// row if none of it is. The resolution lapses if the host's file changes again.
func (s *Session) Resolve(row int, how Resolution) error {
	status, err := s.Status(row)
	switch {
	case err != nil:
		return err
	case how >= Edited:
		return errors.New("an edited resolution needs its text")
	case status.Conflict == "" && how != Unresolved:
		return errors.New("this change has no conflict")
	}
	s.setResolution(row, settlement{how: how, sides: s.snapshot(row).shown})
	return nil
}

func (s *Session) setResolution(row int, settled settlement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range s.Tied(row) {
		// A database's files have one conflict between them. Any other row's sides differ.
		state := s.stateOf(other)
		if other != row && (state.settlement.how == Unresolved || state.settlement.sides == settled.sides) {
			state.settlement = settled
			state.touch()
		}
		if other != row && settled.how != Unresolved {
			state.selectAll(true)
		}
	}
	state := s.stateOf(row)
	if settled.how != Unresolved && state.state(&s.rows[row]) == Unselected {
		// The status was of the guest's version, whatever edits the hunks had.
		parts := slices.Clone(state.parts)
		for i := range parts {
			parts[i].edited, parts[i].text = false, ""
		}
		state.parts, state.hunks = parts, nil
		state.selectAll(true)
	}
	state.settlement = settled
	state.touch()
}

// Markers returns the merged file for an editor, with each clash between
// conflict markers; or the user's own text, if they have resolved it so.
func (s *Session) Markers(row int) ([]byte, error) {
	jobs, sides, err := s.examine(row)
	if err != nil {
		return nil, err
	}
	if len(jobs) != 1 || jobs[0].texts == nil {
		return nil, errors.New("this change has no conflict between lines; choose mine or theirs")
	}
	s.mu.Lock()
	s.stateOf(row).marked = sides
	s.mu.Unlock()
	if jobs[0].settlement.how == Edited {
		return []byte(jobs[0].settlement.text), nil
	}
	t := jobs[0].texts
	merged, _ := diff.Merge(decode(t.encoding, t.base), decode(t.encoding, t.mine), decode(t.encoding, t.theirs), diff.Markers)
	return []byte(merged), nil
}

// ResolveWith settles a row's conflict with the edited text of Markers. If the
// host's file has changed since Markers read it, the conflict stands.
func (s *Session) ResolveWith(row int, text []byte) error {
	if strings.Contains(string(text), diff.MarkerMine) || strings.Contains(string(text), diff.MarkerTheirs) {
		return ErrMarkersRemain
	}
	jobs, sides, err := s.examine(row)
	if err != nil {
		return err
	}
	if len(jobs) != 1 || jobs[0].texts == nil || sides != s.snapshot(row).marked {
		return errors.New("the file changed on the host while you were editing; resolve the conflict again")
	}
	s.setResolution(row, settlement{Edited, sides, string(text)})
	return nil
}
