package change

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"bromure/sync/internal/blob"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/hostfs"
	"bromure/sync/statefile"
)

// Limits bounds one export. A zero field takes its default.
type Limits struct {
	// Items is the most changed paths: 1,000,000. Ten times as many may be
	// listed, counting what is inside withheld folders.
	Items int64
	// Bytes is the most content: 16 GiB.
	Bytes int64
	// Stall is the longest silence, on a stream that has deadlines: 5 minutes.
	Stall time.Duration
}

// ErrLimit marks an export that was refused for its size.
var ErrLimit = errors.New("resume the sandbox and delete what is not needed")

func tooMuch(limit int64, unit string) error {
	return fmt.Errorf("the sandbox's changes pass the limit of %d %s; %w", limit, unit, ErrLimit)
}

// tooLarge names the largest file, which is the likeliest one to delete.
func tooLarge(limit int64, largest string) error {
	size := fmt.Sprintf("%d bytes", limit)
	if limit%(1<<30) == 0 {
		size = fmt.Sprintf("%d GiB", limit>>30)
	}
	return fmt.Errorf("the sandbox's changes pass the limit of %s, with large files such as %.200q; %w", size, largest, ErrLimit)
}

// Receive takes one export from [Send] and makes it the store's result. On any
// error the previous result stays, and the caller should close the stream. If
// ctx ends and rw is an io.Closer, Receive closes it.
func (s *Store) Receive(ctx context.Context, rw io.ReadWriter, limits Limits) error {
	return s.Fetch(ctx, rw, limits, nil)
}

// Fetch is [Store.Receive] that also takes the content of withheld paths, now
// and in every later export.
func (s *Store) Fetch(ctx context.Context, rw io.ReadWriter, limits Limits, paths []string) error {
	limits = Limits{cmp.Or(limits.Items, 1_000_000), cmp.Or(limits.Bytes, 16<<30), cmp.Or(limits.Stall, 5*time.Minute)}
	if closer, ok := rw.(io.Closer); ok {
		defer context.AfterFunc(ctx, func() { closer.Close() })()
	}
	stream := &watched{ctx: ctx, rw: rw, stall: limits.Stall}
	defer stream.setDeadline(time.Time{})
	in, out := &decoder{r: bufio.NewReaderSize(stream, 16<<10)}, encoder{bufio.NewWriter(stream)}
	if version := in.uint("the version", protocolVersion); version != protocolVersion {
		in.fail(malformed("unknown version %d", version))
	}
	tag := in.tag(tagItem)
	if in.err != nil {
		return in.err
	}
	if tag == tagEnd && !s.store.Exists() {
		out.uint(0)
		out.uint(tagEnd)
		return out.Flush()
	}
	err := s.receive(ctx, in, out, tag, limits, paths)
	if err == nil {
		// The result is safe whether or not the guest hears so, and what this
		// sweep cannot free, the next one will.
		out.uint(tagEnd)
		_ = out.Flush()
		_ = s.store.Sweep()
	}
	return err
}

func (s *Store) receive(ctx context.Context, in *decoder, out encoder, tag uint64, limits Limits, fetch []string) error {
	if err := statefile.MkdirAll(s.store.Dir); err != nil {
		return err
	}
	previous, err := s.store.OpenForExport()
	if err != nil {
		return err
	}
	defer previous.Close()
	mirror, err := hostfs.Open(s.lower.Tree, s.simulation)
	if err != nil {
		return fmt.Errorf("open the sandbox's copy of the project: %w", err)
	}
	defer mirror.Close()
	wanted := slices.Compact(slices.Sorted(slices.Values(slices.Concat(previous.Result.Wanted, fetch))))
	list := newListing(ctx, s.lower, mirror, previous, wanted, limits)
	for ; tag == tagItem; tag = in.tag(tagItem) {
		if item := in.item(); in.err == nil {
			in.fail(list.add(item))
		}
	}
	if in.err != nil {
		return in.err
	}
	entries, err := list.finish()
	if err != nil {
		return err
	}
	packs, err := previous.Packs()
	if err != nil {
		return err
	}
	if err := receiveContent(in, out, entries, previous, packs, limits.Bytes); err != nil {
		return err
	}
	result := delta.Result{Wanted: wanted, Entries: make([]delta.Entry, 0, len(entries))}
	for _, e := range entries {
		if e.Node != e.Lower || e.Never != "" || e.Setuid {
			result.Entries = append(result.Entries, e.Entry)
		}
	}
	slices.SortFunc(result.Entries, func(a, b delta.Entry) int { return delta.ComparePaths(a.Path, b.Path) })
	if err := s.Durability.beforeSave(previous, result); err != nil {
		return err
	}
	if slices.Equal(result.Entries, previous.Result.Entries) && slices.Equal(wanted, previous.Result.Wanted) && !previous.Damaged {
		return nil
	}
	return s.store.SaveResult(result)
}

// receiveContent asks for the files that the store lacks, and fills in their hashes.
func receiveContent(in *decoder, out encoder, entries []*entry, previous *delta.Set, packs *blob.Packs, limit int64) error {
	var missing []*entry
	var largest *entry
	room := limit
	for _, e := range entries {
		if e.Node.Type != File || e.Withheld || e.Never != "" {
			continue
		}
		if largest == nil || e.Node.Size > largest.Node.Size {
			largest = e
		}
		if e.Node.Size > room {
			return tooLarge(limit, largest.Path)
		}
		room -= e.Node.Size
		known, _ := delta.Find(previous.Result.Entries, e.Path)
		if e.Stamp != 0 && e.Stamp == known.Stamp && e.Node.Size == known.Node.Size && packs.Has(known.Node.Hash) {
			e.Node.Hash = known.Node.Hash
		} else {
			missing = append(missing, e)
		}
	}
	out.uint(uint64(len(missing)))
	for _, e := range missing {
		out.uint(uint64(e.ordinal))
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("ask the guest for its files: %w", err)
	}
	pack := packs.NewWriter()
	defer pack.Close()
	for _, e := range missing {
		// A file may have grown since it was listed, into whatever room is left.
		file := content{in: in, room: room + e.Node.Size, limit: limit}
		hash, size, err := pack.Put(&file, e.Lower.Hash)
		if err != nil {
			return err
		}
		room, e.Node.Hash, e.Node.Size = file.room, hash, size
		if file.gone {
			e.Node, e.Setuid = Node{}, false
		}
	}
	return pack.Commit()
}

// content reads one file's chunks.
type content struct {
	in          *decoder
	room, limit int64
	left        int // of the current chunk
	gone        bool
}

func (c *content) Read(b []byte) (int, error) {
	if c.left == 0 {
		tag := c.in.tag(tagData, tagGone)
		if tag != tagData {
			c.gone = tag == tagGone
			return 0, cmp.Or(c.in.err, io.EOF)
		}
		if c.left = int(c.in.uint("a chunk's length", chunkSize)); c.left == 0 {
			c.in.fail(malformed("an empty chunk"))
		}
		if c.room -= int64(c.left); c.room < 0 {
			c.in.fail(tooMuch(c.limit, "bytes"))
		}
		if c.in.err != nil {
			return 0, c.in.err
		}
	}
	n, err := c.in.r.Read(b[:min(len(b), c.left)])
	c.left -= n
	c.in.fail(err)
	return n, c.in.err
}

// watched is a stream that gives up when its context ends or the guest stalls.
type watched struct {
	ctx   context.Context
	rw    io.ReadWriter
	stall time.Duration
}

func (w *watched) setDeadline(t time.Time) {
	if conn, ok := w.rw.(interface{ SetDeadline(time.Time) error }); ok {
		_ = conn.SetDeadline(t)
	}
}

func (w *watched) do(transfer func([]byte) (int, error), b []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	w.setDeadline(time.Now().Add(w.stall))
	n, err := transfer(b)
	if err != nil && w.ctx.Err() != nil {
		err = context.Cause(w.ctx)
	} else if os.IsTimeout(err) {
		err = fmt.Errorf("the guest was silent for %s while sending its changes", w.stall)
	}
	return n, err
}

func (w *watched) Read(b []byte) (int, error)  { return w.do(w.rw.Read, b) }
func (w *watched) Write(b []byte) (int, error) { return w.do(w.rw.Write, b) }
