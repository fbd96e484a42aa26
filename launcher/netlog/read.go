package netlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"bromure/sync/statefile"
)

const (
	fileName      = "record.jsonl"
	formatVersion = 1
)

type header struct {
	Version int `json:"version"`
}

// Read totals the log in a sandbox's folder, which may still be running. A
// sandbox that has logged nothing has an empty summary.
func Read(dir string) (Summary, error) {
	sum, _, err := load(filepath.Join(dir, fileName))
	if err != nil {
		return Summary{}, err
	}
	return sum.summary(), nil
}

// load also returns the length of the log's whole lines. Whatever follows them
// is a write that is under way, or that a crash cut short.
func load(path string) (sum *totals, whole int64, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, fmt.Errorf("cannot read the sandbox's log: %w", err)
	}
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	sum = newTotals()
	first, rest, found := bytes.Cut(data, []byte("\n"))
	if !found {
		return sum, 0, nil
	}
	var h header
	if json.Unmarshal(first, &h) != nil || h.Version < 1 {
		return nil, 0, fmt.Errorf("the log %w; delete it to start a new one", statefile.Damaged(path))
	}
	if err := statefile.CheckVersion(path, h.Version, formatVersion); err != nil {
		return nil, 0, err
	}
	for line := range bytes.Lines(rest) {
		if entry, ok := parseEntry(line); ok {
			entry.addTo(sum)
		}
	}
	return sum, int64(len(data)), nil
}
