package conversation

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"bromure/detect/agent"
	"bromure/sync/statefile"
)

var errTooMuch = fmt.Errorf("there is more than %d GiB of them, or more than %d files", MaxStore>>30, MaxFiles)

// eachFile reads a guest's archive, and visits the regular files that a folder of that kind lists.
func (s *Store) eachFile(archive io.Reader, visit func(Folder, *tar.Header, io.Reader) error, kinds ...agent.FolderKind) error {
	limited := &io.LimitedReader{R: archive, N: MaxStore}
	entries := tar.NewReader(limited)
	for taken, room := 0, int64(MaxStore); ; {
		header, err := entries.Next()
		switch {
		case limited.N == 0:
			return errTooMuch
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return err
		}
		name := header.Name
		i := slices.IndexFunc(s.Folders, func(folder Folder) bool { return slices.Contains(kinds, folder.Kind) && folder.holds(name) })
		isPlainFile := header.Typeflag == tar.TypeReg
		isPlainName := fs.ValidPath(name) && utf8.ValidString(name) && len(name) <= 768
		if i < 0 || !isPlainFile || !isPlainName {
			continue
		}
		// A sparse entry is larger than its bytes in the archive.
		taken, room = taken+1, room-header.Size
		if taken > MaxFiles || room < 0 {
			return errTooMuch
		}
		if now := time.Now(); header.ModTime.After(now) {
			header.ModTime = now
		}
		if err := visit(s.Folders[i], header, entries); err != nil {
			return err
		}
	}
}

// locked runs change with the store made and locked.
func (s *Store) locked(change func() error) error {
	if err := errors.Join(s.Check(), os.MkdirAll(filepath.Join(s.Dir, sandboxesDir), 0o700)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.Dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(filepath.Join(s.Dir, formatFile)); err != nil {
		if err := statefile.Replace(filepath.Join(s.Dir, formatFile), label.Add(nil)); err != nil {
			return err
		}
	}
	return change()
}

// put replaces a file, whole or not at all.
func (s *Store) put(name string, content io.Reader, modified time.Time) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(name, renameio.WithTempDir(s.Dir), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }() // at worst a temporary file stays
	if _, err := io.Copy(draft, content); err != nil {
		return err
	}
	if err := os.Chtimes(draft.Name(), modified, modified); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

func (s *Store) credit(id, sandbox string) error {
	if last, _ := os.ReadFile(s.sandboxFile(id)); string(last) == sandbox { // one that cannot be read is written again
		return nil
	}
	return s.put(s.sandboxFile(id), bytes.NewReader([]byte(sandbox)), time.Now())
}

// keepTranscripts stores those in a guest's archive that are newer than any copy on the host.
func (s *Store) keepTranscripts(archive io.Reader, sandbox string) error {
	var tooLarge error
	added := false
	err := s.eachFile(archive, func(folder Folder, header *tar.Header, content io.Reader) error {
		if header.Size > MaxFile {
			tooLarge = fmt.Errorf("one is larger than %d MiB", MaxFile>>20)
			return nil
		}
		return s.locked(func() error {
			copies := []string{s.kept(header.Name)}
			if folder.Host != "" {
				copies = append(copies, filepath.Join(folder.Host, header.Name[len(folder.Dir):]))
			}
			for _, name := range copies {
				if info, err := os.Stat(name); err == nil && !header.ModTime.After(info.ModTime()) {
					return nil
				}
			}
			added = true
			if err := s.put(s.kept(header.Name), content, header.ModTime); err != nil {
				return err
			}
			return s.credit(folder.idOf(header.Name), sandbox)
		})
	}, agent.Transcripts)
	if added {
		err = errors.Join(err, s.locked(func() error { return s.trim(MaxStore, MaxFiles) }))
	}
	return errors.Join(err, tooLarge)
}

// trim removes the files that were written longest ago, until the store is within bounds.
func (s *Store) trim(room int64, count int) error {
	var files []file
	err := filepath.WalkDir(s.kept(""), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files = append(files, file{source: name, size: info.Size(), modified: info.ModTime()})
		}
		return err
	})
	// Memory is old and small, and goes last.
	rank := func(f file) time.Time {
		if filepath.Ext(f.source) == ".md" && f.size <= MaxMemoryFile {
			return f.modified.AddDate(100, 0, 0)
		}
		return f.modified
	}
	slices.SortFunc(files, func(a, b file) int { return rank(b).Compare(rank(a)) })
	for i, f := range files {
		room -= f.size
		if room >= 0 && i < count {
			continue
		}
		err = errors.Join(err, os.Remove(f.source))
		for dir := filepath.Dir(f.source); dir != s.kept("") && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	// A note of whose a conversation was is of no use once that sandbox is long decided.
	notes, _ := os.ReadDir(filepath.Join(s.Dir, sandboxesDir)) // a missing folder has nothing to remove
	if len(notes) <= count {
		return err
	}
	for _, note := range notes {
		info, statErr := note.Info()
		if statErr != nil {
			continue
		}
		tooMany, old := len(notes) > 2*count, time.Since(info.ModTime()) > 30*24*time.Hour
		if tooMany || old {
			err = errors.Join(err, os.Remove(filepath.Join(s.Dir, sandboxesDir, note.Name())))
		}
	}
	return err
}

func (s *Store) readMemory(archive io.Reader) (map[string][]byte, error) {
	memory, room := map[string][]byte{}, int64(MaxMemory)
	return memory, s.eachFile(archive, func(_ Folder, header *tar.Header, content io.Reader) (err error) {
		if header.Size > min(room, MaxMemoryFile) {
			memory[header.Name] = nil // neither changed nor deleted
			return nil
		}
		room -= header.Size
		memory[header.Name], err = io.ReadAll(content)
		return err
	}, agent.Memory)
}

// keepMemory stores what the guest has changed since before, so that parallel
// runs keep each other's notes.
func (s *Store) keepMemory(before, now map[string][]byte) error {
	var failures []error
	wrote := false
	for name, content := range now {
		if old, had := before[name]; content != nil && (!had || !bytes.Equal(old, content)) {
			wrote = true
			failures = append(failures, s.locked(func() error { return s.put(s.kept(name), bytes.NewReader(content), time.Now()) }))
		}
	}
	for name, old := range before {
		if _, has := now[name]; !has {
			if stored, err := os.ReadFile(s.kept(name)); err == nil && bytes.Equal(stored, old) {
				failures = append(failures, os.Remove(s.kept(name)))
			}
		}
	}
	if wrote {
		failures = append(failures, s.locked(func() error { return s.trim(MaxStore, MaxFiles) }))
	}
	return errors.Join(failures...)
}

// keepDatabase replaces the stored files all at once, if the guest wrote any after since.
func (s *Store) keepDatabase(archive io.Reader, sandbox string, since time.Time) error {
	return s.locked(func() error {
		draft, err := renameio.NewPendingFile(filepath.Join(s.Dir, databaseFile), renameio.WithTempDir(s.Dir), renameio.WithPermissions(0o600))
		if err != nil {
			return err
		}
		defer func() { _ = draft.Cleanup() }() // at worst a temporary file stays
		out, written, room := tar.NewWriter(draft), false, int64(MaxFile)
		err = s.eachFile(archive, func(_ Folder, header *tar.Header, content io.Reader) error {
			if room -= header.Size; room < 0 {
				return fmt.Errorf("their database is larger than %d MiB", MaxFile>>20)
			}
			written = written || header.ModTime.After(since)
			return addFile(out, file{name: header.Name, size: header.Size, modified: header.ModTime}, content)
		}, agent.Database)
		if _, rest := io.Copy(io.Discard, io.LimitReader(archive, 1<<20)); err == nil {
			err = rest // the guest's tar may have failed after its last file
		}
		if err != nil || !written {
			return err
		}
		if err := out.Close(); err != nil {
			return err
		}
		if err := draft.CloseAtomicallyReplace(); err != nil {
			return err
		}
		return s.credit(databaseFile, sandbox)
	})
}

func addFile(out *tar.Writer, f file, content io.Reader) error {
	header := &tar.Header{Name: f.name, Typeflag: tar.TypeReg, Mode: 0o600, Size: f.size, ModTime: f.modified, Format: tar.FormatPAX}
	if err := out.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyN(out, content, f.size)
	return err
}
