package history

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/risk"
	"bromure/sync/internal/gitcmd"
)

// A History is one collection, as it stood when it was opened. Import and
// FastForward refuse to act on a later one, so that what lands is what was
// shown. Those and UndoFastForward must not run beside its other methods.
type History struct {
	dir   string
	root  string // where the project now is; empty for where it was
	state state
}

// Open reads what Collect stored in dir, without running git. A missing folder
// is an empty history.
func Open(dir string) (*History, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s, err := loadState(dir)
	if err != nil {
		return nil, err
	}
	return &History{dir: dir, state: s}, nil
}

// Pending reports whether a commit, stash or tag has not come home, or could not
// be collected.
func (h *History) Pending() bool {
	return len(h.Problems()) > 0 || slices.ContainsFunc(h.Commits(), func(c Commit) bool { return c.Pending }) ||
		slices.ContainsFunc(h.Tags(), func(t Tag) bool { return t.Pending })
}

// Incomplete reports whether something is lost that another collection could supply.
func (h *History) Incomplete(ctx context.Context) bool {
	return h.state.damaged || slices.ContainsFunc(h.state.Repos, func(r repo) bool { return !r.intact(ctx, h.dir) })
}

// Problems returns one line for each repository whose commits could not be
// collected. They are still on the sandbox's disk.
func (h *History) Problems() (lines []string) {
	if h.state.damaged {
		lines = append(lines, filepath.Join(h.dir, stateFile)+" is damaged, so the commits must be read from the sandbox's disk again")
	}
	for _, r := range h.state.Repos {
		if r.Problem != "" {
			lines = append(lines, r.Problem)
		}
	}
	return lines
}

// Commits lists the new commits: parents before children, and the project's
// before those of its submodules.
func (h *History) Commits() (commits []Commit) {
	imported, forwarded := setOf(h.state.Imported), h.state.forwarded()
	for _, r := range h.state.Repos {
		for _, c := range r.Commits {
			c.Pending = !imported[c.ID] && !forwarded[c.ID]
			commits = append(commits, c)
		}
	}
	return commits
}

// Subject returns the first line of the message.
func (c Commit) Subject() string {
	subject, _, _ := strings.Cut(strings.TrimLeft(c.Message, "\n"), "\n")
	return subject
}

const maxDiff = 64 << 20

var errReplaced = errors.New("the sandbox's commits have changed since they were listed; review them again")

// Diff writes the commit's patch against its first parent, in git's format,
// with renames found and with paths relative to the project. It fails past
// 64 MiB.
func (h *History) Diff(ctx context.Context, c Commit, w io.Writer) error {
	s, err := loadState(h.dir) // a later collection has moved the objects
	if err != nil {
		return err
	}
	r := s.repo(c.Repo)
	if r == nil || !slices.ContainsFunc(r.Commits, func(have Commit) bool { return have.ID == c.ID }) {
		return errReplaced
	}
	prefix := strings.TrimPrefix(c.Repo+"/", "/")
	return gitcmd.Bounded(w, maxDiff, func(w io.Writer) error {
		return r.quarantine(h.dir).Run(ctx, strings.NewReader(c.againstFirstParent()), w,
			"diff-tree", "--stdin", "--no-commit-id", "--root", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv",
			"--ignore-submodules=none", "--src-prefix=a/"+prefix, "--dst-prefix=b/"+prefix)
	})
}

// Concerns lists the guarded and rejected paths in the commits that are not on
// the user's current branch. It looks at each commit, since one can add what
// the next removes. rejected, which may be nil, reports whether the user left
// out any of the changes to a path.
func (h *History) Concerns(classifier *risk.Classifier, rejected func(path string) bool) (concerns []Concern) {
	forwarded := h.state.forwarded()
	commits := slices.DeleteFunc(h.Commits(), func(c Commit) bool { return forwarded[c.ID] })
	var changes []risk.Change
	for _, c := range commits {
		for _, f := range c.Files {
			changes = append(changes, risk.Change{Path: f.Path, Link: f.Link, Deleted: f.Status == 'D'})
		}
	}
	verdicts := classifier.Classify(changes)
	for _, c := range commits {
		for i, f := range c.Files {
			if verdicts[i].Level >= risk.Guarded {
				concerns = append(concerns, Concern{c.ID, c.Subject(), f.Path, verdicts[i].Reason})
			} else if rejected != nil && rejected(f.Path) {
				concerns = append(concerns, Concern{c.ID, c.Subject(), f.Path, "not accepted in the review"})
			}
		}
		verdicts = verdicts[len(c.Files):]
	}
	return concerns
}

// locked runs change on the stored state, if that is still the collection that
// h shows. change saves h.state as it goes.
func (h *History) locked(ctx context.Context, change func() error) error {
	unlock, err := lock(ctx, h.dir, stateLock)
	if err != nil {
		return err
	}
	defer unlock()
	s, err := h.load()
	if err != nil {
		return err
	}
	if !slices.EqualFunc(s.Repos, h.state.Repos, func(a, b repo) bool { return a.Quarantine == b.Quarantine }) {
		return errReplaced
	}
	h.state = s
	return change()
}

// nothingToBring explains an empty history.
func (h *History) nothingToBring() error {
	if len(h.Commits())+len(h.Tags()) > 0 {
		return nil
	}
	if problems := h.Problems(); len(problems) > 0 {
		return errors.New(problems[0])
	}
	return errors.New("the agent made no commits; apply its files instead")
}
