package clone

import (
	"slices"
	"strings"

	"bromure/detect/secret"
)

const stashRef = "refs/stash"

// A stash is a commit, and the rest of its line in the reflog.
type stash struct{ id, entry string }

// stashContent is what a stash holds beyond the commits.
type stashContent struct {
	Objects []object
	Secret  bool
}

// addStashes adds the stashes that only edit tracked files. An untracked file
// in one is no longer in the project, so nothing says whether it was ignored.
func (u *update) addStashes(r *refs) error {
	if !r.hasStash {
		return nil
	}
	out, err := u.git.Output(u.ctx, "", "log", "--walk-reflogs", "--no-show-signature", "--date=raw", "--format=%H %gn <%ge> %cd%x09%gs", stashRef, "--")
	if err != nil {
		return err
	}
	known := u.Stashes
	u.Stashes = map[string]stashContent{}
	for _, line := range slices.Backward(slices.Collect(strings.Lines(out))) {
		id, entry, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		content, seen := known[id]
		if !seen {
			content.Objects, err = u.fewObjects(u.git, []string{id}, u.Tips)
			content.Secret = err != nil
			if err == nil && !slices.ContainsFunc(content.Objects, u.isUntracked) {
				content.Secret = u.holdSecrets(content.Objects)
			}
		}
		u.Stashes[id] = content
		withheld := func(o object) bool { return u.isUntracked(o) || u.staysOut(o.Path) }
		if content.Secret || slices.ContainsFunc(content.Objects, withheld) {
			u.Result.StashesLeft++
			continue
		}
		if err := u.addStrays(content.Objects, true); err != nil {
			return err
		}
		r.stashes = append(r.stashes, stash{id, string(secret.Redact([]byte(entry)))})
	}
	return u.ctx.Err()
}

func (u *update) isUntracked(o object) bool {
	return o.Path != "" && !slices.ContainsFunc(u.indexes, func(x index) bool { return len(x.below(o.Path)) > 0 })
}
