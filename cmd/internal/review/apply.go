package review

import (
	"context"
	"fmt"
	"slices"
	"time"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
	"bromure/sync/apply"
	"bromure/sync/history"
)

// A c this soon after a stray letter is likely part of a word: the user is still
// typing to the agent, or has pasted in a terminal that does not mark pastes.
const typingPause = 3 * time.Second

// wordPause is longer than the gap between the letters of "cd" or "clear", which
// a user who expects a shell prompt may type as the review opens.
const wordPause = 500 * time.Millisecond

func (m *model) pressApply() {
	switch accepted := m.files.tree.All.Accepted(); {
	case accepted == 0:
		m.warn("nothing is accepted: space accepts a change, a accepts all, q quits")
	case time.Since(m.strayKeyAt) < typingPause:
		m.confirm("Apply "+count(accepted, "change")+"?", []document.Note{
			say(paint.Pen{}, "The c came among other letters, so it may have been meant for something else."),
		}, "(capital) apply", m.applyAccepted)
	case m.untouched:
		m.hesitating = true
		m.background(func() func() {
			time.Sleep(wordPause)
			return func() {
				if m.hesitating {
					m.hesitating = false
					m.applyAccepted()
				}
			}
		})
	default:
		m.applyAccepted()
	}
}

func (m *model) applyAccepted() {
	committed := m.commits.pending > 0
	var movable []history.Branch
	m.apply(func(ctx context.Context) {
		if committed && !slices.ContainsFunc(m.backend.session.Rows(), isWork) {
			// If the branch cannot move there is no offer, and the commits stay pending.
			movable, _ = m.backend.History.CanFastForward(ctx)
		}
	}, func(result apply.Result) {
		if len(movable) == 0 {
			m.quit()
			return
		}
		notes := []document.Note{say(paint.Pen{}, "The agent committed its work, and your branch has not moved since it began."), {}}
		m.showDialog("Applied "+count(len(result.Applied), "change")+". Take the commits too?", append(notes, m.commits.describeMoves(movable)...),
			answer{m.keys.fastForward, "fast-forward", func() { m.commits.confirmed("Fast-forward", m.commits.fastForward) }},
			answer{m.keys.branch, "import as a branch", m.commits.askForBranch},
			answer{m.keys.quit, "not now", m.quit})
	})
}

// apply lands what is accepted. If all of that lands, it calls check in the
// same job and then landed; otherwise it shows what was held back.
func (m *model) apply(check func(context.Context), landed func(apply.Result)) {
	var result apply.Result
	m.endSearch()
	m.run("applying", "The apply did not finish", func(ctx context.Context, _ progressFunc) (err error) {
		if result, err = m.backend.apply(ctx); err == nil && len(result.HeldBack) == 0 {
			check(ctx)
		}
		return err
	}, func() {
		if len(result.HeldBack) == 0 {
			landed(result)
		} else {
			m.showHeldBack(result)
		}
	})
}

func (m *model) showHeldBack(result apply.Result) {
	f := m.files
	m.switchTo(f)
	if row := slices.IndexFunc(f.rows, func(r apply.Row) bool { return r.Path == result.HeldBack[0].Path }); row >= 0 {
		f.goTo(f.nodeOf[row], func() {})
	}
	notes := []document.Note{say(paint.Pen{}, "These were left as they are on your side, and are still pending:"), {}}
	for _, skip := range result.HeldBack {
		notes = append(notes, say(m.theme.Strong, skip.Path), marked(paint.Plain("  "), skip.Reason))
	}
	m.showDialog(fmt.Sprintf("Applied %s, held back %d", count(len(result.Applied), "change"), len(result.HeldBack)), notes)
}

func (f *filesTab) everythingAccepted() bool {
	for i, row := range f.rows {
		if isWork(row) && f.tree.Nodes[f.nodeOf[i]].Selected == 0 {
			return false
		}
	}
	return true
}
