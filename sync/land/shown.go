package land

import (
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"

	"bromure/sync/change"
)

// An UnseenError refuses work that has changed since the user looked at it.
type UnseenError struct {
	Sandbox string
	// It names paths, a commit or a tag.
	Paths       []string
	Commit, Tag string
}

func (e *UnseenError) Error() string {
	if e.Commit != "" {
		return fmt.Sprintf("nothing was imported, because sandbox %s has made commit %.8s since you last looked", e.Sandbox, e.Commit)
	}
	if e.Tag != "" {
		return fmt.Sprintf("nothing was imported, because sandbox %s has made the tag %s since you last looked", e.Sandbox, e.Tag)
	}
	what := e.Paths[0]
	if others := len(e.Paths) - 1; others > 0 {
		what += " and " + english.Plural(others, "other", "")
	}
	return fmt.Sprintf("nothing was applied, because sandbox %s has changed %s since you last looked", e.Sandbox, what)
}

// Show records that the view is before the user. After an error the view still
// keeps to that, but a later command cannot.
func (v *View) Show() error {
	shown := v.source.withCommits(v.session.Shown())
	v.shown = &shown
	return v.source.save(shown)
}

// Show records an export that was put before the user without a View, as a patch is.
func (s Source) Show(files change.Shown) error { return s.save(s.withCommits(files)) }

// WasShown reports whether anything has been shown since the sandbox's command started.
func (s Source) WasShown() bool {
	_, err := os.Stat(s.ShownFile)
	return err == nil || s.SiblingShown
}

func (s Source) withCommits(shown change.Shown) change.Shown {
	if s.History != nil {
		for _, commit := range s.History.Commits() {
			shown.Commits = append(shown.Commits, commit.ID)
		}
		for _, tag := range s.History.Tags() {
			shown.Commits = append(shown.Commits, tag.Key())
		}
	}
	return shown
}

func (s Source) save(shown change.Shown) error {
	if s.ShownFile == "" {
		return nil
	}
	if err := shown.Save(s.ShownFile); err != nil {
		return fmt.Errorf("`bromure apply` will not know what was shown here, so apply from the review: %w", err)
	}
	return nil
}

// lastShown is nil if nothing was shown. Then the user has asked for whatever is pending.
func (v *View) lastShown() (*change.Shown, error) {
	if v.shown != nil || v.source.ShownFile == "" {
		return v.shown, nil
	}
	shown, err := change.LoadShown(v.source.ShownFile)
	if err != nil {
		return nil, fmt.Errorf("%w; run `bromure diff %s`, and then apply", err, v.source.Name)
	}
	if shown == nil && v.source.SiblingShown {
		return &change.Shown{}, nil
	}
	return shown, nil
}
