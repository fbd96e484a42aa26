package share

import (
	"path"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"
)

// The guest reads a folder a page at a time, so recent listings are kept.
const (
	maxCachedListings = 64
	maxCachedNames    = 200_000
)

type listing struct {
	dir   string
	names []string
}

// listingCache holds the most recently used listings, the newest last. The
// newest stays whatever its size.
type listingCache struct {
	recent []listing
	names  int
}

func (c *listingCache) get(dir string) ([]string, bool) {
	for i, l := range slices.Backward(c.recent) {
		if l.dir == dir {
			c.recent = append(slices.Delete(c.recent, i, i+1), l)
			return l.names, true
		}
	}
	return nil, false
}

func (c *listingCache) put(dir string, names []string) {
	c.recent = append(c.recent, listing{dir, names})
	c.names += len(names)
	for len(c.recent) > maxCachedListings || len(c.recent) > 1 && c.names > maxCachedNames {
		c.names -= len(c.recent[0].names)
		c.recent = slices.Delete(c.recent, 0, 1)
	}
}

// list returns ".", ".." and then a folder's names, sorted so that a position
// means the same after the listing has left the cache.
func (f *fileSystem) list(dir string) ([]string, error) {
	if names, ok := f.listings.get(dir); ok {
		return names, nil
	}
	names, err := f.tree.names(dir)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	names = slices.Insert(names, 0, ".", "..")
	f.listings.put(dir, names)
	return names, nil
}

func (f *fileSystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.readDir(in, func(entry fuse.DirEntry, _ string, _ *unix.Stat_t) bool {
		return out.AddDirEntry(entry)
	})
}

func (f *fileSystem) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.readDir(in, func(entry fuse.DirEntry, file string, stat *unix.Stat_t) bool {
		details := out.AddDirLookupEntry(entry)
		if details != nil && !isDot(entry.Name) {
			f.enter(file, stat, in.Caller, details)
		}
		return details != nil
	})
}

// readDir offers entries to add, from the request's offset, until one does not fit.
func (f *fileSystem) readDir(in *fuse.ReadIn, add func(entry fuse.DirEntry, file string, stat *unix.Stat_t) bool) fuse.Status {
	dir, code := f.node(in.NodeId, unix.S_IFDIR)
	if !code.Ok() {
		return code
	}
	names, err := f.list(dir.path)
	if err != nil || in.Offset >= uint64(len(names)) {
		return status(err)
	}
	added, full := 0, false
	err = f.tree.inFolder(dir.path, func(folder int) error {
		for i := in.Offset; i < uint64(len(names)) && !full; i++ {
			name := names[i]
			file := path.Join(dir.path, name)
			if file == ".." {
				file = rootPath
			}
			stat := unix.Stat_t{Mode: unix.S_IFDIR}
			if !isDot(name) {
				if err := statAt(folder, name, &stat); err != nil {
					return err
				}
			}
			if isServed(&stat) {
				full = !add(fuse.DirEntry{Name: name, Mode: stat.Mode, Ino: inodeNumber(file), Off: i + 1}, file, &stat)
				added++
			}
		}
		return nil
	})
	if full && added == 1 {
		return fuse.EINVAL // an empty answer would mean the end of the folder
	}
	return status(err)
}

func isDot(name string) bool { return name == "." || name == ".." }

// storedSpelling finds name among names as APFS would, or else returns it.
func storedSpelling(names []string, name string) string {
	if slices.Contains(names, name) {
		return name
	}
	wanted := norm.NFD.String(name)
	for _, stored := range names {
		if !isDot(stored) && strings.EqualFold(norm.NFD.String(stored), wanted) {
			return stored
		}
	}
	return name
}
