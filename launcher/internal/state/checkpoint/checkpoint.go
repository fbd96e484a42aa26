// Package checkpoint saves the states of a sandbox's disk, storing each block once.
//
// The blocks of all checkpoints lie in the slots of one file. A checkpoint is a
// numbered folder whose manifest says which slot goes where on the disk, beside a
// copy of the store of changes. A slot that no manifest names is free. The disk
// is copied as bytes, and never parsed.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/state"
	"bromure/sync/statefile"
)

const (
	// keptAutomatic is how many of a timer's checkpoints stay. The others all do.
	keptAutomatic = 10

	lockFile     = "lock"
	poolFile     = "blocks"
	draftDir     = "draft"
	manifestFile = "manifest"
	changesDir   = "changes"
)

// A Point describes one checkpoint. The field names are part of the format.
type Point struct {
	Number    int
	Name      string
	Automatic bool
	Created   time.Time
	// Added is the bytes of the blocks that no earlier checkpoint had.
	Added int64
}

var manifestFormat = statefile.Format{Version: 1, Encoding: statefile.SizedCBOR}

type manifest struct {
	statefile.Header
	Point    Point
	DiskSize int64
	// Blocks is a run of encoded blocks.
	Blocks []byte
}

func folder(s *state.Sandbox, number int) string {
	return filepath.Join(s.CheckpointsDir(), strconv.Itoa(number))
}

func readManifest(dir string) (m manifest, err error) {
	path := filepath.Join(dir, manifestFile)
	err = manifestFormat.Read(path, &m)
	if errors.Is(err, statefile.ErrDamaged) || len(m.Blocks)%encodedBlock != 0 {
		return manifest{}, fmt.Errorf("%w; use another checkpoint", statefile.Damaged(path))
	}
	return m, err
}

// manifests returns them oldest first. A damaged one has only its number, and so holds no slot.
func manifests(s *state.Sandbox) (all []manifest, err error) {
	entries, err := os.ReadDir(s.CheckpointsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			m, err := readManifest(folder(s, number))
			if errors.Is(err, statefile.ErrDamaged) {
				all = append(all, manifest{Point: Point{Number: number, Name: "(damaged)"}})
			} else if err == nil {
				all = append(all, m)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	slices.SortFunc(all, func(a, b manifest) int { return a.Point.Number - b.Point.Number })
	return all, nil
}

// List returns a sandbox's checkpoints, oldest first.
func List(s *state.Sandbox) (points []Point, err error) {
	all, err := manifests(s)
	for _, m := range all {
		points = append(points, m.Point)
	}
	return points, err
}

func lock(ctx context.Context, s *state.Sandbox) (*flock.Flock, error) {
	if err := os.Mkdir(s.CheckpointsDir(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	held := flock.New(filepath.Join(s.CheckpointsDir(), lockFile))
	_, err := held.TryLockContext(ctx, 20*time.Millisecond)
	return held, err
}

// Save adds a checkpoint with the Name and Automatic of point. It reads the disk
// only within still, which must keep a running guest from writing meanwhile.
func Save(ctx context.Context, s *state.Sandbox, point Point, still func(read func() error) error) (Point, error) {
	held, err := lock(ctx, s)
	if err != nil {
		return Point{}, err
	}
	defer held.Close()
	earlier, err := manifests(s)
	if err != nil {
		return Point{}, err
	}
	m := manifest{Point: Point{Number: 1, Name: point.Name, Automatic: point.Automatic, Created: time.Now()}}
	if len(earlier) > 0 {
		m.Point.Number = earlier[len(earlier)-1].Point.Number + 1
	}
	blocks, err := openPool(filepath.Join(s.CheckpointsDir(), poolFile), earlier)
	if err != nil {
		return Point{}, err
	}
	defer blocks.file.Close()
	draft := filepath.Join(s.CheckpointsDir(), draftDir)
	defer os.RemoveAll(draft)
	err = still(func() error { return blocks.take(ctx, s.Disk(), &m) })
	if err == nil {
		err = errors.Join(blocks.file.Sync(), writeDraft(s, draft, m))
	}
	if err != nil {
		_ = blocks.file.Truncate(blocks.needed) // slots that stay are free for the next checkpoint
		return Point{}, download.Explain(err, s.CheckpointsDir())
	}
	if err := download.Publish(draft, folder(s, m.Point.Number)); err != nil {
		return Point{}, err
	}
	return m.Point, errors.Join(s.Keep(), dropOldest(s, append(earlier, m), draft))
}

func writeDraft(s *state.Sandbox, draft string, m manifest) error {
	store, err := s.Changes()
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	return errors.Join(store.CopyTo(filepath.Join(draft, changesDir)), manifestFormat.Write(filepath.Join(draft, manifestFile), &m))
}

// dropOldest moves one to trash for good before its slots can be used again.
func dropOldest(s *state.Sandbox, all []manifest, trash string) error {
	automatic := slices.DeleteFunc(all, func(m manifest) bool { return !m.Point.Automatic })
	if len(automatic) <= keptAutomatic {
		return nil
	}
	return download.Publish(folder(s, automatic[0].Point.Number), trash)
}

// Restore gives a new sandbox on the same mirror the disk and the changes of one of from's checkpoints.
func Restore(ctx context.Context, from *state.Sandbox, number int, to *state.Sandbox) error {
	held, err := lock(ctx, from)
	if err != nil {
		return err
	}
	defer held.Close()
	m, err := readManifest(folder(from, number))
	if err != nil {
		return err
	}
	store, err := from.ChangesIn(filepath.Join(folder(from, number), changesDir))
	if err != nil {
		return err
	}
	if err := store.CopyTo(to.ChangesDir()); err != nil {
		return err
	}
	if err = restoreDisk(ctx, filepath.Join(from.CheckpointsDir(), poolFile), m, to.DraftDisk()); err == nil {
		err = to.PublishDisk()
	}
	return download.Explain(err, to.Dir)
}
