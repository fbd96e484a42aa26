package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"bromure/sync/internal/gitcmd"
)

const (
	modeSymlink   = 0o120000
	modeSubmodule = 0o160000

	maxMessages = 64 << 20
)

// describe fills in r's commits and the LFS objects that they point to.
func (q quarantine) describe(ctx context.Context, r *repo, base []string, limits Limits) (err error) {
	if r.Commits, err = q.listCommits(ctx, tipIDs(r.Tips), base, limits.Commits); err != nil || len(r.Commits) == 0 {
		return err
	}
	found := map[string]tip{}
	g, seen := r.graph(), map[string]bool{}
	for _, t := range r.Tips {
		for _, id := range g.reach(t.ID, seen) {
			found[id] = t
		}
	}
	for i := range r.Commits {
		c := &r.Commits[i]
		c.Repo, c.Ref, c.Stash = r.Path, found[c.ID].Name, found[c.ID].Stash
	}
	if err := q.listFiles(ctx, r.Commits, limits.Paths); err != nil {
		return err
	}
	r.LFS, err = q.readSmallBlobs(ctx, r.Commits)
	return err
}

func (q quarantine) listCommits(ctx context.Context, tips, base []string, limit int) ([]Commit, error) {
	out, err := q.Output(ctx, gitcmd.Revisions(tips, base), "log", "--stdin", "--topo-order", "--reverse", "-z",
		"--max-count="+strconv.Itoa(limit+1), "--format=%H%x00%P%x00%an <%ae>%x00%at%x00%B")
	if err != nil {
		return nil, err
	}
	if len(out) > maxMessages {
		return nil, fmt.Errorf("their messages are too long: %w", gitcmd.LimitError{Limit: maxMessages})
	}
	var commits []Commit
	for f := strings.Split(out, "\x00"); len(f) >= 5; f = f[5:] {
		if !gitcmd.IsObjectID(f[0]) {
			return nil, errors.New("a commit's message cannot be read")
		}
		seconds, _ := strconv.ParseInt(f[3], 10, 64) // a malformed date shows as 1970
		const year9999 = 253402300799
		commits = append(commits, Commit{
			ID: f[0], Parents: strings.Fields(f[1]), Author: f[2],
			Time: time.Unix(min(max(seconds, 0), year9999), 0), Message: f[4],
		})
	}
	if len(commits) > limit {
		return nil, fmt.Errorf("there are more than %d of them", limit)
	}
	return commits, nil
}

// againstFirstParent is a line of input for diff-tree. git's own choice for a
// merge would leave out what was taken whole from the other side.
func (c Commit) againstFirstParent() string {
	return strings.Join(append([]string{c.ID}, c.Parents[:min(1, len(c.Parents))]...), " ") + "\n"
}

func parseMode(octal string) uint32 {
	mode, _ := strconv.ParseUint(octal, 8, 32) // a malformed mode counts as none
	return uint32(mode)
}

// readSmallBlobs fills in the targets of symlinks, and returns the LFS pointers.
func (q quarantine) readSmallBlobs(ctx context.Context, commits []Commit) ([]lfsObject, error) {
	files := map[string][]*File{}
	var ids []string
	for _, c := range commits {
		for i := range c.Files {
			if f := &c.Files[i]; f.Mode != 0 && f.Mode != modeSubmodule {
				if files[f.Object] == nil {
					ids = append(ids, f.Object)
				}
				files[f.Object] = append(files[f.Object], f)
			}
		}
	}
	objects, err := q.objects(ctx, ids)
	if err != nil {
		return nil, err
	}
	var small []string
	for _, id := range present(ids, objects) {
		link := slices.IndexFunc(files[id], func(f *File) bool { return f.Mode == modeSymlink })
		switch size := objects[id].size; {
		case link >= 0 && size > maxPathLength:
			return nil, fmt.Errorf("the target of a symlink is too long: %s", files[id][link].Path)
		case link >= 0, minPointerSize <= size && size < maxPointerSize:
			small = append(small, id)
		}
	}
	var pointers []lfsObject
	seen := map[string]bool{}
	for batch := range slices.Chunk(small, 10_000) {
		out, err := q.Output(ctx, gitcmd.Revisions(batch, nil), "cat-file", "--batch", "--buffer")
		if err != nil {
			return nil, err
		}
		for _, id := range batch {
			_, out, _ = strings.Cut(out, "\n")
			size := int(objects[id].size)
			if len(out) <= size {
				return nil, errors.New("unexpected output from git cat-file")
			}
			content := strings.Clone(out[:size])
			out = out[size+1:]
			for _, f := range files[id] {
				if f.Mode == modeSymlink {
					f.Link = content
				}
			}
			if o, ok := parsePointer(content); ok && !seen[o.ID] {
				seen[o.ID], o.Path = true, files[id][0].Path
				pointers = append(pointers, o)
			}
		}
	}
	return pointers, nil
}
