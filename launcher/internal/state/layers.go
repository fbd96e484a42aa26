package state

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"bromure/launcher/internal/vm/boot"
)

// LayersDir holds a folder for each read-only disk that sandboxes have pinned.
// A folder's time is that of its latest use.
func LayersDir(stateDir string) string { return filepath.Join(stateDir, layersDir) }

// LayerDisk is where a pinned disk lies.
func LayerDisk(stateDir, pin string) string { return filepath.Join(LayersDir(stateDir), pin, diskFile) }

// PinLayer links a disk from the cache into the state folder, so that a sandbox
// can resume after the cache has been deleted.
func PinLayer(stateDir, disk string) (pin string, err error) {
	info, err := os.Stat(disk)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(fmt.Append(nil, disk, info.Size(), info.ModTime().UnixNano()))
	pin = fmt.Sprintf("%x", sum[:12])
	pinned := LayerDisk(stateDir, pin)
	dir := filepath.Dir(pinned)
	if _, err := os.Stat(pinned); err == nil {
		return pin, os.Chtimes(dir, time.Time{}, time.Now())
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	return pin, boot.LinkOrCopy(disk, pinned)
}
