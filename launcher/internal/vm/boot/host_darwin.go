package boot

import (
	"os"

	"golang.org/x/sys/unix"

	"bromure/detect/host"
	"bromure/launcher/internal/vm/vz"
)

// notBackedUp is the attribute, a binary property list of one string, that
// `tmutil addexclusion` sets. It stays with the folder, and needs no privilege.
const (
	notBackedUp      = "com.apple.metadata:com_apple_backup_excludeItem"
	notBackedUpValue = "bplist00_\x10\x11com.apple.backupd\x08" +
		"\x00\x00\x00\x00\x00\x00\x01\x01" + "\x00\x00\x00\x00\x00\x00\x00\x01" +
		"\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x1c"
)

// PrepareHost must come before the terminal is touched, since it may start the
// program again. It also keeps the disks, which change all the time and look
// huge, out of Time Machine.
func PrepareHost(dirs host.Dirs) error {
	for _, dir := range []string{dirs.State, dirs.Cache} {
		if _, err := unix.Getxattr(dir, notBackedUp, nil); err != nil && os.MkdirAll(dir, 0o700) == nil {
			_ = unix.Setxattr(dir, notBackedUp, []byte(notBackedUpValue), 0) // not every disk has attributes
		}
	}
	return vz.Entitle(dirs.Cache)
}

// cloneFile makes target, which must not exist, share source's blocks.
var cloneFile = func(source, target string) error { return unix.Clonefile(source, target, unix.CLONE_NOFOLLOW) }
