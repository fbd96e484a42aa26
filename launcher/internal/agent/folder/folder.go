// Package folder lists a folder of skills, hooks or plugins the way an agent
// reads it, through symlinks. Much of such a folder was written by strangers, so
// a link cannot lead to just any of the user's files.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// The most that one listing holds.
const (
	MaxFiles = 50_000
	MaxBytes = 1 << 30
)

// ErrTooLarge means that a folder is past MaxFiles or MaxBytes.
var ErrTooLarge = fmt.Errorf("it holds more than %d files or %d GiB", MaxFiles, MaxBytes>>30)

// A File is a regular file, or a link that was not followed.
type File struct {
	// Path is relative to what was listed, and "." if that is itself a file.
	Path string
	// Source is where the content is on the host, with no symlink in it.
	Source string
	// Link is the text of a link that was not followed. Then Source is empty.
	// Under Options.Within it has every link on the way, and Target is where they lead.
	Link, Target string
	Executable   bool
	Size         int64
	Modified     time.Time
}

// Options say which links are followed. Those that stay inside always are.
type Options struct {
	// Within, unless empty, is the project that no link may leave, not even the
	// listed path itself. It holds no symlink. Links are read as a guest would
	// read them, which has nothing else of the host's.
	Within string
	// Copy, unless empty, is a copy of Within that is read in its place.
	Copy string
	// Entries also follows the folder's own entries, wherever they lead.
	Entries bool
	// Dotfiles also follows the links of a dotfiles manager: those to the same
	// place in a copy of the folder.
	Dotfiles bool
}

type lister struct {
	Options
	base  string // the listed folder's name
	files []File
	seen  int
	bytes int64
}

// List returns the files at or below top, each folder's in order of name, less
// git's own. A missing top has none.
func List(top string, options Options) ([]File, error) {
	l := &lister{Options: options, base: filepath.Base(top)}
	source, err := top, error(nil)
	if l.Within == "" || !Holds(l.Within, top) {
		source, err = filepath.EvalSymlinks(top)
	}
	if missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if l.Within != "" {
		end, err := l.trace(source)
		if err != nil || !end.found && end.links == "" && Holds(l.Within, end.path) {
			return nil, err
		}
		// What the host lacks, the guest may have.
		if !end.found {
			return []File{{Path: ".", Link: cmp.Or(end.links, end.path), Target: end.path}}, nil
		}
		source = end.path
	}
	err = l.visit(".", source, []string{source}, nil)
	return l.files, err
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// visit lists source. roots are the folders that links may lead into, and above
// are those being listed, to which a link would make a loop.
func (l *lister) visit(name, source string, roots, above []string) error {
	info, err := os.Lstat(l.onHost(source))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	l.seen++
	if l.seen > 2*MaxFiles || len(l.files) >= MaxFiles {
		return ErrTooLarge
	}
	switch {
	case info.Mode().IsRegular():
		if path.Base(name) == info.Name() && isLitter(l.onHost(source)) { // not by a link of another name
			return nil
		}
		l.bytes += info.Size()
		if l.bytes > MaxBytes {
			return ErrTooLarge
		}
		l.files = append(l.files, File{Path: name, Source: l.onHost(source), Executable: info.Mode()&0o100 != 0, Size: info.Size(), Modified: info.ModTime()})
	case info.Mode()&fs.ModeSymlink != 0:
		return l.follow(name, source, roots, above)
	case info.IsDir():
		entries, err := os.ReadDir(l.onHost(source))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.Name() == ".git" {
				continue
			}
			if err := l.visit(path.Join(name, entry.Name()), filepath.Join(source, entry.Name()), roots, append(above, source)); err != nil {
				return err
			}
		}
	}
	return nil
}

// isLitter reports whether the host made a file in passing: Finder's notes, or
// bytecode that Python uses only while its source keeps its time. Bytecode that
// goes by a hash would run after any checkout, whatever its source says.
func isLitter(name string) bool {
	if filepath.Base(name) == ".DS_Store" {
		return true
	}
	if filepath.Ext(name) != ".pyc" || filepath.Base(filepath.Dir(name)) != "__pycache__" {
		return false
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	var header [8]byte // see PEP 552
	_, err = io.ReadFull(file, header[:])
	return err == nil && string(header[2:]) == "\r\n\x00\x00\x00\x00"
}

// Holds reports whether name is dir or lies below it. Both are clean.
func Holds(dir, name string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// Read returns the content of a regular file of at most limit bytes.
func Read(name string, limit int64) ([]byte, error) {
	// Opening a named pipe would wait for a writer.
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", name, limit>>20)
	}
	content := make([]byte, info.Size())
	n, err := io.ReadFull(file, content)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return content[:n], err
}
