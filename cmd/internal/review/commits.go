package review

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
	"bromure/sync/history"
)

// How many bytes of a commit's text are shown.
const longestSubject, longestMessage = 500, 64 << 10

// The Commits tab.
type commitsTab struct {
	panes
	m *model
	// These are copied from the history, which only a job may touch from then on.
	commits  []history.Commit
	tags     []history.Tag
	problems []string
	concerns map[string][]history.Concern // by commit
	pending  int

	// patch is the current commit's diff, or nil until it has been read.
	patch   *patch
	reading bool
}

func newCommitsTab(m *model) *commitsTab {
	c := &commitsTab{m: m}
	c.panes = panes{list: c, doc: document.New(m.theme)}
	c.load()
	return c
}

func (c *commitsTab) load() {
	if h := c.m.backend.History; h != nil {
		c.commits, c.tags, c.problems = h.Commits(), h.Tags(), h.Problems()
	}
	c.count, c.pending = len(c.commits), 0
	for _, commit := range c.commits {
		if commit.Pending {
			c.pending++
		}
	}
	for _, tag := range c.tags {
		if tag.Pending {
			c.pending++
		}
	}
}

func (c *commitsTab) label() paint.Line {
	line := paint.Line{paint.Plain(fmt.Sprintf("Commits (%d)", c.count))}
	if len(c.tags) > 0 {
		line[0] = paint.Plain(fmt.Sprintf("Commits (%d, %s)", c.count, count(len(c.tags), "tag")))
	}
	if len(c.problems) > 0 {
		line = append(line, c.m.theme.Warning.Span(" !"))
	}
	return line
}

func (c *commitsTab) enter() {
	c.picked()
	if c.pending == 0 {
		return
	}
	session := c.m.files.session
	c.m.background(func() func() {
		var found []history.Concern
		// If the session has been replaced, the marks wait until the tab is next opened.
		_ = c.m.backend.reading(session, func() error {
			found = c.m.backend.view.Concerns()
			return nil
		})
		return func() {
			c.concerns = map[string][]history.Concern{}
			for _, concern := range found {
				c.concerns[concern.Commit] = append(c.concerns[concern.Commit], concern)
			}
			c.refresh()
		}
	})
}

func (c *commitsTab) picked() {
	c.patch = nil
	c.doc.Show(c.parts()...)
	c.read()
}

func (c *commitsTab) read() {
	if c.count == 0 || c.reading {
		return
	}
	c.reading = true
	commit, b := c.commits[c.cursor], c.m.backend
	c.m.background(func() func() {
		b.mu.RLock()
		defer b.mu.RUnlock()
		p := readPatch(c.m.ctx, b.History, commit)
		return func() {
			if c.reading = false; c.commits[c.cursor].ID != commit.ID {
				c.read()
				return
			}
			c.patch = p
			c.doc.Show(c.parts()...)
		}
	})
}

func (c *commitsTab) refresh()                   { c.doc.Update(c.parts()...) }
func (c *commitsTab) press(tea.KeyPressMsg) bool { return false }
func (c *commitsTab) clickItem(int)              {}

func (c *commitsTab) hints() []hint {
	if c.pending == 0 {
		return nil
	}
	return []hint{{"b", "import as branch"}, {"f", "fast-forward"}, {"enter", "open"}, {"/", "search"}, {"v", "view"}}
}

func shortID(id string) string { return id[:min(len(id), 7)] }

func (c *commitsTab) listHeading(width int) string {
	return paint.Line{paint.Plain(fmt.Sprintf(" %d pending, oldest first", c.pending))}.Draw(width, c.m.theme.Band)
}

func (c *commitsTab) drawItem(index, width int, bar paint.Span, under paint.Pen) string {
	t, commit := c.m.theme, c.commits[index]
	var right paint.Line
	switch {
	case !commit.Pending:
		right = paint.Line{t.Good.Span(" taken ")}
	case len(c.concerns[commit.ID]) > 0:
		right = paint.Line{t.Warning.Span(" ! ")}
	case strings.HasPrefix(commit.Ref, "stash@"):
		right = paint.Line{t.Muted.Span(" stash ")}
	}
	return paint.Spread(paint.Line{bar, t.Accent.Span(shortID(commit.ID) + " "), paint.Plain(clipped(commit.Subject(), longestSubject))}, right, width, under)
}

func (c *commitsTab) heading(width int) string {
	var line paint.Line
	if c.count > 0 {
		commit := c.commits[c.cursor]
		line = paint.Line{c.m.theme.Accent.Span(" " + shortID(commit.ID) + " "), c.m.theme.Strong.Span(clipped(commit.Subject(), longestSubject))}
	}
	return line.Draw(width, c.m.theme.Band)
}

func describeTag(tag history.Tag) string {
	text := clipped(tag.Name, longestSubject) + " on " + shortID(tag.Commit)
	if tag.Repo != "" {
		text += " in " + tag.Repo
	}
	if !tag.Pending {
		text += ", taken"
	}
	return strings.TrimSuffix(text+": "+clipped(strings.Join(strings.Fields(tag.Message), " "), longestSubject), ": ")
}

func (c *commitsTab) parts() []document.Part {
	t := c.m.theme
	var notes []document.Note
	for _, problem := range c.problems {
		notes = append(notes, labelled(t.Warning, "Problem", problem))
	}
	for _, tag := range c.tags {
		notes = append(notes, labelled(t.Accent, "Tag", describeTag(tag)))
	}
	if c.count == 0 {
		return []document.Part{{Notes: append(notes, document.Note{}, say(t.Muted, "There are no commits from the agent."))}}
	}
	commit := c.commits[c.cursor]
	found := commit.Ref
	if commit.Repo != "" {
		found += " in " + commit.Repo
	}
	notes = append(notes, labelled(t.Muted, "Author", clipped(commit.Author, longestSubject)),
		labelled(t.Muted, "Date", commit.Time.Local().Format("2006-01-02 15:04")), labelled(t.Muted, "On", found))
	if len(commit.Parents) > 1 {
		notes = append(notes, labelled(t.Muted, "Merge", "shown against its first parent"))
	}
	for _, concern := range c.concerns[commit.ID] {
		notes = append(notes, labelled(t.Warning, "Check", concern.Path+": "+concern.Reason))
	}
	notes = append(notes, document.Note{})
	for line := range strings.SplitSeq(clipped(strings.TrimRight(commit.Message, "\n"), longestMessage), "\n") {
		notes = append(notes, marked(paint.Plain("  "), strings.ReplaceAll(line, "\t", "    ")))
	}
	if c.patch == nil {
		return []document.Part{{Notes: append(notes, document.Note{}, say(t.Muted, "Reading…"))}}
	}
	if c.patch.err != nil {
		notes = append(notes, document.Note{}, labelled(t.Danger, "Cut short", c.patch.err.Error()))
	}
	parts := []document.Part{{Notes: notes}}
	for _, file := range c.patch.files {
		heading := []document.Note{{}, {Text: paint.Line{t.Strong.Span(file.path)}, Under: t.Band}}
		for _, line := range file.headers {
			heading = append(heading, say(t.Muted, line))
		}
		parts = append(parts, document.Part{Notes: heading, Path: file.path, Hunks: file.hunks})
	}
	return parts
}
