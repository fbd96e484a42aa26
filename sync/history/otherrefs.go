package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"bromure/sync/internal/gitcmd"
)

const (
	tagPrefix    = "refs/tags/"
	remotePrefix = "refs/remotes/"
)

// A ref is a full name, and the object that it points to.
type ref struct{ name, id string }

func listEveryRef() []string { return []string{"for-each-ref", "--format=%(objectname) %(refname)"} }

// otherRefs lists the refs that the guest has made or moved, but for branches and the stash.
func (c *collector) otherRefs(ctx context.Context) (changed []ref, err error) {
	var before string
	if c.FrozenGitDir != "" {
		if before, err = c.frozenGit().Output(ctx, "", listEveryRef()...); err != nil {
			return nil, err
		}
	}
	now, err := c.guestOutput(ctx, "", listEveryRef()...)
	if err != nil {
		return nil, err
	}
	known := setOf(slices.Collect(strings.Lines(before)))
	for line := range strings.Lines(now) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if !gitcmd.IsObjectID(id) || !strings.HasPrefix(name, "refs/") || len(name) > maxPathLength {
			return nil, errGarbage
		}
		if !known[line] && !strings.HasPrefix(name, branchPrefix) && name != stashRef {
			changed = append(changed, ref{name, id})
		}
	}
	return changed, nil
}

// keptBy returns the commits that refs hold on to, and the tags among them.
// What a fetch brought is not the agent's, unless it is also below one of own.
func (c *collector) keptBy(ctx context.Context, refs []ref, own []string) (tips []tip, tags []Tag, err error) {
	refs, fetchedTips := c.withoutRemotes(ctx, refs)
	if len(refs) == 0 {
		return nil, nil, nil
	}
	var fetched map[string]bool
	if len(fetchedTips) > 0 {
		// After a failure everything counts as the agent's, which loses nothing.
		listed, _ := c.guestOutput(ctx, gitcmd.Revisions(fetchedTips, own), "rev-list", "--ignore-missing", "--stdin")
		fetched = setOf(strings.Fields(listed))
	}
	var questions strings.Builder
	for _, r := range refs {
		questions.WriteString(r.id + "^{commit}\n")
	}
	out, err := c.guestOutput(ctx, questions.String(), "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, nil, err
	}
	commits := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(commits) != len(refs) {
		return nil, nil, errGarbage
	}
	for i, r := range refs {
		name, isTag := strings.CutPrefix(r.name, tagPrefix)
		if fetched[commits[i]] {
			continue
		}
		if isTag {
			tags = append(tags, Tag{Name: name, Repo: c.Path, ID: r.id})
		}
		if gitcmd.IsObjectID(commits[i]) {
			tips = append(tips, tip{Name: strings.TrimPrefix(name[:min(len(name), 255)], "refs/"), ID: commits[i]})
		}
	}
	return tips, tags, nil
}

// withoutRemotes drops the remote-tracking branches that a fetch or a push has
// set, whose commits the remote has. It also returns the tips that were fetched.
func (c *collector) withoutRemotes(ctx context.Context, refs []ref) (rest []ref, fetched []string) {
	if !slices.ContainsFunc(refs, func(r ref) bool { return strings.HasPrefix(r.name, remotePrefix) }) {
		return refs, nil
	}
	remotes := c.lastingRemotes(ctx)
	if len(remotes) == 0 {
		return refs, nil
	}
	isRemote := func(r ref) bool {
		return slices.ContainsFunc(remotes, func(name string) bool { return strings.HasPrefix(r.name, remotePrefix+name+"/") })
	}
	args := []string{"log", "--walk-reflogs", "--no-color", "--no-show-signature", "--format=%H %gs"}
	for _, name := range remotes {
		args = append(args, "--remotes="+name)
	}
	log, _ := c.guestOutput(ctx, "", append(args, "--")...) // without a log no ref counts as the remote's, which loses nothing
	onRemote := map[string]bool{}
	for line := range strings.Lines(log) {
		id, reason, _ := strings.Cut(line, " ")
		isFetch := strings.HasPrefix(reason, "fetch") || strings.HasPrefix(reason, "pull")
		if isFetch && gitcmd.IsObjectID(id) {
			fetched = append(fetched, id)
		}
		onRemote[id] = onRemote[id] || isFetch || strings.HasPrefix(reason, "update by push")
	}
	return slices.DeleteFunc(refs, func(r ref) bool { return isRemote(r) && onRemote[r.id] }), fetched
}

// lastingRemotes names the remotes that are not in the VM, and so outlive it.
func (c *collector) lastingRemotes(ctx context.Context) (names []string) {
	const mostRemotes = 100
	settings, _ := c.guestOutput(ctx, "", "config", "--get-regexp", `^remote\..*\.url$`) // then there is none
	for line := range strings.Lines(settings) {
		key, address, _ := strings.Cut(line, " ")
		scheme, _, isRemote := strings.Cut(address, ":")
		isLocal := !isRemote || scheme == "file" || strings.Contains(scheme, "/") || strings.Contains(address, "localhost") || strings.Contains(address, "127.0.0.1")
		if !isLocal && len(names) < mostRemotes {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url"))
		}
	}
	return names
}

// describeTags checks what r's tags name, and fills in the rest.
func (q quarantine) describeTags(ctx context.Context, r *repo, base []string) error {
	const longestMessage = 64 << 10
	if len(r.Tags) == 0 {
		return nil
	}
	if _, err := q.Output(ctx, gitcmd.Revisions(r.wanted(), base), "rev-list", "--objects", "--quiet", "--stdin"); err != nil {
		return fmt.Errorf("a tag's history is incomplete: %w", err)
	}
	objects, err := q.objects(ctx, r.wanted())
	if err != nil {
		return err
	}
	for i := range r.Tags {
		t := &r.Tags[i]
		if t.Commit = t.ID; objects[t.ID].kind == "commit" {
			continue
		}
		var onCommit bool
		if t.Commit, onCommit, _ = q.Ask(ctx, "rev-parse", "-q", "--verify", t.ID+"^{commit}"); !onCommit { // a failure counts as no
			return fmt.Errorf("the tag %s is not on a commit; delete it in the sandbox", gitcmd.OneLine(t.Name))
		}
		if objects[t.ID].size > longestMessage {
			return fmt.Errorf("the message of the tag %s is too long: %w", gitcmd.OneLine(t.Name), gitcmd.LimitError{Limit: longestMessage})
		}
		content, err := q.Output(ctx, "", "cat-file", "tag", t.ID)
		if err != nil {
			return err
		}
		_, t.Message, _ = strings.Cut(content, "\n\n")
	}
	return nil
}
