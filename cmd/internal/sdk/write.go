package sdk

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"bromure/guest/wire"
)

// writeGrace bounds the wait for a write that nobody wants any more, since the
// guest may never answer.
const writeGrace = 30 * time.Second

// writes tracks a sandbox's writes. The guest writes in place, which keeps a
// file's links, owner and watchers, so one that is cut short leaves half a file.
type writes struct {
	pending atomic.Int32
	refused atomic.Bool
}

// await waits for those that have begun.
func (w *writes) await() {
	for until := time.Now().Add(writeGrace); w.pending.Load() > 0 && time.Now().Before(until); {
		time.Sleep(5 * time.Millisecond)
	}
}

// finish also refuses any more.
func (w *writes) finish() {
	w.refused.Store(true)
	w.await()
}

// Write replaces a file's content, and makes its folders. Once it has begun, it
// outlasts ctx by up to writeGrace.
func (f *Files) Write(ctx context.Context, path string, content io.Reader) error {
	f.writes.pending.Add(1)
	defer f.writes.pending.Add(-1)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if f.writes.refused.Load() {
		return ErrStopped
	}
	patient, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, func() { giveUp(context.Cause(ctx)) }) })()
	_, err := f.finish(f.begin(patient, wire.Job{Op: wire.OpWrite, Path: path}, content))
	return err
}
