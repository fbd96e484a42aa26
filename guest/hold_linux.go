package guest

import (
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// hold plays wire.HoldCommand. Its stream fails only if the host has gone.
func (s *server) hold(id uint32) func(*wire.Stream) {
	released := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes[id] = &process{released: released}
	return func(stream *wire.Stream) {
		go func() { _, _ = io.Copy(io.Discard, stream) }()
		<-released
		_ = wire.NewFrameWriter(stream).Write(wire.Frame{Kind: wire.FrameExit, Data: []byte{0}})
	}
}

func (p *process) release() error {
	select {
	case p.released <- struct{}{}:
	default:
	}
	return nil
}

// bind makes the setup's binds, in order.
func (box *sandbox) bind() error {
	for _, bind := range box.setup.Binds {
		if err := box.workspace.do(func() error {
			if err := makeFolders(bind.To, box.setup.User); err != nil {
				return err
			}
			return unix.Mount(bind.From, bind.To, "", unix.MS_BIND|unix.MS_REC, "")
		}); err != nil {
			return fmt.Errorf("show %s at %s: %w", bind.From, bind.To, err)
		}
	}
	return nil
}
