package guest

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
	"bromure/sync/change"
)

// The numbers of FIFREEZE, FITHAW and FITRIM, which package unix lacks.
const (
	freezeRequest = 0xc0045877
	thawRequest   = 0xc0045878
	trimRequest   = 0xc0185879
)

// freeze holds the disk still for as long as the host keeps the stream open.
func freeze() (func(*wire.Stream), error) {
	disk, err := os.Open(diskDir)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlSetInt(int(disk.Fd()), freezeRequest, 0); err != nil {
		disk.Close()
		return nil, fmt.Errorf("freeze the disk: %w", err)
	}
	return func(stream *wire.Stream) {
		defer disk.Close()
		_, _ = io.Copy(io.Discard, stream)                   // however the stream ends, the disk thaws
		_ = unix.IoctlSetInt(int(disk.Fd()), thawRequest, 0) // fails only if it is not frozen
	}, nil
}

// trimDisk discards all free space now. The discard option does that in the
// background, where the VM's end would cut it short.
func trimDisk() error {
	disk, err := os.Open(diskDir)
	if err != nil {
		return err
	}
	defer disk.Close()
	span := struct{ start, length, shortest uint64 }{0, math.MaxUint64, 1 << 20}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, disk.Fd(), trimRequest, uintptr(unsafe.Pointer(&span))); errno != 0 {
		return fmt.Errorf("trim the disk: %w", errno)
	}
	return nil
}

// makeRoom lets a sandbox start on a disk that an earlier command filled. ext4
// holds some blocks back even from root; half of what is left is given up each time.
func makeRoom() {
	var space unix.Statfs_t
	if unix.Statfs(diskDir, &space) != nil || space.Bavail > 0 {
		return
	}
	reserve := fmt.Sprintf("/sys/fs/ext4/vd%c/reserved_clusters", 'a'+wire.SandboxDisk)
	const usual = 4096
	_ = os.WriteFile(reserve, []byte(strconv.FormatUint(min(space.Bfree, usual)/2, 10)), 0) // without room, the start reports a full disk
}

// update takes the host's edits into the project.
func (box *sandbox) update(stream *wire.Stream) {
	project, err := os.OpenRoot(mergedRoot(0))
	if err == nil {
		defer project.Close()
		err = change.Update(stream, project, int(box.setup.User.UID), int(box.setup.User.GID))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bromure-guest: update:", err)
	}
}
