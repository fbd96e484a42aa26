package supervisor

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"bromure/launcher/internal/supervisor/export"
)

// exportLimit keeps a guest that trickles from holding the sandbox for ever.
const exportLimit = time.Hour

var (
	errDiscarded   = errors.New("the sandbox was to be discarded, so its changes were not stored")
	errInterrupted = errors.New("the storing of the changes was interrupted")
	errSlowExport  = errors.New("the guest took more than an hour to send its changes")
)

// heedSignals stops the command on the first signal, and gives up on the second.
func (s *supervisor) heedSignals() {
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.aborting, s.abort = context.WithCancelCause(context.Background())
	caught := make(chan os.Signal, 2)
	signal.Notify(caught, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		<-caught
		s.stop()
		<-caught
		s.abort(errInterrupted)
	}()
}

func (s *supervisor) exportContext() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(s.aborting, exportLimit, errSlowExport)
}

func (s *supervisor) lastExport(main *process, status *int) error {
	// With no status the VM has failed, and the export will find out why.
	if s.plan.Discard && status != nil && main.attached() {
		s.abort(errDiscarded)
	}
	ctx, cancel := s.exportContext()
	defer cancel()
	if ctx.Err() == nil {
		if err := export.Take(ctx, s.guest, s.sandbox, export.Options{Final: true}); err == nil || ctx.Err() == nil {
			return err
		}
	}
	return context.Cause(ctx)
}
