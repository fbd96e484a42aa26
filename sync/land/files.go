package land

import (
	"context"
	"slices"

	"bromure/sync/apply"
)

// A Request says which files to land. The zero Request is for all that lands by default.
type Request struct {
	// Paths are relative to the project. See [apply.Session.ApplyPaths].
	Paths []string
	// Selected asks for what the session's choices select, as the review does.
	Selected bool
}

// Apply lands the files, after fetching any that are still in the sandbox.
// Call Reopen to see what remains.
func (v *View) Apply(ctx context.Context, request Request) (apply.Result, error) {
	if err := v.fetchFor(ctx, request); err != nil {
		return apply.Result{}, err
	}
	if err := v.checkFiles(request); err != nil {
		return apply.Result{}, err
	}
	if request.Selected {
		return v.session.Apply(ctx)
	}
	return v.session.ApplyPaths(ctx, request.Paths)
}

func (v *View) fetchFor(ctx context.Context, request Request) error {
	withheld := v.session.Withheld(request.Paths...)
	if len(withheld) == 0 {
		return nil
	}
	if err := v.Fetch(ctx, withheld); err != nil {
		return err
	}
	if !request.Selected {
		return nil
	}
	// A folder loses its selection if it turns out to hold a guarded path.
	for i, row := range v.session.Rows() {
		if v.session.State(i) == apply.Unselected && slices.Contains(withheld, row.Path) {
			return &UnseenError{Sandbox: v.source.Name, Paths: []string{row.Path}}
		}
	}
	return nil
}

func (v *View) checkFiles(request Request) error {
	shown, err := v.lastShown()
	if shown == nil {
		return err
	}
	if unseen := v.session.Unseen(*shown, request.Paths, request.Selected); len(unseen) > 0 {
		return &UnseenError{Sandbox: v.source.Name, Paths: unseen}
	}
	return nil
}
