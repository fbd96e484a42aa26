package anthropicworker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"bromure/cmd/internal/sdk"
)

// A claim is one work item's hold on its conversation's sandbox.
type claim struct {
	worker             *worker
	session, downloads string
	// handBack ends the item, and halt the polling.
	handBack, halt func()

	mu     sync.Mutex
	box    *toolbox
	closed bool
	// broken is why the machine has failed to give it a sandbox so far.
	broken error
}

// toolbox opens the sandbox, unless an earlier call has.
func (s *claim) toolbox(ctx context.Context) (*toolbox, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, sdk.ErrStopped
	}
	if s.box != nil {
		return s.box, nil
	}
	box, err := s.worker.open(ctx, s.session, s.downloads, s.handBack)
	switch {
	case err == nil:
		s.box, s.broken = box, nil
	case ctx.Err() != nil:
	case errors.Is(err, sdk.ErrBusy):
		// That is no reason to think that another session's would fail.
		s.worker.Say("session %s has no sandbox: %v", s.session, err)
	default:
		s.broken = err
		s.halt()
		s.worker.Say("session %s has no sandbox, so no more work is taken for now: %v", s.session, err)
	}
	return box, err
}

func (s *claim) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.box != nil {
		s.box.close()
	}
}

// verdict is an error if the worker should not go on.
func (s *claim) verdict() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil {
		return nil
	}
	return fmt.Errorf("session %s got no sandbox: %w; put that right, and start the worker again", s.session, s.broken)
}
