package sdk

import (
	"io"
	"sync"

	"bromure/guest/wire"
	"bromure/launcher"
)

const complaintLimit = 2 << 10

// A Pipe is a process's standard input and output as one connection.
type Pipe struct {
	process *launcher.Process
	unread  []byte

	mu        sync.Mutex
	complaint []byte
	status    *int
}

// NewPipe takes over the process.
func NewPipe(process *launcher.Process) *Pipe { return &Pipe{process: process} }

func (p *Pipe) Write(input []byte) (int, error) { return p.process.Write(input) }

// Read gives io.EOF when the process has ended, and ErrStopped if the sandbox did first.
func (p *Pipe) Read(buffer []byte) (int, error) {
	for len(p.unread) == 0 {
		if _, ended := p.Status(); ended {
			return 0, io.EOF
		}
		frame, err := p.process.Next()
		if err != nil {
			return 0, ErrStopped
		}
		p.take(frame)
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *Pipe) take(frame wire.Frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch frame.Kind {
	case wire.FrameStdout:
		p.unread = frame.Data
	case wire.FrameStderr:
		p.complaint = append(p.complaint, frame.Data...)
		p.complaint = p.complaint[max(0, len(p.complaint)-complaintLimit):]
	case wire.FrameExit:
		p.status = new(int(frame.Data[0]))
	}
}

// Status is the process's, once Read has come to its end.
func (p *Pipe) Status() (status int, ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.status == nil {
		return 0, false
	}
	return *p.status, true
}

// Complaint is the end of its standard error so far.
func (p *Pipe) Complaint() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.complaint)
}

// Close kills the process's group if it still runs.
func (p *Pipe) Close() error {
	if _, ended := p.Status(); !ended {
		_ = p.process.Signal(wire.SignalKill)
	}
	return p.process.Close()
}
