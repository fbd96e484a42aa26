package apply

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bromure/sync/internal/blob"
	"bromure/sync/internal/delta"
)

// keepForUndo stores what base and the history will refer to, and the store
// lacks: parts of files, merges, and the host's own versions with their access.
func (t *transaction) keepForUndo(ctx context.Context, pl *plan) error {
	if err := t.tree.Fault("keep", ""); err != nil {
		return err
	}
	packs, err := pl.set.Packs()
	if err != nil {
		return err
	}
	pack := packs.NewWriter()
	defer pack.Close()
	hashes := make([]delta.Hash, 0, len(t.tasks))
	hold := func(step delta.Step) error {
		for _, n := range [...]delta.Node{step.Before, step.After} {
			if n.Type == delta.File && !slices.Contains(hashes[max(len(hashes)-2, 0):], n.Hash) {
				hashes = append(hashes, n.Hash)
			}
		}
		content, made := pl.made[step.After.Hash]
		if !made {
			return nil
		}
		_, _, err := pack.Put(strings.NewReader(content), delta.Hash{})
		return err
	}
	for n, task := range t.tasks {
		for i := range task.ops {
			if o := &task.ops[i]; t.undoes == "" {
				if err := o.holdBackOn(t.keepReplaced(ctx, pl.set, pack, o, n)); err != nil {
					return err
				}
				if err := hold(*o.Step); err != nil {
					return err
				}
			}
		}
		for _, move := range task.moves {
			if err := hold(move); err != nil {
				return err
			}
		}
	}
	if err := pack.Commit(); err != nil {
		return err
	}
	return pl.set.Store.Hold(hashes)
}

// keepReplaced keeps what it takes to bring back the state that an op replaces.
func (t *transaction) keepReplaced(ctx context.Context, set *delta.Set, pack *blob.Writer, o *op, serial int) error {
	if o.Before.Type != o.After.Type && (o.Before.Type == delta.File || o.Before.Type == delta.Folder) {
		access, err := t.tree.Access(o.Path)
		if err != nil {
			return err
		}
		o.task.removed = t.keepLink(set.Store, o.Path, access, serial)
	}
	if o.Before.Type != delta.File || modeOnly(*o.Step) || pack.Has(o.Before.Hash) {
		return nil
	}
	if entry, _ := set.Base(o.Path); o.Before.Hash == entry.Lower.Hash && set.Mirrors(o.Path, o.Before) {
		return nil
	}
	file, _, err := t.tree.OpenFile(o.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash, _, err := pack.Put(cancellable{ctx, file}, delta.Hash{})
	if err == nil && hash != o.Before.Hash {
		return errChangedMeanwhile
	}
	return err
}

// keepLink gives a file that has other names one more in the store, if that is on the same disk.
func (t *transaction) keepLink(store delta.Store, path string, access *delta.Access, serial int) *delta.Access {
	if !access.Linked {
		return access
	}
	kept := *access
	kept.Link = fmt.Sprintf("%s-%d", t.id, serial)
	if os.MkdirAll(store.LinksDir(), 0o700) != nil {
		return access
	}
	if t.tree.LinkOut(path, filepath.Join(store.LinksDir(), kept.Link)) != nil {
		return access
	}
	return &kept
}

type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(b []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(b)
}
