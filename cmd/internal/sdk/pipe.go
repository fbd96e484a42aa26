package sdk

import (
	"io"
	"sync/atomic"

	"bromure/guest/wire"
	"bromure/launcher"
	"bromure/launcher/bounded"
)

// A Pipe is a process's standard input and output as one connection.
type Pipe struct {
	process *launcher.Process
	unread  []byte

	complaint bounded.Tail
	exited    atomic.Bool
}

// NewPipe takes over the process.
func NewPipe(process *launcher.Process) *Pipe {
	return &Pipe{process: process, complaint: bounded.Tail{Limit: 2 << 10}}
}

func (p *Pipe) Write(input []byte) (int, error) { return p.process.Write(input) }

// Read gives io.EOF when the process has ended, and ErrStopped if the sandbox did first.
func (p *Pipe) Read(buffer []byte) (int, error) {
	for len(p.unread) == 0 {
		if p.exited.Load() {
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
	switch frame.Kind {
	case wire.FrameStdout:
		p.unread = frame.Data
	case wire.FrameStderr:
		_, _ = p.complaint.Write(frame.Data) // it takes anything
	case wire.FrameExit:
		p.exited.Store(true)
	}
}

// Complaint is the end of its standard error so far.
func (p *Pipe) Complaint() string { return p.complaint.String() }

// Close kills the process's group if it still runs.
func (p *Pipe) Close() error {
	if !p.exited.Load() {
		_ = p.process.Signal(wire.SignalKill) // it may have just ended
	}
	return p.process.Close()
}
