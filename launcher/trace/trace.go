// Package trace carries the lines of --verbose, from wherever a step happens to the user.
//
// A line must hold no secret. It may hold guest text, which whoever prints it makes visible.
package trace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"
)

// A Log is given each line, from any goroutine. The nil Log drops them.
type Log func(line string)

type key struct{}

// With returns a context whose work is traced to log.
func With(ctx context.Context, log Log) context.Context { return context.WithValue(ctx, key{}, log) }

// From returns the context's Log.
func From(ctx context.Context) Log {
	log, _ := ctx.Value(key{}).(Log)
	return log
}

// Printf adds a line.
func (l Log) Printf(format string, args ...any) {
	if l != nil {
		l(fmt.Sprintf(format, args...))
	}
}

// Step adds a line now, and another, with the time taken, when done is called.
func (l Log) Step(name string) (done func()) {
	began := time.Now()
	l.Printf("%s", name)
	return func() { l.Printf("%s took %s", name, time.Since(began).Round(100*time.Microsecond)) }
}

// The bounds on what a guest can have printed.
const (
	longestLine = 1000
	mostLines   = 10_000
)

// Lines returns a writer that adds each line of a guest's output, after a label.
func (l Log) Lines(label string) io.Writer {
	if l == nil {
		return io.Discard
	}
	return &lineWriter{log: l, label: label}
}

type lineWriter struct {
	log   Log
	label string
	line  []byte
	count int
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.line = append(w.line, part[:min(len(part), longestLine-len(w.line))]...)
		if !bytes.HasSuffix(part, []byte("\n")) {
			continue
		}
		if w.count++; w.count < mostLines {
			w.log.Printf("%s: %s", w.label, bytes.TrimRight(w.line, "\r\n"))
		} else if w.count == mostLines {
			w.log.Printf("%s: (further lines are left out)", w.label)
		}
		w.line = w.line[:0]
	}
	return len(p), nil
}
