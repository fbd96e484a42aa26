package change

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
)

// The exchange, in which numbers are varints and strings carry their length.
// The guest sends the version and its list, and then answers the host:
//
//	list:       (tagItem item)..., tagEnd
//	content:    (tagData string)..., tagEnd; or tagGone
//
//	askContent, a count, and the ordinal of each item: each one's content
//	askList:    the same list again
//	askGit, a count, and paths: info/exclude's old and new content, then
//	            (tagData path)..., tagEnd for what git tracks at or below them
//	askNothing: none; the result is stored
//
// The guest may send tagError and a message in place of any tag.
const protocolVersion = 2

const (
	askNothing = iota
	askContent
	askList
	askGit
)

const (
	tagEnd = iota
	tagItem
	tagData
	tagGone
	tagError
)

const (
	maxPath    = 4095
	maxName    = 255
	maxMessage = 1024
	chunkSize  = 128 << 10

	sentSetuid = 0o1000 // stands for setuid or setgid in a sent mode
)

type encoder struct{ *bufio.Writer }

// A bufio.Writer remembers its first error, which Flush reports.
func (e encoder) uint(v uint64) { _, _ = e.Write(binary.AppendUvarint(e.AvailableBuffer(), v)) }

func (e encoder) string(s string) {
	e.uint(uint64(len(s)))
	_, _ = e.WriteString(s)
}

func (e encoder) item(item Item) error {
	mode, replaced := uint64(item.Mode.Perm()), uint64(0)
	if item.Mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		mode |= sentSetuid
	}
	if item.Replaced {
		replaced = 1
	}
	for _, v := range [...]uint64{tagItem, uint64(item.Type), mode, replaced, uint64(max(item.Size, 0)), item.Stamp, uint64(item.ModTime)} {
		e.uint(v)
	}
	e.string(item.Path)
	e.string(item.Target)
	_, err := e.Write(nil)
	return err
}

// decoder reads an untrusted stream. After its first error it returns zero values.
type decoder struct {
	r   *bufio.Reader
	err error
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("the guest sent malformed changes (%s)", fmt.Sprintf(format, args...))
}

func (d *decoder) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the guest stopped before it had sent all its changes")
	}
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) uint(what string, most uint64) uint64 {
	if d.err != nil {
		return 0
	}
	v, err := binary.ReadUvarint(d.r)
	if err == nil && v > most {
		err = malformed("%s is %d, and the most allowed is %d", what, v, most)
	}
	if err != nil {
		d.fail(err)
		return 0
	}
	return v
}

func (d *decoder) string(what string, most uint64) string {
	data, err := d.r.Peek(int(d.uint(what, most)))
	if err != nil {
		d.fail(err)
		return ""
	}
	s := string(data)
	_, _ = d.r.Discard(len(data)) // Peek has buffered it
	return s
}

// tag reads tagEnd or one of the others given.
func (d *decoder) tag(others ...uint64) uint64 {
	tag := d.uint("a tag", tagError)
	if tag == tagError {
		d.fail(fmt.Errorf("the guest could not read its changes: %q", d.string("a message's length", maxMessage)))
	} else if tag != tagEnd && !slices.Contains(others, tag) {
		d.fail(malformed("tag %d is out of place", tag))
	}
	if d.err != nil {
		return tagEnd
	}
	return tag
}

// item reads what follows tagItem.
func (d *decoder) item() Item {
	item := Item{
		Type:     Type(d.uint("a type", uint64(Special))),
		Mode:     fs.FileMode(d.uint("a mode", sentSetuid|0o777)),
		Replaced: d.uint("a flag", 1) == 1,
		Size:     int64(d.uint("a size", math.MaxInt64)),
		Stamp:    d.uint("a stamp", math.MaxUint64),
		ModTime:  int64(d.uint("a time", math.MaxUint64)),
		Path:     d.string("a path's length", maxPath),
		Target:   d.string("a link's length", maxPath),
	}
	if item.Mode&sentSetuid != 0 {
		item.Mode = item.Mode.Perm() | fs.ModeSetuid
	}
	if item.Type != File {
		item.Size, item.Stamp = 0, 0
	}
	if !validPath(item.Path) {
		d.fail(malformed("%.80q is not a path inside the project", item.Path))
	}
	if item.Type == Symlink && (item.Target == "" || strings.Contains(item.Target, "\x00")) {
		d.fail(malformed("the link %.80q has no valid target", item.Path))
	}
	return item
}

// validPath is fs.ValidPath for names that need not be UTF-8.
func validPath(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || len(name) > maxName {
			return false
		}
	}
	return !strings.Contains(path, "\x00")
}
