package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	formatVersion = 1
	maxFileSize   = 64 * KiB
)

// Options say where the files are and what a project may do.
type Options struct {
	ConfigDir   string // holds UserFile; empty for none
	ProjectRoot string // holds ProjectFile; empty for none
	Home        string // for paths that start with ~/
	// Trusted is the content of the project file that the user approved.
	Trusted []byte
	// ProfileVariables are the variables that hold an agent's credentials or
	// choose its API host. A project file cannot name them, trusted or not.
	ProfileVariables []string
	// Agents are the names of the profiles, for catching a misspelt one. When
	// it is empty, any name passes.
	Agents []string
}

// Load reads both files; neither has to exist. A fault in either is an error
// that starts with the file and line, since a setting that was meant to
// restrict must not be dropped in silence.
func Load(opts Options) (c Config, notices []string, err error) {
	c = Default()
	if opts.ConfigDir != "" {
		name := filepath.Join(opts.ConfigDir, UserFile)
		content, err := readFile(name, func(flag int) (*os.File, error) { return os.OpenFile(name, flag, 0) })
		if err != nil {
			return Config{}, nil, err
		}
		if _, err := (file{opts, name, byUser}).apply(&c, content); err != nil {
			return Config{}, nil, err
		}
	}
	if opts.ProjectRoot == "" {
		return c, nil, nil
	}
	content, err := ReadProject(opts.ProjectRoot)
	if err != nil {
		return Config{}, nil, err
	}
	project := file{opts.withAgentsOf(c), filepath.Join(opts.ProjectRoot, ProjectFile), byStranger}
	if bytes.Equal(content, opts.Trusted) {
		project.author = byTrustedProject
	}
	ignored, err := project.apply(&c, content)
	if err != nil {
		return Config{}, nil, err
	}
	if len(ignored) > 0 {
		notices = append(notices, ignoredNotice(ignored, opts.Trusted != nil))
	}
	return c, notices, nil
}

// CheckProject reports what would be wrong with content as the trusted project
// file. Call it before asking the user to approve that content.
func CheckProject(content []byte, opts Options) error {
	c, _, err := Load(Options{ConfigDir: opts.ConfigDir, Home: opts.Home, Agents: opts.Agents})
	if err != nil {
		return err
	}
	_, err = file{opts.withAgentsOf(c), filepath.Join(opts.ProjectRoot, ProjectFile), byTrustedProject}.apply(&c, content)
	return err
}

// ReadProject returns the exact content of the project file under root, or nil
// when there is none. It follows no symlink out of the project.
func ReadProject(root string) ([]byte, error) {
	return readFile(filepath.Join(root, ProjectFile), func(flag int) (*os.File, error) {
		dir, err := os.OpenRoot(root)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		f, err := dir.OpenFile(ProjectFile, flag, 0)
		if _, linkErr := dir.Readlink(ProjectFile); err != nil && linkErr == nil {
			return nil, errors.New("it is a symlink that leads to no file in the project")
		}
		return f, err
	})
}

func readFile(name string, open func(flag int) (*os.File, error)) ([]byte, error) {
	// Opening a fifo would wait for a writer.
	f, err := open(os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; fix or remove it", name, err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; replace or remove it", name)
	}
	content, err := io.ReadAll(io.LimitReader(f, int64(maxFileSize)+1))
	if err != nil {
		return nil, err
	}
	if Size(len(content)) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %v; shorten or remove it", name, maxFileSize)
	}
	return content, nil
}

func ignoredNotice(ignored []string, approvedBefore bool) string {
	const shown = 8
	if len(ignored) > shown {
		ignored = append(ignored[:shown], strconv.Itoa(len(ignored)-shown)+" more")
	}
	state := "is not trusted"
	if approvedBefore {
		state = "has changed since it was trusted"
	}
	return fmt.Sprintf("%s %s; ignoring %s until you run 'bromure trust'", ProjectFile, state, joinWith(ignored, "and"))
}

// takeVersion checks the version key, ahead of the keys that a newer format may
// have added, and returns the other entries.
func takeVersion(entries []entry) ([]entry, error) {
	i := slices.IndexFunc(entries, func(e entry) bool { return len(e.path) == 1 && e.path[0] == "version" })
	if i < 0 {
		return entries, nil
	}
	version, err := strconv.Atoi(strings.TrimSpace(entries[i].text))
	if err != nil || version < 1 {
		return nil, errorAt(entries[i].line, "version is that of the file's format; write version = %d, or pin an agent under [agents.NAME]", formatVersion)
	}
	if version > formatVersion {
		return nil, errorAt(entries[i].line, "this file has format version %d and this bromure reads up to %d; upgrade bromure", version, formatVersion)
	}
	return slices.Delete(entries, i, i+1), nil
}
