package history

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"bromure/sync/internal/gitcmd"
)

// Import puts the commits on new branches: name for the guest's HEAD, and
// name-SUFFIX for each other branch and stash that adds to it. A submodule gets
// branches of its own. No existing branch, index, config or working file
// changes, and repeating an import, whole or interrupted, is harmless.
//
// The agent's tags come too.
func (h *History) Import(ctx context.Context, name string) (made []Branch, notices []string, err error) {
	if err := h.nothingToBring(); err != nil {
		return nil, nil, err
	}
	err = h.locked(ctx, func() error {
		plans, err := h.planImport(ctx, name)
		if err != nil {
			return err
		}
		// Submodules first, so that no commit ever points to one that is missing.
		for _, p := range slices.Backward(plans) {
			more, err := p.execute(ctx, h.dir)
			if err != nil {
				return fmt.Errorf("cannot import into %s: %w", p.repo.describe(), err)
			}
			made, notices = append(p.branches, made...), append(more, notices...)
			g, seen := p.repo.graph(), setOf(h.state.Imported)
			for _, b := range p.branches {
				h.state.Imported = append(h.state.Imported, g.reach(b.Tip, seen)...)
			}
		}
		tags, more, err := h.importTags(ctx, func(*repo, Tag) bool { return true })
		made, notices = append(made, tags...), append(notices, more...)
		return errors.Join(err, h.state.save(h.dir))
	})
	return made, append(notices, h.Problems()...), err
}

type importPlan struct {
	repo     *repo
	branches []Branch
	missing  []Branch // those that an earlier import did not make
	stashes  []string
}

// planImport checks every name in every repository before anything is written.
func (h *History) planImport(ctx context.Context, name string) (plans []importPlan, err error) {
	// Commits on the current branch need no other, unless they are all there is.
	landed := h.state.forwarded()
	if !slices.ContainsFunc(h.Commits(), func(c Commit) bool { return !landed[c.ID] }) {
		landed = nil
	}
	for i := range h.state.Repos {
		p := importPlan{repo: &h.state.Repos[i]}
		p.nameBranches(name, landed)
		if len(p.branches) == 0 {
			continue
		}
		if err := p.checkNames(ctx, name); err != nil {
			return nil, err
		}
		plans = append(plans, p)
	}
	return plans, nil
}

func (p *importPlan) nameBranches(name string, landed map[string]bool) {
	r, g := p.repo, p.repo.graph()
	merged := map[string]bool{}
	for _, t := range r.Tips {
		for _, parent := range g[t.ID] {
			if !t.Stash {
				g.reach(parent, merged)
			}
		}
	}
	done, taken := map[string]bool{}, map[string]bool{}
	for _, t := range r.Tips {
		_, isNew := g[t.ID]
		belowAnother := merged[t.ID] && t.ID != r.GuestHead.ID
		if !isNew || landed[t.ID] || done[t.ID] || belowAnother {
			continue
		}
		done[t.ID] = true
		branch := name
		if t.Stash || len(p.branches) > 0 {
			branch += "-" + suffix(t.Name)
		}
		for n, stem := 2, branch; taken[strings.ToLower(branch)]; n++ {
			branch = stem + "-" + strconv.Itoa(n)
		}
		taken[strings.ToLower(branch)] = true
		p.branches = append(p.branches, Branch{Repo: r.Path, Name: branch, Tip: t.ID, Commits: len(g.all(t.ID))})
		if t.Stash {
			p.stashes = append(p.stashes, branch)
		}
	}
}

// suffix turns a name from the guest into one that is safe in a ref and a shell.
func suffix(name string) string {
	words := strings.FieldsFunc(name[:min(len(name), 60)], func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_'
	})
	return cmp.Or(strings.Join(words, "-"), "branch")
}

func (p *importPlan) checkNames(ctx context.Context, name string) error {
	if err := p.repo.exists(); err != nil {
		return err
	}
	g := p.repo.userGit()
	valid := name != "HEAD" && name != "@" && !strings.HasPrefix(name, "-") && !strings.HasPrefix(name, "refs/") && !strings.Contains(name, "\x00")
	if valid {
		var err error
		if _, valid, err = g.Ask(ctx, "check-ref-format", branchPrefix+name); err != nil {
			return err
		}
	}
	if !valid {
		return fmt.Errorf("%q is not a valid branch name; choose one such as agent/fix", name)
	}
	out, err := g.Output(ctx, "", "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", branchPrefix)
	if err != nil {
		return err
	}
	head, err := g.head(ctx)
	if err != nil {
		return err
	}
	if head.ID == "" {
		out += head.name() + " unborn\n"
	}
	for _, b := range p.branches {
		if strings.Contains("\n"+out, "\n"+b.Name+" "+b.Tip+"\n") {
			continue
		}
		for line := range strings.Lines(out) {
			if existing, _, _ := strings.Cut(line, " "); collide(existing, b.Name) {
				return fmt.Errorf("%s already has a branch %s; choose another name", p.repo.describe(), existing)
			}
		}
		p.missing = append(p.missing, b)
	}
	return nil
}

// collide ignores case, as the disk may: a new loose "Main" would hide a packed "main".
func collide(a, b string) bool {
	a, b = strings.ToLower(a)+"/", strings.ToLower(b)+"/"
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

func (l location) exists() error {
	if _, err := os.Stat(filepath.Join(l.GitDir, "HEAD")); err != nil {
		return fmt.Errorf("%s has no git repository at %s; restore it or run 'git init', and try again", l.describe(), gitcmd.OneLine(l.GitDir))
	}
	if _, err := os.Stat(l.Tree); err != nil {
		return fmt.Errorf("%s is no longer at %s; put it back, and try again", l.describe(), gitcmd.OneLine(l.Tree))
	}
	return nil
}

func (p *importPlan) execute(ctx context.Context, dir string) (notices []string, err error) {
	var tips []string
	var create strings.Builder
	for _, b := range p.missing {
		tips = append(tips, b.Tip)
		fmt.Fprintf(&create, "create %s%s %s\n", branchPrefix, b.Name, b.Tip)
	}
	if len(tips) > 0 {
		if notices, err = p.repo.transfer(ctx, dir, tips); err != nil {
			return nil, err
		}
		if _, err := p.repo.userGit().Output(ctx, create.String(), "update-ref", "-m", "bromure: import", "--stdin"); err != nil {
			return nil, err
		}
	}
	for _, branch := range p.stashes {
		notices = append(notices, fmt.Sprintf("branch %s of %s is a stash; 'git stash apply %[1]s' restores it", branch, p.repo.describe()))
	}
	return notices, nil
}

// transfer copies what tips need into the user's repository. It packs afresh,
// so that nothing else the guest sent comes along.
func (r *repo) transfer(ctx context.Context, dir string, tips []string) (notices []string, err error) {
	if err := r.checkFiltered(ctx, dir, tips); err != nil {
		return nil, err
	}
	q, user := r.quarantine(dir), r.userGit()
	out, err := user.Output(ctx, "", "rev-list", "--no-walk=unsorted", "--all")
	if err != nil {
		return nil, err
	}
	have := strings.Fields(out)
	known, err := q.objects(ctx, have)
	if err != nil {
		return nil, err
	}
	input := gitcmd.Revisions(tips, present(have, known))
	err = pipe(ctx, func(ctx context.Context, w io.Writer) error {
		return q.Run(ctx, strings.NewReader(input), w, "pack-objects", "--revs", "--stdout", "--quiet", "--non-empty", "--delta-base-offset")
	}, func(stream io.Reader) error {
		pack := bufio.NewReader(stream)
		if _, err := pack.Peek(1); err != nil {
			return nil // nothing is missing, or pipe has the sender's error
		}
		return user.Run(ctx, pack, io.Discard, "index-pack", "--stdin")
	})
	if err != nil {
		return nil, err
	}
	if _, err := user.Output(ctx, gitcmd.Revisions(tips, have), "rev-list", "--objects", "--quiet", "--stdin"); err != nil {
		return nil, fmt.Errorf("the history below the commits is missing: %w", err)
	}
	return r.importLFS(ctx, q)
}
