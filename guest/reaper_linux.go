package guest

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// endWait bounds the wait for killed processes. One that is stuck in the kernel
// writes nothing more, and must not hold up the export.
const endWait = 10 * time.Second

// A reaper collects every process that ends. As PID 1 we inherit the orphans,
// so nothing else may wait for a child.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan<- int
}

func startReaper() *reaper {
	r := &reaper{waiting: map[int]chan<- int{}}
	// Go would exit on these, and the kernel does not outlive PID 1. Ignoring
	// them instead would be inherited by every command.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT)
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	go func() {
		for range ended {
			r.collect()
		}
	}()
	return r
}

// collect reaps the children that have ended, and reports whether any are left.
func (r *reaper) collect() (left bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return err == nil
		}
		if exited := r.waiting[pid]; exited != nil {
			exited <- shellStatus(status)
			delete(r.waiting, pid)
		}
	}
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// spawn runs start, and gives the status of the process that it made.
func (r *reaper) spawn(start func() (int, error)) (pid int, exited <-chan int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if pid, err = start(); err != nil {
		return 0, nil, err
	}
	status := make(chan int, 1)
	r.waiting[pid] = status
	return pid, status, nil
}

// endAll kills every process but PID 1.
func (r *reaper) endAll() {
	for deadline := time.Now().Add(endWait); r.collect() && time.Now().Before(deadline); {
		_ = unix.Kill(-1, unix.SIGKILL) // they may all have ended
		time.Sleep(time.Millisecond)
	}
}
