package state

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// A Meter measures the disk space that folders take. It counts a file once,
// however many names it has in all that it has measured.
type Meter struct {
	seen map[fileID]bool
}

type fileID struct{ device, inode uint64 }

// Measure counts blocks, since a sandbox's disk is mostly holes. What cannot be
// read counts as nothing.
func (m *Meter) Measure(dir string) (size int64) {
	const blockSize = 512
	if m.seen == nil {
		m.seen = map[fileID]bool{}
	}
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error { // the function returns no error
		if err != nil {
			return nil
		}
		stat := info.Sys().(*syscall.Stat_t)
		id := fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is signed on macOS
		if !m.seen[id] {
			m.seen[id], size = true, size+stat.Blocks*blockSize
		}
		return nil
	})
	return size
}

// Usage is the disk space of the sandbox's own folder.
func (s *Sandbox) Usage() int64 { return new(Meter).Measure(s.Dir) }
