package review

import (
	"context"
	"fmt"
	"strings"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
	"bromure/sync/apply"
	"bromure/sync/history"
	"bromure/sync/land"
)

// confirmed calls act, after asking if any pending commit holds guarded or rejected content.
func (c *commitsTab) confirmed(action string, act func()) {
	m := c.m
	var concerns []history.Concern
	m.run("checking the commits", "", func(context.Context, progressFunc) error {
		concerns = m.backend.view.Concerns()
		return nil
	}, func() {
		if len(concerns) == 0 {
			act()
			return
		}
		notes := []document.Note{say(paint.Pen{}, "A commit comes whole, and these hold guarded or rejected content:")}
		for i, concern := range concerns {
			if i == 0 || concern.Commit != concerns[i-1].Commit {
				notes = append(notes, document.Note{}, marked(m.theme.Accent.Span(shortID(concern.Commit)+" "), clipped(concern.Subject, longestSubject)))
			}
			notes = append(notes, marked(m.theme.Warning.Span("  ! "), concern.Path+": "+concern.Reason))
		}
		m.confirm(action+" all the same?", notes, "(capital) "+strings.ToLower(action), act)
	})
}

func (c *commitsTab) nonePending() bool {
	if c.pending == 0 {
		c.m.inform("no commits are pending")
	}
	return c.pending == 0
}

func (c *commitsTab) askForBranch() {
	if c.nonePending() {
		return
	}
	if c.count == 0 {
		c.importWith((*land.View).ImportTags)
		return
	}
	c.m.ask("Import the commits as the new branch: ", c.m.backend.Branch, func(name string) {
		c.confirmed("Import", func() {
			c.importWith(func(view *land.View, ctx context.Context) ([]history.Branch, []string, error) {
				return view.Import(ctx, strings.TrimSpace(name))
			})
		})
	})
}

func (c *commitsTab) importWith(bring func(*land.View, context.Context) ([]history.Branch, []string, error)) {
	m, b := c.m, c.m.backend
	var made []history.Branch
	m.run("importing", "Could not import the commits", func(ctx context.Context, _ progressFunc) (err error) {
		var notices []string
		made, notices, err = bring(b.view, ctx)
		b.outcome.Imported = append(b.outcome.Imported, made...)
		b.notice(notices)
		return err
	}, func() {
		if len(m.files.rows) == 0 {
			m.quit()
			return
		}
		c.load()
		c.refresh()
		var names []string
		for _, branch := range made {
			names = append(names, branch.Name)
		}
		m.inform("imported as " + strings.Join(names, ", ") + "; your files are as they were")
	})
}

func (c *commitsTab) describeMoves(branches []history.Branch) (notes []document.Note) {
	for _, branch := range branches {
		text := fmt.Sprintf("would move forward by %s, to %s", count(branch.Commits, "commit"), shortID(branch.Tip))
		if branch.Repo != "" {
			text += ", in " + branch.Repo
		}
		notes = append(notes, document.Note{Text: paint.Line{c.m.theme.Strong.Span(branch.Name + " "), paint.Plain(text)}})
	}
	return notes
}

// applyAndFastForward checks that the branch can move before it writes any file.
func (c *commitsTab) applyAndFastForward() {
	m := c.m
	if c.nonePending() {
		return
	}
	if !m.files.everythingAccepted() {
		m.warn("a fast-forward needs every change accepted as it is; b imports a branch")
		return
	}
	var movable []history.Branch
	m.run("checking the branch", "The branch cannot be fast-forwarded", func(ctx context.Context, _ progressFunc) (err error) {
		movable, err = m.backend.History.CanFastForward(ctx)
		return err
	}, func() {
		title, land := "Fast-forward?", c.fastForward
		if accepted := m.files.tree.All.Accepted(); accepted > 0 {
			title = "Apply " + count(accepted, "change") + " and fast-forward?"
			land = func() { m.apply(func(context.Context) {}, func(apply.Result) { c.fastForward() }) }
		}
		m.confirm(title, c.describeMoves(movable), "(capital) go ahead", func() { c.confirmed("Fast-forward", land) })
	})
}

func (c *commitsTab) fastForward() {
	b := c.m.backend
	c.m.run("fast-forwarding", "The branch was not moved", func(ctx context.Context, _ progressFunc) error {
		moved, notices, err := b.view.FastForward(ctx)
		b.outcome.Moved = append(b.outcome.Moved, moved...)
		b.notice(notices)
		return err
	}, c.m.quit)
}
