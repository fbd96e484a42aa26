package link

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"bromure/guest/wire"
)

// SetUp sends setup with the time and fresh randomness.
func (g *Guest) SetUp(ctx context.Context, setup wire.Setup) error {
	setup.Share, setup.Seed = g.Share, make([]byte, 32)
	rand.Read(setup.Seed)
	setup.Clock.UnixNano = time.Now().UnixNano()
	if _, err := g.Ask(ctx, wire.Request{Setup: &setup}); err != nil {
		return fmt.Errorf("set up the VM: %w", err)
	}
	return nil
}

// Run runs a command to its end, and fails unless its status is 0. stdin may be nil.
func (g *Guest) Run(ctx context.Context, exec wire.Exec, stdin io.Reader, stdout, stderr io.Writer) error {
	stream, _, err := g.Begin(ctx, wire.Request{Exec: &exec})
	if err != nil {
		return fmt.Errorf("%s: %w", exec.Args[0], err)
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	go func() {
		if stdin != nil {
			_, _ = io.Copy(stream, stdin) // the command need not read it all
		}
		_ = stream.CloseWrite() // a broken stream fails the read below
	}()
	for {
		frame, err := wire.ReadFrame(stream)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return g.Explain(err)
		case frame.Kind == wire.FrameStdout:
			_, err = stdout.Write(frame.Data)
		case frame.Kind == wire.FrameStderr:
			_, err = stderr.Write(frame.Data)
		case frame.Kind == wire.FrameExit && frame.Data[0] == 0:
			return nil
		case frame.Kind == wire.FrameExit:
			return fmt.Errorf("%s ended with status %d", exec.Args[0], frame.Data[0])
		}
		if err != nil {
			return err
		}
	}
}
