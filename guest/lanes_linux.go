package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

func openLanes() (control, bulk *os.File, err error) {
	if os.Getenv(wire.EnvVsock) != "" {
		if control, err = dialHost(wire.ControlVsockPort); err == nil {
			bulk, err = dialHost(wire.BulkVsockPort)
		}
		return control, bulk, err
	}
	if control, err = openSerialPort(wire.ControlPort); err == nil {
		bulk, err = openSerialPort(wire.BulkPort)
	}
	return control, bulk, err
}

// dialHost tries again, since a Mac listens only once its VM has started.
func dialHost(port uint32) (lane *os.File, err error) {
	err = await(func() (err error) {
		lane, err = dialVsock(port)
		return err
	})
	return lane, err
}

func dialVsock(port uint32) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open a vsock: %w", err)
	}
	if err := unix.Connect(fd, &unix.SockaddrVM{CID: unix.VMADDR_CID_HOST, Port: port}); err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("connect to the host's vsock port %d: %w", port, err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "vsock"), nil
}

func openSerialPort(name string) (*os.File, error) {
	var port *os.File
	// A port that is not ready fails these reads and the poll, and is tried again.
	err := await(func() error {
		labels, _ := filepath.Glob("/sys/class/virtio-ports/*/name")
		for _, label := range labels {
			if text, _ := os.ReadFile(label); strings.TrimSpace(string(text)) == name {
				var err error
				port, err = os.OpenFile("/dev/"+filepath.Base(filepath.Dir(label)), os.O_RDWR, 0)
				return err
			}
		}
		return fmt.Errorf("no serial port is named %s", name)
	})
	if err != nil {
		return nil, err
	}
	// Until the driver hears that the host's end is open, a read gives EOF.
	raw, err := port.SyscallConn()
	if err != nil {
		return nil, err
	}
	return port, await(func() error {
		poll := []unix.PollFd{{Events: unix.POLLOUT}}
		_ = raw.Control(func(fd uintptr) {
			poll[0].Fd = int32(fd)
			_, _ = unix.Poll(poll, 0)
		})
		if poll[0].Revents != unix.POLLOUT {
			return fmt.Errorf("the host has not opened %s", name)
		}
		return nil
	})
}
