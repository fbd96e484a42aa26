package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bromure/sync/statefile"
)

const (
	generationPrefix = "gen-"
	workName         = "work"    // a generation being built
	clonesName       = "clones"  // what the guest gets of each repository's objects and refs
	trashPrefix      = ".trash-" // in the store: something being removed

	// keepNewest is how long an unused generation waits for the next refresh.
	keepNewest = 14 * 24 * time.Hour
	lockPoll   = 2 * time.Millisecond
)

// A projectStore is the locked folder that holds one project's generations.
type projectStore struct {
	dir  string
	lock *os.File
}

func hashedDir(storeDir, root string) string {
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(storeDir, hex.EncodeToString(sum[:8]))
}

func lockStore(ctx context.Context, dir string) (*projectStore, error) {
	for {
		if err := statefile.MkdirAll(dir); err != nil {
			return nil, err
		}
		if s, err := tryLockStore(dir); s != nil || err != nil {
			return s, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// tryLockStore returns nil if the project's store is busy or gone. The lock is on the folder
// itself, so that Sweep can remove a project's store without leaving a lock file.
func tryLockStore(dir string) (*projectStore, error) {
	lock, err := os.Open(dir)
	if err == nil {
		s := &projectStore{dir: dir, lock: lock}
		if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			held, _ := lock.Stat() // without an answer it is not the same folder
			if named, err := os.Stat(dir); err == nil && os.SameFile(held, named) {
				return s, nil
			}
		}
		s.unlock()
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EWOULDBLOCK) {
		err = nil
	}
	return nil, err
}

func (s *projectStore) unlock() {
	// Closing is not enough while a child between fork and exec holds a copy.
	_ = unix.Flock(int(s.lock.Fd()), unix.LOCK_UN) // if this fails, closing does it a moment later
	s.lock.Close()
}

// generations lists the generations, oldest first.
func (s *projectStore) generations() (dirs []string) {
	entries, _ := os.ReadDir(s.dir) // a fault shows when the project's store is written
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), generationPrefix) {
			dirs = append(dirs, filepath.Join(s.dir, entry.Name()))
		}
	}
	return dirs
}

// nextGeneration returns a name that sorts last and, being the time, was not used before.
func (s *projectStore) nextGeneration() string {
	serial := time.Now().UnixNano()
	for _, dir := range s.generations() {
		used, _ := strconv.ParseInt(strings.TrimPrefix(filepath.Base(dir), generationPrefix), 16, 64) // another name counts as the oldest
		serial = max(serial, used+1)
	}
	return filepath.Join(s.dir, fmt.Sprintf("%s%016x", generationPrefix, serial))
}

func checkLease(lease string) error {
	if lease == "" || lease == "." || lease == ".." || strings.ContainsAny(lease, "/\x00") {
		return fmt.Errorf("%q cannot name a mirror's user", lease)
	}
	return nil
}

func addLease(dir, lease string) error {
	leases := filepath.Join(dir, leasesName)
	if err := os.WriteFile(filepath.Join(leases, lease), nil, 0o600); err != nil {
		return err
	}
	return statefile.Sync(leases)
}

// leased errs towards true.
func leased(dir string) bool {
	leases, err := os.ReadDir(filepath.Join(dir, leasesName))
	return len(leases) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// Lease keeps the generation in dir for one more sandbox, such as a fork.
func Lease(ctx context.Context, dir, lease string) error {
	if err := checkLease(lease); err != nil {
		return err
	}
	s, err := lockStore(ctx, filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer s.unlock()
	if _, err := Open(dir); err != nil {
		return err
	}
	return addLease(dir, lease)
}

// Release drops a lease, if it is there. It returns at once and frees no space.
// Nothing may read the generation afterwards.
func Release(dir, lease string) error {
	if err := checkLease(lease); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(dir, leasesName, lease)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot release the project's mirror: %w", err)
	}
	return nil
}

// Release is for a lease that was needed only for a moment. If it fails, the clean-up drops the lease.
func (m *Mirror) Release(lease string) { _ = Release(m.Dir, lease) }

// ReleaseUnless drops every lease in the store for which keep returns false, such
// as that of a sandbox that was killed before it could record its mirror.
func ReleaseUnless(storeDir string, keep func(lease string) bool) error {
	leases, err := fs.Glob(os.DirFS(storeDir), "[^.]*/"+generationPrefix+"*/"+leasesName+"/*")
	for _, path := range leases {
		if lease := filepath.Base(path); !keep(lease) {
			err = errors.Join(err, Release(filepath.Join(storeDir, path, "..", ".."), lease))
		}
	}
	return err
}

// Sweep removes the generations that nothing leases, and what a killed refresh
// left. It keeps each project's newest generation for the next refresh, unless
// the project is gone or was not used for two weeks. It passes over a project
// that is being refreshed, and does not hold up one that starts.
func Sweep(storeDir string) error {
	entries, err := os.ReadDir(storeDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		dir := filepath.Join(storeDir, entry.Name())
		if strings.HasPrefix(entry.Name(), trashPrefix) {
			err = errors.Join(err, removeTree(dir))
		} else if _, notHex := hex.DecodeString(entry.Name()); notHex == nil && entry.IsDir() {
			trash, moveErr := moveToTrash(dir)
			err = errors.Join(err, moveErr)
			for _, dir := range trash {
				err = errors.Join(err, removeTree(dir))
			}
		}
	}
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("cannot remove an unused mirror in %q: %s; check that folder's permissions", storeDir, first)
	}
	return nil
}

// moveToTrash takes what is not needed out of a project's store, so that the slow removal
// needs no lock.
func moveToTrash(dir string) (trash []string, err error) {
	s, err := tryLockStore(dir)
	if s == nil {
		return nil, err
	}
	defer s.unlock()
	generations, spent := s.generations(), []string{filepath.Join(dir, workName)}
	if last := len(generations) - 1; last >= 0 && worthKeeping(generations[last]) {
		generations = generations[:last]
	} else {
		spent = append(spent, filepath.Join(dir, clonesName))
	}
	for _, unused := range append(slices.DeleteFunc(generations, leased), spent...) {
		target := filepath.Join(dir, "..", fmt.Sprintf("%s%s-%s-%x", trashPrefix, filepath.Base(dir), filepath.Base(unused), time.Now().UnixNano()))
		if err := os.Rename(unused, target); err == nil {
			trash = append(trash, target)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return trash, err
		}
	}
	_ = unix.Rmdir(dir) // succeeds only if it is empty
	return trash, nil
}

func worthKeeping(dir string) bool {
	m, err := Open(dir)
	if err != nil {
		return false
	}
	if _, err := os.Stat(m.info.Roots[0].GuestPath); errors.Is(err, fs.ErrNotExist) {
		return false
	}
	leases, err := os.Stat(filepath.Join(dir, leasesName)) // its mtime is the last lease or release
	return err == nil && time.Since(leases.ModTime()) < keepNewest
}
