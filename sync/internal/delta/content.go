package delta

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"bromure/sync/internal/blob"
	"bromure/sync/statefile"
)

func (s *Set) indexMirror() map[Hash]string {
	paths := map[Hash]string{}
	for _, entries := range [][]Entry{s.base.entries, s.Result.Entries} {
		for i := range entries {
			if entries[i].Lower.Type == File {
				paths[entries[i].Lower.Hash] = entries[i].Path
			}
		}
	}
	return paths
}

// Open reads a file's content, from the packs or the mirror, or a symlink's
// target. Anything else is empty. The last read fails on a wrong hash.
func (s *Set) Open(n Node) (io.ReadCloser, error) {
	if n.Type != File || n.Size == 0 {
		return io.NopCloser(strings.NewReader(n.Target)), nil
	}
	packs, err := s.Packs()
	if err != nil {
		return nil, err
	}
	if !packs.Has(n.Hash) && s.Store.Tree != "" {
		if path, ok := s.mirrored()[n.Hash]; ok {
			return s.OpenMirrored(path, n)
		}
	}
	return packs.Open(n.Hash)
}

// OpenMirrored reads the mirror's file at path, which held n.
func (s *Set) OpenMirrored(path string, n Node) (io.ReadCloser, error) {
	file := openIntact(s.Store.Tree, path, n)
	if file == nil {
		s.notice(fmt.Sprintf("the sandbox's copy of %q is damaged", path))
		if s.Store.MirrorDamaged != nil {
			s.Store.MirrorDamaged()
		}
		file = openIntact(s.Store.Project, path, n)
	}
	if file == nil {
		return nil, fmt.Errorf("its earlier content, in the sandbox's copy of the project, is %w", statefile.ErrDamaged)
	}
	return blob.Verify(file, n.Size, n.Hash), nil
}

// Mirrors reports whether the mirror's file at path still holds n.
func (s *Set) Mirrors(path string, n Node) bool {
	file := openIntact(s.Store.Tree, path, n)
	return file != nil && file.Close() == nil
}

// openIntact returns nil unless the file at path in dir holds n.
func openIntact(dir, path string, n Node) *os.File {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	if _, err := io.Copy(io.Discard, blob.Verify(file, n.Size, n.Hash)); err != nil {
		file.Close()
		return nil
	}
	return file
}

// Read returns all that Open reads. The caller has checked the size.
func (s *Set) Read(n Node) (string, error) {
	r, err := s.Open(n)
	if err != nil {
		return "", err
	}
	return ReadAll(r, n)
}

// ReadAll reads and closes the content of n.
func ReadAll(r io.ReadCloser, n Node) (string, error) {
	defer r.Close()
	var text strings.Builder
	text.Grow(int(n.Size))
	_, err := io.CopyBuffer(&text, r, make([]byte, min(n.Size+1, 64<<10)))
	return text.String(), err
}

// CanRead reports whether the content of n is there and intact.
func (s *Set) CanRead(n Node) bool {
	r, err := s.Open(n)
	if err != nil {
		return false
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err == nil
}

// Incomplete reports whether the result, or content that only an export can supply, is lost.
func (s *Set) Incomplete() bool {
	if s.Damaged {
		return true
	}
	if _, err := os.Lstat(s.Store.path(resultFile)); errors.Is(err, fs.ErrNotExist) {
		packs, _ := os.ReadDir(s.Store.path(packsFolder)) // absent if nothing was ever stored
		return len(packs) > 0
	}
	for i := range s.Result.Entries {
		e := &s.Result.Entries[i]
		if e.Node.Type != File || e.Node.Size == 0 || e.Withheld || e.Never != "" || e.Node.Hash == e.Lower.Hash {
			continue
		}
		if packs, err := s.Packs(); err == nil && !packs.Has(e.Node.Hash) {
			return true
		}
	}
	return false
}
