package hostfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const lsof = "/usr/bin/lsof"

// readLease reports false where there are no leases, as on another user's file.
func readLease(file *os.File) (held bool, err error) {
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if errors.Is(err, unix.EAGAIN) && !onServer(file) {
		return false, ErrOpenForWriting
	}
	return err == nil, nil
}

// onServer reports a file system that refuses a lease unless its server has granted one.
func onServer(file *os.File) bool {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &disk) != nil {
		return false
	}
	return disk.Type == unix.NFS_SUPER_MAGIC || disk.Type == unix.CIFS_SUPER_MAGIC || disk.Type == unix.SMB2_SUPER_MAGIC
}

func leaseStands(file *os.File) bool {
	kind, err := unix.FcntlInt(file.Fd(), unix.F_GETLEASE, 0)
	return err == nil && kind == unix.F_RDLCK
}

// keepOthersOut makes other programs wait to open the file until it is closed.
// The kernel refuses that while any of them has it open, and the write goes on without.
func keepOthersOut(file *os.File) { _, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK) }
