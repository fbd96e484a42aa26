package mirror

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

var bootID = sync.OnceValue(func() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // without it, a restart goes unnoticed
	return id
})

func fileMode(st *unix.Stat_t) uint32 { return uint32(st.Mode) }

// cloneFile makes name in dir share its blocks with source, and returns it open.
func cloneFile(source, dir int, name string) (int, error) {
	if err := unix.Fclonefileat(source, dir, name, unix.CLONE_NOOWNERCOPY); err != nil {
		return -1, err
	}
	fd, err := openAt(dir, name, unix.O_NOFOLLOW, 0)
	if err != nil {
		return -1, errors.Join(err, unix.Unlinkat(dir, name, 0))
	}
	_ = unix.Fchflags(fd, 0) // a locked file's clone is locked too; if it stays so, the caller's chmod fails
	return fd, nil
}

// listFolder returns a folder's entries, sorted.
func listFolder(dir int) ([]dirEntry, error) {
	fd, err := unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	folder := os.NewFile(uintptr(fd), "")
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	entries := make([]dirEntry, len(names))
	for i, name := range names {
		entries[i] = dirEntry{name: name, folder: true}
	}
	return sortEntries(entries), nil
}

// syncDisk leaves the drive's own cache to the next sync of a file.
func syncDisk(string) error { return unix.Sync() }
