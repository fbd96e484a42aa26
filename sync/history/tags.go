package history

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"bromure/sync/internal/gitcmd"
)

// Key names the tag as it is now, apart from every other and from its own earlier states.
func (t Tag) Key() string { return t.Repo + "\x00" + t.Name + "\x00" + t.ID }

// Tags lists the tags that the agent made or moved.
func (h *History) Tags() (tags []Tag) {
	landed := setOf(h.state.Tagged)
	for _, r := range h.state.Repos {
		for _, t := range r.Tags {
			t.Pending = !landed[t.Key()]
			tags = append(tags, t)
		}
	}
	return tags
}

// ImportTags makes the agent's tags, with the commits that they hold, and no branch.
func (h *History) ImportTags(ctx context.Context) (made []Branch, notices []string, err error) {
	err = h.locked(ctx, func() error {
		made, notices, err = h.importTags(ctx, func(*repo, Tag) bool { return true })
		return errors.Join(err, h.state.save(h.dir))
	})
	return made, notices, err
}

// importTags makes those of the pending tags that wanted picks, with the commits that they hold.
func (h *History) importTags(ctx context.Context, wanted func(*repo, Tag) bool) (made []Branch, notices []string, err error) {
	for i := range slices.Backward(h.state.Repos) {
		r := &h.state.Repos[i]
		tags := slices.DeleteFunc(h.Tags(), func(t Tag) bool { return t.Repo != r.Path || !t.Pending || !wanted(r, t) })
		if len(tags) == 0 {
			continue
		}
		more, remarks, err := r.makeTags(ctx, h.dir, tags)
		if err != nil {
			return made, notices, fmt.Errorf("cannot make the tags of %s: %w", r.describe(), err)
		}
		made, notices = append(made, more...), append(notices, remarks...)
		g, seen := r.graph(), setOf(h.state.Imported)
		for _, t := range tags {
			h.state.Tagged = append(h.state.Tagged, t.Key())
			if !h.state.forwarded()[t.Commit] {
				h.state.Imported = append(h.state.Imported, g.reach(t.Commit, seen)...)
			}
		}
	}
	return made, notices, nil
}

func (r *repo) makeTags(ctx context.Context, dir string, tags []Tag) (made []Branch, notices []string, err error) {
	if err := r.exists(); err != nil {
		return nil, nil, err
	}
	g := r.userGit()
	listing, err := g.Output(ctx, "", listEveryRef()...)
	if err != nil {
		return nil, nil, err
	}
	var ids []string
	var create strings.Builder
	for _, t := range tags {
		name, exists := freeTagName(t, listing)
		if name != t.Name {
			notices = append(notices, fmt.Sprintf("the tag %s would clash with a name in %s, so it is %s", gitcmd.OneLine(t.Name), r.describe(), name))
		}
		if !exists {
			listing += t.ID + " " + tagPrefix + name + "\n"
			ids = append(ids, t.ID)
			fmt.Fprintf(&create, "create %s%s\x00%s\x00", tagPrefix, name, t.ID)
		}
		made = append(made, Branch{Repo: r.Path, Name: name, Tip: t.Commit, Tag: true})
	}
	if len(ids) == 0 {
		return made, notices, nil
	}
	more, err := r.transfer(ctx, dir, ids)
	if err == nil {
		_, err = g.Output(ctx, create.String(), "update-ref", "-z", "--stdin")
	}
	return made, append(notices, more...), err
}

// misleading matches the names that git would take for something else, or that a shell would.
var misleading = regexp.MustCompile(`(?i)^(refs/|heads/|tags/|remotes/|-|([a-z_]*_)?HEAD$|stash$|@$|[0-9]*[a-f][0-9a-f]{6,}$|[0-9a-f]{40,}$)|[^\pL\pN._+@/,=-]`)

// freeTagName keeps the tag's own name, unless that is taken. A tag wins over a
// branch of its name, and so must not have one that a branch or a remote has.
func freeTagName(t Tag, listing string) (name string, exists bool) {
	name = t.Name
	for n := 1; ; n++ {
		taken := misleading.MatchString(name)
		for line := range strings.Lines(listing) {
			id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			if id == t.ID && ref == tagPrefix+name {
				return name, true
			}
			short, isTag := strings.CutPrefix(ref, tagPrefix)
			remote, isRemote := strings.CutPrefix(ref, remotePrefix)
			remoteName, _, _ := strings.Cut(remote, "/")
			clashesWithTag := isTag && collide(short, name)
			clashesWithRemote := isRemote && collide(remoteName, name)
			taken = taken || clashesWithTag || clashesWithRemote || strings.EqualFold(ref, branchPrefix+name)
		}
		if !taken {
			return name, false
		}
		if name = "bromure-" + suffix(t.Name); n > 1 {
			name += fmt.Sprint("-", n)
		}
	}
}
