package share

import (
	"errors"
	"math"
	"path"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// maxRead is the largest read that the guest is offered.
	maxRead = 1 << 20
	// forever is how long the guest may cache an answer, in seconds.
	forever = 10 * 365 * 24 * 60 * 60
)

// fileSystem answers the requests that read, one at a time.
type fileSystem struct {
	readOnly
	options  Options
	tree     *tree
	nodes    *nodeTable
	listings listingCache
}

func newFileSystem(o Options) (*fileSystem, error) {
	t, err := openTree(o.Root)
	if err != nil {
		return nil, err
	}
	return &fileSystem{readOnly: newReadOnly(), options: o, tree: t, nodes: newNodeTable()}, nil
}

func (f *fileSystem) String() string { return "bromure" }

// node finds the node that a request names, which must be of the given kind.
func (f *fileSystem) node(id uint64, kind uint32) (node, fuse.Status) {
	n, ok := f.nodes.get(id)
	switch {
	case !ok:
		return n, fuse.Status(unix.ESTALE)
	case n.kind == kind:
		return n, fuse.OK
	case kind == unix.S_IFDIR:
		return n, fuse.ENOTDIR
	}
	return n, fuse.EINVAL
}

// status reports any trouble with a known file as EIO, save a lack of
// permission. Other codes mean too much: libc takes ENOENT for the end of a
// listing, and the kernel takes ENOSYS as "never ask again".
func status(err error) fuse.Status {
	switch {
	case err == nil:
		return fuse.OK
	case errors.Is(err, unix.EACCES):
		return fuse.EACCES
	}
	return fuse.EIO
}

func (f *fileSystem) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	dir, code := f.node(in.NodeId, unix.S_IFDIR)
	switch {
	case !code.Ok():
		return code
	case name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00"):
		return fuse.EINVAL
	case len(name) > unix.NAME_MAX:
		return fuse.Status(unix.ENAMETOOLONG)
	}
	if f.options.IgnoreCase {
		names, err := f.list(dir.path)
		if err != nil {
			return status(err)
		}
		name = storedSpelling(names, name)
	}
	return status(f.tree.inFolder(dir.path, func(folder int) error {
		var stat unix.Stat_t
		err := statAt(folder, name, &stat)
		switch {
		case errors.Is(err, unix.ENOENT), err == nil && !isServed(&stat):
			// Unlike ENOENT, an entry with no node id is cached.
			*out = fuse.EntryOut{EntryValid: forever}
		case err != nil:
			return err
		default:
			f.enter(path.Join(dir.path, name), &stat, in.Caller, out)
		}
		return nil
	}))
}

// isServed is false for devices, sockets and pipes, which the guest never sees.
func isServed(stat *unix.Stat_t) bool {
	kind := stat.Mode & unix.S_IFMT
	return kind == unix.S_IFREG || kind == unix.S_IFDIR || kind == unix.S_IFLNK
}

// enter describes a file to the guest, which holds on to it until Forget. out
// may lie in the guest's memory, so nothing is read back from it.
func (f *fileSystem) enter(file string, stat *unix.Stat_t, caller fuse.Caller, out *fuse.EntryOut) {
	attr := f.attributes(file, stat, caller)
	*out = fuse.EntryOut{
		NodeId:     f.nodes.remember(file, attr.Ino, stat.Mode&unix.S_IFMT),
		EntryValid: forever,
		AttrValid:  f.attributeLife(),
		Attr:       attr,
	}
}

// attributes leaves out what changes when another mirror links to the same
// file: the link count and the change time.
func (f *fileSystem) attributes(file string, stat *unix.Stat_t, caller fuse.Caller) fuse.Attr {
	seconds, nanoseconds := uint64(stat.Mtim.Sec), uint32(stat.Mtim.Nsec)
	attr := fuse.Attr{
		Ino:    inodeNumber(file),
		Size:   uint64(stat.Size),
		Blocks: uint64(stat.Blocks),
		Mode:   stat.Mode,
		Nlink:  1,
		Owner:  fuse.Owner{Uid: f.options.UID, Gid: f.options.GID},
		Atime:  seconds, Atimensec: nanoseconds,
		Mtime: seconds, Mtimensec: nanoseconds,
		Ctime: seconds, Ctimensec: nanoseconds,
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		attr.Nlink = uint32(stat.Nlink)
	}
	if f.options.OwnedByCaller {
		attr.Owner = caller.Owner
	}
	return attr
}

func (f *fileSystem) attributeLife() uint64 {
	if f.options.OwnedByCaller {
		return 0 // the next caller may be someone else
	}
	return forever
}

func (f *fileSystem) Forget(id, lookups uint64) { f.nodes.forget(id, lookups) }

func (f *fileSystem) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	n, ok := f.nodes.get(in.NodeId)
	if !ok {
		return fuse.Status(unix.ESTALE)
	}
	return status(f.tree.inFolder(path.Dir(n.path), func(folder int) error {
		var stat unix.Stat_t
		if err := statAt(folder, path.Base(n.path), &stat); err != nil {
			return err
		}
		*out = fuse.AttrOut{AttrValid: f.attributeLife(), Attr: f.attributes(n.path, &stat, in.Caller)}
		return nil
	}))
}

func (f *fileSystem) Readlink(_ <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	link, code := f.node(in.NodeId, unix.S_IFLNK)
	if !code.Ok() {
		return nil, code
	}
	target, err := f.tree.readlink(link.path)
	return target, status(err)
}

func (f *fileSystem) Read(_ <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	file, code := f.node(in.NodeId, unix.S_IFREG)
	if !code.Ok() {
		return nil, code
	}
	if in.Size > maxRead || int(in.Size) > len(buf) || in.Offset > math.MaxInt64-maxRead {
		return nil, fuse.EINVAL
	}
	n, err := f.tree.read(file.path, buf[:in.Size], int64(in.Offset))
	if err != nil {
		return nil, status(err)
	}
	return fuse.ReadResultData(buf[:n]), fuse.OK
}

// Lseek finds data and holes, so that a copy-up keeps a sparse file sparse.
func (f *fileSystem) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	file, code := f.node(in.NodeId, unix.S_IFREG)
	if !code.Ok() {
		return code
	}
	if in.Offset > math.MaxInt64 || in.Whence != unix.SEEK_DATA && in.Whence != unix.SEEK_HOLE {
		return fuse.EINVAL
	}
	err := f.tree.withFile(file.path, func(fd int) error {
		offset, err := unix.Seek(fd, int64(in.Offset), int(in.Whence))
		out.Offset = uint64(max(offset, 0))
		return err
	})
	if errors.Is(err, unix.ENXIO) {
		return fuse.Status(unix.ENXIO)
	}
	return status(err)
}

func (f *fileSystem) Ioctl(cancel <-chan struct{}, in *fuse.IoctlIn, input []byte, out *fuse.IoctlOut, output []byte) fuse.Status {
	if f.options.NoFileFlags {
		return fuse.Status(unix.EOPNOTSUPP)
	}
	return f.readOnly.Ioctl(cancel, in, input, out, output)
}

// StatFs gives overlayfs the name limit and says nothing of the host's disk.
func (f *fileSystem) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	*out = fuse.StatfsOut{Bsize: 4096, Frsize: 4096, NameLen: unix.NAME_MAX}
	return fuse.OK
}
