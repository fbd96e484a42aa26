package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"bromure/sync/internal/gitcmd"
)

const (
	branchPrefix = "refs/heads/"
	stashRef     = "refs/stash"
	maxListing   = 16 << 20
	maxTips      = 1000
)

// listRefs is one command for every work tree's HEAD, the branches and the
// newest stash, since each git process is slow under emulation.
func listRefs() []string {
	return []string{
		"log", "--no-walk=unsorted", "--no-color", "--no-show-signature", "--format=%H %D", "--decorate=full",
		"--decorate-refs=HEAD", "--decorate-refs=refs/heads", "--decorate-refs=" + stashRef,
		"--exclude=refs/*", "--all", "--branches", "--glob=refs/stas[h]", "--",
	}
}

func listStashes() []string { return []string{"rev-list", "--walk-reflogs", stashRef, "--"} }

// refs is what listRefs printed.
type refs struct {
	head  position // zero when unborn
	tips  []tip    // HEAD first; no stashes
	stash string
}

var (
	errGarbage     = errors.New("the guest's git gave an answer that makes no sense")
	errTooManyRefs = fmt.Errorf("it has more than %d new branches, stashes or tags", maxTips)
)

func parseRefs(out string) (refs, error) {
	var r refs
	for line := range strings.Lines(out) {
		id, names, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if !gitcmd.IsObjectID(id) {
			return refs{}, errGarbage
		}
		if names == "" {
			r.tips = append(r.tips, tip{Name: "worktree-" + id[:8], ID: id})
			continue
		}
		for name := range strings.SplitSeq(names, ", ") {
			name, current := strings.CutPrefix(name, "HEAD -> ")
			branch, isBranch := strings.CutPrefix(name, branchPrefix)
			switch {
			case name == stashRef:
				r.stash = id
			case name == "HEAD":
				r.head = position{ID: id}
				r.tips = append(r.tips, tip{Name: name, ID: id})
			case isBranch:
				r.tips = append(r.tips, tip{Name: branch[:min(len(branch), 255)], ID: id})
				if current {
					r.head = position{name, id}
				}
			}
		}
	}
	rank := func(t tip) int {
		if t.Name == r.head.name() && t.ID == r.head.ID {
			return 0
		}
		return 1
	}
	slices.SortFunc(r.tips, func(a, b tip) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.Name, b.Name)) })
	return r, nil
}

func parseStashes(out string) ([]tip, error) {
	var tips []tip
	for i, id := range strings.Fields(out) {
		if !gitcmd.IsObjectID(id) {
			return nil, errGarbage
		}
		tips = append(tips, tip{fmt.Sprintf("stash@{%d}", i), id, true})
	}
	return tips, nil
}

// name returns the branch's short name, or "HEAD".
func (p position) name() string { return cmp.Or(strings.TrimPrefix(p.Ref, branchPrefix), "HEAD") }

func tipIDs(tips []tip) []string {
	ids := make([]string, len(tips))
	for i, t := range tips {
		ids[i] = t.ID
	}
	return ids
}

// without drops the tips that stand on one of ids.
func without(tips []tip, ids []string) []tip {
	drop := setOf(ids)
	return slices.DeleteFunc(slices.Clone(tips), func(t tip) bool { return drop[t.ID] })
}

func setOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// A graph holds the parents of each new commit.
type graph map[string][]string

func (r *repo) graph() graph {
	g := make(graph, len(r.Commits))
	for _, c := range r.Commits {
		g[c.ID] = c.Parents
	}
	return g
}

// reach returns the new commits that id holds and that are not in seen, and
// adds them to it.
func (g graph) reach(id string, seen map[string]bool) (found []string) {
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		if parents, isNew := g[queue[0]]; isNew && !seen[queue[0]] {
			seen[queue[0]] = true
			found, queue = append(found, queue[0]), append(queue, parents...)
		}
	}
	return found
}

func (g graph) all(id string) []string { return g.reach(id, map[string]bool{}) }
