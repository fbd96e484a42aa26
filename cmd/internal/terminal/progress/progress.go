// Package progress shows how slow work is going: as bars on a terminal, and as
// occasional lines elsewhere. Work that ends quickly shows nothing.
//
// It never queries the terminal, reads from it or changes its modes, so keys
// typed meanwhile reach the agent and a kill leaves nothing to restore.
package progress

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"bromure/cmd/internal/terminal"
)

const (
	// quiet is how long a step runs before it is shown.
	quiet = 700 * time.Millisecond
	// frame is the time between redraws.
	frame = 100 * time.Millisecond
	// lineInterval is the time between two lines on one step, without a terminal.
	lineInterval = 15 * time.Second
)

// A Display shows any number of steps at once. Its methods may be called from
// different goroutines.
type Display struct {
	w    io.Writer
	size func() terminal.Size // nil without a terminal

	mu     sync.Mutex
	steps  []*step
	drawn  int // lines of bars above the cursor
	timer  *time.Timer
	closed bool
}

// New returns a Display on f, usually standard error.
func New(f *os.File) *Display {
	d := &Display{w: f}
	if terminal.IsTerminal(f) && os.Getenv("TERM") != "dumb" {
		d.size = func() terminal.Size { return terminal.SizeOf(f) }
	}
	return d
}

// Update records that done of a step's total is complete, and is cheap enough
// to call for every file. A step ends when done reaches total. A total of 0 is
// unknown: such a step also gives way when another begins, until it reports again.
func (d *Display) Update(name string, done, total int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	finished := total > 0 && done >= total
	i := slices.IndexFunc(d.steps, func(s *step) bool { return s.name == name })
	if i < 0 {
		d.steps = slices.DeleteFunc(d.steps, func(s *step) bool { return s.total <= 0 })
		i, d.steps = len(d.steps), append(d.steps, &step{name: name, began: time.Now()})
	}
	s := d.steps[i]
	s.done, s.total = max(done, 0), total
	if finished {
		s.finish()
	} else {
		s.ended = time.Time{}
	}
	if d.timer == nil {
		d.timer = time.AfterFunc(frame, d.tick)
	}
}

// Println writes a line above the bars. It works after Close too.
func (d *Display) Println(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.draw(line + "\n")
}

// Close removes the bars. Nothing is drawn after it returns.
func (d *Display) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	d.closed = true
	d.steps = slices.DeleteFunc(d.steps, (*step).running)
	d.draw("")
}

func (d *Display) tick() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.timer = nil
	if d.closed {
		return
	}
	d.draw("")
	if len(d.steps) > 0 {
		d.timer = time.AfterFunc(frame, d.tick)
	}
}

// draw writes, in one piece so that nothing flickers: a line for each step that
// was shown and has ended, then message, then the steps that are running.
func (d *Display) draw(message string) {
	var out strings.Builder
	if d.drawn > 0 {
		out.WriteString("\r" + strings.Repeat("\x1b[A", d.drawn) + "\x1b[J")
	}
	d.steps = slices.DeleteFunc(d.steps, func(s *step) bool {
		if !s.running() && !s.shown.IsZero() {
			out.WriteString(s.summary() + "\n")
		}
		return !s.running()
	})
	out.WriteString(message)

	var slow []*step
	for _, s := range d.steps {
		if time.Since(s.began) >= quiet {
			slow = append(slow, s)
		}
	}
	if d.size != nil {
		d.drawn = drawBars(&out, slow, d.size())
	} else {
		writeLines(&out, slow)
	}
	if out.Len() > 0 {
		_, _ = io.WriteString(d.w, out.String()) // progress is not worth a failure
	}
}
