package history

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"bromure/sync/internal/gitcmd"
	"bromure/sync/statefile"
)

const (
	minPointerSize = 100
	maxPointerSize = 1024 // by the LFS specification
)

// An lfsObject is the content that an LFS pointer in a new commit stands for.
type lfsObject struct {
	ID   string // SHA-256
	Size int64
	Path string // one file that has it
}

func parsePointer(content string) (o lfsObject, ok bool) {
	if !strings.HasPrefix(content, "version https://git-lfs.github.com/spec/") {
		return o, false
	}
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if id, found := strings.CutPrefix(line, "oid sha256:"); found {
			o.ID = id
		} else if size, found := strings.CutPrefix(line, "size "); found {
			o.Size, _ = strconv.ParseInt(size, 10, 64) // without a size it is no pointer
		}
	}
	return o, len(o.ID) == 64 && gitcmd.IsObjectID(o.ID) && o.Size > 0
}

func (o lfsObject) in(store string) string {
	return filepath.Join(store, "objects", o.ID[:2], o.ID[2:4], o.ID)
}

func (o lfsObject) isIn(store string) bool {
	info, err := os.Stat(o.in(store))
	return err == nil && info.Size() == o.Size
}

// write stores the next o.Size bytes of r, if they are what the pointer says.
func (o lfsObject) write(store string, r io.Reader) error {
	dir := filepath.Dir(o.in(store))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	f, err := renameio.NewPendingFile(o.in(store), renameio.WithTempDir(dir), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }() // it only removes a draft
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(f, sum), io.LimitReader(r, o.Size)); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != o.ID {
		return fmt.Errorf("the LFS content of %s does not match its pointer", gitcmd.OneLine(o.Path))
	}
	if err := f.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return statefile.Sync(dir)
}

// sendLFS prints "+" and the content, or "-", for each path on its input. As an
// alias it needs no more of a Runner than git, and unlike "git lfs smudge" it
// is one process for all objects and never downloads.
const sendLFS = `!while IFS= read -r f; do if test -f "$1/$f"; then printf +; cat "$1/$f" </dev/null; else printf %s -; fi; done; :`

// fetchLFS copies the objects that the user's repository lacks. One that the
// guest lacks too belongs to a commit that was fetched, not made, there.
func (c *collector) fetchLFS(ctx context.Context, q quarantine, objects []lfsObject) error {
	store := filepath.Join(c.CommonDir, "lfs")
	var wanted []lfsObject
	var paths strings.Builder
	for _, o := range objects {
		if !o.isIn(store) {
			wanted = append(wanted, o)
			paths.WriteString(o.in("") + "\n")
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	return pipe(ctx, func(ctx context.Context, w io.Writer) error {
		return c.guestGit(ctx, paths.String(), w, "-c", "alias.bromure-send-lfs="+sendLFS, "bromure-send-lfs", c.guestPath(store))
	}, func(stream io.Reader) error {
		r, left := bufio.NewReader(stream), c.limits.Bytes
		for _, o := range wanted {
			switch mark, _ := r.ReadByte(); { // a failed read gives no mark, which is garbage
			case mark == '-':
				continue
			case mark != '+':
				return errGarbage
			case o.Size > left:
				return fmt.Errorf("their LFS content is too large: %w", gitcmd.LimitError{Limit: c.limits.Bytes})
			}
			left -= o.Size
			if err := o.write(filepath.Join(q.Dir, "lfs"), r); err != nil {
				return err
			}
		}
		if _, err := r.ReadByte(); err == nil {
			return errGarbage
		}
		return nil
	})
}

// importLFS copies the quarantine's objects into the user's LFS store.
func (r *repo) importLFS(ctx context.Context, q quarantine) (notices []string, err error) {
	if len(r.LFS) == 0 {
		return nil, nil
	}
	configured, _, err := r.userGit().Ask(ctx, "config", "--type=path", "lfs.storage")
	if err != nil {
		return nil, err
	}
	store := pointed(r.CommonDir, cmp.Or(configured, "lfs"))
	var missing []string
	for _, o := range r.LFS {
		if o.isIn(store) {
			continue
		}
		f, err := os.Open(o.in(filepath.Join(q.Dir, "lfs")))
		if err != nil {
			missing = append(missing, o.Path)
			continue
		}
		err = o.write(store, f)
		f.Close()
		if err != nil {
			return nil, err
		}
	}
	if len(missing) > 0 {
		notices = append(notices, fmt.Sprintf("the guest did not have the LFS content of %s; 'git lfs fetch' may get it", somePaths(missing)))
	}
	return notices, nil
}

func somePaths(paths []string) string {
	if len(paths) == 1 {
		return gitcmd.OneLine(paths[0])
	}
	return fmt.Sprintf("%s and %d more", gitcmd.OneLine(paths[0]), len(paths)-1)
}
