package review

import (
	"fmt"
	"io/fs"
	"strings"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
	"bromure/cmd/internal/review/internal/tree"
	"bromure/sync/apply"
	"bromure/sync/change"
)

const (
	labelColumn = 10
	// A folder's page lists this many of its rows.
	mostListed = 200
	// The heading shows a path of this width whole, however narrow the pane.
	shortPath = 24
)

func labelled(pen paint.Pen, label, text string) document.Note {
	return marked(pen.Span(padded(label, labelColumn)), text)
}

// parts is the document for the node under the cursor.
func (f *filesTab) parts() []document.Part {
	if f.count == 0 {
		return []document.Part{{Notes: []document.Note{{}, say(f.m.theme.Muted, "No file changes are pending.")}}}
	}
	if f.row() < 0 {
		return []document.Part{{Notes: f.describeFolder(f.node())}}
	}
	row, c := f.rows[f.row()], f.open
	notes := f.describeRow(row)
	if c == nil {
		return []document.Part{{Notes: append(notes, say(f.m.theme.Muted, "Reading…"))}}
	}
	notes = append(notes, f.describeContent(row, c)...)
	diff := document.Part{Path: row.Path, Hunks: c.diff.Hunks, Old: c.diff.Old, New: c.diff.New, Boxes: true, BelowLine: map[int][]document.Note{}}
	for _, flag := range c.flags {
		t := f.m.theme
		diff.BelowLine[flag.Line] = append(diff.BelowLine[flag.Line],
			document.Note{Mark: paint.Line{t.Warning.On(t.Strong).Span("^ ")}, Text: paint.Line{t.Warning.Span(flag.Reason)}})
	}
	notes = append(f.annotate(row, &diff), notes...)
	if len(c.clashes) == 0 {
		diff.Notes = notes
		return []document.Part{diff}
	}
	diff.Notes = []document.Note{{}, say(f.m.theme.Strong, "The agent's whole change")}
	return []document.Part{{Notes: notes, Path: row.Path, Hunks: c.clashes, Title: "conflict: - is mine, + is theirs"}, diff}
}

func (f *filesTab) describeFolder(at int) (notes []document.Note) {
	t, folder := f.m.theme, f.tree.Nodes[at]
	switch {
	case folder.Section && folder.Name == tree.IgnoredSection:
		notes = append(notes, say(t.Muted, "The project's ignore rules cover these. They are applied only if you accept them."), document.Note{})
	case folder.Section:
		notes = append(notes, say(t.Muted, "The agent wrote these, but they cannot be applied."), document.Note{})
	}
	listed := 0
	for _, node := range f.tree.Nodes[at:folder.End] {
		if node.Row < 0 {
			continue
		}
		if listed++; listed > mostListed {
			return append(notes, say(t.Muted, fmt.Sprintf("and %d more", folder.Rows-mostListed)))
		}
		row := f.rows[node.Row]
		notes = append(notes, document.Note{
			Mark: paint.Line{f.box(node), paint.Plain(" "), f.kindLetter(row), paint.Plain(" ")},
			Text: append(paint.Line{paint.Plain(strings.TrimPrefix(row.Path, folder.Path) + typeSuffix(row))}, f.summary(node)...),
		})
	}
	return notes
}

// describeRow says what is known without reading any content.
func (f *filesTab) describeRow(row apply.Row) (notes []document.Note) {
	t := f.m.theme
	add := func(pen paint.Pen, label, text string) { notes = append(notes, labelled(pen, label, text)) }
	if paint.Width(row.Path) > shortPath+f.m.width-leastWidth-(f.m.usualListWidth()-narrowestList) {
		add(t.Muted, "Path", row.Path)
	}
	switch {
	case row.Never != "":
		add(t.Danger, "Never", "not applied: "+row.Never)
	case row.Guarded:
		add(t.Warning.On(t.Strong), "Guarded", row.Label)
	case row.Label != "":
		add(t.Warning, "Note", row.Label)
	}
	switch row.Kind() {
	case change.Added:
		add(t.Good, "Added", describeNode(row.New))
	case change.Deleted:
		add(t.Danger, "Deleted", describeNode(row.Old))
	case change.Renamed:
		add(t.Accent, "Renamed", "from "+row.From)
	case change.TypeChanged:
		add(t.Warning, "Was", describeNode(row.Old))
		add(t.Warning, "Now", describeNode(row.New))
	case change.Modified:
		if row.New.Type == change.Symlink {
			add(t.Danger, "Was", describeNode(row.Old))
			add(t.Good, "Now", describeNode(row.New))
		}
	}
	if row.Tie != "" {
		add(t.Accent, "Lands", "together with "+f.describeTied(row))
	}
	if row.Files > 0 && row.New.Type != change.File {
		add(t.Muted, "Holds", count(row.Files, "file")+", "+size(row.Bytes))
	}
	if row.Setuid {
		add(t.Warning, "Setuid", "the agent set a setuid or setgid bit, which is dropped")
	}
	if row.Ignored && row.Never == "" {
		add(t.Muted, "Ignored", "by the project's rules, so it is applied only if you accept it")
	}
	if row.Withheld && row.Never == "" {
		add(t.Muted, "Content", "is still in the sandbox; it is fetched when you apply it, or now with o")
	}
	return notes
}

func (f *filesTab) describeTied(row apply.Row) string {
	const mostNamed = 3
	var paths []string
	for _, other := range f.session.Tied(f.row()) {
		if f.rows[other].Path != row.Path {
			paths = append(paths, f.rows[other].Path)
		}
	}
	if len(paths) > mostNamed {
		paths = append(paths[:mostNamed], count(len(paths)-mostNamed, "other"))
	}
	return strings.Join(paths, ", ")
}

func describeNode(node change.Node) string {
	switch {
	case node.Type == change.Symlink:
		return "symlink to " + node.Target
	case node.Type != change.File:
		return node.Type.String()
	case node.Mode&0o111 != 0:
		return fmt.Sprintf("executable file, %s, mode %03o", size(node.Size), node.Mode)
	case node.Mode != 0o644:
		return fmt.Sprintf("file, %s, mode %03o", size(node.Size), node.Mode)
	}
	return "file, " + size(node.Size)
}

func describeModes(before, after fs.FileMode) string {
	text := fmt.Sprintf("%03o → %03o", before, after)
	switch was, is := before&0o111 != 0, after&0o111 != 0; {
	case is && !was:
		text += ", now executable"
	case was && !is:
		text += ", no longer executable"
	}
	return text
}

func (f *filesTab) describeContent(row apply.Row, c *content) (notes []document.Note) {
	t := f.m.theme
	add := func(pen paint.Pen, label, text string) { notes = append(notes, labelled(pen, label, text)) }
	if c.err != nil {
		add(t.Danger, "Error", c.err.Error())
	}
	sizes := size(row.Old.Size) + " → " + size(row.New.Size)
	if row.Old.Type != row.New.Type || row.Old.Hash == row.New.Hash {
		sizes = size(max(row.Old.Size, row.New.Size))
	}
	switch {
	case c.diff.Binary:
		add(t.Muted, "Binary", sizes+", not shown")
	case c.diff.TooLarge:
		add(t.Warning, "Too large", sizes+", not compared by line")
	}
	if len(c.flags) > 0 {
		text := fmt.Sprintf("line %d: %s", c.flags[0].Line, c.flags[0].Reason)
		if len(c.flags) > 1 {
			text += fmt.Sprintf(", and %d more", len(c.flags)-1)
		}
		add(t.Warning.On(t.Strong), "Flagged", text)
	}
	notes = append(notes, f.describeStatus(c.status)...)
	if row.Old.Type == row.New.Type && row.Old.Mode != row.New.Mode {
		add(t.Accent, "Mode", describeModes(row.Old.Mode, row.New.Mode))
		if len(c.diff.Hunks) > 0 {
			mode := &notes[len(notes)-1]
			mode.Mark, mode.Item = paint.Line{t.Check(c.diff.ModeSelected), t.Accent.Span(" Mode  ")}, modeItem
		}
	}
	return notes
}
