package state

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Claim gives a new sandbox its name, unless check refuses that or another that
// is starting has it. Then it returns that one's id. Claims take turns.
func (s *Sandbox) Claim(name string, check func() error) (rival string, err error) {
	lock := flock.New(filepath.Join(s.StateDir(), namesLock))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	// These come first, since one may get its record meanwhile.
	for _, other := range Unrecorded(s.StateDir()) {
		if claimed, _ := os.ReadFile(other.path(claimFile)); string(claimed) == name && !other.Removed() && other.Busy() { // most have claimed none
			return filepath.Base(other.Dir), nil
		}
	}
	if err := check(); err != nil {
		return "", err
	}
	s.Name = name
	return "", os.WriteFile(s.path(claimFile), []byte(name), 0o600)
}
