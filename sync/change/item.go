// Package change carries what a guest wrote to the host, and keeps it there.
//
// The guest calls [Send]. The host calls [Store.Receive], which trusts none of
// it, compares it with the mirror, and stores the outcome as the sandbox's
// result. [Store.Pending] is that result minus what has been applied.
package change

import (
	"io/fs"

	"bromure/sync/internal/delta"
)

// Type says what stands at a path.
type Type = delta.Type

// The types. In an [Item], Absent is a whiteout. Special covers devices,
// sockets and named pipes, which are listed and never applied.
const (
	Absent  = delta.Absent
	File    = delta.File
	Symlink = delta.Symlink
	Folder  = delta.Folder
	Special = delta.Special
)

// Item is one path that may differ from the mirror. Every folder above it must
// have been listed before it. The project's own folder is not an item.
type Item struct {
	Path   string // relative and slash-separated; any bytes but NUL
	Type   Type
	Mode   fs.FileMode // permission, setuid and setgid bits; others are ignored
	Size   int64       // of a file; the content that is read later decides
	Target string      // of a symlink
	// Replaced says that all of this folder's content is listed, at every
	// depth: whatever else the mirror has below it is deleted.
	Replaced bool
	// Stamp, unless zero, promises that a file has the same content as in any
	// earlier export with the same path, size and stamp, so it is not sent
	// again. Leave it zero for a file that changed within the clock's grain.
	Stamp uint64
	// ModTime is a file's, in nanoseconds. A file that was only moved still has the mirror's.
	ModTime int64
}

// Node is the state of one path: its type, mode, size and hash, or link target.
type Node = delta.Node

// Change is one pending difference. Its Kind method classifies it.
type Change = delta.Change

// Kind is what a change does, in the words that listings print.
type Kind = delta.Kind

// The kinds.
const (
	Added       = delta.Added
	Modified    = delta.Modified
	Deleted     = delta.Deleted
	Renamed     = delta.Renamed
	ModeChanged = delta.ModeChanged
	TypeChanged = delta.TypeChanged
)

// MaxFolderPath is the longest path of a folder that leaves room for any name in
// it. Send a deeper folder as Special, and nothing of what it holds.
const MaxFolderPath = maxPath - 256
