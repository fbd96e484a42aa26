package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"bromure/guest/wire"
	"bromure/launcher/bounded"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/disk/sparse"
	"bromure/launcher/internal/vm/link"
)

// formatDisk makes a file system that touches few blocks, so that a copy of it
// is quick and small. The disk is all zeros, so nothing needs clearing.
const formatDisk = "mke2fs -q -F -t ext4 -b 4096 -I 256 -i 8192 -m 1 -G 256 " +
	"-O sparse_super2,^resize_inode,^orphan_file -E num_backup_sb=0,nodiscard,assume_storage_prezeroed=1,lazy_itable_init=1"

// emptyDisk returns a packed, formatted disk. The guest formats it, since the
// host may have no tools for that.
func (p *preparer) emptyDisk(ctx context.Context, template Template) (string, error) {
	const name = "disk"
	command := formatDisk + " /dev/vdb " + strconv.FormatInt(p.Disk>>10, 10) + "k"
	dir, err := p.cached(ctx, cache.EmptyDisks, command, func(dir string) error {
		defer p.step("formatting a disk")()
		raw, err := os.Create(filepath.Join(dir, "raw"))
		if err != nil {
			return err
		}
		defer os.Remove(raw.Name())
		defer raw.Close()
		if err := raw.Truncate(p.Disk); err != nil {
			return err
		}
		if err := p.withScratchGuest(ctx, template, raw.Name(), func(guest *link.Guest) error {
			var output bounded.Tail
			if err := guest.Run(ctx, asRoot("sh", "-c", command), nil, &output, &output); err != nil {
				return fmt.Errorf("format a disk: %w: %s", err, output.Line())
			}
			_, err := guest.Ask(ctx, wire.Request{Sync: &wire.Sync{}})
			return err
		}); err != nil {
			return err
		}
		return sparse.Pack(raw, filepath.Join(dir, name))
	})
	if err != nil {
		return "", err
	}
	packed := filepath.Join(dir, name)
	if err := sparse.Check(packed); err != nil && os.RemoveAll(dir) == nil && !p.reformatted {
		p.reformatted = true
		return p.emptyDisk(ctx, template)
	}
	return packed, nil
}

// NewDisk writes an empty disk for a sandbox.
func (t *Template) NewDisk(path string) (err error) {
	if t.Primed != "" {
		if unpackDisk(filepath.Join(t.Primed, primedDiskFile), path) == nil {
			t.primedDisk, err = os.Stat(path)
			return err
		}
		// This run boots cold, and the next saves another VM.
		_ = os.RemoveAll(t.Primed) // if it stays, the next run boots cold too
	}
	if cloneDisk(t.EmptyDisk, path, cloneFile) {
		return nil
	}
	return unpackDisk(t.EmptyDisk, path)
}

func unpackDisk(packed, path string) error {
	disk, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(sparse.Unpack(packed, disk), disk.Close())
}
