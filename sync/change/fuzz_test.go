package change_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bromure/sync/change"
	"bromure/sync/internal/treetest"
)

type stream struct {
	io.Reader
	io.Writer
}

func fuzzMirror() tree {
	return tree{"a": file("1\n2\n"), "d/x": file("x"), "d/e/y": file("y"), "l": treetest.Link("/")}
}

// recording returns all that a guest sends for a change of each kind.
func recording(t treetest.T) []byte {
	guest := tree{"a": file("1\n3\n"), "d/e": treetest.Link("x"), "l/n": file("\x00"), "out/o": file("o"), "s/.git/h": file("h")}
	var sent bytes.Buffer
	hostReader, guestWriter := io.Pipe()
	guestReader, hostWriter := io.Pipe()
	go func() {
		items := treetest.Items(fuzzMirror(), guest)
		for i := range items {
			items[i].Replaced = items[i].Path == "d"
		}
		_ = change.Send(stream{guestReader, guestWriter}, change.Source{Items: treetest.List(items), Open: guest.Open})
	}()
	must(t, newStore(t, fuzzMirror()).Receive(context.Background(), stream{io.TeeReader(hostReader, &sent), hostWriter}, change.ExportOptions{}))
	return sent.Bytes()
}

func TestAnExportThatBreaksOffAnywhereIsRefused(t *testing.T) {
	whole, store := recording(t), exported(t, fuzzMirror(), fuzzMirror().With(tree{"kept": file("k")}))
	for n := range len(whole) {
		if err := store.Receive(t.Context(), stream{bytes.NewReader(whole[:n]), io.Discard}, change.ExportOptions{}); err == nil {
			t.Fatalf("took the first %d of %d bytes", n, len(whole))
		}
		wantChanges(t, store, "added kept")
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(recording(f))
	f.Add([]byte{2, 0})
	f.Add([]byte("\x02\x04\x03bad"))
	store := newStore(f, fuzzMirror())
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.RemoveAll(store.Dir()))
		if err := store.Receive(t.Context(), stream{bytes.NewReader(data), io.Discard}, change.ExportOptions{Limits: change.Limits{Items: 100, Bytes: 1 << 20}}); err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Errorf("the error is not one plain line: %q", err)
			}
			wantChanges(t, store)
			return
		}
		set := pending(t, store)
		for _, c := range set.Changes() {
			inGit := slices.Contains(strings.Split(strings.ToLower(c.Path), "/"), ".git")
			if !filepath.IsLocal(c.Path) || filepath.Clean(c.Path) != c.Path || c.New.Mode > 0o777 || (inGit || c.New.Type == change.Special) && c.Never == "" {
				t.Errorf("stored %+v", c)
			}
		}
		_, err := set.WritePatch(io.Discard, change.PatchOptions{})
		must(t, err)
	})
}
