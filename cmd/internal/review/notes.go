package review

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"bromure/cmd/internal/review/internal/document"
	"bromure/cmd/internal/review/internal/paint"
)

func say(pen paint.Pen, text string) document.Note {
	return document.Note{Text: paint.Line{pen.Span(text)}}
}

func sayLines(text string) (notes []document.Note) {
	for line := range strings.SplitSeq(text, "\n") {
		notes = append(notes, say(paint.Pen{}, line))
	}
	return notes
}

func marked(mark paint.Span, text string) document.Note {
	return document.Note{Mark: paint.Line{mark}, Text: paint.Line{paint.Plain(text)}}
}

func padded(text string, width int) string {
	return text + strings.Repeat(" ", max(width-paint.Width(text), 1))
}

// clipped bounds text from the guest that is laid out on every frame.
func clipped(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "\ufffd") + fmt.Sprintf("… (%s more)", size(int64(len(text)-most)))
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// lineCounts is "+3 -1", without the side that is zero.
func (m *model) lineCounts(added, removed int) (line paint.Line) {
	if added > 0 {
		line = append(line, m.theme.Good.Span(fmt.Sprintf(" +%d", added)))
	}
	if removed > 0 {
		line = append(line, m.theme.Danger.Span(fmt.Sprintf(" -%d", removed)))
	}
	return line
}
