package cache

import (
	"os"
	"path/filepath"
	"time"

	"bromure/sync/statefile"
)

var noteFormat = statefile.Format{Version: version}

type note[N any] struct {
	statefile.Header
	Value N
}

// readNote takes a missing or damaged note for none.
func readNote[N any](path string) (n note[N], ok bool) {
	if noteFormat.Read(path, &n) != nil {
		return note[N]{}, false
	}
	return n, true
}

func writeNote[N any](path string, value N) error {
	return noteFormat.Write(path, &note[N]{Value: value})
}

// Remember keeps a small value in a store. Losing it costs only time, so failures are dropped.
func Remember[N any](s Store, name string, value N) {
	if os.MkdirAll(s.Dir, 0o700) == nil {
		_ = writeNote(filepath.Join(s.Dir, "."+name), value)
	}
}

// Recall returns what was remembered, if that was less than within ago. Zero sets no limit.
func Recall[N any](s Store, name string, within time.Duration) (value N, ok bool) {
	path := filepath.Join(s.Dir, "."+name)
	if info, err := os.Stat(path); err != nil || within > 0 && time.Since(info.ModTime()).Abs() >= within {
		return value, false
	}
	if within == 0 {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // or else it is evicted sooner
	}
	n, ok := readNote[N](path)
	return n.Value, ok
}
