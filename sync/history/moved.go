package history

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"bromure/detect/project"
)

// OpenIn is Open for a project whose top folder is now root: it was renamed,
// or root is another work tree of its repository. Imports, fast-forwards and
// their undoing then act there. It is harmless if nothing has moved.
func OpenIn(dir, root string) (*History, error) {
	h, err := Open(dir)
	if err != nil {
		return nil, err
	}
	h.root = root
	h.state.relocate(root)
	return h, nil
}

// load reads the stored state, as seen from where the project now is.
func (h *History) load() (state, error) {
	s, err := loadState(h.dir)
	s.relocate(h.root)
	return s, err
}

func (s *state) relocate(root string) {
	if root == "" {
		return
	}
	for i := range s.Repos {
		s.Repos[i].relocate(root)
	}
	for _, f := range s.Forwards {
		for i := range f.Moves {
			f.Moves[i].relocate(root)
		}
	}
}

func (l *location) relocate(root string) {
	tree := filepath.Join(root, l.Path)
	if _, err := os.Stat(l.GitDir); err == nil && tree == l.Tree {
		return
	}
	// With no repository there, location.exists says so when one is needed.
	p, _ := project.At(tree, "")
	dotGit := filepath.Join(tree, ".git")
	l.Tree, l.GitDir, l.CommonDir = tree, cmp.Or(p.GitDir, dotGit), cmp.Or(p.CommonDir, dotGit)
	l.Moved = true
}

// leftBehind reports whether the move's branch is checked out nowhere, because
// the work tree that it was made in is gone. Only the branch is left to undo.
func (m move) leftBehind(ctx context.Context) (bool, error) {
	if !m.Moved {
		return false, nil
	}
	if err := m.exists(); err != nil {
		return false, err
	}
	if m.From.Ref == "" {
		head, err := m.userGit().head(ctx)
		return head.Ref != "", err
	}
	listing, err := m.userGit().Output(ctx, "", "worktree", "list", "--porcelain")
	if err != nil {
		return false, err
	}
	for tree := range strings.SplitSeq(listing, "\n\n") {
		if strings.Contains(tree+"\n", "\nbranch "+m.From.Ref+"\n") && !strings.Contains(tree, "\nprunable") {
			return false, nil
		}
	}
	return true, nil
}

// reverseBranch moves back a branch that was left behind, if it still exists.
func (m move) reverseBranch(ctx context.Context) error {
	if m.From.Ref == "" {
		return nil
	}
	at, exists, err := m.userGit().Ask(ctx, "rev-parse", "-q", "--verify", m.From.Ref)
	switch {
	case err != nil || !exists || at == m.From.ID:
		return err
	case at != m.To:
		return errBranchMovedOn
	}
	return m.resetRef(ctx)
}

// Descends reports whether the repository of p has the commit that the mirror's HEAD is on.
func Descends(ctx context.Context, roots []Root, p project.Project) bool {
	top, ok := locateOne(roots, "")
	if !ok || p.GitDir == "" {
		return false
	}
	start, err := top.frozenGit().head(ctx)
	if err != nil || start.ID == "" {
		return false
	}
	_, has, _ := location{Tree: p.Root, GitDir: p.GitDir}.userGit().Ask(ctx, "cat-file", "-e", start.ID) // a failure counts as no
	return has
}
