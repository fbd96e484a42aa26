package supervisor

import (
	"context"
	"errors"
	"io"
	"time"

	"bromure/guest/wire"
	"bromure/launcher/internal/state/checkpoint"
	"bromure/launcher/internal/vm/link"
)

// checkpoint saves the disk while the guest's writes wait.
func (s *supervisor) checkpoint(point checkpoint.Point) (saved checkpoint.Point, err error) {
	err = s.whileRunning(func(context.Context) (err error) {
		saved, err = checkpoint.Save(s.stopping, s.sandbox, point, s.frozen)
		return err
	})
	return saved, err
}

func (s *supervisor) frozen(read func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), link.Patience)
	defer cancel()
	stream, _, err := s.guest.Begin(ctx, wire.Request{Freeze: &wire.Freeze{}})
	if err != nil {
		return err
	}
	defer stream.Close()
	readErr := read()
	_ = stream.SetDeadline(time.Now().Add(link.Patience)) // a broken stream fails below
	if err = stream.CloseWrite(); err == nil {
		_, err = io.Copy(io.Discard, stream)
	}
	return errors.Join(readErr, err)
}

// checkpointEvery passes over the times when nothing has been written.
func (s *supervisor) checkpointEvery(interval time.Duration, done <-chan struct{}) {
	var saved time.Time
	for warned := false; sleep(interval, done); {
		if s.diskWritten().Equal(saved) {
			continue
		}
		_, err := s.checkpoint(checkpoint.Point{Automatic: true})
		switch {
		case err == nil:
			saved = s.diskWritten()
		case !warned && !errors.Is(err, ErrGone) && s.stopping.Err() == nil:
			warned = true
			s.events.notice("a timed checkpoint failed: " + err.Error())
		}
	}
}
