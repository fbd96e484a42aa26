package review

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

const progressEvery = 100 * time.Millisecond

// A job is work that writes something. The screen takes no key but ctrl+c until it ends.
type job struct {
	status string
	cancel context.CancelFunc
}

// run does work with the backend to itself, shows any new session, and then calls done.
// If the work fails, it shows the error under the title failure instead.
func (m *model) run(status, failure string, work func(context.Context, progressFunc) error, done func()) {
	ctx, cancel := context.WithCancel(m.ctx)
	j, b := &job{status + "…", cancel}, m.backend
	m.job = j
	var reported atomic.Int64
	progress := func(step string, done, total int64) {
		now := time.Now().UnixNano()
		if now-reported.Load() < int64(progressEvery) {
			return
		}
		reported.Store(now)
		status := step + "…"
		if total > 0 {
			status = fmt.Sprintf("%s… %d%%", step, 100*done/total)
		}
		m.send(continuation(func() { j.status = status }))
	}
	m.background(func() func() {
		defer cancel()
		b.mu.Lock()
		defer b.mu.Unlock()
		err := errStale
		if b.session != nil {
			b.progress.Store(&progress)
			err = work(ctx, progress)
			b.progress.Store(nil)
		}
		session := b.session
		return func() {
			m.job = nil
			if session == nil {
				m.failure = err
				m.quit()
				return
			}
			if session != m.files.session {
				m.files.load(session)
			} else {
				m.files.picked()
			}
			if errors.Is(err, context.Canceled) {
				m.warn("stopped; what is still pending is shown")
			} else if !m.failed(failure, err) {
				done()
			}
		}
	})
}
