package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bromure/sync/internal/gitcmd"
	"bromure/sync/statefile"
)

const (
	defaultBytes   = 2 << 30
	defaultCommits = 10_000
	defaultPaths   = 1_000_000
	repoTimeout    = 20 * time.Minute
)

// Collect stores the guest's new commits in dir, a folder of its own, in place
// of the last collection. The first root is the project. With nothing new it
// runs git twice in the guest for each repository.
//
// A repository whose commits cannot be fetched or fail the checks is no error:
// it keeps what was collected before, and is named in [History.Problems].
func Collect(ctx context.Context, dir string, roots []Root, guest Guest, limits Limits) (*History, error) {
	if len(roots) == 0 {
		return nil, errors.New("no project to collect commits from")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	unlock, err := lock(ctx, dir, collectLock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	before, err := loadState(dir)
	if err != nil {
		return nil, err
	}
	defer removeUnusedQuarantines(dir)

	limits = Limits{cmp.Or(limits.Bytes, defaultBytes), cmp.Or(limits.Commits, defaultCommits), cmp.Or(limits.Paths, defaultPaths)}
	locations, err := locate(ctx, roots)
	if err != nil {
		return nil, fmt.Errorf("cannot list the project's submodules: %w", err)
	}
	var repos []repo
	for _, l := range locations {
		c := collector{dir: dir, root: roots[0].Path, run: guest.Run, limits: limits, location: l}
		last := cmp.Or(before.repo(l.Path), &repo{location: l})
		r, err := c.collect(ctx, last)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			r = *last
			r.Problem = fmt.Sprintf("cannot collect the commits of %s: %s", l.describe(), gitcmd.OneLine(err.Error()))
		}
		if len(r.Commits) > 0 || len(r.Tags) > 0 || r.Problem != "" {
			repos = append(repos, r)
		}
	}
	if len(repos) == 0 && len(before.Repos) == 0 && !before.damaged {
		return &History{dir: dir, state: before}, nil
	}
	if guest.Flush != nil {
		if err := guest.Flush(); err != nil {
			return nil, err
		}
	}

	unlockState, err := lock(ctx, dir, stateLock)
	if err != nil {
		return nil, err
	}
	defer unlockState()
	s, err := loadState(dir)
	if err != nil {
		return nil, err
	}
	s.Repos = repos
	if err := s.save(dir); err != nil {
		return nil, err
	}
	return &History{dir: dir, state: s}, nil
}

// A collector fetches from one repository in the guest.
type collector struct {
	dir, root string
	run       Runner
	limits    Limits
	location
}

// guestPath is relative, because the Runner starts at the project's root.
func (c *collector) guestPath(abs string) string {
	rel, err := filepath.Rel(c.root, abs)
	if err != nil {
		return abs
	}
	return "./" + rel
}

func (c *collector) guestGit(ctx context.Context, stdin string, stdout io.Writer, args ...string) error {
	// The work tree is named because that of a removed submodule is gone.
	options := []string{"--no-pager", "--no-replace-objects", "--git-dir=" + c.guestPath(c.GitDir), "--work-tree=."}
	if err := c.run(ctx, append(options, args...), strings.NewReader(stdin), stdout); err != nil {
		return fmt.Errorf("git failed in the guest: %w", err)
	}
	return nil
}

func (c *collector) guestOutput(ctx context.Context, stdin string, args ...string) (string, error) {
	return gitcmd.Capture(maxListing, func(w io.Writer) error { return c.guestGit(ctx, stdin, w, args...) })
}

func (c *collector) collect(ctx context.Context, last *repo) (repo, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, repoTimeout, fmt.Errorf("it took more than %v", repoTimeout))
	defer cancel()
	inGit := c.FrozenGitDir != ""
	out, err := c.guestOutput(ctx, "", listRefs()...)
	if err != nil && !inGit && len(last.Commits) == 0 {
		return repo{}, nil // not a repository in the guest either
	}
	if err != nil {
		return repo{}, err
	}
	now, err := parseRefs(out)
	if err != nil {
		return repo{}, err
	}
	var start refs
	if inGit {
		if out, err = c.frozenGit().Output(ctx, "", listRefs()...); err != nil {
			return repo{}, err
		}
		if start, err = parseRefs(out); err != nil {
			return repo{}, err
		}
	}
	tips := without(now.tips, tipIDs(start.tips))
	if now.stash != "" && now.stash != start.stash {
		stashes, err := c.guestStashes(ctx, now.stash)
		if err != nil {
			return repo{}, err
		}
		tips = append(tips, stashes...)
	}
	others, err := c.otherRefs(ctx)
	if err != nil {
		return repo{}, err
	}
	if len(tips)+len(others) == 0 {
		return repo{}, nil
	}

	r := repo{location: c.location, GuestHead: now.head}
	var base []string
	if inGit {
		if r.Start, base, err = c.baseline(ctx, start); err != nil {
			return repo{}, err
		}
	}
	more, tags, err := c.keptBy(ctx, others, slices.Concat(base, tipIDs(tips)))
	if err != nil {
		return repo{}, err
	}
	tips, r.Tags = append(tips, more...), tags
	r.Switched = now.head.Ref != "" && now.head.Ref != r.Start.Ref &&
		slices.ContainsFunc(start.tips, func(t tip) bool { return t.Name == now.head.name() })
	switch r.Tips = without(tips, base); {
	case len(r.Tips)+len(r.Tags) == 0:
		return repo{}, nil
	case len(r.Tips) > maxTips || len(r.Tags) > maxTips:
		return repo{}, errTooManyRefs
	case r.sameRefs(last) && last.intact(ctx, c.dir):
		r = *last
		r.Problem = ""
		return r, nil
	}
	if err := c.fetch(ctx, &r, base); err != nil {
		return repo{}, err
	}
	return r, nil
}

func (c *collector) guestStashes(ctx context.Context, newest string) ([]tip, error) {
	out, err := c.guestOutput(ctx, "", listStashes()...)
	if err != nil {
		return nil, err
	}
	return parseStashes(cmp.Or(out, newest)) // the ref can lack a log
}

// baseline returns HEAD and every object that a ref named, at the start.
func (c *collector) baseline(ctx context.Context, start refs) (head position, ids []string, err error) {
	g := c.frozenGit()
	if head, err = g.head(ctx); err != nil {
		return position{}, nil, err
	}
	named, err := g.Output(ctx, "", "for-each-ref", "--format=%(objectname)")
	if err != nil {
		return position{}, nil, err
	}
	var stashes string
	if start.stash != "" {
		if stashes, err = g.Output(ctx, "", listStashes()...); err != nil {
			return position{}, nil, err
		}
	}
	ids = slices.Concat(tipIDs(start.tips), strings.Fields(named), strings.Fields(stashes))
	slices.Sort(ids)
	return head, slices.Compact(ids), nil
}

// fetch fills a new quarantine with what r's tips have and base lacks.
func (c *collector) fetch(ctx context.Context, r *repo, base []string) error {
	q, err := newQuarantine(ctx, c.dir, c.location, len(r.wanted()[0]))
	if err != nil {
		return err
	}
	r.Quarantine = filepath.Base(q.Dir)
	pack, err := os.Create(filepath.Join(q.Dir, "objects", "pack", "pack-guest.pack"))
	if err != nil {
		return err
	}
	defer pack.Close()
	download := func(known []string) error {
		return gitcmd.Bounded(pack, c.limits.Bytes, func(w io.Writer) error {
			return c.guestGit(ctx, gitcmd.Revisions(r.wanted(), known), w, "pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset")
		})
	}
	err = download(base)
	size, _ := pack.Seek(0, io.SeekCurrent) // an open file knows its offset
	if err != nil && size == 0 && !errors.As(err, new(gitcmd.LimitError)) {
		// The agent may have pruned old commits, or made the repository anew.
		if out, listErr := c.guestOutput(ctx, gitcmd.Revisions(base, nil), "cat-file", "--batch-check"); listErr == nil {
			err = download(present(base, parseObjects(out)))
		}
	}
	if err != nil {
		return err
	}
	if err := q.check(ctx, pack.Name(), tipIDs(r.Tips), base); err != nil {
		return err
	}
	if err := q.describe(ctx, r, base, c.limits); err != nil {
		return err
	}
	if err := q.describeTags(ctx, r, base); err != nil {
		return err
	}
	if err := c.fetchLFS(ctx, q, r.LFS); err != nil {
		return err
	}
	return statefile.SyncTree(q.Dir)
}

// wanted lists the objects that r's refs name.
func (r *repo) wanted() []string {
	ids := tipIDs(r.Tips)
	for _, t := range r.Tags {
		ids = append(ids, t.ID)
	}
	return ids
}

func (r *repo) sameRefs(other *repo) bool {
	sameTag := func(a, b Tag) bool { return a.Name == b.Name && a.ID == b.ID }
	return slices.Equal(r.Tips, other.Tips) && r.GuestHead == other.GuestHead && slices.EqualFunc(r.Tags, other.Tags, sameTag)
}
