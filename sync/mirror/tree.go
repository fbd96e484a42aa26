package mirror

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sort"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A kind says how an entry of the mirror is made.
type kind uint8

const (
	kindFolder   kind = iota // text is the terms on which its files were judged
	kindFile                 // copied; text is its name as a git object, once known
	kindSymlink              // text is the target
	kindObject               // one of git's immutable files: hard-linked where possible
	kindText                 // text is the content
	_                        // retired
	kindIndex                // git's index, rewritten; text is the source's hash
	kindRedacted             // copied without credentials; text is the source's hash
	kindGone                 // vanished before it was copied; never stored
)

// A node is one entry of the mirror, with the state of the host's file that it came from.
type node struct {
	name     string
	text     string
	children []node // sorted by name
	stamp
	kind kind
	racy bool // stamped so soon after a write that another could leave the stamp as it is
	// clean is set on an untracked file in which the judge found no credential.
	clean bool

	// These are not stored.
	from    string // the host folder that holds the source, if that is not the parent's
	follow  bool   // the source is reached through a symlink
	changed bool   // differs from old, or holds something that does
	old     *node  // the baseline's entry, if both are folders or neither is
}

// A stamp is what stat tells of a file.
type stamp struct {
	size, mtime, ctime int64
	inode              uint64
	mode               uint32
}

func stampOf(st *unix.Stat_t) stamp {
	return stamp{size: st.Size, mtime: st.Mtim.Nano(), ctime: st.Ctim.Nano(), inode: st.Ino, mode: fileMode(st) & 0o777}
}

// grain is how far apart two writes can be and still get the timestamp t.
func grain(t int64) int64 {
	if t%int64(time.Second) == 0 {
		return int64(2 * time.Second) // FAT, HFS+ and some network file systems
	}
	return int64(25 * time.Millisecond) // the kernel's tick is at most 10 ms
}

// racyAt reports whether a write at or after now could leave the stamp as it is.
func (s stamp) racyAt(now int64) bool {
	justChanged := s.ctime+grain(s.ctime) > now
	justModified := s.mtime <= now+grain(s.mtime) && s.mtime+grain(s.mtime) > now
	return justChanged || justModified
}

func (n *node) isFolder() bool { return n.kind == kindFolder }

// child returns the entry called name, or nil. n may be nil.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	// slices.BinarySearchFunc would copy each node.
	if i, found := sort.Find(len(n.children), func(i int) int { return strings.Compare(name, n.children[i].name) }); found {
		return &n.children[i]
	}
	return nil
}

// find returns the entry at a path below n, or nil.
func (n *node) find(path string) *node {
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		n = n.child(name)
	}
	return n
}

// markChanged works out which folders hold a change, and reports whether n does. A
// folder's mtime alone is no change.
func (n *node) markChanged(renewIndexes bool) bool {
	if n.isFolder() {
		n.changed = n.old == nil || n.old.mode != n.mode || len(n.old.children) != len(n.children)
		for i := range n.children {
			n.changed = n.children[i].markChanged(renewIndexes) || n.changed
		}
	} else if n.kind == kindIndex && renewIndexes {
		n.changed = true
	}
	return n.changed
}

// The stat cache is the magic line, the boot id, the nodes in depth-first order
// and a CRC-32. A cache that cannot be read is simply not used.
const (
	cacheMagic   = "bromure stats 1\n"
	nodeFixed    = 38
	smallestNode = nodeFixed + 3

	flagRacy, flagClean = 1, 2
)

func encodeCache(top *node) []byte {
	out := top.appendTo(appendString(append(make([]byte, 0, top.encodedSize()+128), cacheMagic...), bootID()))
	return binary.LittleEndian.AppendUint32(out, crc32.ChecksumIEEE(out))
}

func (n *node) encodedSize() int {
	size := smallestNode + 1 + len(n.name) + len(n.text)
	for i := range n.children {
		size += n.children[i].encodedSize()
	}
	return size
}

func appendString(out []byte, s string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(s))), s...)
}

func (n *node) appendTo(out []byte) []byte {
	for _, field := range [...]uint64{uint64(n.size), uint64(n.mtime), uint64(n.ctime), n.inode} {
		out = binary.LittleEndian.AppendUint64(out, field)
	}
	out = append(binary.LittleEndian.AppendUint32(out, n.mode), byte(n.kind), 0)
	if n.racy {
		out[len(out)-1] |= flagRacy
	}
	if n.clean {
		out[len(out)-1] |= flagClean
	}
	out = binary.AppendUvarint(appendString(appendString(out, n.name), n.text), uint64(len(n.children)))
	for i := range n.children {
		out = n.children[i].appendTo(out)
	}
	return out
}

func decodeCache(data []byte) (top *node, boot string, ok bool) {
	end := len(data) - crc32.Size
	if end < len(cacheMagic) || !slices.Equal(data[:len(cacheMagic)], []byte(cacheMagic)) ||
		crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, "", false
	}
	d := cacheDecoder{data: data[:end], text: string(data[:end]), at: len(cacheMagic)}
	boot, top = d.readString(), new(node)
	d.readNode(top)
	return top, boot, !d.failed && d.at == end
}

type cacheDecoder struct {
	data   []byte
	text   string // the same, so that names need no memory of their own
	at     int
	failed bool
}

// readCount reads the number of the items that follow, each at least size bytes.
func (d *cacheDecoder) readCount(size int) int {
	count, length := binary.Uvarint(d.data[d.at:])
	if length <= 0 || count > uint64((len(d.data)-d.at-length)/size) {
		d.failed = true
		return 0
	}
	d.at += length
	return int(count)
}

func (d *cacheDecoder) readString() string {
	length := d.readCount(1)
	d.at += length
	return d.text[d.at-length : d.at]
}

func (d *cacheDecoder) readNode(n *node) {
	fixed := d.data[d.at:]
	if d.failed = d.failed || len(fixed) < nodeFixed; d.failed {
		return
	}
	order := binary.LittleEndian
	n.stamp = stamp{
		size: int64(order.Uint64(fixed)), mtime: int64(order.Uint64(fixed[8:])), ctime: int64(order.Uint64(fixed[16:])),
		inode: order.Uint64(fixed[24:]), mode: order.Uint32(fixed[32:]),
	}
	n.kind, n.racy, n.clean = kind(fixed[36]), fixed[37]&flagRacy != 0, fixed[37]&flagClean != 0
	d.at += nodeFixed
	n.name, n.text = d.readString(), d.readString()
	if count := d.readCount(smallestNode); count > 0 {
		n.children = make([]node, count)
		for i := range n.children {
			d.readNode(&n.children[i])
		}
	}
}
