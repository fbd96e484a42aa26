package clone

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bromure/sync/internal/gitcmd"
)

// sharedRefs are what a person makes. Other refs are tools', and often hold snapshots of untracked files.
var sharedRefs = []string{"refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace", "refs/bisect", "refs/rewritten"}

// operationFiles name the commits of a merge, rebase or the like that is under way.
var operationFiles = []string{
	"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_HEAD", "BISECT_START", "sequencer/head",
	"rebase-merge/onto", "rebase-merge/orig-head", "rebase-apply/onto", "rebase-apply/orig-head",
}

type ref struct{ name, id, target string }

// refs are where the guest's history starts.
type refs struct {
	named    []ref
	unnamed  []string // detached heads, and the commits of operations
	hasStash bool
	stashes  []stash // those that the guest gets, oldest first
}

func (u *update) readRefs() (*refs, error) {
	out, err := u.git.Output(u.ctx, "", append([]string{"for-each-ref", "--format=%(refname) %(objectname) %(symref)", stashRef}, sharedRefs...)...)
	if err != nil {
		return nil, err
	}
	r := &refs{}
	for line := range strings.Lines(out) {
		fields := append(strings.Fields(line), "")
		if fields[0] == stashRef {
			r.hasStash = true
		} else {
			r.named = append(r.named, ref{fields[0], fields[1], fields[2]})
		}
	}
	for _, dir := range gitDirs(u.CommonDir) {
		text, _ := Head(u.ctx, dir) // a broken work tree has no commit to share
		for _, name := range operationFiles {
			content, _ := os.ReadFile(filepath.Join(dir, name)) // absent unless the operation is under way
			text += " " + string(content)
		}
		r.unnamed = append(r.unnamed, slices.DeleteFunc(strings.Fields(text), func(word string) bool { return !gitcmd.IsObjectID(word) })...)
	}
	return r, u.dropBroken(r)
}

// dropBroken takes out what names a missing object.
func (u *update) dropBroken(r *refs) error {
	unknown := slices.DeleteFunc(r.tips(), u.store.hasHex)
	if len(unknown) == 0 {
		return nil
	}
	out, err := u.git.Output(u.ctx, strings.Join(unknown, "\n")+"\n", "cat-file", "--batch-check", "--buffer")
	for line := range strings.Lines(out) {
		if id, missing := strings.CutSuffix(line, " missing\n"); missing {
			r.named = slices.DeleteFunc(r.named, func(have ref) bool { return have.id == id })
			r.unnamed = slices.DeleteFunc(r.unnamed, func(have string) bool { return have == id })
		}
	}
	return err
}

func (r *refs) tips() []string {
	tips := slices.Clone(r.unnamed)
	for _, named := range r.named {
		tips = append(tips, named.id)
	}
	slices.Sort(tips)
	return slices.Compact(tips)
}

// UsesReftable reports whether a git folder keeps its refs in the format that older gits cannot read.
func UsesReftable(gitDir string) bool {
	_, err := os.Stat(filepath.Join(gitDir, "reftable", "tables.list"))
	return err == nil
}

// Head returns the content of a git folder's HEAD, as it is where refs are files.
func Head(ctx context.Context, gitDir string) (string, error) {
	if !UsesReftable(gitDir) {
		content, err := os.ReadFile(filepath.Join(gitDir, "HEAD"))
		return string(content), err
	}
	name, symbolic, err := gitIn(gitDir).Ask(ctx, "symbolic-ref", "-q", "HEAD")
	if err != nil || symbolic {
		return "ref: " + name + "\n", err
	}
	return gitIn(gitDir).Output(ctx, "", "rev-parse", "--verify", "HEAD")
}

// write makes the copy's refs these and no others.
func (r *refs) write(dir string) error {
	files := map[string]string{}
	var packed, log strings.Builder
	for _, named := range r.named {
		switch {
		case named.target != "":
			files[named.name] = "ref: " + named.target + "\n"
		case strings.HasPrefix(named.name, "refs/bisect/"), strings.HasPrefix(named.name, "refs/rewritten/"):
			files[named.name] = named.id + "\n" // each work tree has its own, so git never packs them
		default:
			fmt.Fprintf(&packed, "%s %s\n", named.id, named.name)
		}
	}
	for i, s := range r.stashes {
		previous := strings.Repeat("0", len(s.id))
		if i > 0 {
			previous = r.stashes[i-1].id
		}
		fmt.Fprintf(&log, "%s %s %s\n", previous, s.id, s.entry)
		files[stashRef], files["logs/"+stashRef] = s.id+"\n", log.String()
	}
	files["packed-refs"] = packed.String()

	err := errors.Join(os.MkdirAll(dir+"/refs/heads", 0o755), os.MkdirAll(dir+"/refs/tags", 0o755))
	for _, part := range []string{"refs", "logs"} {
		eachFile(filepath.Join(dir, part), func(path string) {
			if name, _ := filepath.Rel(dir, path); files[name] == "" { // path lies below dir
				err = errors.Join(err, os.Remove(path))
			}
		})
	}
	for name, content := range files {
		err = errors.Join(err, writeIfChanged(filepath.Join(dir, name), content))
	}
	return err
}
