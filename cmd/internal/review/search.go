package review

import (
	"context"
	"slices"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"bromure/cmd/internal/review/internal/document"
	"bromure/sync/apply"
)

type search struct {
	query string
	// stop ends the look through other files, if one is under way.
	stop context.CancelFunc
}

func (m *model) startSearch(query string) {
	m.search.query = query
	m.current.layout().doc.SetQuery(query)
	m.findNext(1)
}

func (m *model) stopLooking() {
	if m.search.stop != nil {
		m.search.stop()
		m.search.stop = nil
	}
}

func (m *model) endSearch() {
	m.stopLooking()
	m.search.query = ""
	m.current.layout().doc.SetQuery("")
}

// pressInSearch lends n to the search, since whoever has just searched expects the next match.
func (m *model) pressInSearch(k tea.KeyPressMsg) bool {
	if m.search.query == "" {
		return false
	}
	m.stopLooking()
	switch keys := &m.keys; {
	case key.Matches(k, keys.nextMatch):
		m.findNext(1)
	case key.Matches(k, keys.previousMatch):
		m.findNext(-1)
	case key.Matches(k, keys.escape):
		m.endSearch()
	default:
		if key.Matches(k, keys.accept, keys.toggle) {
			m.endSearch()
		}
		return false
	}
	return true
}

func (m *model) findNext(direction int) {
	p := m.current.layout()
	switch {
	case p.doc.Find(direction):
		p.inDoc = true
	case m.current == m.files && len(m.files.rows) > 0:
		m.findInOtherFiles(direction)
	case p.doc.FindFromEdge(direction):
		p.inDoc = true
	default:
		m.noMatch()
	}
}

func (m *model) noMatch() { m.warn("no match for " + m.search.query) }

// findInOtherFiles goes round the tree, and ends with the current file.
func (m *model) findInOtherFiles(direction int) {
	f, index := m.files, document.Matcher(m.search.query)
	var order []int
	for i, nodes := 1, f.tree.Nodes; i <= len(nodes); i++ {
		if row := nodes[(f.node()+i*direction+len(nodes))%len(nodes)].Row; row >= 0 {
			order = append(order, row)
		}
	}
	session, rows := f.session, f.rows
	ctx, stop := context.WithCancel(m.ctx)
	m.search.stop = stop
	m.inform("searching…")
	m.background(func() func() {
		at := slices.IndexFunc(order, func(row int) (found bool) {
			if ctx.Err() != nil || index(rows[row].Path) >= 0 {
				return true
			}
			// A file that cannot be read has no match, and says so when it is opened.
			_ = m.backend.reading(session, func() error {
				diff, err := session.Diff(row)
				found = holdsMatch(diff, index)
				return err
			})
			return found
		})
		return func() {
			if ctx.Err() != nil || session != f.session {
				return
			}
			m.stopLooking()
			if m.message = nil; at < 0 {
				m.noMatch()
				return
			}
			f.goTo(f.nodeOf[order[at]], func() { f.inDoc = f.doc.FindFromEdge(direction) })
		}
	})
}

func holdsMatch(diff apply.Diff, index func(string) int) bool {
	return slices.ContainsFunc(diff.Hunks, func(h apply.Hunk) bool {
		return slices.ContainsFunc(h.Lines, func(l apply.Line) bool { return index(l.Text) >= 0 })
	})
}
