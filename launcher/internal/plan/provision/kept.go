package provision

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"bromure/sync/statefile"

	"github.com/gofrs/flock"
)

// MaxKept is the size of the largest file that is kept between runs.
const MaxKept = 256 << 10

var keptLabel = statefile.Label{Name: "kept file", Version: 1}

// Kept is a guest file that outlives its sandbox such as an agent's own
// login. Its bytes are copied and compared, never parsed. A guest can put any
// account's login there, so only the sandboxes of one repository share it.
type Kept struct {
	GuestPath string
	HostPath  string
	// Content is what the guest and the host last agreed on, empty for no
	// file. The plan's Files give it to the guest.
	Content []byte
}

func keptPath(stateDir, agent, repository string) string {
	sum := sha256.Sum256([]byte(filepath.Clean(repository)))
	return filepath.Join(stateDir, "logins", fmt.Sprintf("%s-%x", agent, sum[:16]))
}

// adopt takes over the file that format 1 shared among all repositories. It
// cannot be copied, since the copies would spend each other's refresh token.
func (k *Kept) adopt(shared string) error {
	if _, err := os.Lstat(k.HostPath); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.Rename(shared, k.HostPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Sync exchanges the file with the host's store. Call it every second or two
// while the command runs, and once after it ends, with what the guest has now.
// If it reports true, give the guest k.Content (mode 0600), or remove its file
// if that is empty.
//
// When the guest and the store have both changed, the longer file wins, and
// the store's if they tie. A refresh token works once: of two sandboxes that
// race to use it, the loser is left with a login that is emptied or gone.
func (k *Kept) Sync(guest []byte, exists bool) (updateGuest bool, err error) {
	if len(guest) > MaxKept {
		return false, fmt.Errorf("%s is over %d KiB, so it was not kept for later runs", k.GuestPath, MaxKept>>10)
	}
	if exists && len(guest) == 0 {
		return false, nil // caught in the middle of a write
	}
	changed := !bytes.Equal(guest, k.Content)
	if changed {
		if err := os.MkdirAll(filepath.Dir(k.HostPath), 0o700); err != nil {
			return false, err
		}
		lock := flock.New(k.HostPath + ".lock")
		if err := lock.Lock(); err != nil {
			return false, err
		}
		defer lock.Close()
	}
	stored, err := k.load()
	if err != nil {
		return false, err
	}
	guestWins := len(guest) > len(stored) || bytes.Equal(stored, k.Content)
	if changed && guestWins {
		if err := k.save(guest); err != nil {
			return false, fmt.Errorf("cannot keep %s for later runs: %w", k.GuestPath, err)
		}
		stored = guest
	}
	k.Content = bytes.Clone(stored)
	return !bytes.Equal(guest, stored), nil
}

func (k *Kept) load() ([]byte, error) {
	content, err := keptLabel.Read(k.HostPath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, statefile.ErrDamaged):
		return nil, fmt.Errorf("%w; delete it and sign in again", err)
	}
	return content, err
}

func (k *Kept) save(content []byte) error {
	if len(content) > 0 {
		return statefile.Replace(k.HostPath, keptLabel.Add(content))
	}
	if err := os.Remove(k.HostPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return statefile.Sync(filepath.Dir(k.HostPath))
}
