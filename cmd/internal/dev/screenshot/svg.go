package main

import (
	"cmp"
	"fmt"
	"html"
	"image/color"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
)

// Sizes in pixels. A 15 px monospace font is 9 px wide.
const (
	fontSize, baseline    = 15, 15
	cellWidth, cellHeight = 9, 20
	margin, titleBar      = 12, 36
)

var (
	darkInk, darkPaper   = color.RGBA{0xe6, 0xed, 0xf3, 0xff}, color.RGBA{0x0d, 0x11, 0x17, 0xff}
	lightInk, lightPaper = color.RGBA{0x1f, 0x23, 0x28, 0xff}, color.RGBA{0xff, 0xff, 0xff, 0xff}
)

type window struct {
	title      string
	ink, paper color.Color
}

type look struct {
	ink, paper             string
	bold, faint, underline bool
}

// A stretch is neighbouring cells of one row that look alike.
type stretch struct {
	look
	column, cells int
	text          string
}

func (w window) svg(e *vt.Emulator) string {
	width, height := e.Width()*cellWidth+2*margin, e.Height()*cellHeight+titleBar+margin
	var papers, inks strings.Builder
	for row := range e.Height() {
		for _, s := range w.stretches(e, row) {
			x, y := margin+s.column*cellWidth, titleBar+row*cellHeight
			if s.paper != hex(w.paper) {
				fmt.Fprintf(&papers, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y, s.cells*cellWidth, cellHeight, s.paper)
			}
			inks.WriteString(s.element(x, y))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace" font-size="%[3]d">
<title>%[4]s</title>
<rect width="%[1]d" height="%[2]d" rx="8" fill="%[5]s"/>
<text x="%[6]d" y="22" text-anchor="middle" font-size="13" fill="#8b949e">%[4]s</text>
<g shape-rendering="crispEdges">
%[7]s</g>
%[8]s</svg>
`, width, height, fontSize, html.EscapeString(w.title), hex(w.paper), width/2, papers.String(), inks.String())
}

// stretches splits a row. A character outside ASCII stands alone, because the
// viewer may take it from a font of another width.
func (w window) stretches(e *vt.Emulator, row int) (all []stretch) {
	joinable := false
	for column := range e.Width() {
		cell := e.CellAt(column, row)
		if cell == nil || cell.Width == 0 {
			continue
		}
		next := stretch{w.look(cell.Style), column, cell.Width, cmp.Or(cell.Content, " ")}
		simple := len(next.text) == 1 || next.text == "─"
		if last := len(all) - 1; joinable && simple && all[last].look == next.look && isRule(all[last].text) == isRule(next.text) {
			all[last].cells++
			all[last].text += next.text
		} else {
			all = append(all, next)
		}
		joinable = simple
	}
	return all
}

func isRule(text string) bool { return strings.HasPrefix(text, "─") }

func (w window) look(style uv.Style) look {
	l := look{
		ink: hex(cmp.Or(style.Fg, w.ink)), paper: hex(cmp.Or(style.Bg, w.paper)),
		bold: style.Attrs&uv.AttrBold != 0, faint: style.Attrs&uv.AttrFaint != 0, underline: style.Underline != 0,
	}
	if style.Attrs&uv.AttrReverse != 0 {
		l.ink, l.paper = l.paper, l.ink
	}
	return l
}

func (s stretch) element(x, y int) string {
	// Fonts leave gaps between rows of line-drawing characters.
	const bar = `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>` + "\n"
	switch {
	case s.text == "│":
		return fmt.Sprintf(bar, x+cellWidth/2, y, 1, cellHeight, s.ink)
	case s.text == "▌":
		return fmt.Sprintf(bar, x, y, cellWidth/2, cellHeight, s.ink)
	case isRule(s.text):
		return fmt.Sprintf(bar, x, y+cellHeight/2, s.cells*cellWidth, 1, s.ink)
	}
	text := strings.TrimLeft(s.text, " ")
	indent := len(s.text) - len(text)
	text = strings.TrimRight(text, " ")
	if text == "" {
		return ""
	}
	attributes := ""
	if len(s.text) == s.cells && len(text) > 1 {
		attributes += fmt.Sprintf(` textLength="%d"`, len(text)*cellWidth)
	}
	if s.bold {
		attributes += ` font-weight="bold"`
	}
	if s.faint {
		attributes += ` opacity=".6"`
	}
	if s.underline {
		attributes += ` text-decoration="underline"`
	}
	// Viewers collapse ordinary spaces.
	text = strings.ReplaceAll(html.EscapeString(text), " ", "\u00a0")
	return fmt.Sprintf(`<text x="%d" y="%d" fill="%s"%s>%s</text>`+"\n", x+indent*cellWidth, y+baseline, s.ink, attributes, text)
}

func hex(c color.Color) string {
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}
