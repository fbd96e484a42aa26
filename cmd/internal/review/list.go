package review

import (
	"fmt"
	"strings"

	"bromure/cmd/internal/review/internal/paint"
	"bromure/cmd/internal/review/internal/tree"
	"bromure/sync/apply"
	"bromure/sync/change"
)

// Deeper levels are not indented further, which leaves room for their names.
const deepestIndent = 4

func (f *filesTab) label() paint.Line {
	line := paint.Line{paint.Plain(fmt.Sprintf("Files (%d)", len(f.rows)))}
	if n := f.tree.All.Conflicts; n > 0 {
		line = append(line, f.m.theme.Danger.Span(" · "+count(n, "conflict")))
	}
	return line
}

func (f *filesTab) listHeading(width int) string {
	t, all := f.m.theme, f.tree.All
	left := paint.Line{paint.Plain(" "), t.Box(all.State()), paint.Plain(fmt.Sprintf(" %d of %d", all.Accepted(), all.Rows))}
	right := append(f.m.lineCounts(all.Added, all.Removed), paint.Plain(" "))
	if left.Width()+right.Width() > width {
		right = nil
	}
	return paint.Spread(left, right, width, t.Band)
}

func indent(node tree.Node) int { return 2 * min(node.Depth, deepestIndent) }

// neverApplied needs to look at only one row, since such rows have a section to themselves.
func (f *filesTab) neverApplied(node tree.Node) bool {
	return f.rows[f.tree.Nodes[node.End-1].Row].Never != ""
}

func (f *filesTab) box(node tree.Node) paint.Span {
	if f.neverApplied(node) {
		return f.m.theme.Muted.Span(" - ")
	}
	return f.m.theme.Box(node.State())
}

func (f *filesTab) drawItem(index, width int, bar paint.Span, under paint.Pen) string {
	t, node := f.m.theme, f.tree.Nodes[f.tree.Shown[index]]
	left := paint.Line{bar, paint.Plain(strings.Repeat(" ", indent(node))), f.box(node), paint.Plain(" ")}
	name, pen := node.Name, paint.Pen{}
	switch {
	case node.Row >= 0:
		left = append(left, f.kindLetter(f.rows[node.Row]))
		name += typeSuffix(f.rows[node.Row])
	case node.Folded:
		left, pen = append(left, t.Muted.Span("▸")), t.Accent
	default:
		left, pen = append(left, t.Muted.Span("▾")), t.Accent
	}
	if node.Section {
		pen = t.Muted.On(t.Strong)
	}
	right := append(f.summary(node), paint.Plain(" "))
	name = paint.Shorten(name, max(width-left.Width()-right.Width()-1, 6))
	return paint.Spread(append(left, pen.Span(" "+name)), right, width, under)
}

func (f *filesTab) kindLetter(row apply.Row) paint.Span {
	switch t := f.m.theme; row.Kind() {
	case change.Added:
		return t.Good.Span("A")
	case change.Deleted:
		return t.Danger.Span("D")
	case change.Renamed:
		return t.Accent.Span("R")
	case change.ModeChanged:
		return t.Accent.Span("X")
	case change.TypeChanged:
		return t.Warning.Span("T")
	default:
		return t.Warning.Span("M")
	}
}

func typeSuffix(row apply.Row) string {
	node := row.New
	if node.Type == change.Absent {
		node = row.Old
	}
	switch node.Type {
	case change.Folder:
		return "/"
	case change.Symlink:
		return "@"
	}
	return ""
}

// summary is the one thing most worth knowing about a node.
func (f *filesTab) summary(node tree.Node) paint.Line {
	t := f.m.theme
	tag := func(pen paint.Pen, text string) paint.Line { return paint.Line{pen.Span(" " + text)} }
	switch {
	case f.neverApplied(node):
		return nil
	case node.Row < 0 && !node.Folded:
		return tag(t.Muted, fmt.Sprintf("%d/%d", node.Accepted(), node.Rows))
	case node.Conflicts > 0:
		return tag(t.Danger.On(t.Strong), "conflict")
	case node.Guarded > 0:
		return tag(t.Warning, "guarded")
	case node.Flagged > 0:
		return tag(t.Warning, "flagged")
	case node.Row < 0:
		return tag(t.Muted, fmt.Sprintf("%d/%d", node.Accepted(), node.Rows))
	}
	row, known := f.rows[node.Row], f.facts[node.Row]
	var line paint.Line
	if row.Label != "" {
		line = tag(t.Warning, "*")
	}
	if len(f.m.backend.notebook.on(row.Path)) > 0 {
		line = append(line, tag(t.Accent, "comment")...)
	} else if f.m.backend.notebook.isNew(row) {
		line = append(line, tag(t.Accent.On(t.Strong), "new")...)
	}
	switch {
	case known.status.Resolution != apply.Unresolved:
		return append(line, tag(t.Accent, resolutionName(known.status.Resolution))...)
	case row.Files > 0 && row.New.Type != change.File:
		return append(line, tag(t.Muted, size(row.Bytes))...)
	case row.Withheld:
		return append(line, tag(t.Muted, size(max(row.Bytes, row.New.Size)))...)
	case known.binary && row.Kind() != change.Renamed && row.Kind() != change.ModeChanged:
		return append(line, tag(t.Muted, "binary")...)
	case row.Kind() == change.ModeChanged:
		return append(line, tag(t.Muted, fmt.Sprintf("%03o", row.New.Mode))...)
	}
	return append(line, f.m.lineCounts(node.Added, node.Removed)...)
}

func (f *filesTab) clickItem(column int) {
	node := f.tree.Nodes[f.node()]
	if column -= indent(node); column >= 1 && column < boxColumns {
		f.decide(flip, false)
	} else if node.Row < 0 {
		f.fold(!node.Folded)
	}
}

// heading keeps the path, and the state of the hunk under the cursor, in sight.
func (f *filesTab) heading(width int) string {
	t := f.m.theme
	if f.count == 0 {
		return paint.Line{}.Draw(width, t.Band)
	}
	node := f.tree.Nodes[f.node()]
	name, right := node.Path, f.m.lineCounts(node.Added, node.Removed)
	if node.Section {
		name = node.Name
	}
	if hunk := f.hunk(); hunk >= 0 {
		hunks := f.open.diff.Hunks
		right = append(right, t.Muted.Span(fmt.Sprintf("  hunk %d/%d ", hunk+1, len(hunks))), t.Check(hunks[hunk].Selected))
	}
	right = append(right, paint.Plain(" "))
	left := paint.Line{paint.Plain(" "), f.box(node), paint.Plain(" ")}
	left = append(left, t.Strong.Span(paint.Shorten(name, width-left.Width()-right.Width())))
	return paint.Spread(left, right, width, t.Band)
}
