package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"bromure/sync/internal/gitcmd"
)

// A forward is one FastForward. It is recorded before its first write, so that
// an interrupted one can be finished or taken back.
type forward struct {
	Moves []move // the project first
	Done  bool
	Time  time.Time
}

// A move is a forward's part in one repository.
type move struct {
	location
	From    position
	To      string
	Commits []string // the new commits that it brings
	Index   []indexEdit
}

func (m move) branch(tip string) Branch {
	return Branch{Repo: m.Path, Name: m.From.name(), Tip: tip, Commits: len(m.Commits)}
}

// forwarded returns the commits that are on the user's current branch.
func (s *state) forwarded() map[string]bool {
	var ids []string
	for _, f := range s.Forwards {
		for _, m := range f.Moves {
			if f.Done {
				ids = append(ids, m.Commits...)
			}
		}
	}
	return setOf(ids)
}

func (s *state) unfinished() *forward {
	if n := len(s.Forwards); n > 0 && !s.Forwards[n-1].Done {
		return &s.Forwards[n-1]
	}
	return nil
}

// expected returns where r's HEAD is if only bromure has moved it.
func (s *state) expected(r *repo) position {
	at := r.Start
	for _, f := range s.Forwards {
		for _, m := range f.Moves {
			if m.Path == r.Path {
				at = position{m.From.Ref, m.To}
			}
		}
	}
	return at
}

// CanFastForward returns the branches that FastForward would move, or one line
// that says why it cannot. It writes nothing.
func (h *History) CanFastForward(ctx context.Context) (branches []Branch, err error) {
	f := h.state.unfinished()
	if f == nil {
		if f, _, err = h.planForward(ctx); err != nil {
			return nil, err
		}
	}
	for _, m := range f.Moves {
		if _, err := m.arrived(ctx); err != nil {
			return nil, fmt.Errorf("cannot fast-forward %s: %w", m.describe(), err)
		}
		branches = append(branches, m.branch(m.To))
	}
	return branches, nil
}

// FastForward moves the user's current branch to the guest's HEAD, in the
// project and its submodules, and stages what the commits changed. It writes no
// working file: call it once all changes are applied, and the tree is as clean
// as the guest's was. The agent's tags on that branch come too.
func (h *History) FastForward(ctx context.Context) (moved []Branch, notices []string, err error) {
	err = h.locked(ctx, func() error {
		if h.state.unfinished() == nil {
			if notices, err = h.beginForward(ctx); err != nil {
				return err
			}
		}
		f := h.state.unfinished()
		for _, m := range slices.Backward(f.Moves) {
			if err := m.execute(ctx); err != nil {
				err = fmt.Errorf("cannot fast-forward %s: %w", m.describe(), err)
				// If this fails too, the record stays for the next attempt.
				_, _ = h.takeBack(context.WithoutCancel(ctx))
				return err
			}
		}
		f.Done = true
		for _, m := range f.Moves {
			moved = append(moved, m.branch(m.To))
		}
		// A tag that cannot be made stays pending.
		forwarded := h.state.forwarded()
		tags, more, err := h.importTags(ctx, func(r *repo, t Tag) bool { return forwarded[t.Commit] || len(r.graph().all(t.Commit)) == 0 })
		moved, notices = append(moved, tags...), append(notices, more...)
		if err != nil {
			notices = append(notices, err.Error())
		}
		return h.state.save(h.dir)
	})
	if err != nil {
		return nil, nil, err
	}
	return moved, notices, nil
}

// beginForward copies the objects, which changes nothing that the user sees,
// and records the plan.
func (h *History) beginForward(ctx context.Context) (notices []string, err error) {
	f, notices, err := h.planForward(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range f.Moves {
		more, err := h.state.repo(m.Path).transfer(ctx, h.dir, []string{m.To})
		if err != nil {
			return nil, fmt.Errorf("cannot fast-forward %s: %w", m.describe(), err)
		}
		notices = append(notices, more...)
	}
	h.state.Forwards = append(h.state.Forwards, *f)
	if err := h.state.save(h.dir); err != nil {
		h.state.Forwards = h.state.Forwards[:len(h.state.Forwards)-1]
		return nil, err
	}
	return notices, nil
}

func (h *History) planForward(ctx context.Context) (f *forward, notices []string, err error) {
	if err := h.nothingToBring(); err != nil {
		return nil, nil, err
	}
	if problems := h.Problems(); len(problems) > 0 {
		return nil, nil, errors.New(problems[0])
	}
	f = &forward{Time: time.Now()}
	forwarded := h.state.forwarded()
	for i := range h.state.Repos {
		r := &h.state.Repos[i]
		m := move{location: r.location, From: h.state.expected(r), To: r.GuestHead.ID, Commits: r.graph().reach(r.GuestHead.ID, forwarded)}
		if len(m.Commits) == 0 {
			continue
		}
		if err := m.check(ctx, r, h.dir); err != nil {
			return nil, nil, fmt.Errorf("cannot fast-forward %s: %w", r.describe(), err)
		}
		var kept []string
		if m.Index, kept, err = planIndex(ctx, r, r.quarantine(h.dir), m); err != nil {
			return nil, nil, fmt.Errorf("cannot fast-forward %s: %w", r.describe(), err)
		}
		if len(kept) > 0 {
			notices = append(notices, fmt.Sprintf("kept what you had staged for %s, which is in no commit; see 'git diff --cached'", somePaths(kept)))
		}
		f.Moves = append(f.Moves, m)
	}
	if len(f.Moves) == 0 {
		return nil, nil, errors.New("the guest's HEAD has no commit that your branch lacks" + useBranch)
	}
	return f, notices, nil
}

const useBranch = "; use 'bromure apply --branch NAME'"

// check also learns the branch of a repository that began in the guest.
func (m *move) check(ctx context.Context, r *repo, dir string) error {
	if err := r.exists(); err != nil {
		return err
	}
	head, err := r.userGit().head(ctx)
	if err != nil {
		return err
	}
	if m.From == (position{}) && head.ID == "" {
		m.From = head
	}
	// Another work tree has another branch, which will do if it is at the same commit.
	if r.Moved && head.ID == m.From.ID {
		m.From = head
	}
	m.Moved = false
	if head != m.From {
		return errors.New("your HEAD has moved since the sandbox began" + useBranch)
	}
	if r.Switched {
		return fmt.Errorf("the agent worked on your branch %s, not on %s%s", gitcmd.OneLine(r.GuestHead.name()), head.name(), useBranch)
	}
	if err := r.checkFiltered(ctx, dir, []string{m.To}); err != nil {
		return err
	}
	if err := m.idle(); err != nil || m.From.ID == "" {
		return err
	}
	_, descends, err := r.quarantine(dir).Ask(ctx, "merge-base", "--is-ancestor", m.From.ID, m.To)
	if err == nil && !descends {
		return errors.New("the agent's commits do not continue from your HEAD" + useBranch)
	}
	return err
}

// idle refuses a repository in the middle of an operation that counts on HEAD.
func (l location) idle() error {
	for _, op := range [][2]string{
		{"MERGE_HEAD", "merge"}, {"rebase-merge", "rebase"}, {"rebase-apply", "rebase"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"BISECT_LOG", "bisect"},
	} {
		if _, err := os.Lstat(filepath.Join(l.GitDir, op[0])); err == nil {
			return fmt.Errorf("a %s is in progress; finish it first", op[1])
		}
	}
	return nil
}

func (m move) ref() string { return cmp.Or(m.From.Ref, "HEAD") }

// arrived reports whether HEAD is at the move's end, and fails unless it is at
// the start otherwise.
func (m move) arrived(ctx context.Context) (bool, error) {
	head, err := m.userGit().head(ctx)
	switch {
	case err != nil:
		return false, err
	case head.Ref != m.From.Ref:
		return false, fmt.Errorf("%w; switch back to %s first", errMovedOn, m.From.name())
	case head.ID != m.To && head.ID != m.From.ID:
		return false, errBranchMovedOn
	}
	return head.ID == m.To, m.idle()
}

var (
	errMovedOn       = errors.New("your HEAD has moved since")
	errBranchMovedOn = fmt.Errorf("%w; use 'git revert' or 'git reset' instead", errMovedOn)
)

// execute writes the index first: staged changes on the old commit are a
// harmless state to be interrupted in, and the reverse is not.
func (m move) execute(ctx context.Context) error {
	arrived, err := m.arrived(ctx)
	if err != nil || arrived {
		return err
	}
	g := m.userGit()
	if err := editIndex(ctx, g, m.Index); err != nil {
		return err
	}
	_, err = g.Output(ctx, "", "update-ref", "-m", "bromure: fast-forward", m.ref(), m.To, m.From.ID)
	return err
}

// LastFastForward returns when the FastForward that UndoFastForward would take
// back began, or the zero time. It tells which apply that belongs with.
func (h *History) LastFastForward() time.Time {
	if n := len(h.state.Forwards); n > 0 {
		return h.state.Forwards[n-1].Time
	}
	return time.Time{}
}

// UndoFastForward takes the last FastForward back, and makes its commits
// pending again. It keeps what was staged since, and refuses when HEAD has
// moved on. With no FastForward to take back, it does nothing.
func (h *History) UndoFastForward(ctx context.Context) (moved []Branch, err error) {
	if s, err := loadState(h.dir); err != nil || len(s.Forwards) == 0 {
		return nil, err
	}
	unlock, err := lock(ctx, h.dir, stateLock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if h.state, err = h.load(); err != nil || len(h.state.Forwards) == 0 {
		return nil, err
	}
	return h.takeBack(ctx)
}

// KeepFastForward gives up on undoing the last FastForward. Its commits count as imported.
func (h *History) KeepFastForward(ctx context.Context) error {
	return h.locked(ctx, func() error {
		last := len(h.state.Forwards) - 1
		if last < 0 {
			return nil
		}
		for _, m := range h.state.Forwards[last].Moves {
			h.state.Imported = append(h.state.Imported, m.Commits...)
		}
		h.state.Forwards = h.state.Forwards[:last]
		return h.state.save(h.dir)
	})
}

func (h *History) takeBack(ctx context.Context) (moved []Branch, err error) {
	last := len(h.state.Forwards) - 1
	f := h.state.Forwards[last]
	var moves []move
	for _, m := range f.Moves {
		gone, err := m.leftBehind(ctx)
		if err == nil && !gone {
			_, err = m.arrived(ctx)
		}
		if errors.Is(err, errMovedOn) && !f.Done {
			continue // the user has worked on since it was interrupted
		}
		if err != nil {
			return nil, fmt.Errorf("cannot take back the fast-forward of %s: %w", m.describe(), err)
		}
		moves = append(moves, m)
	}
	for _, m := range moves {
		if err := m.reverse(ctx); err != nil {
			return moved, fmt.Errorf("cannot take back the fast-forward of %s: %w", m.describe(), err)
		}
		moved = append(moved, m.branch(m.From.ID))
	}
	h.state.Forwards = h.state.Forwards[:last]
	return moved, h.state.save(h.dir)
}

func (m move) reverse(ctx context.Context) error {
	gone, err := m.leftBehind(ctx)
	if err != nil {
		return err
	}
	if gone {
		return m.reverseBranch(ctx)
	}
	arrived, err := m.arrived(ctx)
	if err != nil {
		return err
	}
	if arrived {
		if err := m.resetRef(ctx); err != nil {
			return err
		}
	}
	edits := make([]indexEdit, len(m.Index))
	for i, e := range m.Index {
		edits[i] = indexEdit{e.Path, e.After, e.Before}
	}
	return editIndex(ctx, m.userGit(), edits)
}

func (m move) resetRef(ctx context.Context) error {
	target := []string{m.ref(), m.From.ID, m.To}
	if m.From.ID == "" {
		target = []string{"-d", m.ref(), m.To}
	}
	_, err := m.userGit().Output(ctx, "", append([]string{"update-ref", "-m", "bromure: undo fast-forward"}, target...)...)
	return err
}
