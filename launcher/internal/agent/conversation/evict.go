package conversation

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"bromure/sync/statefile"
)

// UnusedAge is how long a repository's conversations and memory outlast their latest change.
const UnusedAge = 180 * 24 * time.Hour

// Evict removes the stores that are past [UnusedAge], except those of the repositories in use.
func Evict(stateDir string, inUse []string) error {
	spared := map[string]bool{}
	for _, repository := range inUse {
		spared[repositoryDir(stateDir, repository)] = true
	}
	stores := filepath.Join(stateDir, storesDir)
	return statefile.RemoveWhere(stores, func(name string) bool {
		dir := filepath.Join(stores, name)
		return !spared[dir] && unused(dir)
	})
}

// unused is false for a folder of which any part is recent, or cannot be read.
func unused(dir string) bool {
	errRecent := errors.New("recent")
	return filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && time.Since(info.ModTime()) < UnusedAge {
			return errRecent
		}
		return err
	}) == nil
}
