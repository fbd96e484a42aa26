package gitcmd

import (
	"bytes"
	"fmt"
	"io"
)

// A LimitError says that a stream went past its bound.
type LimitError struct{ Limit int64 }

func (e LimitError) Error() string {
	if e.Limit < 1<<20 {
		return fmt.Sprintf("it is over the limit of %d bytes", e.Limit)
	}
	return fmt.Sprintf("it is over the limit of %d MiB", e.Limit>>20)
}

// A limitWriter keeps its first error, which a producer may not pass on as it is.
type limitWriter struct {
	w              io.Writer
	limit, written int64
	err            error
}

func (l *limitWriter) Write(p []byte) (n int, err error) {
	if l.written += int64(len(p)); l.err == nil && l.written > l.limit {
		l.err = LimitError{l.limit}
	}
	if l.err == nil {
		n, l.err = l.w.Write(p)
	}
	return n, l.err
}

// Bounded fails once produce has written more than limit.
func Bounded(w io.Writer, limit int64, produce func(io.Writer) error) error {
	out := limitWriter{w: w, limit: limit}
	if err := produce(&out); out.err == nil {
		return err
	}
	return out.err
}

// Capture returns what produce writes, up to limit.
func Capture(limit int64, produce func(io.Writer) error) (string, error) {
	var out bytes.Buffer
	err := Bounded(&out, limit, produce)
	return out.String(), err
}
