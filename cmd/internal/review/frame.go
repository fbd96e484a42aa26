package review

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"bromure/cmd/internal/review/internal/paint"
)

func (m *model) View() tea.View {
	view := tea.NewView(m.frame())
	view.AltScreen = true
	view.MouseMode = tea.MouseModeCellMotion
	return view
}

func (m *model) frame() string {
	if m.tooSmall() {
		text := fmt.Sprintf("The review needs a window of at least %dx%d, and this one is %dx%d. Please enlarge it, or press q to keep the changes for later.",
			leastWidth, leastHeight, m.width, m.height)
		var rows []string
		for _, line := range (paint.Line{paint.Plain(text)}).Wrap(max(m.width, 1)) {
			rows = append(rows, line.Draw(m.width, paint.Pen{}))
		}
		return strings.Join(rows[:min(len(rows), max(m.height, 1))], "\n")
	}
	rows := append([]string{m.tabBar()}, m.body()...)
	frame := strings.Join(append(rows, m.statusLine(), m.footer()), "\n")
	if m.dialog != nil {
		return m.overlay(frame)
	}
	return frame
}

func (m *model) tabLabels() (labels []paint.Line) {
	for i, t := range m.tabs {
		ends, pen := "  ", m.theme.Muted
		if t == m.current {
			ends, pen = "[]", m.theme.Accent.On(m.theme.Strong)
		}
		label := t.label()
		label[0].Pen = pen
		line := append(paint.Line{pen.Span(fmt.Sprintf("%c%d ", ends[0], i+1))}, label...)
		labels = append(labels, append(line, pen.Span(ends[1:]+" ")))
	}
	return labels
}

func (m *model) tabBar() string {
	var tabs paint.Line
	for _, label := range m.tabLabels() {
		tabs = append(tabs, label...)
	}
	room := m.width - tabs.Width()
	title := paint.Line{m.theme.Strong.Span("bromure ")}
	name := m.backend.Name
	if m.backend.Worktree != "" {
		name = "worktree " + m.backend.Worktree
	}
	if name != "" {
		title = append(title, m.theme.Muted.Span(paint.Shorten(name, max(room-title.Width()-1, 8))+" "))
	}
	if title.Width() > room {
		title = nil
	}
	return paint.Spread(tabs, title, m.width, paint.Pen{})
}

// body is the headings and the panes below them.
func (m *model) body() []string {
	p, t := m.current.layout(), m.theme
	listWidth := m.listWidth(p)
	rows := append([]string{m.current.heading(m.width - listWidth)}, p.doc.Draw(p.docFocused())...)
	if listWidth == 0 {
		return rows
	}
	rule := paint.Line{t.Rule.Span("│")}.Draw(1, paint.Pen{})
	rows[0] = p.list.listHeading(listWidth-1) + paint.Line{t.Rule.Span("│")}.Draw(1, t.Band) + rows[0]
	for i := 1; i < len(rows); i++ {
		item, left := p.top+i-1, strings.Repeat(" ", listWidth-1)
		switch {
		case item >= p.count:
		case item != p.cursor:
			left = p.list.drawItem(item, listWidth-1, t.Bar(false), paint.Pen{})
		case p.inDoc:
			left = p.list.drawItem(item, listWidth-1, t.Muted.Span("›"), t.Band)
		default:
			left = p.list.drawItem(item, listWidth-1, t.Bar(true), t.Cursor)
		}
		rows[i] = left + rule + rows[i]
	}
	return rows
}

// statusLine is a rule that holds the latest message, and how much of the document is below.
func (m *model) statusLine() string {
	t, doc := m.theme, m.current.layout().doc
	message := m.message
	if m.job != nil {
		message = paint.Line{t.Accent.Span(m.job.status)}
	}
	var left, right paint.Line
	if len(message) > 0 {
		left = append(append(paint.Line{t.Rule.Span("─ ")}, message...), paint.Plain(" "))
	}
	if first, last := doc.Edges(); !last {
		right = paint.Line{t.Muted.Span(fmt.Sprintf(" %d%% ↓ ", doc.Percent())), t.Rule.Span("─")}
	} else if !first {
		right = paint.Line{t.Muted.Span(" end "), t.Rule.Span("─")}
	}
	if left.Width()+right.Width() > m.width {
		right = nil
	}
	left = append(left, t.Rule.Span(strings.Repeat("─", max(m.width-left.Width()-right.Width(), 0))))
	return paint.Spread(left, right, m.width, paint.Pen{})
}

func (m *model) footer() string {
	var hints []hint
	switch {
	case m.prompt != nil:
		return m.drawPrompt()
	case m.job != nil:
		return m.hintLine([]hint{{"ctrl+c", "stop"}}, m.width).Draw(m.width, paint.Pen{})
	case m.dialog != nil:
		return strings.Repeat(" ", m.width)
	case m.search.query != "":
		hints = []hint{{"n", "next match"}, {"N", "previous"}, {"esc", "end search"}}
	default:
		if m.backend.others > 0 {
			hints = []hint{{"w", count(m.backend.others, "other tree")}}
		}
		hints = append(hints, m.current.hints()...)
	}
	right := m.hintLine([]hint{{"?", "help"}, {"q", "quit"}}, m.width)
	if accepted := m.files.tree.All.Accepted(); accepted > 0 {
		right = append(right, paint.Plain(" "), m.theme.Button.Span(" c apply "+count(accepted, "change")+" "))
	} else {
		right = append(right, m.theme.Muted.Span("  nothing accepted "))
	}
	return paint.Spread(m.hintLine(hints, m.width-right.Width()), right, m.width, paint.Pen{})
}
