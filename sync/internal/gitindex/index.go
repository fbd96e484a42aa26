// Package gitindex reads git's index in all its forms and writes it in the
// plainest one. go-git's reader takes neither split nor sparse indexes, and
// fixes the hash at compile time.
package gitindex

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"time"
)

// A Hash is a repository's object format; its value is the length of a name.
type Hash int

// The object formats.
const (
	SHA1   Hash = sha1.Size
	SHA256 Hash = sha256.Size
)

// New starts a hash in this format.
func (h Hash) New() hash.Hash {
	if h == SHA256 {
		return sha256.New()
	}
	return sha1.New()
}

// NewBlob starts the name of a blob, whose content must follow.
func (h Hash) NewBlob(size int64) hash.Hash {
	sum := h.New()
	fmt.Fprintf(sum, "blob %d\x00", size)
	return sum
}

const (
	headerSize = 12
	statSize   = 40 // ten 32-bit fields before the object name

	flagAssumeValid  = 0x8000
	flagExtended     = 0x4000
	flagStage        = 0x3000
	flagNameLength   = 0x0fff
	flagSkipWorktree = 0x4000 // among the extended flags
)

var errDamaged = errors.New("it is damaged")

// An Index is a list of entries, sorted by path.
type Index struct {
	Entries []Entry
	hash    Hash
	// These extensions stay true in a copy. Each has its header.
	trees, sparse []byte
}

// An Entry is one tracked path.
type Entry struct {
	Path            string
	fixed           []byte // the stat fields and the object name
	flags, extended uint16
}

func (e *Entry) field(i int) uint32 { return binary.BigEndian.Uint32(e.fixed[4*i:]) }

// ChangeTime is the file's ctime when git last looked, in nanoseconds.
func (e *Entry) ChangeTime() int64 { return int64(e.field(0))*int64(time.Second) + int64(e.field(1)) }

// ModTime is the file's mtime when git last looked, in nanoseconds.
func (e *Entry) ModTime() int64 { return int64(e.field(2))*int64(time.Second) + int64(e.field(3)) }

// Size is the low 32 bits of the file's size when git last looked.
func (e *Entry) Size() uint32 { return e.field(9) }

// Object is the name of the staged content.
func (e *Entry) Object() []byte { return e.fixed[statSize:] }

// Ordinary reports whether git compares the entry with a file: it is neither
// in conflict, skipped nor merely intended.
func (e *Entry) Ordinary() bool { return e.flags&flagStage == 0 && e.extended == 0 }

// Overlooked reports whether git is told to pass over edits of the entry's file.
func (e *Entry) Overlooked() bool {
	return e.flags&flagAssumeValid != 0 || e.extended&flagSkipWorktree != 0
}

// Submodule reports whether the entry names a commit of another repository.
func (e *Entry) Submodule() bool { return e.field(6)&0o170000 == 0o160000 }

// SetObject stages other content.
func (e *Entry) SetObject(name []byte) { copy(e.fixed[statSize:], name) }

// CachedTrees lists the trees that git has worked out for the entries.
func (x *Index) CachedTrees() (names [][]byte) {
	for rest := x.trees[min(8, len(x.trees)):]; len(rest) > 0; {
		var counts []byte
		_, rest, _ = bytes.Cut(rest, []byte{0})
		counts, rest, _ = bytes.Cut(rest, []byte{'\n'})
		if valid := !bytes.HasPrefix(counts, []byte{'-'}); valid && len(rest) >= int(x.hash) {
			names, rest = append(names, rest[:x.hash]), rest[x.hash:]
		}
	}
	return names
}

// DropCachedTrees makes git work them out again.
func (x *Index) DropCachedTrees() { x.trees = nil }

// SetStat records the mtime and size at which the file counts as unchanged.
func (e *Entry) SetStat(modTime int64, size uint32) {
	binary.BigEndian.PutUint32(e.fixed[8:], uint32(modTime/int64(time.Second)))
	binary.BigEndian.PutUint32(e.fixed[12:], uint32(modTime%int64(time.Second)))
	binary.BigEndian.PutUint32(e.fixed[36:], size)
}

// SkipWorktree tells git not to miss the entry's file.
func (e *Entry) SkipWorktree() {
	if e.flags&flagStage == 0 {
		e.extended |= flagSkipWorktree
	}
}

// Parse reads an index, and keeps data. The shared part of a split index is
// read from gitDir.
func Parse(data []byte, gitDir string, h Hash) (*Index, error) {
	index, link, err := parse(data, h)
	if err != nil || link == nil {
		return index, err
	}
	if len(link) < int(h) {
		return nil, errDamaged
	}
	name, bitmaps := link[:h], link[h:]
	if bytes.Equal(name, make([]byte, h)) {
		return index, nil
	}
	if data, err = os.ReadFile(filepath.Join(gitDir, "sharedindex."+hex.EncodeToString(name))); err != nil {
		return nil, fmt.Errorf("its shared part: %w", errors.Unwrap(err))
	}
	shared, _, err := parse(data, h)
	if err != nil {
		return nil, err
	}
	index.Entries, err = unsplit(shared.Entries, index.Entries, bitmaps)
	return index, err
}

func parse(data []byte, h Hash) (index *Index, link []byte, err error) {
	if len(data) < headerSize+int(h) || string(data[:4]) != "DIRC" {
		return nil, nil, errDamaged
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return nil, nil, fmt.Errorf("its version, %d, is unknown", version)
	}
	rest := data[headerSize : len(data)-int(h)]
	if uint64(count) > uint64(len(rest)/(statSize+int(h))) {
		return nil, nil, errDamaged
	}
	index = &Index{Entries: make([]Entry, count), hash: h}
	previous := ""
	for i := range index.Entries {
		length := index.Entries[i].parse(rest, h, version, previous)
		if length == 0 || length > len(rest) {
			return nil, nil, errDamaged
		}
		rest, previous = rest[length:], index.Entries[i].Path
	}
	for len(rest) > 0 {
		if len(rest) < 8 || uint64(binary.BigEndian.Uint32(rest[4:])) > uint64(len(rest)-8) {
			return nil, nil, errDamaged
		}
		extension := rest[:8+int(binary.BigEndian.Uint32(rest[4:]))]
		rest = rest[len(extension):]
		// The other optional ones describe the host's disk, past conflicts or this file's layout.
		switch name := string(extension[:4]); {
		case name == "TREE":
			index.trees = extension
		case name == "sdir":
			index.sparse = extension
		case name == "link":
			link = extension[8:]
		case name[0] < 'A' || name[0] > 'Z':
			return nil, nil, fmt.Errorf("its extension %q is unknown", name)
		}
	}
	return index, link, nil
}

// parse reads the entry that starts data and returns its length, or 0.
func (e *Entry) parse(data []byte, h Hash, version uint32, previous string) int {
	at := statSize + int(h)
	if len(data) < at+4 {
		return 0
	}
	e.fixed, e.flags = data[:at], binary.BigEndian.Uint16(data[at:])
	at += 2
	if e.flags&flagExtended != 0 {
		e.extended = binary.BigEndian.Uint16(data[at:])
		at += 2
	}
	prefix := ""
	if version == 4 { // the path starts as the previous one, less so many bytes
		drop := -1
		for more := true; more; at++ {
			if at == len(data) {
				return 0
			}
			drop, more = (drop+1)<<7|int(data[at]&0x7f), data[at]&0x80 != 0
			if drop > len(previous) {
				return 0
			}
		}
		prefix = previous[:len(previous)-drop]
	}
	length := bytes.IndexByte(data[at:], 0)
	if length < 0 {
		return 0
	}
	e.Path = prefix + string(data[at:at+length])
	if version == 4 {
		return at + length + 1
	}
	return (at + length + 8) &^ 7
}

// Encode returns the index as one file of version 2 or 3.
func (x *Index) Encode() []byte {
	version, size := uint32(2), headerSize+len(x.trees)+len(x.sparse)+int(x.hash)
	for i := range x.Entries {
		size += statSize + int(x.hash) + len(x.Entries[i].Path) + 12
		if x.Entries[i].extended != 0 {
			version = 3
		}
	}
	out := append(make([]byte, 0, size), "DIRC"...)
	out = binary.BigEndian.AppendUint32(out, version)
	out = binary.BigEndian.AppendUint32(out, uint32(len(x.Entries)))
	var padding [8]byte
	for _, e := range x.Entries {
		start := len(out)
		out = append(out, e.fixed...)
		flags := e.flags&^(flagExtended|flagNameLength) | uint16(min(len(e.Path), flagNameLength))
		if e.extended != 0 {
			out = binary.BigEndian.AppendUint32(out, uint32(flags|flagExtended)<<16|uint32(e.extended))
		} else {
			out = binary.BigEndian.AppendUint16(out, flags)
		}
		out = append(out, e.Path...)
		out = append(out, padding[(len(out)-start)%8:]...)
	}
	out = append(append(out, x.trees...), x.sparse...)
	sum := x.hash.New()
	sum.Write(out)
	return sum.Sum(out)
}
