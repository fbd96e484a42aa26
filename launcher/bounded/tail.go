package bounded

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

const (
	tailSize    = 16 << 10
	longestLine = 300
)

// A Tail keeps the end of a log, however much is written to it.
type Tail struct {
	// Limit is how many bytes are kept, and 16 KiB if zero.
	Limit int

	mu   sync.Mutex
	text []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if extra := len(t.text) - cmp.Or(t.Limit, tailSize); extra > 0 {
		t.text = t.text[:copy(t.text, t.text[extra:])]
	}
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

// Line returns the last line that holds one of the marks, or else the last line.
func (t *Tail) Line(marks ...string) string {
	lines := strings.Split(strings.TrimSpace(t.String()), "\n")
	found := lines[len(lines)-1]
	for _, line := range lines {
		if slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(line, mark) }) {
			found = line
		}
	}
	found = strings.TrimSpace(found)
	return found[:min(len(found), longestLine)]
}
