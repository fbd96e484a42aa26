package apply

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"bromure/sync/internal/hostfs"
	"bromure/sync/statefile"
)

// project is the right to write to one project, whichever sandbox the changes come from.
type project struct {
	options Options
	journal string
}

func (o Options) openProject() (*hostfs.Tree, error) {
	tree, err := hostfs.Open(o.Project, o.simulation)
	if err != nil {
		return nil, fmt.Errorf("cannot open the project at %s: %s; the changes are kept, and `bromure apply SANDBOX --here` lands them where you stand", o.Project, plain(err))
	}
	return tree, nil
}

// statePath returns the name, less its suffix, of the project's lock and journal.
func (o Options) statePath() string {
	root, _ := filepath.Abs(o.Project) // fails only for a relative path with no current folder, which cannot be opened either
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	key := sha256.Sum256([]byte(root))
	return filepath.Join(o.StateDir, hex.EncodeToString(key[:12]))
}

// exclusively waits for the project's lock, deals with any journal that it
// finds, and then calls do. Its own notices come before those of do.
func (o Options) exclusively(ctx context.Context, do func(*project) (Result, error)) (result Result, err error) {
	if err := statefile.MkdirAll(o.StateDir); err != nil {
		return result, err
	}
	p, lock := &project{o, o.statePath() + ".journal"}, flock.New(o.statePath()+".lock")
	defer lock.Close()
	locked, err := lock.TryLock()
	if !locked && err == nil {
		o.progress("Waiting for another apply in this project", 0, 0)
		_, err = lock.TryLockContext(ctx, 10*time.Millisecond)
	}
	if err != nil {
		return result, err
	}
	notices, err := p.resume()
	if err != nil {
		return result, err
	}
	done := func() error { return nil }
	if o.Watch != nil {
		done = o.Watch()
	}
	defer func() {
		if err := done(); err != nil {
			notices = append(notices, plain(err))
		}
		result.Notices = append(notices, result.Notices...)
	}()
	return do(p)
}

// Recover finishes or rolls back an apply or undo in the project that was cut
// short, and says which. When there is none, it only looks for one file.
func Recover(ctx context.Context, stateDir, project string) (notices []string, err error) {
	return Options{StateDir: stateDir, Project: project}.recoverIfNeeded(ctx)
}

func (o Options) recoverIfNeeded(ctx context.Context) ([]string, error) {
	if !Unfinished(o.StateDir, o.Project) {
		return nil, nil
	}
	result, err := o.exclusively(ctx, func(*project) (Result, error) { return Result{}, nil })
	return result.Notices, err
}

// Follow moves the journal of a project that has been renamed, so that [Recover] finds it there.
func Follow(stateDir, from, to string) error {
	old, moved := Options{StateDir: stateDir, Project: from}.statePath()+".journal", Options{StateDir: stateDir, Project: to}.statePath()+".journal"
	if !Unfinished(stateDir, from) || Unfinished(stateDir, to) {
		return nil
	}
	statefile.DropSpare(old)
	return os.Rename(old, moved)
}

func (p *project) resume() ([]string, error) {
	t := &transaction{project: p, resumed: true}
	err := journalFormat.Load(p.journal, t.get)
	if errors.Is(err, statefile.ErrDamaged) {
		return nil, fmt.Errorf("%w; remove it, and any .bromure-* files in the project, then review again", err)
	}
	if err != nil || t.id == "" {
		return nil, err
	}
	if t.tree, err = p.options.openProject(); err != nil {
		return nil, err
	}
	defer t.tree.Close()
	if t.phase == staging {
		if err := t.rollBack(); err != nil {
			return nil, fmt.Errorf("roll back an interrupted %s: %w", t.verb(), err)
		}
		return []string{fmt.Sprintf("an interrupted %s was rolled back; it had changed no file", t.verb())}, nil
	}
	if err := t.finish(); err != nil {
		return nil, err
	}
	notices := append([]string{fmt.Sprintf("an interrupted %s was finished", t.verb())}, t.notices...)
	for _, task := range t.tasks {
		if task.held != "" && task.label != "" && len(task.ops) > 0 {
			notices = append(notices, fmt.Sprintf("%q was held back: %s", task.path, task.held))
		}
	}
	return notices, nil
}
