package guest

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"bromure/guest/wire"
)

// A command on a terminal has a small parent that leads its session, as a shell
// would. A child of PID 1 is in an orphaned process group, where the kernel
// drops the signal that Ctrl-Z sends.
const leaderName = "bromure-session"

// leaderFD is the pipe on which the leader reports to PID 1.
const leaderFD = 3

// A leaderReport is sent once for the start, then whenever the command stops.
type leaderReport struct {
	PID    int
	Status int
	Reason string
}

// leadSession runs the command in the terminal's foreground, and returns its status.
// A report fails only if PID 1 no longer listens.
func leadSession(path string, args []string) int {
	syscall.CloseOnExec(leaderFD)
	reports := os.NewFile(leaderFD, "reports")
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	pid, err := forkExec(path, args, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Foreground: true},
	})
	if failure, ok := errors.AsType[*commandError](err); ok {
		_ = wire.WriteMessage(reports, leaderReport{Status: failure.status, Reason: failure.reason})
		return failure.status
	}
	for {
		_ = wire.WriteMessage(reports, leaderReport{PID: pid})
		var status syscall.WaitStatus
		_, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
		for errors.Is(err, syscall.EINTR) {
			_, err = syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
		}
		if err != nil || !status.Stopped() {
			return shellStatus(status)
		}
	}
}
