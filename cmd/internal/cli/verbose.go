package cli

import (
	"fmt"
	"sync"
	"time"

	"bromure/detect/secret"
	"bromure/launcher/trace"
)

// mostHeldLines bounds what waits for a full-screen command to end.
const mostHeldLines = 10_000

// A tracer prints the lines of --verbose, each with the time since the start.
type tracer struct {
	say   speaker
	began time.Time

	mu sync.Mutex
	// held are the lines that wait for the screen, while holders is above zero.
	held    []string
	holders int
	// steps are the slow steps that are under way.
	steps map[string]func()
}

func newTracer(say speaker) *tracer {
	return &tracer{say: say, began: time.Now(), steps: map[string]func(){}}
}

// add judges each line again, since a guest can write what it was given to its console.
func (t *tracer) add(line string) {
	line = fmt.Sprintf("[%7.3fs] %s", time.Since(t.began).Seconds(), secret.RedactFrom([]byte(line), secret.Sure))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holders == 0 {
		t.say("%s", line)
		return
	}
	t.held = append(t.held, line)
	if len(t.held) > mostHeldLines {
		t.held = t.held[1:]
		t.held[0] = "(earlier lines are left out)"
	}
}

// hold keeps lines off a screen that something else is drawing on, until release is called.
func (t *tracer) hold() (release func()) {
	if t == nil {
		return func() {}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.holders++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.holders--; t.holders > 0 {
			return
		}
		for _, line := range t.held {
			t.say("%s", line)
		}
		t.held = nil
	}
}

// progress times each step that a progress bar shows.
func (t *tracer) progress(step string, done, total int64) {
	if t == nil {
		return
	}
	t.mu.Lock()
	finish := t.steps[step]
	t.mu.Unlock()
	if finish == nil {
		finish = trace.Log(t.add).Step(step)
	}
	ended := total > 0 && done >= total
	if ended {
		finish()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.steps[step] = finish; ended {
		delete(t.steps, step)
	}
}
