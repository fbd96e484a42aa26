package guest

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// Invoked reports whether this process was started as the guest program.
func Invoked() bool {
	return isHelper() || os.Args[0] == leaderName || os.Args[0] == "/init" && os.Getpid() == 1
}

// Main runs the guest program, and does not return.
func Main() {
	if os.Args[0] == leaderName {
		os.Exit(leadSession(os.Args[1], os.Args[2:]))
	}
	if isHelper() {
		os.Exit(runHelper())
	}
	err := serveHost()
	// The host shows the console's last line when a VM ends by itself.
	fmt.Fprintln(os.Stderr, "bromure-guest:", err)
	unix.Sync()
	// The hypervisor turns a restart into the end of the VM.
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART) // if it fails, the exit of PID 1 ends the VM
	os.Exit(1)
}

func serveHost() error {
	s := newServer()
	if err := s.boot(); err != nil {
		return err
	}
	controlLane, bulkLane, err := openLanes()
	if err != nil {
		return err
	}
	if os.Getenv(wire.EnvSaving) != "" {
		if err := s.prepareForSaving(); err != nil {
			return err
		}
	}
	control, err := wire.Server(controlLane)
	if err != nil {
		return err
	}
	if s.bulk, err = wire.Server(bulkLane); err != nil {
		return err
	}
	if _, err := io.WriteString(controlLane, wire.Greeting); err != nil {
		return err
	}
	go serve(s.bulk, s.answer)
	serve(control, s.answer)
	return errors.New("the host hung up")
}
