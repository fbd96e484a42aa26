package netlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"bromure/launcher/trace"
	"bromure/sync/statefile"
)

const (
	// Entries are summed for this long before they are written, so the file
	// grows with time and not with the number of requests.
	flushDelay = 200 * time.Millisecond
	// A log that has grown by this much is replaced by its totals.
	maxGrowth = 1 << 20
)

// A Writer adds to a sandbox's log. A log has one Writer at a time, which is
// safe for concurrent use.
type Writer struct {
	path  string
	trace trace.Log

	mu      sync.Mutex
	all     *totals
	pending *totals     // not yet written
	timer   *time.Timer // set while a flush is due
	closed  bool

	fileMu    sync.Mutex // taken before mu; Add never waits for the disk
	size      int64
	compactAt int64
	behind    bool // a write failed, so the next one must hold everything
	unsynced  bool
}

// Open continues the log in a sandbox's folder. The file is made when there is
// something to put in it. Each decision also goes to the trace.
func Open(dir string, log trace.Log) (*Writer, error) {
	path := filepath.Join(dir, fileName)
	all, size, err := load(path)
	if err != nil {
		return nil, err
	}
	return &Writer{path: path, trace: log, all: all, pending: newTotals(), size: size, compactAt: maxGrowth}, nil
}

// Add adds an entry to the totals. It reaches the file within a second. A Host
// with no times is dated now.
func (w *Writer) Add(entry Entry) {
	if h, ok := entry.(Host); ok && h.First.IsZero() {
		h.First = time.Now().UTC().Truncate(time.Second)
		h.Last = h.First
		entry = h
	}
	if h, ok := entry.(Host); ok && h.Count > 0 {
		w.trace.Printf("network: %s:%d %s", h.Name, h.Port, strings.TrimSpace(string(h.Verdict)+" "+h.Reason))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	entry = w.all.admit(entry)
	entry.addTo(w.all)
	entry.addTo(w.pending)
	if w.timer == nil {
		// A failure here is made good by a later flush, or reported by Close.
		w.timer = time.AfterFunc(flushDelay, func() { _ = w.Flush() })
	}
}

// Summary returns the totals so far, those of the sandbox's earlier runs included.
func (w *Writer) Summary() Summary {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.all.summary()
}

// Flush makes all that was added visible to [Read].
func (w *Writer) Flush() error {
	w.fileMu.Lock()
	defer w.fileMu.Unlock()
	rewrite := w.behind || w.size > w.compactAt

	w.mu.Lock()
	source := w.pending
	if rewrite {
		source = w.all
	}
	entries := source.summary().Entries()
	w.pending = newTotals()
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	w.mu.Unlock()

	if len(entries) == 0 {
		return nil
	}
	err := w.write(entries, rewrite)
	w.behind, w.unsynced = err != nil, true
	if err != nil {
		return fmt.Errorf("cannot write the sandbox's log: %w", err)
	}
	return nil
}

func (w *Writer) write(entries []Entry, rewrite bool) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	if rewrite || w.size == 0 {
		if err := encoder.Encode(header{formatVersion}); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if err := encoder.Encode(entry); err != nil {
			return err
		}
	}
	if rewrite {
		w.size = int64(lines.Len())
		w.compactAt = w.size + maxGrowth
		return statefile.Replace(w.path, lines.Bytes())
	}
	file, err := os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// Truncating drops the half line that a crash may have left.
	if err = file.Truncate(w.size); err == nil {
		_, err = file.WriteAt(lines.Bytes(), w.size)
	}
	w.size += int64(lines.Len())
	return errors.Join(err, file.Close())
}

// Close writes what is left and syncs it. Later entries are dropped.
func (w *Writer) Close() error {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	if err := w.Flush(); err != nil {
		return err
	}
	w.fileMu.Lock()
	defer w.fileMu.Unlock()
	if !w.unsynced {
		return nil
	}
	w.unsynced = false
	if err := statefile.Sync(w.path, filepath.Dir(w.path)); err != nil {
		return fmt.Errorf("cannot write the sandbox's log: %w", err)
	}
	return nil
}
