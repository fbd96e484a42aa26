package hostfs

import (
	"os"

	"golang.org/x/sys/unix"
)

// macOS has no syncfs. Its plain fsync is cheap, because it leaves the data in
// the drive's cache, and one F_FULLFSYNC (os.File.Sync) then empties that.
const syncsWholeDisk = false

func renameExclusive(fromDir int, from string, toDir int, to string) error {
	return unix.RenameatxNp(fromDir, from, toDir, to, unix.RENAME_EXCL)
}

func renameExchange(aDir int, a string, bDir int, b string) error {
	return unix.RenameatxNp(aDir, a, bDir, b, unix.RENAME_SWAP)
}

func syncFolder(folder *os.File, _ bool, flushed map[uint64]bool) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(folder.Fd()), &stat); err != nil {
		return err
	}
	if flushed[uint64(stat.Dev)] {
		return unix.Fsync(int(folder.Fd()))
	}
	flushed[uint64(stat.Dev)] = true
	return folder.Sync()
}
