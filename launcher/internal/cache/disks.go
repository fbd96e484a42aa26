package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

const (
	diskFile   = "disk"
	noteFile   = "note"
	scratchDir = "scratch"
)

// Disks is a store of read-only disks, each with a note of type N on what it holds.
type Disks[N any] struct{ Store }

// A Disk is one entry of [Disks].
type Disk[N any] struct {
	Key, Path string
	Note      N
}

// A stamped note tells a disk that has changed since it was written.
type stamped[N any] struct {
	Size     int64
	Modified int64
	Note     N
}

func (s Store) hasDisk(key string) bool {
	_, err := os.Stat(filepath.Join(s.Dir, key, diskFile))
	return err == nil
}

// Get returns a disk that is as it was written, and marks it as used.
func (d Disks[N]) Get(key string) (Disk[N], bool) {
	dir, found := d.Store.Get(key)
	stamp, noted := readNote[stamped[N]](filepath.Join(dir, noteFile))
	path := filepath.Join(dir, diskFile)
	info, err := os.Stat(path)
	if !found || !noted || err != nil || info.Size() != stamp.Value.Size || info.ModTime().Unix() != stamp.Value.Modified {
		return Disk[N]{}, false
	}
	return Disk[N]{key, path, stamp.Value.Note}, true
}

// Latest returns the disk that was used last.
func (d Disks[N]) Latest() (Disk[N], bool) {
	for _, key := range d.Keys() {
		if disk, ok := d.Get(key); ok {
			return disk, true
		}
	}
	return Disk[N]{}, false
}

// A Build is how to make a missing disk.
type Build[N any] struct {
	// Write writes the disk at path, beside which it may keep scratch files.
	Write func(path string) (N, error)
	// Waiting, unless nil, is called if another process is at work in the store.
	Waiting func()
	// Again builds even a disk that is there.
	Again bool
}

// Ensure is [Store.Ensure] for a disk.
func (d Disks[N]) Ensure(ctx context.Context, key string, build Build[N]) (Disk[N], error) {
	if disk, ok := d.Get(key); ok && !build.Again {
		return disk, nil
	}
	unlock, err := d.Lock(ctx, build.Waiting)
	if err != nil {
		return Disk[N]{}, err
	}
	defer unlock()
	if disk, ok := d.Get(key); ok && !build.Again {
		return disk, nil
	}
	return d.Put(key, build.Write)
}

// Put is [Store.Put] for a disk.
func (d Disks[N]) Put(key string, write func(path string) (N, error)) (Disk[N], error) {
	var note N
	dir, err := d.Store.Put(key, func(dir string) (err error) {
		scratch := filepath.Join(dir, scratchDir)
		if err := os.Mkdir(scratch, 0o700); err != nil {
			return err
		}
		draft := filepath.Join(scratch, diskFile)
		if note, err = write(draft); err != nil {
			return err
		}
		info, err := os.Stat(draft)
		if err != nil {
			return err
		}
		return errors.Join(
			os.Rename(draft, filepath.Join(dir, diskFile)),
			os.RemoveAll(scratch),
			writeNote(filepath.Join(dir, noteFile), stamped[N]{info.Size(), info.ModTime().Unix(), note}),
		)
	})
	if err != nil {
		return Disk[N]{}, err
	}
	return Disk[N]{key, filepath.Join(dir, diskFile), note}, nil
}
