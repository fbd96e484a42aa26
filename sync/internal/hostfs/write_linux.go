package hostfs

import (
	"os"

	"golang.org/x/sys/unix"
)

const syncsWholeDisk = true

func renameExclusive(fromDir int, from string, toDir int, to string) error {
	return unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_NOREPLACE)
}

func renameExchange(aDir int, a string, bDir int, b string) error {
	return unix.Renameat2(aDir, a, bDir, b, unix.RENAME_EXCHANGE)
}

func syncFolder(folder *os.File, wholeDisk bool, flushed map[uint64]bool) error {
	if !wholeDisk {
		return folder.Sync()
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(folder.Fd()), &stat); err != nil || flushed[stat.Dev] {
		return err
	}
	flushed[stat.Dev] = true
	return unix.Syncfs(int(folder.Fd()))
}
