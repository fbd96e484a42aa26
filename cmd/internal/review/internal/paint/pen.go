// Package paint lays text out on rows of a terminal.
//
// Everything that it draws goes through package visible, so no caller can put a
// control byte on the screen. It writes its own attribute sequences because a
// frame holds thousands of spans, too many for a general styling library.
package paint

import (
	"cmp"
	"image/color"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A Pen is a set of colours and attributes. The zero Pen is the terminal's default.
type Pen struct {
	Ink, Paper                      color.Color
	Bold, Faint, Underline, Reverse bool
}

// On returns p drawn over under, which supplies whatever p leaves open.
func (p Pen) On(under Pen) Pen {
	p.Ink = cmp.Or(p.Ink, under.Ink)
	p.Paper = cmp.Or(p.Paper, under.Paper)
	p.Bold = p.Bold || under.Bold
	p.Faint = p.Faint || under.Faint
	p.Underline = p.Underline || under.Underline
	p.Reverse = p.Reverse || under.Reverse
	return p
}

// Span returns text drawn with p.
func (p Pen) Span(text string) Span { return Span{p, text} }

func (p Pen) sequence() string {
	style := ansi.Style{}.Reset()
	if p.Ink != nil {
		style = style.ForegroundColor(p.Ink)
	}
	if p.Paper != nil {
		style = style.BackgroundColor(p.Paper)
	}
	if p.Bold {
		style = style.Bold()
	}
	if p.Faint {
		style = style.Faint()
	}
	if p.Underline {
		style = style.Underline(true)
	}
	if p.Reverse {
		style = style.Reverse(true)
	}
	return style.String()
}

// A canvas collects one row, changing attributes only where they differ.
type canvas struct {
	out strings.Builder
	pen Pen
}

func (c *canvas) write(pen Pen, text string) {
	if text == "" {
		return
	}
	if pen != c.pen {
		c.out.WriteString(pen.sequence())
		c.pen = pen
	}
	c.out.WriteString(text)
}

func (c *canvas) pad(pen Pen, cells int) {
	c.write(pen, strings.Repeat(" ", max(cells, 0)))
}

func (c *canvas) finish() string {
	if c.pen != (Pen{}) {
		c.out.WriteString(ansi.ResetStyle)
	}
	return c.out.String()
}
