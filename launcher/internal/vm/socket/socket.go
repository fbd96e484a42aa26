// Package socket makes Unix sockets in folders whose paths may be too long for
// a socket's address, which holds about 100 bytes.
package socket

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
)

// Listen listens at path, replacing a stale socket. Closing the listener leaves
// the file in place.
func Listen(path string) (listener *net.UnixListener, err error) {
	_ = os.Remove(path) // if one stays, listening fails
	err = Shorten(path, func(short string) (err error) {
		if listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: short}); err == nil {
			listener.SetUnlinkOnClose(false)
		}
		return err
	})
	return listener, err
}

// Dial connects to the socket at path.
func Dial(path string) (conn net.Conn, err error) {
	err = Shorten(path, func(short string) (err error) {
		conn, err = net.Dial("unix", short)
		return err
	})
	return conn, err
}

// Shorten calls use with a short name for path, valid until use returns.
func Shorten(path string, use func(short string) error) error {
	dir, name := filepath.Split(path)
	if runtime.GOOS != "linux" {
		return throughSymlink(dir, name, use)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return use("/proc/self/fd/" + strconv.Itoa(int(folder.Fd())) + "/" + name)
}

func throughSymlink(dir, name string, use func(short string) error) error {
	// Not TMPDIR, which may itself be long.
	private, err := os.MkdirTemp("/tmp", "bromure")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	if err := os.Symlink(dir, private+"/d"); err != nil {
		return err
	}
	return use(private + "/d/" + name)
}

// Pair returns a connection, and its other end as a file to give to a child.
func Pair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(ends[0]), "socket"), os.NewFile(uintptr(ends[1]), "socket")
	defer file.Close()
	if ours, err = net.FileConn(file); err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}
