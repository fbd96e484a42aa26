package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// pathChunk is below PATH_MAX on every host.
const pathChunk = 1000

func openAt(dir int, name string, flags int, mode uint32) (int, error) {
	for {
		// O_NONBLOCK: the name may have become a named pipe's since it was listed.
		fd, err := unix.Openat(dir, name, flags|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, mode)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// openPath opens a path of any length.
func openPath(path string, flags int) (int, error) {
	if len(path) < pathChunk {
		return openAt(unix.AT_FDCWD, path, flags, 0)
	}
	cut := len(path) - pathChunk + 1
	cut += strings.IndexByte(path[cut:], '/')
	dir, err := openPath(path[:cut], unix.O_DIRECTORY)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	return openAt(dir, path[cut+1:], flags, 0)
}

func statAt(dir int, name string, st *unix.Stat_t, flags int) error {
	for {
		if err := unix.Fstatat(dir, name, st, flags); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func fileType(st *unix.Stat_t) uint32 { return fileMode(st) & unix.S_IFMT }

func readAt(dir int, name string, flags int) ([]byte, error) {
	fd, err := openAt(dir, name, flags, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	}
	if fileType(&st) != unix.S_IFREG {
		return nil, unix.EINVAL
	}
	content := make([]byte, st.Size)
	n, err := readFull(fd, content, 0)
	return content[:n], err
}

// readFull fills data from offset on, or as much of it as the file holds.
func readFull(fd int, data []byte, offset int64) (total int, err error) {
	for total < len(data) {
		n, err := unix.Pread(fd, data[total:], offset+int64(total))
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			return total, err
		}
		total += n
	}
	return total, nil
}

func writeFull(fd int, data []byte, offset int64) error {
	for len(data) > 0 {
		n, err := unix.Pwrite(fd, data, offset)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		} else if n == 0 {
			return io.ErrShortWrite
		}
		data, offset = data[n:], offset+int64(n)
	}
	return nil
}

func setModTime(dir int, name string, mtime int64) error {
	t := unix.NsecToTimespec(mtime)
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
}

// isGone reports whether err means that a listed entry has been removed, or
// replaced by one of another type.
func isGone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENXIO)
}

// removeTree is os.RemoveAll for trees that hold read-only folders.
func removeTree(path string) error {
	dir, err := openPath(filepath.Dir(path), unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return removeAt(dir, filepath.Base(path))
}

func removeAt(parent int, name string) error {
	if err := unix.Unlinkat(parent, name, 0); err == nil || errors.Is(err, unix.ENOENT) {
		return nil
	}
	dir, err := openAt(parent, name, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err == nil {
		defer unix.Close(dir)
		_ = unix.Fchmod(dir, 0o700) // a failure that matters shows below
		var entries []dirEntry
		entries, err = listFolder(dir)
		for i := 0; err == nil && i < len(entries); i++ {
			err = removeAt(dir, entries[i].name)
		}
	}
	if err == nil {
		err = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil // another sweep was quicker
	}
	return err
}

// A dirEntry is a name in a folder.
type dirEntry struct {
	name   string
	folder bool // or of a type that only stat can tell
}

func sortEntries(entries []dirEntry) []dirEntry {
	slices.SortFunc(entries, func(a, b dirEntry) int { return strings.Compare(a.name, b.name) })
	return entries
}

func hasEntry(entries []dirEntry, name string) bool {
	_, found := slices.BinarySearchFunc(entries, name, func(e dirEntry, name string) int { return strings.Compare(e.name, name) })
	return found
}

func joinPath(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// within returns path relative to dir, if it is dir or lies below it.
func within(dir, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, dir)
	if dir == "" || !ok || rest == "" {
		return rest, ok
	}
	return strings.CutPrefix(rest, "/")
}

type buffer [128 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// A workPool works through folders on a fixed number of goroutines, which also
// bounds the open descriptors. The first error stops it.
type workPool struct {
	ctx context.Context

	mu      sync.Mutex
	tasks   []func() error
	workers int
	err     error
	running sync.WaitGroup
}

func (p *workPool) add(task func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tasks = append(p.tasks, task)
	if p.workers < min(max(runtime.GOMAXPROCS(0), 2), 8) {
		p.workers++
		p.running.Go(p.work)
	}
}

func (p *workPool) work() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.err == nil && len(p.tasks) > 0 {
		task := p.tasks[len(p.tasks)-1]
		p.tasks = p.tasks[:len(p.tasks)-1]
		p.mu.Unlock()
		err := p.ctx.Err()
		if err == nil {
			err = task()
		}
		p.mu.Lock()
		p.err = cmp.Or(p.err, err)
	}
	p.workers--
}

// wait returns when all tasks, and those that they added, are done.
func (p *workPool) wait() error {
	p.running.Wait()
	return p.err
}
