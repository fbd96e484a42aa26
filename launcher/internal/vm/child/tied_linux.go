package child

import (
	"os/exec"
	"runtime"
	"syscall"
)

// A Tied process is killed by the kernel when this one ends, however it ends.
type Tied struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// StartTied starts cmd in a session of its own, away from the terminal's signals.
func StartTied(cmd *exec.Cmd) (*Tied, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	p := &Tied{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.done)
		// The signal comes when the thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Outcome says how it ended
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Done is closed once the process has ended and its output has been read.
func (p *Tied) Done() <-chan struct{} { return p.done }

// Outcome says how the process ended, once it has.
func (p *Tied) Outcome() string { return p.cmd.ProcessState.String() }

// Kill ends the process and waits for it.
func (p *Tied) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.done
}
