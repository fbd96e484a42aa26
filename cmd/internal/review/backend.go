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
	d := &backend{Options: options}
	d.Changes.Progress = func(step string, done, total int64) {
		if report := d.progress.Load(); report != nil {
			(*report)(step, done, total)
		}
	}
	var err error
	if d.notebook, err = readNotebook(d.Comments); err != nil {
		d.Comments = ""
		d.notice([]string{err.Error()})
	}
	if d.view, err = land.Open(ctx, d.Source); err != nil {
		return d, err
	}
	d.followView()
	d.showing()
	return d, nil
}

// showing is not for the session that follows an apply, which may be of a later
// export and may never be drawn.
func (d *backend) showing() {
	if err := d.view.Show(); err != nil {
		d.notice([]string{err.Error()})
	}
}

// followView takes up the view's session, which a fetch or a reopening has replaced.
func (d *backend) followView() {
	if d.session = d.view.Session(); d.session != nil {
		d.notice(d.view.Notices())
	}
}

func (d *backend) reopen(ctx context.Context) error {
	defer d.followView()
	return d.view.Reopen(ctx)
}

func (d *backend) notice(notices []string) {
	for _, notice := range notices {
		if !slices.Contains(d.outcome.Notices, notice) {
			d.outcome.Notices = append(d.outcome.Notices, notice)
		}
	}
}

// reading runs work unless session is no longer the open one.
func (d *backend) reading(session *apply.Session, work func() error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.session != session {
		return errStale
	}
	return work()
}

// fetch brings in withheld content, and shows a session that has it.
func (d *backend) fetch(ctx context.Context, paths []string) error {
	defer d.followView()
	err := d.view.Fetch(ctx, paths)
	if err == nil {
		d.showing()
	}
	return err
}

// apply lands the selection, and opens a session on what is left.
func (d *backend) apply(ctx context.Context) (apply.Result, error) {
	// The session that an earlier apply or refusal left has been on the screen since.
	d.showing()
	result, err := d.view.Apply(ctx, land.Request{Selected: true})
	d.outcome.Applied = append(d.outcome.Applied, result.Applied...)
	d.outcome.Merged = append(d.outcome.Merged, result.Merged...)
	d.outcome.HeldBack, d.outcome.Skipped = result.HeldBack, result.Skipped
	d.notice(result.Notices)
	if unseen, ok := errors.AsType[*land.UnseenError](err); ok {
		d.followView()
		return result, fmt.Errorf("%w; look again, then apply", unseen)
	}
	return result, errors.Join(err, d.reopen(ctx))
}

// close waits for work under way, and saves the choices.
func (d *backend) close() (Outcome, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.session == nil {
		return d.outcome, nil
	}
	for _, row := range d.session.Rows() {
		if isWork(row) {
			d.outcome.Pending++
		}
	}
	err := errors.Join(d.session.Save(), d.view.Close())
	d.session = nil
	return d.outcome, err
}

// isWork says whether "everything" includes a row.
func isWork(row apply.Row) bool { return !row.Ignored && row.Never == "" }
