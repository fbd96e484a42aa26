package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"bromure/cmd/internal/review/internal/document"
	"bromure/sync/apply"
)

// The prompt travels as one argument, of which Linux allows 128 KiB.
const (
	mostQuotedLines = 40
	longestQuote    = 200
	longestQuotes   = 48 << 10
	longestFeedback = 96 << 10
)

// pressForSandbox takes the keys that speak to the sandbox.
func (m *model) pressForSandbox(k tea.KeyPressMsg) bool {
	switch keys := &m.keys; {
	case key.Matches(k, keys.sendEdits):
		m.sendEdits()
	case key.Matches(k, keys.worktree) && m.backend.others > 0:
		m.switched = true
		m.quit()
	case !key.Matches(k, keys.comment, keys.feedback):
		return false
	case m.backend.Comments == "":
		m.strayKeyAt = time.Now()
		m.inform("this sandbox has no agent to send comments to")
	case key.Matches(k, keys.feedback):
		m.offerFeedback()
	case m.current == m.files && m.files.row() >= 0:
		m.files.comment()
	default:
		m.commentOnAll(func() {})
	}
	return true
}

func (m *model) sendEdits() {
	if m.backend.SendEdits == nil {
		m.strayKeyAt = time.Now()
		m.inform("the sandbox is not running; `bromure resume` sends your edits in")
		return
	}
	var said string
	m.endSearch()
	m.run("sending your edits in", "Your edits were not sent in", func(ctx context.Context, progress progressFunc) (err error) {
		if err = m.backend.session.Save(); err == nil {
			said, err = m.backend.SendEdits(ctx, progress)
		}
		if err != nil {
			return err
		}
		if err = m.backend.reopen(ctx); err == nil {
			m.backend.showing()
		}
		return err
	}, func() { m.inform(said) })
}

func (f *filesTab) comment() {
	row, hunk := f.rows[f.row()], f.hunk()
	draft, label := comment{File: digest(row.Path)}, "Comment on this file: "
	var hunks []apply.Hunk
	if f.open != nil {
		hunks = f.open.diff.Hunks
	}
	if hunk >= 0 {
		if lines := changedLines(hunks[hunk]); len(lines) > 0 {
			draft.Anchor, draft.Line, label = lines[0], hunks[hunk].NewStart, "Comment on this hunk: "
		}
	}
	f.m.editComment(label, draft, func(c comment) bool { return c.File == draft.File && c.hunkOf(hunks) == hunk }, func() {})
}

func (m *model) commentOnAll(then func()) {
	m.editComment("Comment on the whole work: ", comment{}, func(c comment) bool { return c.File == "" }, then)
}

// editComment offers the comment that is already there. An empty one is removed.
func (m *model) editComment(label string, draft comment, isHere func(comment) bool, then func()) {
	book := &m.backend.notebook
	at := slices.IndexFunc(book.Comments, isHere)
	if at >= 0 {
		draft.Text = book.Comments[at].Text
	}
	m.ask(label, draft.Text, func(text string) {
		if at >= 0 {
			book.Comments = slices.Delete(book.Comments, at, at+1)
		}
		if draft.Text = strings.TrimSpace(text); draft.Text != "" {
			book.Comments = append(book.Comments, draft)
		}
		m.files.refresh()
		if !m.failed("The comment is not saved", book.save(m.backend.Comments)) {
			m.inform(count(len(book.Comments), "comment") + "; R sends feedback to the agent")
			then()
		}
	})
	m.prompt.mayBeEmpty = true
}

// annotate adds a row's comments, and the marks of what is new, to its diff.
func (f *filesTab) annotate(row apply.Row, diff *document.Part) (onFile []document.Note) {
	t, book := f.m.theme, &f.m.backend.notebook
	diff.Fresh, diff.BelowHunk = book.newHunks(row, diff.Hunks), map[int][]document.Note{}
	if book.isNew(row) {
		onFile = append(onFile, labelled(t.Accent, "New", "changed since your feedback"))
	}
	for _, c := range book.on(row.Path) {
		note := labelled(t.Accent.On(t.Strong), "Comment", c.Text)
		if hunk := c.hunkOf(diff.Hunks); hunk >= 0 {
			diff.BelowHunk[hunk] = append(diff.BelowHunk[hunk], note)
		} else {
			onFile = append(onFile, note)
		}
	}
	return onFile
}

func (m *model) offerFeedback() {
	var text string
	book := m.backend.notebook
	m.endSearch()
	m.run("gathering the feedback", "The feedback cannot be gathered", func(ctx context.Context, _ progressFunc) (err error) {
		text, book.Sending, err = gatherFeedback(ctx, m.backend.session, book)
		return err
	}, func() {
		if text == "" {
			m.commentOnAll(func() {
				if slices.ContainsFunc(m.backend.notebook.Comments, func(c comment) bool { return c.File == "" }) {
					m.offerFeedback()
				}
			})
			return
		}
		notes := []document.Note{say(m.theme.Muted, m.backend.FeedbackEffect+" Nothing is applied, and your choices are kept."), {}}
		notes = append(notes, sayLines(text)...)
		m.showDialog("Send this to the agent?", notes,
			answer{m.keys.confirm, "(capital) send", func() {
				if !m.failed("The feedback was not sent", book.save(m.backend.Comments)) {
					m.feedback = text
					m.quit()
				}
			}},
			answer{m.keys.comment, "comment on the whole", func() { m.commentOnAll(m.offerFeedback) }})
	})
}

// gatherFeedback writes the prompt, which is empty if there is nothing to say,
// and notes what the review shows now.
func gatherFeedback(ctx context.Context, session *apply.Session, book notebook) (string, map[string]shown, error) {
	var letter feedbackLetter
	for _, c := range book.Comments {
		if c.File == "" {
			fmt.Fprintf(&letter.body, "\n\n%s", c.Text)
		}
	}
	now := map[string]shown{}
	for i, row := range session.Rows() {
		var diff apply.Diff
		var err error
		if isWork(row) && hasContent(row) {
			diff, err = session.Diff(i)
		}
		if err != nil || ctx.Err() != nil {
			return "", nil, cmp.Or(err, ctx.Err())
		}
		var lines []string
		for _, hunk := range diff.Hunks {
			lines = append(lines, changedLines(hunk)...)
		}
		slices.Sort(lines)
		now[digest(row.Path)] = shown{contentKey(row), slices.Compact(lines)}
		letter.addRow(row, session.State(i), diff.Hunks, book.on(row.Path))
	}
	if letter.body.Len() == 0 {
		return "", now, nil
	}
	const opening = "I have reviewed your changes. Please act on this feedback. " +
		"What I rejected is still in your files: undo it, or rework it where a comment says how."
	text := strings.ReplaceAll(strings.ToValidUTF8(opening+letter.body.String(), "\ufffd"), "\x00", "")
	return clipped(text, longestFeedback), now, nil
}

type feedbackLetter struct{ body strings.Builder }

func (l *feedbackLetter) addRow(row apply.Row, state apply.State, hunks []apply.Hunk, comments []comment) {
	// Guarded paths and ignored output start unselected, which is no verdict.
	judged := isWork(row) && (!row.Guarded || state != apply.Unselected)
	on := map[int][]string{}
	for _, c := range comments {
		on[c.hunkOf(hunks)] = append(on[c.hunkOf(hunks)], c.Text)
	}
	whole := judged && state == apply.Unselected
	if whole {
		l.add(fmt.Sprintf("%s (%s): rejected", row.Path, row.Kind()), on[-1])
	} else if len(on[-1]) > 0 {
		l.add(row.Path, on[-1])
	}
	for i, hunk := range hunks {
		place := fmt.Sprintf("%s, line %d", row.Path, hunk.NewStart)
		switch {
		case judged && !whole && !hunk.Selected:
			place += ": rejected"
		case hunk.Edited:
			place += ": I want it like this instead"
		case len(on[i]) == 0:
			continue
		}
		l.add(place, on[i])
		l.quote(hunk)
	}
}

func (l *feedbackLetter) add(place string, comments []string) {
	fmt.Fprintf(&l.body, "\n\n## %s", place)
	for _, text := range comments {
		fmt.Fprintf(&l.body, "\nComment: %s", text)
	}
}

func (l *feedbackLetter) quote(hunk apply.Hunk) {
	if l.body.Len() > longestQuotes {
		return
	}
	l.body.WriteString("\n```diff")
	for _, line := range hunk.Lines[:min(len(hunk.Lines), mostQuotedLines)] {
		fmt.Fprintf(&l.body, "\n%c%s", line.Op, clipped(strings.TrimRight(line.Text, "\r\n"), longestQuote))
	}
	if more := len(hunk.Lines) - mostQuotedLines; more > 0 {
		fmt.Fprintf(&l.body, "\n (and %s)", count(more, "more line"))
	}
	l.body.WriteString("\n```")
}
