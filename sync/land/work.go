package land

import (
	"context"
	"fmt"
	"slices"
	"time"

	"bromure/sync/apply"
)

// Work is all of one sandbox's sources: the project's first, then those of the agent's worktrees.
type Work []Source

// Pending reports whether the source has a row to show. In doubt it says so.
func (s Source) Pending() bool {
	count, err := s.Changes.Store.Count()
	return err != nil || count.Work+count.Ignored+count.Never > 0
}

// Only keeps the sources of one worktree. With no name it keeps all.
func (w Work) Only(worktree string) (Work, error) {
	if worktree == "" {
		return w, nil
	}
	only := slices.DeleteFunc(slices.Clone(w), func(s Source) bool { return s.Worktree != worktree })
	if len(only) == 0 {
		return nil, fmt.Errorf("sandbox %s has no worktree %q; `bromure diff --stat` lists those with changes", w[0].Name, worktree)
	}
	return only, nil
}

// Apply lands what is pending at or below the paths, source by source. None
// lands unless all that is asked for was shown.
func (w Work) Apply(ctx context.Context, paths []string) (total apply.Result, err error) {
	var views []*View
	now := time.Now()
	for _, source := range w {
		source.Changes.Moment = now
		view, err := Open(ctx, source)
		if err != nil {
			return total, err
		}
		defer view.Close()
		views, total.Notices = append(views, view), append(total.Notices, view.Notices()...)
	}
	requests, err := divide(views, paths)
	if err != nil {
		return total, err
	}
	for view, request := range requests {
		if err := view.checkFiles(request); err != nil {
			return total, err
		}
	}
	for _, view := range views {
		request, asked := requests[view]
		if !asked {
			continue
		}
		result, err := view.Apply(ctx, request)
		total = total.With(result)
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// divide gives each view those of the paths at which it has a change.
func divide(views []*View, paths []string) (map[*View]Request, error) {
	requests := map[*View]Request{}
	for _, path := range paths {
		if !slices.ContainsFunc(views, func(v *View) bool { return v.session.Has(path) }) {
			return nil, apply.NoChangeAt(path)
		}
	}
	for _, view := range views {
		own := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !view.session.Has(path) })
		if len(paths) == 0 || len(own) > 0 {
			requests[view] = Request{Paths: own}
		}
	}
	return requests, nil
}
