package share

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// rootPath names the served folder. Other paths are clean and relative to it.
const rootPath = "."

// A node is a file that the guest has been told about.
type node struct {
	path    string
	kind    uint32 // S_IFREG, S_IFDIR or S_IFLNK
	lookups uint64
}

// nodeTable maps the guest's node ids to paths. It holds a path once, and only
// until the guest forgets it, so it never outgrows the served tree.
type nodeTable struct {
	nodes map[uint64]node
}

func newNodeTable() *nodeTable {
	return &nodeTable{nodes: map[uint64]node{fuse.FUSE_ROOT_ID: {path: rootPath, kind: unix.S_IFDIR}}}
}

// inodeNumber depends on the path alone. Overlayfs stores the node id of each
// file that it copies up, and after a resume that id must not mean another
// file. The top bits stay clear for overlayfs's xino.
func inodeNumber(path string) uint64 {
	if path == rootPath {
		return fuse.FUSE_ROOT_ID
	}
	sum := sha256.Sum256([]byte(path))
	return binary.BigEndian.Uint64(sum[:])>>4 + fuse.FUSE_ROOT_ID + 1
}

func (t *nodeTable) get(id uint64) (node, bool) {
	n, ok := t.nodes[id]
	return n, ok
}

// remember counts one lookup of path and returns its node id, which is its
// inode number unless another path has that.
func (t *nodeTable) remember(path string, inode uint64, kind uint32) uint64 {
	for id := inode; ; id++ {
		if n, taken := t.nodes[id]; !taken || n.path == path {
			t.nodes[id] = node{path: path, kind: kind, lookups: n.lookups + 1}
			return id
		}
	}
}

func (t *nodeTable) forget(id, lookups uint64) {
	n, ok := t.nodes[id]
	switch {
	case !ok || id == fuse.FUSE_ROOT_ID:
	case lookups >= n.lookups:
		delete(t.nodes, id)
	default:
		n.lookups -= lookups
		t.nodes[id] = n
	}
}
