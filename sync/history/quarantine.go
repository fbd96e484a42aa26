package history

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bromure/sync/internal/gitcmd"
	"bromure/sync/statefile"
)

const quarantinePrefix = "quarantine-"

// A quarantine is a bare repository that the host made. The guest supplies one
// pack of objects for it and nothing else.
type quarantine struct{ git }

func (r *repo) quarantine(dir string) quarantine {
	return quarantine{quarantineGit(filepath.Join(dir, r.Quarantine))}
}

func newQuarantine(ctx context.Context, parent string, l location, idLength int) (quarantine, error) {
	dir, err := os.MkdirTemp(parent, quarantinePrefix)
	if err != nil {
		return quarantine{}, err
	}
	q := quarantine{quarantineGit(dir)}
	args := []string{"init", "--quiet", "--bare", "--template="}
	if idLength == 64 {
		args = append(args, "--object-format=sha256")
	}
	if _, err := q.Output(ctx, "", args...); err != nil {
		return quarantine{}, err
	}
	if l.FrozenCommonDir != "" {
		if err := q.borrowFrom(l); err != nil {
			return quarantine{}, err
		}
	}
	return q, nil
}

// borrowFrom makes the old history readable. The mirror keeps it safe from the
// user's "git gc"; the user's repository has it if the mirror is moved.
func (q quarantine) borrowFrom(l location) error {
	var alternates string
	for _, dir := range []string{l.FrozenCommonDir, l.CommonDir} {
		alternates += gitcmd.QuoteAlternate(filepath.Join(dir, "objects")) + "\n"
	}
	if err := os.WriteFile(filepath.Join(q.Dir, "objects", "info", "alternates"), []byte(alternates), 0o600); err != nil {
		return err
	}
	shallow, err := os.ReadFile(filepath.Join(l.FrozenCommonDir, "shallow"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(q.Dir, "shallow"), shallow, 0o600)
}

// check indexes the pack, which works out every object's ID from its content,
// and refuses malformed objects, trees that name ".git" or "..", and gaps.
func (q quarantine) check(ctx context.Context, pack string, tips, base []string) error {
	// Not --strict, which also wants the old blobs that a partial clone lacks.
	if _, err := q.Output(ctx, "", "index-pack", "--fsck-objects", "--threads=2", pack); err != nil {
		return fmt.Errorf("they fail git's checks: %w", err)
	}
	objects, err := q.objects(ctx, tips)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(tips, func(id string) bool { return objects[id].kind != "commit" }) {
		return errors.New("the guest named a commit that it did not send")
	}
	if _, err := q.Output(ctx, gitcmd.Revisions(tips, base), "rev-list", "--objects", "--quiet", "--stdin"); err != nil {
		return fmt.Errorf("their history is incomplete: %w", err)
	}
	return nil
}

// intact reports whether r's quarantine still has what it was filled with.
func (r *repo) intact(ctx context.Context, dir string) bool {
	if r.Quarantine == "" {
		return true
	}
	packs, _ := filepath.Glob(filepath.Join(r.quarantine(dir).Dir, "objects", "pack", "pack-*")) // with no pack found, the check of the objects decides
	if slices.ContainsFunc(packs, func(pack string) bool { return !endsInItsHash(pack) }) {
		return false
	}
	objects, err := r.quarantine(dir).objects(ctx, r.wanted())
	return errors.Is(err, gitcmd.ErrNoGit) || err == nil && len(present(r.wanted(), objects)) == len(r.wanted())
}

// endsInItsHash checks a pack or an index of either object format.
func endsInItsHash(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	return err == nil && slices.ContainsFunc([]hash.Hash{sha1.New(), sha256.New()}, func(sum hash.Hash) bool {
		end, want := size-int64(sum.Size()), make([]byte, sum.Size())
		_, copyErr := io.Copy(sum, io.NewSectionReader(file, 0, end))
		_, readErr := file.ReadAt(want, end)
		return copyErr == nil && readErr == nil && bytes.Equal(sum.Sum(nil), want)
	})
}

// removeUnusedQuarantines clears away replaced, refused and interrupted
// collections. What it cannot remove goes with the sandbox.
func removeUnusedQuarantines(dir string) {
	s, err := loadState(dir)
	if err != nil || s.damaged {
		return
	}
	_ = statefile.RemoveWhere(dir, func(name string) bool {
		used := slices.ContainsFunc(s.Repos, func(r repo) bool { return r.Quarantine == name })
		return !used && strings.HasPrefix(name, quarantinePrefix)
	})
}
