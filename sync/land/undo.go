package land

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"bromure/sync/apply"
	"bromure/sync/history"
)

// An UndoRequest says whose latest landing to take back.
type UndoRequest struct {
	// Among are the sandboxes to choose from, and Others the rest of their project's.
	Among, Others []Work
	// Force is as in [apply.UndoRequest]. It also leaves a fast-forward that cannot be taken back, and goes on to its files.
	Force bool
}

// Undone says what an undo did.
type Undone struct {
	apply.Result
	Sandbox string
	Moved   []history.Branch
}

// A landing is one apply, or with no ID one fast-forward.
type landing struct {
	apply.Applied
	source Source
}

func landings(works []Work) (all []landing, err error) {
	for _, work := range works {
		for _, source := range work {
			standing, err := apply.Standing(source.Changes)
			if err != nil {
				return nil, err
			}
			for _, applied := range standing {
				all = append(all, landing{applied, source})
			}
		}
		if commits := work[0].History; commits != nil && !commits.LastFastForward().IsZero() {
			all = append(all, landing{apply.Applied{Time: commits.LastFastForward()}, work[0]})
		}
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b landing) int { return b.Time.Compare(a.Time) })
	return all, nil
}

// Undo takes back the latest apply, after any fast-forward that followed it.
// What an earlier undo had to leave is tried again, and passed over if it still
// cannot be taken back. With nothing to undo, the error is [apply.ErrNothingToUndo].
func Undo(ctx context.Context, request UndoRequest) (undone Undone, err error) {
	all, err := landings(request.Among)
	if err != nil {
		return undone, err
	}
	if len(all) == 0 {
		return undone, apply.ErrNothingToUndo
	}
	for len(all) > 0 {
		latest := all[0]
		all, undone.Sandbox = all[1:], latest.source.Name
		// The branch goes back first, or the files would no longer match its commit.
		if latest.ID == "" {
			if err := undone.takeBackBranch(ctx, latest.source.History, request.Force); err != nil {
				return undone, err
			}
			all = slices.DeleteFunc(all, func(l landing) bool { return l.source.History != latest.source.History })
			continue
		}
		result, err := apply.Undo(ctx, latest.source.Changes, apply.UndoRequest{ID: latest.ID, Force: request.Force, Others: request.besides(latest.source)})
		if errors.Is(err, apply.ErrNothingToUndo) && len(all) > 0 {
			continue // it was the end of an interrupted undo
		}
		stuck := latest.Tried && len(result.Applied) == 0 && len(result.HeldBack) > 0
		more := err == nil && len(all) > 0
		if stuck && more {
			undone.Result = undone.With(apply.Result{Skipped: result.HeldBack, Notices: result.Notices})
			continue
		}
		undone.Result = undone.With(result)
		// One apply makes a landing for each of the sandbox's sources.
		if sameApply := more && all[0].Time.Equal(latest.Time); !sameApply {
			return undone, err
		}
	}
	return undone, nil
}

func (u *Undone) takeBackBranch(ctx context.Context, commits *history.History, force bool) (err error) {
	if u.Moved, err = commits.UndoFastForward(ctx); err == nil {
		return nil
	}
	if !force {
		return fmt.Errorf("%w; no file was changed, but `bromure undo --force` takes the files back and leaves the commits", err)
	}
	u.Notices = append(u.Notices, "the commits stay on your branch")
	return commits.KeepFastForward(ctx)
}

// besides returns the stores of every source but one.
func (r UndoRequest) besides(source Source) (others []apply.Other) {
	for _, work := range slices.Concat(r.Among, r.Others) {
		for _, other := range work {
			if other.Changes.Store.Dir() != source.Changes.Store.Dir() {
				others = append(others, apply.Other{Sandbox: other.Name, Options: other.Changes})
			}
		}
	}
	return others
}
