// Package export brings a guest's changes and commits to the host's store.
package export

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"bromure/guest/wire"
	"bromure/launcher/bounded"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/boot"
	"bromure/launcher/internal/vm/link"
	"bromure/sync/change"
	"bromure/sync/history"
	"bromure/sync/mirror"
	"bromure/sync/worktree"
)

// Options adjust one export.
type Options struct {
	// Final ends every process in the guest first.
	Final bool
	// Fetch names ignored folders whose content is wanted too.
	Fetch []string
	// Unchanged is as in [change.ExportOptions].
	Unchanged bool
}

// An exporter works on one running sandbox.
type exporter struct {
	ctx     context.Context
	guest   *link.Guest
	sandbox *state.Sandbox
	mirror  *mirror.Mirror
	store   *change.Store
	options Options
}

func newExporter(ctx context.Context, guest *link.Guest, sandbox *state.Sandbox, options Options) (x *exporter, err error) {
	x = &exporter{ctx: ctx, guest: guest, sandbox: sandbox, options: options}
	if x.mirror, err = sandbox.OpenMirror(); err == nil {
		x.store, err = sandbox.Changes()
	}
	return x, err
}

// Take stores the guest's changes. After a failure the previous export still stands.
func Take(ctx context.Context, guest *link.Guest, sandbox *state.Sandbox, options Options) error {
	x, err := newExporter(ctx, guest, sandbox, options)
	if err != nil {
		return err
	}
	if err := x.store.TakeBack(ctx, x.forIntake()); err != nil {
		return err
	}
	return x.export(x.store)
}

// TakeIn gives the guest the host's edits, which the mirror now has. See [change.Store.TakeIn].
func TakeIn(ctx context.Context, guest *link.Guest, sandbox *state.Sandbox, now *mirror.Mirror, options Options) (change.Intake, error) {
	x, err := newExporter(ctx, guest, sandbox, options)
	if err != nil {
		return change.Intake{}, err
	}
	return x.store.TakeIn(ctx, change.Lower{Tree: now.Tree(), LeftOut: now.LeftOut}, x.forIntake())
}

// TakeBack reverses an intake that was cut short, if there is one.
func TakeBack(ctx context.Context, guest *link.Guest, sandbox *state.Sandbox) error {
	x, err := newExporter(ctx, guest, sandbox, Options{})
	if err != nil {
		return err
	}
	return x.store.TakeBack(ctx, x.forIntake())
}

func (x *exporter) forIntake() change.Guest {
	update := func() (io.ReadWriteCloser, error) {
		stream, _, err := x.guest.Begin(x.ctx, wire.Request{Update: &wire.Update{}})
		return stream, err
	}
	return change.Guest{Update: update, Export: x.export, Flush: x.flush}
}

// flush reaches the host's disk, since the hypervisor passes the guest's flushes on.
func (x *exporter) flush() error {
	_, err := x.guest.Ask(x.ctx, wire.Request{Sync: &wire.Sync{}})
	return err
}

func (x *exporter) export(into *change.Store) error {
	stream, reply, err := x.guest.Begin(x.ctx, wire.Request{Export: &wire.Export{Final: x.options.Final}})
	if err != nil {
		return err
	}
	defer stream.Close()
	options := change.ExportOptions{Fetch: x.options.Fetch, Flush: x.flush, Unchanged: x.options.Unchanged}
	x.options.Unchanged = false // an intake's second export
	var found []worktree.Found
	for _, w := range reply.Worktrees[:min(len(reply.Worktrees), wire.MaxWorktrees)] {
		found = append(found, worktree.Found(w))
		if path, inside := strings.CutPrefix(w.Path, x.sandbox.Project.Root+"/"); inside {
			options.Worktrees = append(options.Worktrees, path)
		}
	}
	if err := into.Receive(x.ctx, stream, options); err != nil {
		return x.guest.Blame(err)
	}
	if reply.RefsTouched {
		_, err = history.Collect(x.ctx, x.sandbox.HistoryDir(), Roots(x.mirror), history.Guest{Run: x.git, Flush: x.flush}, history.Limits{})
	}
	if err == nil {
		run := func(ctx context.Context, args []string, stdout io.Writer) error { return x.run(ctx, args, nil, stdout) }
		err = worktree.Collect(x.ctx, x.sandbox.WorktreesDir(), found, worktree.Guest{
			Run: run, Flush: x.flush, Excludes: x.mirror.Excludes(), Dependencies: mirror.DependencyRules(),
		})
	}
	if !reply.RefsTouched && len(found) == 0 {
		return err
	}
	select {
	case <-x.guest.Done():
		// Both take a command that fails for a problem of one repository.
		return x.guest.Err()
	default:
		return err
	}
}

// Roots lists the mirror's folders as package history takes them.
func Roots(m *mirror.Mirror) (roots []history.Root) {
	for _, root := range m.Roots() {
		roots = append(roots, history.Root{Path: root.GuestPath, Copy: filepath.Join(m.ShareDir(), root.Name)})
	}
	return roots
}

func (x *exporter) git(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	return x.run(ctx, append([]string{"git"}, args...), stdin, stdout)
}

func (x *exporter) run(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	var complaints bounded.Tail
	err := x.guest.Run(ctx, wire.Exec{
		Args:     args,
		Env:      []string{"PATH=" + boot.SystemPath, "HOME=/nonexistent", "LC_ALL=C"},
		Dir:      x.sandbox.Project.Root,
		Pristine: true,
	}, stdin, stdout, &complaints)
	if words := complaints.Line(); err != nil && words != "" {
		return fmt.Errorf("%w: %s", err, words)
	}
	return err
}

// Rescue starts a stopped sandbox's VM for one export, running nothing that is
// on its disk. The caller must hold the sandbox's lock.
func Rescue(ctx context.Context, template boot.Template, sandbox *state.Sandbox, fetch []string) error {
	if _, err := os.Stat(sandbox.Disk()); err != nil {
		return err
	}
	m, err := sandbox.OpenMirror()
	if err != nil {
		return err
	}
	guest, err := template.Launch(ctx, boot.Job{
		Dir: sandbox.Dir, Disk: sandbox.Disk(), Layers: sandbox.ProjectLayers(), User: sandbox.User(), Rescue: true,
		Contents: func() (boot.Contents, error) { return boot.Contents{Mirror: m}, nil },
	})
	if err != nil {
		return err
	}
	defer guest.Close()
	return Take(ctx, guest, sandbox, Options{Final: true, Fetch: fetch, Unchanged: sandbox.Exported})
}
