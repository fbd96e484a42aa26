package mirror

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Resembles reports whether the folder root is the mirrored one under another name:
// most of a sample of the mirror's files are there with the same size and time.
func (m *Mirror) Resembles(root string) bool {
	const sample = 50
	var seen, same int
	_ = fs.WalkDir(os.DirFS(m.Tree()), ".", func(path string, entry fs.DirEntry, err error) error { // the callback returns no failure
		switch {
		case err != nil, entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		copied, copyErr := entry.Info()
		original, err := os.Lstat(filepath.Join(root, path))
		if copyErr == nil && err == nil && copied.Size() == original.Size() && copied.ModTime().Equal(original.ModTime()) {
			same++
		}
		if seen++; seen == sample {
			return fs.SkipAll
		}
		return nil
	})
	return same > 0 && same*2 >= seen
}
