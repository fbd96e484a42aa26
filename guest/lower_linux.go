package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

const (
	trialDir = "/trial"
	// trialEntries bounds the search for a file to try.
	trialEntries = 64
	// trialBytes is the most that the trial copies into memory.
	trialBytes = 1 << 20
)

// lowerLayer returns the folder to put under a root's overlay: the share's, or a
// copy of it on the sandbox's disk. A sandbox that has a copy keeps to it, and the
// overlay is the same over either, so an export need not know which it was.
func (box *sandbox) lowerLayer(share wire.Share, i int) (string, error) {
	shared, copied := filepath.Join(shareDir, box.setup.Roots[i].Name), rootStorage(i)+"/lower"
	if unix.Access(copied, unix.F_OK) == nil {
		return copied, nil
	}
	// A rescue only reads, which works over any share.
	if box.setup.Rescue {
		return shared, nil
	}
	usable := !share.Copy
	if usable && share.Foreign {
		usable = box.tryCopyUp(share, shared) == nil
	}
	if usable {
		return shared, nil
	}
	err := copyLower(shared, copied, box.setup.User)
	if errors.Is(err, unix.ENOSPC) {
		return "", errors.New("a copy of it does not fit on the sandbox's disk; raise --disk")
	}
	return copied, err
}

// asMounter runs job as whoever should be seen to own the share's files. All of
// our own use of the share goes through here, because the kernel remembers the
// owner that it was last told. Overlayfs keeps the identity that mounted it.
func (box *sandbox) asMounter(share wire.Share, job func() error) error {
	if !share.Foreign {
		return job()
	}
	return withFileIdentity(box.setup.User, func() error {
		header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
		var sets [2]unix.CapUserData
		if err := unix.Capget(&header, &sets[0]); err != nil {
			return err
		}
		sets[0].Effective, sets[1].Effective = sets[0].Permitted, sets[1].Permitted
		if err := unix.Capset(&header, &sets[0]); err != nil {
			return err
		}
		return job()
	})
}

// withFileIdentity runs job with the user's rights over files, and no more.
func withFileIdentity(user wire.User, job func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // for good: the thread ends, and the identity with it
		err := errors.Join(unix.Setfsgid(int(user.GID)), unix.Setfsuid(int(user.UID)))
		if err == nil {
			err = job()
		}
		done <- err
	}()
	return <-done
}

// tryCopyUp changes one of lower's files as the user, in an overlay that is thrown away.
func (box *sandbox) tryCopyUp(share wire.Share, lower string) error {
	const merged = trialDir + "/merged"
	if err := (mountSpec{"tmpfs", trialDir, "tmpfs", 0, "mode=0755"}).mount(); err != nil {
		return err
	}
	defer func() { _ = unix.Unmount(trialDir, unix.MNT_DETACH) }() // if it stays, it only takes memory
	if err := box.asMounter(share, func() error { return mountOverlay(lower, trialDir, merged, &box.setup.User) }); err != nil {
		return err
	}
	return withFileIdentity(box.setup.User, func() error {
		path, info, err := trialSubject(merged)
		switch {
		case err != nil || info == nil:
			return err
		case info.Size() <= trialBytes || info.IsDir():
			return os.Chmod(path, info.Mode()|0o600)
		case info.Mode()&0o200 == 0:
			return fmt.Errorf("%s is too large to try", path)
		}
		return os.WriteFile(path, nil, 0) // truncating copies no content
	})
}

// trialSubject prefers a small file inside a folder, whose copy-up takes every
// step that any does. It finds nothing in an empty project.
func trialSubject(top string) (path string, best fs.FileInfo, err error) {
	const ideal = 4
	seen, bestRank := 0, 0
	err = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == top {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		rank := 0
		switch small := info.Mode().IsRegular() && info.Size() <= trialBytes; {
		case small && filepath.Dir(name) != top:
			rank = ideal
		case small:
			rank = 3
		case info.IsDir():
			rank = 2
		case info.Mode().IsRegular():
			rank = 1
		}
		if rank > bestRank {
			path, best, bestRank = name, info, rank
		}
		if seen++; rank == ideal || seen == trialEntries {
			return fs.SkipAll
		}
		return nil
	})
	return path, best, err
}
