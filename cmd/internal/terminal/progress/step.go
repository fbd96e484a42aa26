package progress

import (
	"fmt"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"bromure/cmd/internal/terminal"
	"bromure/cmd/internal/terminal/visible"
)

const barWidth = 24

type step struct {
	name        string
	done, total int64
	began       time.Time
	ended       time.Time // zero while it runs
	shown       time.Time // when it was last written, if ever
}

func (s *step) running() bool { return s.ended.IsZero() }

func (s *step) finish() {
	if s.running() {
		s.ended = time.Now()
	}
}

func (s *step) fraction() float64 { return float64(s.done) / float64(s.total) }

// state gives no counts, since they may be of bytes, files or packages.
func (s *step) state() string {
	elapsed := time.Since(s.began).Round(time.Second)
	if s.total <= 0 {
		return elapsed.String()
	}
	return fmt.Sprintf("%2d%%  %s", int(100*s.fraction()), elapsed)
}

func (s *step) summary() string {
	return fmt.Sprintf("bromure: %s: done in %s", visible.String(s.name), s.ended.Sub(s.began).Round(time.Second))
}

// bar fills from the left, or has a marker go to and fro if the total is unknown.
func (s *step) bar() string {
	var filled string
	if s.total > 0 {
		filled = strings.Repeat("=", int(s.fraction()*barWidth)) + ">"
	} else {
		const marker = "<=>"
		const span = barWidth - len(marker)
		position := int(time.Since(s.began)/frame) % (2 * span)
		filled = strings.Repeat(" ", min(position, 2*span-position)) + marker
	}
	return fmt.Sprintf("[%-*.*s]", barWidth, barWidth, filled)
}

// drawBars returns how many lines it wrote. None may wrap or scroll off the
// screen, or the next frame could not erase it.
func drawBars(out *strings.Builder, steps []*step, size terminal.Size) int {
	steps = steps[:min(len(steps), int(size.Rows)-1)]
	const stateWidth = len("  99%  59m59s")
	columns, nameWidth := int(size.Cols)-1, 0
	for _, s := range steps {
		nameWidth = max(nameWidth, uniseg.StringWidth(visible.String(s.name)))
	}
	room := columns - stateWidth - barWidth - len("  []")
	withBar := room >= min(nameWidth, barWidth)
	if !withBar {
		room = columns - stateWidth
	}
	for _, s := range steps {
		line := fit(visible.String(s.name), min(nameWidth, room))
		if withBar {
			line += "  " + s.bar()
		}
		out.WriteString(strings.TrimRight(fit(line+"  "+s.state(), columns), " ") + "\n")
		s.shown = time.Now()
	}
	return len(steps)
}

func writeLines(out *strings.Builder, steps []*step) {
	for _, s := range steps {
		switch {
		case s.shown.IsZero():
			fmt.Fprintf(out, "bromure: %s\n", visible.String(s.name))
		case time.Since(s.shown) >= lineInterval:
			fmt.Fprintf(out, "bromure: %s: %s\n", visible.String(s.name), strings.Join(strings.Fields(s.state()), ", "))
		default:
			continue
		}
		s.shown = time.Now()
	}
}

// fit cuts or pads text to exactly width columns.
func fit(text string, width int) string {
	var kept strings.Builder
	for clusters := uniseg.NewGraphemes(text); clusters.Next() && clusters.Width() <= width; {
		kept.WriteString(clusters.Str())
		width -= clusters.Width()
	}
	return kept.String() + strings.Repeat(" ", max(width, 0))
}
