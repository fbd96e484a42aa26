// Package bounded holds a program's output in memory, up to a limit.
package bounded

import "errors"

var errFull = errors.New("it printed too much")

// A Buffer refuses the write that would take it past Limit, and every later one.
type Buffer struct {
	Limit      int
	Data       []byte
	Overflowed bool
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.Overflowed = b.Overflowed || len(b.Data)+len(p) > b.Limit
	if b.Overflowed {
		return 0, errFull
	}
	b.Data = append(b.Data, p...)
	return len(p), nil
}
