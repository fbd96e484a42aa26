package vhostuser

import (
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

// A Device answers the requests that a guest puts on its queues.
type Device struct {
	// Queues is how many virtqueues there are.
	Queues int
	// MaxMessage bounds a request and the room for its reply, together.
	MaxMessage int
	// Handle writes a request's reply and returns its length. Calls are never
	// concurrent. The guest can change reply at any moment.
	Handle func(request []byte, reply [][]byte) (int, error)
}

// connection is the state that QEMU has set up.
type connection struct {
	socket int
	memory memory
	queues []queue
}

// Serve runs the device on a connected socket, and returns nil when QEMU hangs
// up. The first malformed request ends it with an error.
//
// All happens in one loop. Requests are short, so handing them to other threads
// would cost more than it saved, and QEMU's messages never race with them.
func (d *Device) Serve(socket int) error {
	c := &connection{socket: socket, queues: make([]queue, d.Queues)}
	for i := range c.queues {
		c.queues[i] = queue{kick: -1, call: -1}
	}
	defer c.release()
	var buffers chain
	polled := make([]unix.PollFd, d.Queues+1)
	polled[d.Queues] = unix.PollFd{Fd: int32(socket), Events: unix.POLLIN}
	for {
		for i, q := range c.queues {
			polled[i] = unix.PollFd{Fd: int32(q.kick), Events: unix.POLLIN}
		}
		if _, err := unix.Poll(polled, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		for i := range c.queues {
			if polled[i].Revents == 0 {
				continue
			}
			var kicks [8]byte
			_, _ = unix.Read(c.queues[i].kick, kicks[:]) // it only clears the counter
			if err := c.queues[i].serve(c.memory, d, &buffers); err != nil {
				return fmt.Errorf("the guest sent a malformed request: %w", err)
			}
		}
		if polled[d.Queues].Revents == 0 {
			continue
		}
		if err := c.serveMessage(); errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
			return nil
		} else if err != nil {
			return fmt.Errorf("talking to QEMU: %w", err)
		}
	}
}

func (c *connection) release() {
	c.memory.unmap()
	for i := range c.queues {
		replace(&c.queues[i].kick, -1)
		replace(&c.queues[i].call, -1)
	}
}

func replace(fd *int, with int) {
	if *fd >= 0 {
		unix.Close(*fd)
	}
	*fd = with
}
