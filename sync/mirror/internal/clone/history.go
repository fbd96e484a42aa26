package clone

import (
	"bufio"
	"encoding/binary"
	"hash/fnv"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/sync/internal/gitcmd"
)

// An object is a line of rev-list --objects: an id, and the first path that it was met at.
type object struct{ ID, Path string }

func parseObject(line string) object {
	id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	return object{id, name}
}

// listObjects writes what include reaches and exclude does not. A partial clone lacks some of it.
func (u *update) listObjects(git gitcmd.Git, include, exclude []string, w io.Writer) error {
	revisions := strings.NewReader(gitcmd.Revisions(include, exclude))
	return git.Run(u.ctx, revisions, w, "rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--stdin")
}

// fewObjects is listObjects for a list that fits in memory.
func (u *update) fewObjects(git gitcmd.Git, include, exclude []string) (objects []object, err error) {
	const longestList = 8 << 20
	out, err := gitcmd.Capture(longestList, func(w io.Writer) error { return u.listObjects(git, include, exclude, w) })
	for line := range strings.Lines(out) {
		objects = append(objects, parseObject(line))
	}
	return objects, err
}

// withCopy is git with the copy's objects beside the repository's, which may have pruned some.
func (u *update) withCopy() gitcmd.Git {
	return gitIn(u.CommonDir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+gitcmd.QuoteAlternate(u.Dir+"/objects"))
}

// addHistory adds what the new tips reach, and notes the paths.
func (u *update) addHistory(tips []string) error {
	list, err := os.CreateTemp(u.Dir, "list-")
	if err != nil {
		return err
	}
	defer os.Remove(list.Name())
	defer list.Close()
	if err := u.listObjects(u.withCopy(), tips, u.Tips, list); err != nil {
		return err
	}
	objects := func(yield func(object) bool) {
		lines := bufio.NewScanner(io.NewSectionReader(list, 0, 1<<62))
		for lines.Scan() && yield(parseObject(lines.Text())) {
		}
	}
	paths := u.committedPaths()
	for o := range objects {
		paths[hashOf(o.Path)] = true
	}
	encoded := make([]byte, 0, 8*len(paths))
	for hash := range paths {
		encoded = binary.BigEndian.AppendUint64(encoded, hash)
	}
	if err := writeIfChanged(filepath.Join(u.Dir, pathsName), string(encoded)); err != nil {
		return err
	}
	return u.store.add(u.ctx, u.git, objects)
}

// pathsName holds a hash of each path that a commit has.
const pathsName = "paths"

func hashOf(path string) uint64 {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, path) // a hash takes all
	return hash.Sum64()
}

func (u *update) committedPaths() map[uint64]bool {
	encoded, _ := os.ReadFile(filepath.Join(u.Dir, pathsName)) // absent at first
	paths := make(map[uint64]bool, len(encoded)/8)
	for ; len(encoded) >= 8; encoded = encoded[8:] {
		paths[binary.BigEndian.Uint64(encoded)] = true
	}
	return paths
}

// held returns the left-out paths that a commit has.
func (u *update) held() (held []string) {
	committed := u.committedPaths()
	for _, x := range u.indexes {
		for _, name := range u.LeftOut {
			inside, ok := strings.CutPrefix(name, strings.TrimPrefix(x.Path+"/", "/"))
			// Content that is at several paths was listed at only one.
			if ok && (committed[hashOf(inside)] || slices.ContainsFunc(x.below(inside), u.isCommitted)) {
				held = append(held, path.Join(x.Path, inside))
			}
		}
	}
	return held
}
