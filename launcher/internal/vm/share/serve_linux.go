package share

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/landlock-lsm/go-landlock/landlock"
	access "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"bromure/launcher/internal/vm/share/vhostuser"
)

// Serve listens on socket, confines the process to reading o.Root, calls ready,
// and serves one vhost-user connection. It returns nil when QEMU disconnects.
//
// The confinement is for good, so the caller must exit when Serve returns, and
// leave the socket for its parent to remove. The socket's folder may have a
// path of any length.
func Serve(socket string, o Options, ready func()) error {
	files, err := newFileSystem(o)
	if err != nil {
		return err
	}
	listener, err := listen(socket)
	if err != nil {
		return fmt.Errorf("cannot make the share's socket %s: %w", socket, err)
	}
	// go-fuse logs odd requests, and a guest could make them without end.
	log.SetOutput(io.Discard)
	device := newDevice(files)
	if err := confine(o.Root); err != nil {
		return err
	}
	ready()
	connection, err := uninterrupted(func() (int, error) {
		fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		return fd, err
	})
	unix.Close(listener)
	if err != nil {
		return fmt.Errorf("cannot accept QEMU's connection: %w", err)
	}
	defer unix.Close(connection)
	return device.Serve(connection)
}

// listen binds through a descriptor of the socket's folder, because an address
// holds only 108 bytes.
func listen(socket string) (int, error) {
	folder, err := openAt(unix.AT_FDCWD, filepath.Dir(socket), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return -1, err
	}
	defer unix.Close(folder)
	address := fmt.Sprintf("/proc/self/fd/%d/%s", folder, filepath.Base(socket))
	if info, err := os.Lstat(address); err == nil && info.Mode().Type() == os.ModeSocket {
		os.Remove(address)
	}
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err = unix.Bind(listener, &unix.SockaddrUnix{Name: address}); err == nil {
		err = unix.Listen(listener, 1)
	}
	if err != nil {
		unix.Close(listener)
	}
	return listener, err
}

// confine leaves the process able to read root and nothing else, as far as the
// kernel's Landlock goes: no other file, no writing, no TCP, no signals.
func confine(root string) error {
	readable := landlock.PathAccess(access.AccessFSReadFile|access.AccessFSReadDir, root)
	if err := landlock.V6.BestEffort().Restrict(readable); err != nil {
		return fmt.Errorf("cannot confine the share to %s: %w", root, err)
	}
	return nil
}

func newDevice(files *fileSystem) *vhostuser.Device {
	protocol := fuse.NewProtocolServer(files, mountOptions())
	return &vhostuser.Device{
		Queues:     2, // one for FORGET and INTERRUPT, one for the rest
		MaxMessage: 2 * maxRead,
		Handle: func(request []byte, reply [][]byte) (written int, err error) {
			defer func() {
				if recover() != nil { // go-fuse's decoder trusts the kernel
					err = errors.New("it cannot be decoded")
				}
			}()
			written, _ = protocol.HandleRequest([][]byte{request}, reply) // the guest reads the status in the reply
			return written, nil
		},
	}
}

func mountOptions() *fuse.MountOptions {
	return &fuse.MountOptions{
		MaxWrite:             maxRead,
		MaxBackground:        64,
		EnableSymlinkCaching: true,
		// Without this the guest checks a file's attributes before each read.
		ExplicitDataCacheControl: true,
		ExtraCapabilities:        fuse.CAP_NO_OPENDIR_SUPPORT,
	}
}
