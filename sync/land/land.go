// Package land brings a sandbox's work home, and owns one promise: what lands
// is what was shown. Every front end goes through it, for files and commits alike.
//
// A front end opens a [View], calls [View.Show] when it puts that before the
// user, and then applies or imports. If a later export has changed what would
// land, nothing does, and the error is an [UnseenError].
package land

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"bromure/sync/apply"
	"bromure/sync/change"
	"bromure/sync/history"
)

// Progress reports how far a step has come. A zero total is unknown.
type Progress = func(step string, done, total int64)

// A Source is one set of a sandbox's changes, its commits, and the project that it belongs in.
type Source struct {
	// Name is what messages call the sandbox.
	Name string
	// Worktree names the agent's worktree that the changes are of. It is empty for those of the project.
	Worktree string
	// Head is the commit that a worktree's changes are against.
	Head    string
	Changes apply.Options
	History *history.History
	// ShownFile keeps what was last shown, for a later command to keep to.
	// Without it, only the View itself remembers.
	ShownFile string
	// SiblingShown says that another source of the sandbox has been shown, so that nothing of this one lands unseen.
	SiblingShown bool
	// Fetch exports the sandbox again, with the content of these withheld paths.
	Fetch func(ctx context.Context, paths []string, progress Progress) error
}

// A View is a source's pending work at one moment. It is for one goroutine at a time.
type View struct {
	source  Source
	session *apply.Session
	// shown is nil until this view is shown, and then overrides the ShownFile.
	shown *change.Shown
}

// Open reads what is pending. The caller must close the view.
func Open(ctx context.Context, source Source) (*View, error) {
	session, err := apply.Open(ctx, source.Changes)
	if err != nil {
		return nil, err
	}
	return &View{source: source, session: session}, nil
}

// Session lists the rows and takes the user's choices. A fetch or a Reopen
// replaces it. It is nil once the view is closed, or a Reopen has failed.
func (v *View) Session() *apply.Session { return v.session }

// Notices are the session's, and say so if a worktree's edits need its commits first.
func (v *View) Notices() []string {
	notices := v.session.Notices()
	if v.source.Head == "" || len(v.session.Rows()) == 0 {
		return notices
	}
	if slices.ContainsFunc(v.source.History.Commits(), func(c history.Commit) bool { return c.ID == v.source.Head && c.Pending }) {
		notices = append(notices, fmt.Sprintf("the edits in the worktree %q follow commits that you do not have, and may conflict until you do; "+
			"run `bromure apply --branch NAME --yes`, merge that branch, and apply again", v.source.Worktree))
	}
	return notices
}

// Close does not save the choices.
func (v *View) Close() error {
	if v.session == nil {
		return nil
	}
	session := v.session
	v.session = nil
	return session.Close()
}

// Reopen reads what is pending again, even if the work that made that necessary was cancelled.
func (v *View) Reopen(ctx context.Context) error {
	closeErr := v.Close()
	session, err := apply.Open(context.WithoutCancel(ctx), v.source.Changes)
	v.session = session
	return errors.Join(closeErr, err)
}

// Fetch brings withheld content in. That is a new export of everything, which has not been shown.
func (v *View) Fetch(ctx context.Context, paths []string) error {
	if v.source.Fetch == nil {
		return fmt.Errorf("%s is still in the sandbox, and cannot be fetched from here", paths[0])
	}
	if err := v.session.Save(); err != nil {
		return err
	}
	if err := v.source.Fetch(ctx, paths, v.source.Changes.Progress); err != nil {
		return err
	}
	return v.Reopen(ctx)
}
