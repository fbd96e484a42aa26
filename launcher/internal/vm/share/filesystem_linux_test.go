package share

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// client makes the requests that a guest's kernel would.
type client struct {
	*fileSystem
	t      testing.TB
	caller fuse.Caller
}

func newClient(t testing.TB, o Options) *client {
	t.Helper()
	files, err := newFileSystem(o)
	must(t, err)
	t.Cleanup(func() { unix.Close(files.tree.root) })
	return &client{fileSystem: files, t: t}
}

func (c *client) header(id uint64) fuse.InHeader { return fuse.InHeader{NodeId: id, Caller: c.caller} }

func (c *client) lookup(dir uint64, name string) (entry fuse.EntryOut, code fuse.Status) {
	code = c.Lookup(nil, new(c.header(dir)), name, &entry)
	return entry, code
}

func (c *client) find(path string) fuse.EntryOut {
	c.t.Helper()
	entry := fuse.EntryOut{NodeId: fuse.FUSE_ROOT_ID}
	for name := range strings.SplitSeq(path, "/") {
		var code fuse.Status
		if entry, code = c.lookup(entry.NodeId, name); !code.Ok() || entry.NodeId == 0 {
			c.t.Fatalf("looking up %q in %q: %v, node %d", name, path, code, entry.NodeId)
		}
	}
	return entry
}

func (c *client) read(id, offset uint64, size uint32) (string, fuse.Status) {
	result, code := c.Read(nil, &fuse.ReadIn{InHeader: c.header(id), Offset: offset, Size: size}, make([]byte, min(size, 2*maxRead)))
	if !code.Ok() {
		return "", code
	}
	data, code := result.Bytes(nil)
	return string(data), code
}

// entries lists a folder a page at a time, with attributes.
func (c *client) entries(dir uint64) (names []string, details []fuse.EntryOut, code fuse.Status) {
	for offset := uint64(0); ; {
		page := fuse.NewDirEntryList(make([]byte, 4096), offset)
		if code := c.ReadDirPlus(nil, &fuse.ReadIn{InHeader: c.header(dir), Offset: offset}, page); !code.Ok() {
			return nil, nil, code
		}
		entries, outs, err := fuse.ParseDirLookupEntries(page.Bytes())
		if err != nil || len(entries) == 0 {
			return names, details, fuse.ToStatus(err)
		}
		for _, entry := range entries {
			names, offset = append(names, entry.Name), entry.Off
		}
		details = append(details, outs...)
	}
}

func TestAttributesAreTheMirrorsWithTheGuestsOwner(t *testing.T) {
	root := makeTree(t, map[string]string{"dir/script": "12345"})
	file, modified := filepath.Join(root, "dir/script"), time.Unix(1700000000, 123456789)
	must(t, os.Chmod(file, 0o700))
	must(t, os.Chtimes(file, time.Now(), modified))
	must(t, os.Link(file, filepath.Join(t.TempDir(), "another mirror's")))
	c := newClient(t, Options{Root: root, UID: 501, GID: 100})

	entry := c.find("dir/script")
	if entry.Mode != unix.S_IFREG|0o700 || entry.Size != 5 || entry.Nlink != 1 || entry.Uid != 501 || entry.Gid != 100 ||
		!entry.ModTime().Equal(modified) || !entry.ChangeTime().Equal(modified) || entry.EntryValid != forever || entry.AttrValid != forever {
		t.Errorf("entry: %v", &entry)
	}
	var again fuse.AttrOut
	if code := c.GetAttr(nil, &fuse.GetAttrIn{InHeader: c.header(entry.NodeId)}, &again); !code.Ok() || again.Attr != entry.Attr {
		t.Errorf("GetAttr: %v, %v; want %v", code, &again.Attr, &entry.Attr)
	}
	if missing, code := c.lookup(fuse.FUSE_ROOT_ID, "missing"); !code.Ok() || missing.NodeId != 0 || missing.EntryValid != forever {
		t.Errorf("a missing name gave %v, %v; want an entry that is cached as absent", code, &missing)
	}
}

func TestNodeIDsAreTheSameInEveryServer(t *testing.T) {
	files := map[string]string{"a/x": "", "b/x": ""}
	first, second := newClient(t, Options{Root: makeTree(t, files)}), newClient(t, Options{Root: makeTree(t, files)})
	a, b := first.find("a/x"), first.find("b/x")
	laterB, laterA := second.find("b/x"), second.find("a/x")
	if a.NodeId != laterA.NodeId || b.NodeId != laterB.NodeId || a.Ino != laterA.Ino || a.Ino == b.Ino {
		t.Errorf("a/x was %d and then %d; b/x was %d and then %d", a.NodeId, laterA.NodeId, b.NodeId, laterB.NodeId)
	}
}

func TestNodesLiveUntilEveryLookupIsForgotten(t *testing.T) {
	table := newNodeTable()
	id := table.remember("a", 7, unix.S_IFREG)
	if again, other := table.remember("a", 7, unix.S_IFREG), table.remember("b", 7, unix.S_IFREG); again != id || other == id {
		t.Fatalf("ids %d and %d for one path, %d for another with the same hash", id, again, other)
	}
	table.forget(id, 1)
	if _, ok := table.get(id); !ok {
		t.Error("forgotten after one of two lookups")
	}
	table.forget(id, math.MaxUint64)
	table.forget(fuse.FUSE_ROOT_ID, 1)
	_, kept := table.get(id)
	if _, hasRoot := table.get(fuse.FUSE_ROOT_ID); kept || !hasRoot {
		t.Errorf("node kept: %t, root kept: %t", kept, hasRoot)
	}
}

func TestReads(t *testing.T) {
	content := strings.Repeat("0123456789", maxRead/5)
	c := newClient(t, Options{Root: makeTree(t, map[string]string{"odd \xff\n name": content})})
	id := c.find("odd \xff\n name").NodeId
	for _, r := range []struct {
		offset uint64
		size   uint32
		want   string
		code   fuse.Status
	}{
		{3, maxRead, content[3 : 3+maxRead], fuse.OK},
		{uint64(len(content)) - 2, 4096, "89", fuse.OK},
		{1 << 40, 4096, "", fuse.OK},
		{0, maxRead + 1, "", fuse.EINVAL},
		{0, math.MaxUint32, "", fuse.EINVAL},
		{math.MaxUint64, 1, "", fuse.EINVAL},
	} {
		if got, code := c.read(id, r.offset, r.size); got != r.want || code != r.code {
			t.Errorf("%d bytes at %d: got %d bytes and %v, want %d and %v", r.size, r.offset, len(got), code, len(r.want), r.code)
		}
	}
}

func TestNothingOutsideIsReachable(t *testing.T) {
	dir := makeTree(t, map[string]string{
		"secret": "s", "root/sub/file": "f", "root/up": "-> ..", "root/link": "-> ../secret", "root/inside": "-> sub",
	})
	must(t, unix.Mkfifo(filepath.Join(dir, "root/pipe"), 0o644))
	c := newClient(t, Options{Root: filepath.Join(dir, "root")})

	for _, name := range []string{"..", ".", "", "../secret", "sub/file", "/etc", "sub\x00", strings.Repeat("x", 256)} {
		if _, code := c.lookup(fuse.FUSE_ROOT_ID, name); code.Ok() {
			t.Errorf("looking up %q succeeded", name)
		}
	}
	for link, name := range map[string]string{"up": "secret", "inside": "file"} {
		_, code := c.lookup(c.find(link).NodeId, name)
		if _, _, listed := c.entries(c.find(link).NodeId); code != fuse.ENOTDIR || listed != fuse.ENOTDIR {
			t.Errorf("through %s: lookup %v, listing %v", link, code, listed)
		}
	}
	link := c.find("link").NodeId
	if data, code := c.read(link, 0, 10); code.Ok() {
		t.Errorf("read %q through a link", data)
	}
	if target, code := c.Readlink(nil, new(c.header(link))); string(target) != "../secret" || !code.Ok() {
		t.Errorf("Readlink: %q, %v", target, code)
	}
	names, _, _ := c.entries(fuse.FUSE_ROOT_ID)
	if pipe, _ := c.lookup(fuse.FUSE_ROOT_ID, "pipe"); pipe.NodeId != 0 || !slices.Equal(names, []string{".", "..", "inside", "link", "sub", "up"}) {
		t.Errorf("the pipe is node %d, and the listing %q", pipe.NodeId, names)
	}
	for _, id := range []uint64{0, 2, math.MaxUint64 - 1, inodeNumber("../secret")} {
		if _, code := c.read(id, 0, 1); code != fuse.Status(unix.ESTALE) {
			t.Errorf("reading invented node %d: %v", id, code)
		}
	}

	file := c.find("sub/file").NodeId
	must(t, os.Rename(filepath.Join(dir, "root/sub"), filepath.Join(dir, "moved")))
	must(t, os.Symlink("../moved", filepath.Join(dir, "root/sub")))
	if data, code := c.read(file, 0, 10); code.Ok() {
		t.Errorf("read %q through a folder that became a link", data)
	}
}

func TestAFolderThatCannotBeListedIsNeverEmpty(t *testing.T) {
	root := makeTree(t, map[string]string{"gone/a": "", "shrunk/a": "", "shrunk/b": ""})
	c := newClient(t, Options{Root: root})
	gone, shrunk := c.find("gone").NodeId, c.find("shrunk").NodeId
	c.entries(shrunk)

	tiny := fuse.NewDirEntryList(make([]byte, 8), 0)
	if code := c.ReadDir(nil, &fuse.ReadIn{InHeader: c.header(shrunk)}, tiny); code != fuse.EINVAL {
		t.Errorf("listing into a buffer that holds no entry: %v", code)
	}
	must(t, os.RemoveAll(filepath.Join(root, "gone")))
	must(t, os.Remove(filepath.Join(root, "shrunk/b")))
	for _, id := range []uint64{gone, shrunk} {
		if names, _, code := c.entries(id); code != fuse.EIO {
			t.Errorf("got %q and %v, want EIO", names, code)
		}
	}
	if _, code := c.lookup(gone, "a"); code != fuse.EIO {
		t.Errorf("lookup in a vanished folder: %v, want EIO", code)
	}
}

func TestPathsLongerThanPathMax(t *testing.T) {
	root := t.TempDir()
	deep := strings.Repeat(strings.Repeat("d", 250)+"/", 20)
	folder, err := os.OpenRoot(root)
	must(t, err)
	defer folder.Close()
	must(t, folder.MkdirAll(deep, 0o755))
	must(t, folder.WriteFile(deep+"file", []byte("deep"), 0o644))
	c := newClient(t, Options{Root: root})
	if got, code := c.read(c.find(deep+"file").NodeId, 0, 10); got != "deep" {
		t.Errorf("got %q, %v", got, code)
	}
}

func TestImitatingApplesShare(t *testing.T) {
	root := makeTree(t, map[string]string{"Docs/Caf\u00e9.md": "text"})
	if entry, _ := newClient(t, Options{Root: root}).lookup(fuse.FUSE_ROOT_ID, "docs"); entry.NodeId != 0 {
		t.Error("case is ignored by default")
	}
	c := newClient(t, Options{Root: root, UID: 501, OwnedByCaller: true, IgnoreCase: true})
	asRoot := c.find("Docs/Caf\u00e9.md")
	c.caller.Owner = fuse.Owner{Uid: 1000, Gid: 20}
	asUser := c.find("docs/CAFE\u0301.MD")
	if asRoot.NodeId != asUser.NodeId || asRoot.Uid != 0 || asUser.Owner != c.caller.Owner || asUser.AttrValid != 0 {
		t.Errorf("root saw %v, the user %v", &asRoot, &asUser)
	}
}

// Requests go through go-fuse's decoder here, so that none is missed for lack
// of a method.
func TestEveryWriteIsRefused(t *testing.T) {
	root := makeTree(t, map[string]string{"a": "content"})
	c := newClient(t, Options{Root: root})
	protocol := fuse.NewProtocolServer(c.fileSystem, mountOptions())
	file := c.find("a").NodeId
	for _, r := range []struct {
		name   string
		opcode uint32
		node   uint64
		fixed  int // the size of the request's structure
		rest   string
		want   unix.Errno
	}{
		{"SETATTR", 4, file, 88, "", unix.EROFS},
		{"SYMLINK", 6, 1, 0, "b\x00a\x00", unix.EROFS},
		{"MKNOD", 8, 1, 16, "b\x00", unix.EROFS},
		{"MKDIR", 9, 1, 8, "b\x00", unix.EROFS},
		{"UNLINK", 10, 1, 0, "a\x00", unix.EROFS},
		{"RMDIR", 11, 1, 0, "a\x00", unix.EROFS},
		{"RENAME", 12, 1, 8, "a\x00b\x00", unix.EROFS},
		{"LINK", 13, 1, 8, "b\x00", unix.EROFS},
		{"OPEN to write", 14, file, 0, "\x01\x00\x00\x00\x00\x00\x00\x00", unix.EROFS},
		{"WRITE", 16, file, 40, "x", unix.EROFS},
		{"SETXATTR", 21, file, 8, "user.a\x00b", unix.EROFS},
		{"REMOVEXATTR", 24, file, 0, "user.a\x00", unix.EROFS},
		{"CREATE", 35, 1, 16, "b\x00", unix.EROFS},
		{"FALLOCATE", 43, file, 32, "", unix.EROFS},
		{"RENAME2", 45, 1, 16, "a\x00b\x00", unix.EROFS},
		{"COPY_FILE_RANGE", 47, file, 56, "", unix.EROFS},
		{"TMPFILE", 51, 1, 16, "/\x00", unix.EROFS},
		// What lets the guest open and close without asking, and copy a file up.
		{"OPEN", 14, file, 8, "", unix.ENOSYS},
		{"OPENDIR", 27, 1, 8, "", unix.ENOSYS},
		{"FLUSH", 25, file, 24, "", unix.ENOSYS},
		{"STATX", 52, file, 24, "", unix.ENOSYS},
		{"LISTXATTR", 23, file, 8, "", unix.ENOSYS},
		{"IOCTL", 39, file, 32, "", unix.ENOTTY},
	} {
		body := append(make([]byte, r.fixed), r.rest...)
		if got := request(protocol, r.opcode, r.node, body); got != r.want {
			t.Errorf("%s: %v, want %v", r.name, got, r.want)
		}
	}
	entries, _ := os.ReadDir(root)
	if content, _ := os.ReadFile(filepath.Join(root, "a")); len(entries) != 1 || !bytes.Equal(content, []byte("content")) {
		t.Errorf("the folder now holds %v and %q", entries, content)
	}
}

func request(protocol *fuse.ProtocolServer, opcode uint32, node uint64, body []byte) unix.Errno {
	header, _ := binary.Append(nil, binary.NativeEndian, fuse.InHeader{Length: uint32(40 + len(body)), Opcode: opcode, Unique: 1, NodeId: node})
	reply := make([]byte, 4096)
	protocol.HandleRequest([][]byte{header, body}, [][]byte{reply})
	return unix.Errno(-int32(binary.NativeEndian.Uint32(reply[4:])))
}

func TestAWalkOfManyFilesHoldsFewDescriptorsAndLeavesNothing(t *testing.T) {
	const folders, filesEach = 150, 1000
	root := t.TempDir()
	for i := range folders {
		dir := filepath.Join(root, fmt.Sprint(i))
		must(t, os.Mkdir(dir, 0o755))
		must(t, os.WriteFile(dir+"/0", []byte("x"), 0o644))
		fd, err := unix.Open(dir, unix.O_PATH, 0)
		must(t, err)
		for j := 1; j < filesEach; j++ { // links are much quicker to make than files
			must(t, unix.Linkat(fd, "0", fd, fmt.Sprint(j), 0))
		}
		unix.Close(fd)
	}
	c := newClient(t, Options{Root: root})
	open, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(len(open) + 2), Max: limit.Max}))
	defer func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()

	_, dirs, _ := c.entries(fuse.FUSE_ROOT_ID)
	seen := 0
	for _, dir := range dirs[2:] {
		_, files, code := c.entries(dir.NodeId)
		if !code.Ok() {
			t.Fatalf("listing: %v", code)
		}
		for _, file := range files[2:] {
			if seen++; seen%20 == 0 {
				if data, code := c.read(file.NodeId, 0, 1); data != "x" {
					t.Fatalf("read: %q, %v", data, code)
				}
			}
			c.Forget(file.NodeId, 1)
		}
		c.Forget(dir.NodeId, 1)
	}
	if seen != folders*filesEach || len(c.nodes.nodes) != 1 || len(c.listings.recent) > maxCachedListings {
		t.Errorf("saw %d files, and kept %d nodes and %d listings", seen, len(c.nodes.nodes), len(c.listings.recent))
	}
}
