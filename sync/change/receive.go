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

// ExportOptions adjust one export.
type ExportOptions struct {
	Limits
	// Fetch names withheld paths whose content is wanted, now and in every later export.
	Fetch []string
	// Worktrees are the paths of those that the guest leaves out of its list.
	Worktrees []string
	// Flush is called once an export has been read, and before it is stored. It makes
	// the guest's disk durable, so that no later export finds less. It may be nil.
	Flush func() error
	// Unchanged says that nothing has run since the last export. One that contradicts it is refused.
	Unchanged bool
}

func (l Limits) orDefaults() Limits {
	return Limits{cmp.Or(l.Items, 1_000_000), cmp.Or(l.Bytes, 16<<30), cmp.Or(l.Stall, 5*time.Minute)}
}

// Receive takes one export from [Send] and makes it the store's result. On any
// error the previous result stays, and the caller should close the stream. If
// ctx ends and rw is an io.Closer, Receive closes it.
func (s *Store) Receive(ctx context.Context, rw io.ReadWriter, options ExportOptions) error {
	options.Limits = options.orDefaults()
	if closer, ok := rw.(io.Closer); ok {
		defer context.AfterFunc(ctx, func() { closer.Close() })()
	}
	stream := &watched{ctx: ctx, rw: rw, stall: options.Stall}
	defer stream.setDeadline(time.Time{})
	x := &export{ExportOptions: options, ctx: ctx, store: s}
	x.in, x.out = &decoder{r: bufio.NewReaderSize(stream, 16<<10)}, encoder{bufio.NewWriter(stream)}
	if version := x.in.uint("the version", protocolVersion); version != protocolVersion {
		x.in.fail(malformed("unknown version %d", version))
	}
	tag := x.in.tag(tagItem)
	if x.in.err != nil {
		return x.in.err
	}
	if tag == tagEnd && !s.store.Exists() {
		x.out.uint(askNothing)
		return x.out.Flush()
	}
	err := x.receive(tag)
	if err == nil {
		// The result is safe whether or not the guest hears so, and what this
		// sweep cannot free, the next one will.
		x.out.uint(askNothing)
		_ = x.out.Flush()
		_ = s.store.Sweep()
	}
	return err
}

// An export is one Receive under way.
type export struct {
	ExportOptions
	ctx      context.Context
	store    *Store
	in       *decoder
	out      encoder
	previous *delta.Set
	mirror   *hostfs.Tree
	packs    *blob.Packs

	// result is of the latest list that was read.
	result delta.Result
	// fetched holds the content that was received beside it.
	fetched map[string]Node
	// work holds the paths that the ignore rules cover in vain, and the folders above them.
	work map[string]bool
	// guestIgnores is nil unless the guest has edited the rules.
	guestIgnores func(path string, dir bool) bool
	// committedIn has the git folders among ignored output in which a commit was made.
	committedIn []string
}

func (x *export) receive(firstTag uint64) (err error) {
	s := x.store
	if err := statefile.MkdirAll(s.store.Dir); err != nil {
		return err
	}
	if x.previous, err = s.store.OpenAnyway(); err != nil {
		return err
	}
	defer x.previous.Close()
	if x.mirror, err = hostfs.Open(s.lower.Tree, s.simulation); err != nil {
		return fmt.Errorf("open the sandbox's copy of the project: %w", err)
	}
	defer x.mirror.Close()
	if x.packs, err = x.previous.Packs(); err != nil {
		return err
	}
	x.result.Wanted = slices.Compact(slices.Sorted(slices.Values(slices.Concat(x.previous.Result.Wanted, x.Fetch))))
	if err := x.readList(firstTag); err != nil {
		return err
	}
	if err := x.findWork(); err != nil {
		return err
	}
	return x.save()
}

// ErrDiskDiffers marks an export that was refused because it would replace stored work with something else.
var ErrDiskDiffers = errors.New("the sandbox's disk is damaged")

func (x *export) save() error {
	stored := x.previous.Result
	for i := 0; x.Unchanged && i < len(stored.Entries); i++ {
		was := &stored.Entries[i]
		if was.Ignored || was.Never != "" || was.Node == was.Lower {
			continue
		}
		now, listed := delta.Find(x.result.Entries, was.Path)
		lost := !listed && was.Node.Type != Folder
		altered := listed && now.Node != was.Node && !now.Withheld
		if lost || altered {
			return fmt.Errorf("%w: it no longer holds %.200q as that was stored", ErrDiskDiffers, was.Path)
		}
	}
	same := slices.Equal(x.result.Entries, stored.Entries) && slices.Equal(x.result.Wanted, stored.Wanted)
	if same && !x.previous.Damaged && x.store.arrival == nil {
		return nil
	}
	if x.Flush != nil {
		if err := x.Flush(); err != nil {
			return err
		}
	}
	if x.store.arrival != nil {
		return x.store.arrival(x.result)
	}
	return x.store.store.SaveResult(x.result)
}

// eachItem reads a list whose first tag has been read.
func (x *export) eachItem(tag uint64, take func(Item) error) error {
	for ; tag == tagItem; tag = x.in.tag(tagItem) {
		if item := x.in.item(); x.in.err == nil {
			x.in.fail(take(item))
		}
	}
	return x.in.err
}

// askList has the guest start its list again, and returns the first tag.
func (x *export) askList() uint64 {
	x.out.uint(askList)
	x.in.fail(x.out.Flush())
	return x.in.tag(tagItem)
}

// readList makes the result from the guest's list and the content that it names.
func (x *export) readList(firstTag uint64) error {
	list := newListing(x)
	if err := x.eachItem(firstTag, list.add); err != nil {
		return err
	}
	entries, err := list.finish()
	if err != nil {
		return err
	}
	if err := x.receiveContent(entries); err != nil {
		return err
	}
	x.result.Entries = make([]delta.Entry, 0, len(entries))
	for _, e := range entries {
		if e.Node != e.Lower || e.Never != "" || e.Setuid || e.ofDatabase {
			x.result.Entries = append(x.result.Entries, e.Entry)
		}
	}
	delta.SortEntries(x.result.Entries)
	return nil
}

// known returns the hash of a listed file whose content need not be sent.
func (x *export) known(e *entry) (Node, bool) {
	if n, ok := x.fetched[e.Path]; ok {
		return n, true
	}
	if earlier, ok := delta.Find(x.result.Entries, e.Path); ok && earlier.Node.Type == File && !earlier.Withheld && earlier.Never == "" {
		return earlier.Node, true
	}
	stored, _ := delta.Find(x.previous.Result.Entries, e.Path)
	return stored.Node, e.Stamp != 0 && e.Stamp == stored.Stamp && e.Node.Size == stored.Node.Size && x.packs.Has(stored.Node.Hash)
}

// receiveContent asks for the files that the store lacks, and fills in their hashes.
func (x *export) receiveContent(entries []*entry) error {
	var missing []*entry
	var largest *entry
	room := x.Bytes
	for _, e := range entries {
		if e.Node.Type != File || e.Withheld || e.Never != "" || e.unlisted {
			continue
		}
		if largest == nil || e.Node.Size > largest.Node.Size {
			largest = e
		}
		if e.Node.Size > room {
			return tooLarge(x.Bytes, largest.Path)
		}
		room -= e.Node.Size
		if n, ok := x.known(e); ok {
			e.Node.Hash, e.Node.Size = n.Hash, n.Size
		} else {
			missing = append(missing, e)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	x.out.uint(askContent)
	x.out.uint(uint64(len(missing)))
	for _, e := range missing {
		x.out.uint(uint64(e.ordinal))
	}
	if err := x.out.Flush(); err != nil {
		return fmt.Errorf("ask the guest for its files: %w", err)
	}
	pack := x.packs.NewWriter()
	defer pack.Close()
	for _, e := range missing {
		// A file may have grown since it was listed, into whatever room is left.
		file := content{in: x.in, room: room + e.Node.Size, limit: x.Bytes}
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
		_ = conn.SetDeadline(t) // a closed stream fails its next transfer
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
