package review

import (
	"context"
	"slices"

	"bromure/sync/land"
)

// RunEach reviews a sandbox's sources one at a time: the project's changes, and
// those of each worktree that the agent made. After an apply it goes on to the next.
func RunEach(ctx context.Context, work land.Work, options Options) (total Outcome, err error) {
	left := slices.DeleteFunc(slices.Clone(work), func(source land.Source) bool { return !source.Pending() })
	if len(left) == 0 {
		left = work[:1]
	} else if left[0].Worktree != "" {
		// The commits are shown beside a worktree's changes too.
		if err := showEmpty(ctx, work[0]); err != nil {
			return total, err
		}
	}
	for len(left) > 0 {
		options.Source, options.others = left[0], len(left)-1
		outcome, err := Run(ctx, options)
		total = total.with(outcome)
		switch {
		case err != nil || outcome.Feedback != "":
			return total, err
		case outcome.switched:
			left = append(left[1:], left[0])
		case len(outcome.Applied) > 0:
			left = left[1:]
		default:
			return total, nil
		}
	}
	return total, nil
}

func showEmpty(ctx context.Context, source land.Source) error {
	view, err := land.Open(ctx, source)
	if err != nil {
		return err
	}
	defer view.Close()
	if len(view.Session().Rows()) > 0 {
		return nil
	}
	return view.Show()
}

func (o Outcome) with(next Outcome) Outcome {
	return Outcome{
		Result: o.With(next.Result), Imported: append(o.Imported, next.Imported...), Moved: append(o.Moved, next.Moved...),
		Allowed: append(o.Allowed, next.Allowed...), Pending: next.Pending, Feedback: next.Feedback,
	}
}
