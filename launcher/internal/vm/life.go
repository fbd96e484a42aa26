package vm

import (
	"context"
	"errors"
	"net"
	"sync"
)

// A Life implements [Machine], for a hypervisor to embed.
type Life struct {
	Control, Bulk net.Conn
	// Context is cancelled, through End, with the first reason for the VM's end.
	Context context.Context
	End     context.CancelCauseFunc
	// Parts counts what has yet to be cleaned up after that.
	Parts sync.WaitGroup
}

// NewLife returns one that has not ended.
func NewLife() *Life {
	ctx, end := context.WithCancelCause(context.Background())
	return &Life{Context: ctx, End: end}
}

// AtEnd runs cleanUp once the VM has ended. Close waits for it.
func (l *Life) AtEnd(cleanUp func()) {
	l.Parts.Go(func() {
		<-l.Done()
		cleanUp()
	})
}

// Lanes returns the byte streams to the guest.
func (l *Life) Lanes() (control, bulk net.Conn) { return l.Control, l.Bulk }

// Done is closed once the VM has ended.
func (l *Life) Done() <-chan struct{} { return l.Context.Done() }

// Err says why it ended.
func (l *Life) Err() error { return context.Cause(l.Context) }

// Close ends the VM, and waits for its clean-up.
func (l *Life) Close() error {
	l.End(errors.New("the VM was stopped"))
	l.Parts.Wait()
	return nil
}
