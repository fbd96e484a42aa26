package clone

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"bromure/detect/secret"
	"bromure/sync/internal/gitcmd"
)

// A stray is an object of the copy that may be in no commit: it was staged or
// stashed, or its commit is gone. It may stay while it is harmless.
type stray struct {
	Object object
	Judged bool // its content holds no credential
}

// dropTips makes strays of what only the old tips reach. It fails with errStale if a stray must go.
func (u *update) dropTips(tips []string) error {
	gone := slices.DeleteFunc(slices.Clone(u.Tips), func(id string) bool { _, stays := slices.BinarySearch(tips, id); return stays })
	if len(gone) > 0 {
		lost, err := u.fewObjects(u.withCopy(), gone, tips)
		if err != nil {
			return errStale
		}
		for _, o := range lost {
			u.Strays = append(u.Strays, stray{Object: o})
		}
	}
	if len(u.Strays) > mostStrays {
		return errStale
	}
	var unjudged []object
	for i, s := range u.Strays {
		switch {
		case u.staysOut(s.Object.Path):
			return errStale
		case !s.Judged && !u.isStaged(s.Object):
			unjudged, u.Strays[i].Judged = append(unjudged, s.Object), true
		}
	}
	if u.holdSecrets(unjudged) {
		return errStale
	}
	return nil
}

// staysOut judges a path of the repository by its name.
func (u *update) staysOut(name string) bool {
	return name != "" && slices.ContainsFunc(u.indexes, func(x index) bool {
		return u.Withheld(path.Join(x.Path, name)) || secret.Name(name) && len(x.below(name)) == 0
	})
}

// holdSecrets reports whether one of the objects holds a credential. In doubt it says so.
func (u *update) holdSecrets(objects []object) bool {
	var ids strings.Builder
	objects = slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return o.Path == "" })
	for _, o := range objects {
		ids.WriteString(o.ID + "\n")
	}
	if len(objects) == 0 {
		return false
	}
	out, err := gitcmd.Capture(secret.MaxSearched, func(w io.Writer) error {
		return u.withCopy().Run(u.ctx, strings.NewReader(ids.String()), w, "cat-file", "--batch", "--buffer")
	})
	if err != nil {
		return true
	}
	batch := bufio.NewReader(strings.NewReader(out))
	for _, o := range objects {
		var id, kind string
		var size int64
		if _, err := fmt.Fscanln(batch, &id, &kind, &size); err != nil {
			return true
		}
		content := make([]byte, size+1) // a line break follows
		if _, err := io.ReadFull(batch, content); err != nil {
			return true
		}
		if what, _ := secret.Content(o.Path, bytes.NewReader(content), size); kind == "blob" && what != "" { // reading memory does not fail
			return true
		}
	}
	return false
}

// addStrays adds objects that no commit of the copy has.
func (u *update) addStrays(objects []object, judged bool) error {
	objects = slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return u.store.hasHex(o.ID) })
	for _, o := range objects {
		u.Strays = append(u.Strays, stray{o, judged})
	}
	return u.store.add(u.ctx, u.git, slices.Values(objects))
}
