package review

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"bromure/sync/apply"
	"bromure/sync/land"
)

type progressFunc = func(step string, done, total int64)

// errStale ends background work on a session that has been replaced.
var errStale = errors.New("the changes were read again")

// A backend owns the open session and the outcome, which outlive the screen: a
// signal can end the screen while an apply is still writing.
type backend struct {
	Options

	// Background readers share mu. Whatever writes, or replaces the session, holds it alone.
	mu      sync.RWMutex
	view    *land.View
	session *apply.Session // the view's
	outcome Outcome

	notebook notebook // belongs to the model's goroutine

	progress atomic.Pointer[progressFunc] // of the job under way
}

func openBackend(ctx context.Context, options Options) (*backend, error) {
	b := &backend{Options: options}
	b.Changes.Progress = func(step string, done, total int64) {
		if report := b.progress.Load(); report != nil {
			(*report)(step, done, total)
		}
	}
	var err error
	if b.notebook, err = readNotebook(b.Comments); err != nil {
		b.Comments = ""
		b.notice([]string{err.Error()})
	}
	if b.view, err = land.Open(ctx, b.Source); err != nil {
		return b, err
	}
	b.followView()
	b.showing()
	return b, nil
}

// showing is not for the session that follows an apply, which may be of a later
// export and may never be drawn.
func (b *backend) showing() {
	if err := b.view.Show(); err != nil {
		b.notice([]string{err.Error()})
	}
}

// followView takes up the view's session, which a fetch or a reopening has replaced.
func (b *backend) followView() {
	if b.session = b.view.Session(); b.session != nil {
		b.notice(b.view.Notices())
	}
}

func (b *backend) reopen(ctx context.Context) error {
	defer b.followView()
	return b.view.Reopen(ctx)
}

func (b *backend) notice(notices []string) {
	for _, notice := range notices {
		if !slices.Contains(b.outcome.Notices, notice) {
			b.outcome.Notices = append(b.outcome.Notices, notice)
		}
	}
}

// reading runs work unless session is no longer the open one.
func (b *backend) reading(session *apply.Session, work func() error) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.session != session {
		return errStale
	}
	return work()
}

// fetch brings in withheld content, and shows a session that has it.
func (b *backend) fetch(ctx context.Context, paths []string) error {
	defer b.followView()
	err := b.view.Fetch(ctx, paths)
	if err == nil {
		b.showing()
	}
	return err
}

// apply lands the selection, and opens a session on what is left.
func (b *backend) apply(ctx context.Context) (apply.Result, error) {
	// The session that an earlier apply or refusal left has been on the screen since.
	b.showing()
	result, err := b.view.Apply(ctx, land.Request{Selected: true})
	b.outcome.Applied = append(b.outcome.Applied, result.Applied...)
	b.outcome.Merged = append(b.outcome.Merged, result.Merged...)
	b.outcome.HeldBack, b.outcome.Skipped = result.HeldBack, result.Skipped
	b.notice(result.Notices)
	if unseen, ok := errors.AsType[*land.UnseenError](err); ok {
		b.followView()
		return result, fmt.Errorf("%w; look again, then apply", unseen)
	}
	return result, errors.Join(err, b.reopen(ctx))
}

// close waits for work under way, and saves the choices.
func (b *backend) close() (Outcome, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.session == nil {
		return b.outcome, nil
	}
	for _, row := range b.session.Rows() {
		if isWork(row) {
			b.outcome.Pending++
		}
	}
	err := errors.Join(b.session.Save(), b.view.Close())
	b.session = nil
	return b.outcome, err
}

// isWork says whether "everything" includes a row.
func isWork(row apply.Row) bool { return !row.Ignored && row.Never == "" }
