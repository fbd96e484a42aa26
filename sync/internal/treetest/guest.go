package treetest

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"iter"
	"net"
	"os"
	"strings"

	"golang.org/x/text/unicode/norm"

	"bromure/sync/change"
	"bromure/sync/internal/delta"
)

// Items lists what an overlay's upper layer would hold, once mirror had become guest.
func Items(mirror, guest Tree) (items []change.Item) {
	mirror, guest = mirror.With(nil), guest.With(nil)
	upper := Tree{}
	for _, side := range []Tree{mirror, guest} {
		for path := range side {
			if mirror[path] == guest[path] || delta.Parent(path) != "" && guest[delta.Parent(path)].Type != delta.Folder {
				continue
			}
			for ; path != ""; path = delta.Parent(path) {
				upper[path] = guest[path]
			}
		}
	}
	for _, path := range upper.Paths() {
		entry := upper[path]
		item := change.Item{Path: path, Type: entry.Type, Mode: entry.Mode, Size: int64(len(entry.Data))}
		if entry.Type == delta.Symlink {
			item.Target = entry.Data
		}
		items = append(items, item)
	}
	return items
}

// Open reads the tree's files.
func (tree Tree) Open(path string) (io.ReadCloser, error) {
	entry, ok := tree[path]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(strings.NewReader(entry.Data)), nil
}

// Export sends items to the store, and returns the host's error.
func Export(store *change.Store, items []change.Item, open func(string) (io.ReadCloser, error), limits change.Limits, fetch ...string) error {
	return ExportFrom(store, change.Source{Items: List(items), Open: open}, change.ExportOptions{Limits: limits, Fetch: fetch})
}

// List yields items as a guest's walk does.
func List(items []change.Item) iter.Seq2[change.Item, error] {
	return func(yield func(change.Item, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// ExportFrom is Export for a whole source.
func ExportFrom(store *change.Store, source change.Source, options change.ExportOptions) error {
	host, guest := net.Pipe()
	sent := make(chan error, 1)
	go func() {
		defer guest.Close()
		sent <- change.Send(guest, source)
	}()
	err := store.Receive(context.Background(), host, options)
	host.Close()
	return cmp.Or(err, <-sent)
}

// FoldNames finds names as a Mac's disk does, ignoring case and Unicode form.
// It suits hostfs.Simulation.Spell.
func FoldNames(dir *os.Root, name string) string {
	file, err := dir.Open(".")
	if err != nil {
		return name
	}
	defer file.Close()
	existing, _ := file.Readdirnames(-1)
	for _, other := range existing {
		if strings.EqualFold(norm.NFC.String(other), norm.NFC.String(name)) {
			return other
		}
	}
	return name
}
