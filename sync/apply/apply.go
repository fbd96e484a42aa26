package apply

import (
	"context"
	"fmt"
	"slices"

	"bromure/sync/internal/delta"
)

// planFor merges a selection with the project. accepted is base as it is now.
func (s *Session) planFor(ctx context.Context, p *planner, sel selection, accepted []delta.Entry) (*plan, Result, error) {
	passed := Result{HeldBack: sel.heldBack, Skipped: sel.skipped, Notices: sel.notices}
	tasks := make([]*task, 0, len(sel.requests))
	for n, r := range sel.requests {
		if ctx.Err() != nil {
			return nil, Result{}, context.Cause(ctx)
		}
		s.options.progress("Comparing with the project", int64(n), int64(len(sel.requests)))
		if row := &s.rows[r.row]; row.Withheld {
			passed.HeldBack = append(passed.HeldBack, Skip{row.Path, "its content is still in the sandbox; name it in bromure apply to fetch it"})
			continue
		}
		for _, member := range s.members[r.row] {
			if member.Never != "" {
				passed.Skipped = append(passed.Skipped, Skip{member.Path, member.Never})
			}
		}
		jobs, _ := s.jobsFor(p, r.row, r.chosen(), r.only)
		for _, j := range jobs {
			tasks = append(tasks, j.planned())
		}
	}
	tasks, staying := s.withFolders(p, tasks)
	for _, t := range tasks {
		if movedSince(accepted, t.moves) {
			t.held = "it was applied or undone by another command meanwhile; review it again"
		}
	}
	return p.arrange(tasks, staying), passed, nil
}

// movedSince reports whether base is no longer where the moves start.
func movedSince(accepted []delta.Entry, moves []delta.Step) bool {
	return slices.ContainsFunc(moves, func(move delta.Step) bool {
		entry, ok := delta.Find(accepted, move.Path)
		return ok && entry.Node != move.Before
	})
}

// withFolders adds the pending folders that the tasks imply. It also returns
// the folders in which base keeps something that no task moves.
func (s *Session) withFolders(p *planner, tasks []*task) ([]*task, map[string]bool) {
	moved, above, staying := make([]bool, len(s.changes)), map[string]bool{}, map[string]bool{}
	for _, t := range tasks {
		for _, move := range t.moves {
			if i, ok := s.indexOf(move.Path); ok {
				moved[i] = true
			}
			markAbove(above, move.Path)
		}
	}
	s.holdPartsOfWholes(tasks, moved)
	for i := range s.changes {
		c := &s.changes[i]
		if moved[i] {
			continue
		}
		makes := c.Old.Type != delta.Folder && c.New.Type == delta.Folder
		comesOrGoes := makes || c.New.Type == delta.Absent
		if !above[c.Path] || !comesOrGoes {
			if c.Old.Type != delta.Absent {
				markAbove(staying, c.Path)
			}
			continue
		}
		folder := newJob("", c)
		folder.implied = makes
		if makes && c.Old.Type != delta.Absent {
			folder.held = fmt.Sprintf("it needs the change that makes %s a folder", c.Path)
		}
		p.look(folder)
		p.resolve(folder)
		if folder.status.Conflict != "" {
			folder.held = fmt.Sprintf("conflict: %s is a %s on the host", c.Path, folder.mine.Type)
			if !makes {
				folder.held = "" // the folder is gone, as the guest wanted
			}
		}
		tasks = append(tasks, folder.planned())
	}
	return tasks, staying
}

// holdPartsOfWholes holds back each task that belongs with a change which no task lands.
func (s *Session) holdPartsOfWholes(tasks []*task, moved []bool) {
	for _, t := range tasks {
		if t.together == "" || t.held != "" {
			continue
		}
		paths := delta.DatabaseFiles(t.together)
		if tied := s.tied[t.together]; tied != nil {
			paths = nil
			for _, row := range tied {
				paths = append(paths, s.rows[row].Path)
			}
		}
		for _, path := range paths {
			if i, pending := s.indexOf(path); pending && !moved[i] && s.changes[i].Never == "" {
				t.held = fmt.Sprintf("it belongs with %s, which is not being applied", path)
			}
		}
	}
}

// With adds another result to r.
func (r Result) With(other Result) Result {
	if r.Applied == nil {
		r.Applied = other.Applied // to save memory
	} else {
		r.Applied = append(r.Applied, other.Applied...)
	}
	r.Merged = append(r.Merged, other.Merged...)
	r.HeldBack, r.Skipped = append(r.HeldBack, other.HeldBack...), append(r.Skipped, other.Skipped...)
	for _, notice := range other.Notices {
		if !slices.Contains(r.Notices, notice) {
			r.Notices = append(r.Notices, notice)
		}
	}
	slices.SortStableFunc(r.HeldBack, func(a, b Skip) int { return delta.ComparePaths(a.Path, b.Path) })
	return r
}

// Preview says what Apply would do now. It writes nothing.
func (s *Session) Preview() (Result, error) {
	p, err := newPlanner(s.options, s.set)
	if err != nil {
		return Result{}, err
	}
	defer p.close()
	pl, passed, err := s.planFor(context.Background(), p, s.chosen(), nil)
	if err != nil {
		return Result{}, err
	}
	return resultOf(pl.tasks, pl.notices).With(passed), nil
}

// Apply lands what is selected, merged with the project as it is now, and
// saves the choices about the rest. After an error the project is unchanged,
// or the error says that the next command will finish. To see what remains,
// close the session and open another.
func (s *Session) Apply(ctx context.Context) (Result, error) {
	if err := s.Save(); err != nil {
		return Result{}, fmt.Errorf("nothing was applied: %w", err)
	}
	result, moved, err := s.land(ctx, s.chosen())
	if err == nil {
		s.mu.Lock()
		for _, state := range s.state {
			state.spent = true
		}
		s.mu.Unlock()
		s.saveRest(&result, moved)
	}
	return result, err
}

func (s *Session) saveRest(result *Result, moved []delta.Entry) {
	if err := s.save(moved); err != nil {
		result.Notices = append(result.Notices, "the choices about the remaining changes were not saved: "+plain(err))
	}
}

// ApplyPaths is the apply command. It lands what is pending at or below the
// paths, which are relative to the project's root; none means everything.
// Guarded paths and ignored output land only if they are named, and so does
// what was left out in a review that ended without an apply. Saved edits and
// resolutions count.
func (s *Session) ApplyPaths(ctx context.Context, paths []string) (Result, error) {
	sel, err := s.named(paths)
	if err != nil {
		return Result{}, err
	}
	result, moved, err := s.land(ctx, sel)
	if err == nil && s.restored {
		s.saveRest(&result, moved)
	}
	return result, err
}

// land applies a selection, and returns where base moved.
func (s *Session) land(ctx context.Context, sel selection) (result Result, moved []delta.Entry, err error) {
	if len(sel.requests) == 0 {
		return Result{HeldBack: sel.heldBack, Skipped: sel.skipped}, nil, nil
	}
	result, err = s.options.exclusively(ctx, func(p *project) (landed Result, err error) {
		landed, moved, err = s.landIn(ctx, p, sel)
		return landed, err
	})
	return result, moved, err
}

func (s *Session) landIn(ctx context.Context, project *project, sel selection) (Result, []delta.Entry, error) {
	accepted, _, err := s.options.store().Accepted()
	if err != nil {
		return Result{}, nil, err
	}
	p, err := newPlanner(s.options, s.set)
	if err != nil {
		return Result{}, nil, err
	}
	defer p.close()
	pl, passed, err := s.planFor(ctx, p, sel, accepted)
	if err != nil {
		return Result{}, nil, err
	}
	t := project.newTransaction(pl, "")
	if err := t.run(ctx, pl); err != nil {
		return Result{}, nil, err
	}
	passed.Notices = slices.Concat(passed.Notices, pl.notices, s.set.Notices())
	return resultOf(t.tasks, t.notices).With(passed), t.entries, nil
}
