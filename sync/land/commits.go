package land

import (
	"context"
	"slices"

	"bromure/detect/risk"
	"bromure/sync/history"
)

// Concerns lists what the pending commits hold that is guarded, or not accepted
// as the agent left it. The user must confirm these before the commits land.
func (v *View) Concerns() []history.Concern {
	return v.source.History.Concerns(risk.NewClassifier(v.source.Changes.Project), v.session.Unaccepted())
}

// CheckCommits fails if a pending commit or tag was not shown. Import and FastForward
// call it, and a front end may do so sooner, to spare the user a question.
func (v *View) CheckCommits() error {
	shown, err := v.lastShown()
	if shown == nil {
		return err
	}
	for _, commit := range v.source.History.Commits() {
		if commit.Pending && !slices.Contains(shown.Commits, commit.ID) {
			return &UnseenError{Sandbox: v.source.Name, Commit: commit.ID}
		}
	}
	for _, tag := range v.source.History.Tags() {
		if tag.Pending && !slices.Contains(shown.Commits, tag.Key()) {
			return &UnseenError{Sandbox: v.source.Name, Tag: tag.Name}
		}
	}
	return nil
}

// Import puts the commits on a new branch. See [history.History.Import].
func (v *View) Import(ctx context.Context, branch string) (made []history.Branch, notices []string, err error) {
	if err := v.CheckCommits(); err != nil {
		return nil, nil, err
	}
	return v.source.History.Import(ctx, branch)
}

// ImportTags brings the tags alone. See [history.History.ImportTags].
func (v *View) ImportTags(ctx context.Context) (made []history.Branch, notices []string, err error) {
	if err := v.CheckCommits(); err != nil {
		return nil, nil, err
	}
	return v.source.History.ImportTags(ctx)
}

// FastForward puts the commits on the current branch. See [history.History.FastForward].
func (v *View) FastForward(ctx context.Context) (moved []history.Branch, notices []string, err error) {
	if err := v.CheckCommits(); err != nil {
		return nil, nil, err
	}
	return v.source.History.FastForward(ctx)
}
