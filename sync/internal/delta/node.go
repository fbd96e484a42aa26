// Package delta stores a sandbox's two deltas over its mirror, base and
// result, with the history of applies, and works out what is pending.
package delta

import (
	"crypto/sha256"
	"io/fs"
	"strings"

	"bromure/sync/internal/codec"
)

// Type says what stands at a path. The values are stored and sent.
type Type uint8

// The types. Special covers devices, sockets and named pipes.
const (
	Absent Type = iota
	File
	Symlink
	Folder
	Special
)

func (t Type) String() string {
	return [...]string{"nothing", "file", "symlink", "folder", "special file"}[min(t, Special)]
}

// Hash is the SHA-256 of a file's content.
type Hash = [sha256.Size]byte

// Node is the state of one path. Nodes compare with ==, and the zero Node is
// an absent path.
type Node struct {
	Type   Type
	Mode   fs.FileMode // permission bits of a file or folder
	Size   int64       // of a file
	Hash   Hash        // of a file
	Target string      // of a symlink
}

// SameContent reports whether a and b differ in mode at most.
func SameContent(a, b Node) bool {
	a.Mode = b.Mode
	return a == b
}

// TypeOf maps a file mode to its Type.
func TypeOf(mode fs.FileMode) Type {
	switch {
	case mode.IsRegular():
		return File
	case mode.IsDir():
		return Folder
	case mode&fs.ModeSymlink != 0:
		return Symlink
	}
	return Special
}

// Parent returns the folder that holds path, which is "" at the top.
func Parent(path string) string {
	return path[:max(strings.LastIndexByte(path, '/'), 0)]
}

// Name returns the last element of path.
func Name(path string) string {
	return path[strings.LastIndexByte(path, '/')+1:]
}

// AtOrAbove reports whether test holds for path or for a folder above it, the top aside.
func AtOrAbove(path string, test func(path string) bool) bool {
	for ; path != ""; path = Parent(path) {
		if test(path) {
			return true
		}
	}
	return false
}

// Within reports whether path is folder or lies below it.
func Within(path, folder string) bool {
	return folder == "" || strings.HasPrefix(path, folder) && (len(path) == len(folder) || path[len(folder)] == '/')
}

// ComparePaths orders paths so that a folder is directly followed by all that it holds.
func ComparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return int(a[i]) - int(b[i])
		}
	}
	return len(a) - len(b)
}

// PutNode encodes n.
func PutNode(e *codec.Encoder, n Node) {
	e.Uint(uint64(n.Type))
	switch n.Type {
	case File:
		e.Uint(uint64(n.Mode))
		e.Int(n.Size)
		e.Hash(n.Hash)
	case Folder:
		e.Uint(uint64(n.Mode))
	case Symlink:
		e.String(n.Target)
	}
}

// GetNode decodes what PutNode wrote.
func GetNode(d *codec.Decoder) Node {
	n := Node{Type: Type(d.Below(uint64(Special) + 1))}
	switch n.Type {
	case File:
		n.Mode, n.Size, n.Hash = fs.FileMode(d.Below(0o1000)), d.Int(), d.Hash()
	case Folder:
		n.Mode = fs.FileMode(d.Below(0o1000))
	case Symlink:
		n.Target = d.String()
	}
	return n
}
