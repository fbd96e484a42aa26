package guest

import (
	"encoding/binary"
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// clockSlack is the error that is left alone, so that the delay of one message
// does not make time jump about.
const clockSlack = 500 * time.Millisecond

func setClock(clock wire.Clock) error {
	now := unix.NsecToTimespec(clock.UnixNano)
	return unix.ClockSettime(unix.CLOCK_REALTIME, &now)
}

func correctClock(clock wire.Clock) error {
	if time.Since(time.Unix(0, clock.UnixNano)).Abs() < clockSlack {
		return nil
	}
	return setClock(clock)
}

// reseed makes the kernel's random generator depend on seed at once.
func reseed(seed []byte) error {
	fd, err := unix.Open("/dev/urandom", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// struct rand_pool_info: bits of entropy, length, data.
	info := binary.NativeEndian.AppendUint32(nil, uint32(8*len(seed)))
	info = append(binary.NativeEndian.AppendUint32(info, uint32(len(seed))), seed...)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&info[0]))); errno != 0 {
		return fmt.Errorf("add entropy: %w", errno)
	}
	if err := unix.IoctlSetInt(fd, unix.RNDRESEEDCRNG, 0); err != nil {
		return fmt.Errorf("reseed the random generator: %w", err)
	}
	return nil
}

// identityFiles name the machine and its user. Call it after reseed.
func identityFiles(setup wire.Setup) []wire.File {
	user := setup.User
	var machineID [16]byte
	_, _ = unix.Getrandom(machineID[:], 0) // after reseed it cannot fail
	whole := func(path, content string) wire.File {
		return wire.File{Path: path, Content: []byte(content), Root: true}
	}
	line := func(path, content string) wire.File {
		return wire.File{Path: path, Content: []byte(content + "\n"), Root: true, Append: true}
	}
	return []wire.File{
		whole("/etc/machine-id", fmt.Sprintf("%x\n", machineID)),
		whole("/etc/hostname", setup.Hostname+"\n"),
		line("/etc/hosts", "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n127.0.1.1\t"+setup.Hostname),
		line("/etc/passwd", fmt.Sprintf("%s:x:%d:%d::%s:/bin/bash", wire.UserName, user.UID, user.GID, user.Home)),
		line("/etc/group", fmt.Sprintf("%s:x:%d:", wire.UserName, user.GID)),
		line("/etc/shadow", wire.UserName+":*:::::::"),
	}
}
