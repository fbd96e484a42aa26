package history

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/sync/internal/gitcmd"
	"bromure/sync/internal/gitindex"
)

// An entry is a path's place in an index or a tree. The zero entry is absence.
type entry struct {
	Mode uint32
	ID   string
}

type indexEdit struct {
	Path          string
	Before, After entry
}

type indexEntry struct {
	entry
	skipWorktree, unmerged bool
}

func readIndex(ctx context.Context, g git) (map[string]indexEntry, error) {
	out, err := g.Output(ctx, "", "ls-files", "--stage", "-t", "-z")
	entries := map[string]indexEntry{}
	for record := range strings.SplitSeq(out, "\x00") {
		info, name, _ := strings.Cut(record, "\t")
		if f := strings.Fields(info); len(f) == 4 {
			entries[name] = indexEntry{entry{parseMode(f[1]), f[2]}, f[0] == "S", f[3] != "0"}
		}
	}
	return entries, err
}

func readTree(ctx context.Context, g git, commit string) (map[string]entry, error) {
	if commit == "" {
		return nil, nil
	}
	out, err := g.Output(ctx, "", "ls-tree", "-r", "-z", "--full-tree", commit)
	entries := map[string]entry{}
	for record := range strings.SplitSeq(out, "\x00") {
		info, name, _ := strings.Cut(record, "\t")
		if f := strings.Fields(info); len(f) == 3 {
			entries[name] = entry{parseMode(f[0]), f[2]}
		}
	}
	return entries, err
}

// planIndex brings the paths that the move touches up to its last commit, and
// no others. A version that the user staged gives way only if the agent
// committed it or started from it; the rest are returned as kept.
func planIndex(ctx context.Context, r *repo, q quarantine, m move) (edits []indexEdit, kept []string, err error) {
	index, err := readIndex(ctx, r.userGit())
	if err != nil {
		return nil, nil, err
	}
	from, err := readTree(ctx, q.git, m.From.ID)
	if err != nil {
		return nil, nil, err
	}
	to, err := readTree(ctx, q.git, m.To)
	if err != nil {
		return nil, nil, err
	}
	committed := r.versions(m.Commits)
	for _, tree := range []map[string]entry{from, to} {
		for name := range tree {
			if from[name] != to[name] {
				committed[name] = append(committed[name], from[name], to[name])
			}
		}
	}
	after := maps.Clone(index)
	for _, name := range slices.Sorted(maps.Keys(committed)) {
		staged := index[name].entry
		switch {
		case staged == to[name]:
		case staged == from[name] || slices.Contains(committed[name], staged) || r.startedFrom(name, staged):
			edits = append(edits, indexEdit{name, staged, to[name]})
			after[name] = indexEntry{entry: to[name]}
		default:
			kept = append(kept, path.Join(r.Path, name))
		}
	}
	for name, e := range after {
		if index[name].unmerged {
			return nil, nil, fmt.Errorf("%s has an unresolved conflict; resolve it first", gitcmd.OneLine(name))
		}
		// git would settle a file against a folder by dropping one in silence.
		for dir := path.Dir(name); e.Mode != 0 && dir != "."; dir = path.Dir(dir) {
			if after[dir].Mode != 0 {
				return nil, nil, fmt.Errorf("what you staged at %s is in the way of the commits; unstage it first", gitcmd.OneLine(dir))
			}
		}
	}
	return edits, kept, nil
}

// versions returns what the commits put at each path, relative to r.
func (r *repo) versions(ids []string) map[string][]entry {
	wanted, versions := setOf(ids), map[string][]entry{}
	for _, c := range r.Commits {
		if !wanted[c.ID] {
			continue
		}
		for _, f := range c.Files {
			name, version := strings.TrimPrefix(f.Path, r.Path+"/"), entry{}
			if f.Mode != 0 {
				version = entry{f.Mode, f.Object}
			}
			versions[name] = append(versions[name], version)
		}
	}
	return versions
}

// startedFrom reports whether the staged version holds nothing that the
// agent's copy of the file lacked.
func (r *repo) startedFrom(name string, staged entry) bool {
	const largest = 64 << 20
	file := filepath.Join(r.FrozenTree, name)
	info, err := os.Lstat(file)
	switch {
	case staged == entry{}:
		return errors.Is(err, fs.ErrNotExist)
	case staged.isBlob(nil): // as "git add --intent-to-add" leaves it
		return true
	case err != nil || info.Size() > largest:
		return false
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(file)
		return err == nil && staged.isBlob([]byte(target))
	}
	content, err := os.ReadFile(file)
	return err == nil && (staged.isBlob(content) || staged.isBlob(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
}

// isBlob hashes here, since "git hash-object" would want to run filters.
func (e entry) isBlob(content []byte) bool {
	format := gitindex.SHA1
	if len(e.ID) == 64 {
		format = gitindex.SHA256
	}
	sum := format.NewBlob(int64(len(content)))
	sum.Write(content)
	return hex.EncodeToString(sum.Sum(nil)) == e.ID
}

// editIndex makes each edit whose path is still as the edit expects.
func editIndex(ctx context.Context, g git, edits []indexEdit) error {
	index, err := readIndex(ctx, g)
	if err != nil {
		return err
	}
	var removals, additions, skipped strings.Builder
	for _, e := range edits {
		switch now := index[e.Path]; {
		case now.entry != e.Before || now.unmerged:
		case e.After == entry{}:
			fmt.Fprintf(&removals, "0 %s\t%s\x00", e.Before.ID, e.Path)
		default:
			fmt.Fprintf(&additions, "%o %s\t%s\x00", e.After.Mode, e.After.ID, e.Path)
			if now.skipWorktree {
				skipped.WriteString(e.Path + "\x00")
			}
		}
	}
	if input := removals.String() + additions.String(); input != "" {
		if _, err := g.Output(ctx, input, "update-index", "-z", "--index-info"); err != nil {
			return err
		}
	}
	if skipped.Len() > 0 {
		_, err = g.Output(ctx, skipped.String(), "update-index", "-z", "--skip-worktree", "--stdin")
	}
	return err
}
