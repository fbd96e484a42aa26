package mirror

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, a restart goes unnoticed
	return string(id)
})

func fileMode(st *unix.Stat_t) uint32 { return st.Mode }

// cloneFile makes name in dir share its blocks with source, and returns it open.
func cloneFile(source, dir int, name string) (int, error) {
	fd, err := openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return -1, err
	}
	if err := unix.IoctlFileClone(fd, source); err != nil {
		unix.Close(fd)
		return -1, errors.Join(err, unix.Unlinkat(dir, name, 0))
	}
	return fd, nil
}

// listFolder returns a folder's entries, sorted. It makes one string for all
// their names, where os.ReadDir allocates twice for each.
func listFolder(dir int) ([]dirEntry, error) {
	const lengthAt, typeAt, nameAt = 16, 18, 19 // in struct linux_dirent64
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	var entries []dirEntry
	for {
		n, err := unix.Getdents(dir, buf[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			return sortEntries(entries), err
		}
		text := string(buf[:n])
		if entries == nil {
			entries = make([]dirEntry, 0, n/32)
		}
		for at := 0; at < n; at += int(binary.NativeEndian.Uint16(buf[at+lengthAt:])) {
			name := text[at+nameAt:][:bytes.IndexByte(buf[at+nameAt:n], 0)]
			if t := buf[at+typeAt]; name != "." && name != ".." {
				entries = append(entries, dirEntry{name: name, folder: t == unix.DT_DIR || t == unix.DT_UNKNOWN})
			}
		}
	}
}

func syncDisk(path string) error {
	dir, err := openPath(path, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return unix.Syncfs(dir)
}
