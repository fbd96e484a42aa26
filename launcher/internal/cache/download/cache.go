package download

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"bromure/sync/statefile"
)

// Lock takes the lock file at path, making its folder if need be. If another
// process holds it, Lock calls waiting (which may be nil) once, and waits. The
// lock ends with the process, so a killed download blocks nobody.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, Explain(err, dir)
	}
	lock := flock.New(path)
	held, err := lock.TryLock()
	if err == nil && !held {
		if waiting != nil {
			waiting()
		}
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, Explain(err, dir)
	}
	return func() { _ = lock.Unlock() }, nil // the process's end releases it too
}

// Publish renames a finished file or folder into place so that, even after a
// power cut, final is either whole or as it was.
func Publish(temporary, final string) error {
	err := statefile.SyncTree(temporary)
	if err == nil {
		err = os.Rename(temporary, final)
	}
	if err == nil {
		err = statefile.Sync(filepath.Dir(final))
	}
	return Explain(err, filepath.Dir(final))
}
