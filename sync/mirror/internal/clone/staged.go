package clone

import (
	"encoding/hex"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"bromure/detect/secret"
	"bromure/sync/internal/gitindex"
)

// An index is a work tree's, as it was read for one update.
type index struct {
	WorkTree
	*gitindex.Index
}

// readIndexes takes an unreadable index for an empty one. The mirror reports it.
func (u *update) readIndexes() {
	for _, tree := range u.WorkTrees {
		data, _ := os.ReadFile(filepath.Join(tree.GitDir, "index"))
		parsed, err := gitindex.Parse(data, tree.GitDir, tree.Hash)
		if err != nil {
			parsed = &gitindex.Index{}
		}
		u.indexes = append(u.indexes, index{tree, parsed})
	}
}

// below returns the entries at a path, or else those inside it.
func (x index) below(name string) []gitindex.Entry {
	from := func(key string) int {
		return sort.Search(len(x.Entries), func(i int) bool { return x.Entries[i].Path >= key })
	}
	if at := x.Entries[from(name):from(name+"\x00")]; len(at) > 0 {
		return at
	}
	return x.Entries[from(name+"/"):from(name+"0")] // the zero follows the slash
}

func (u *update) isStaged(o object) bool {
	return slices.ContainsFunc(u.indexes, func(x index) bool {
		return slices.ContainsFunc(x.below(o.Path), func(e gitindex.Entry) bool { return hex.EncodeToString(e.Object()) == o.ID })
	})
}

// isCommitted is right for a path that stays out, of which there is no stray.
func (u *update) isCommitted(e gitindex.Entry) bool { return u.store.has(e.Object()) }

// addStaged adds what the indexes have and no commit does, unless its path stays out.
func (u *update) addStaged() error {
	u.Result.Indexes = map[string]IndexEdits{}
	for _, x := range u.indexes {
		edits := IndexEdits{Unstaged: map[string]string{}}
		var staged []object
		for _, e := range x.Entries {
			id := hex.EncodeToString(e.Object())
			switch {
			case e.Submodule() || u.store.has(e.Object()):
			case u.Withheld(path.Join(x.Path, e.Path)), secret.Name(e.Path):
				edits.Unstaged[e.Path], _, _ = gitIn(x.GitDir).Ask(u.ctx, "rev-parse", "-q", "--verify", "HEAD:"+e.Path) // with no answer, the entry is dropped
			default:
				staged = append(staged, object{id, strings.TrimSuffix(e.Path, "/")})
			}
		}
		staged, err := u.complete(staged)
		if err == nil {
			err = u.addStrays(staged, false)
		}
		if err != nil {
			return err
		}
		edits.StaleTrees = slices.ContainsFunc(x.CachedTrees(), func(id []byte) bool { return !u.store.has(id) })
		u.Result.Indexes[x.GitDir] = edits
	}
	return nil
}

// complete drops what a partial clone lacks, and adds what lies below a sparse index's trees.
func (u *update) complete(objects []object) (whole []object, err error) {
	if len(objects) == 0 {
		return nil, nil
	}
	// Asking about a missing object would have git try to fetch it.
	local, err := openObjects(u.CommonDir + "/objects")
	if err != nil {
		return nil, err
	}
	defer local.close()
	var ids []string
	for _, o := range objects {
		if !local.partial || local.hasHex(o.ID) {
			ids = append(ids, o.ID)
		}
	}
	found, err := u.fewObjects(u.git, ids, nil)
	paths := map[string]string{}
	for _, o := range objects {
		paths[o.ID] = o.Path
	}
	for _, o := range found {
		if name, staged := paths[o.ID]; staged {
			o.Path = name
		}
		whole = append(whole, o)
	}
	return whole, err
}
