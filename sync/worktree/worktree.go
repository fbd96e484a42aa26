// Package worktree brings home what is not committed in the git worktrees that an agent made.
//
// Each is kept as changes of its own, against the commit that its HEAD is on, and
// lands in the project as any changes do. Its commits are package history's.
package worktree

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/sync/change"
	"bromure/sync/internal/codec"
	"bromure/sync/statefile"
)

//go:embed archive.bash
var archiveScript string

const (
	aboutFile    = "about"
	problemsFile = "problems"
)

var (
	aboutFormat    = codec.Format{Name: "worktree", Version: 1}
	problemsFormat = codec.Format{Name: "problems", Version: 1}
)

// A Worktree is the stored changes of one worktree at one HEAD. Its text comes from the guest.
type Worktree struct {
	Dir        string
	Path, Head string
}

// Name is what messages call it.
func (w Worktree) Name() string { return path.Base(w.Path) }

// Changes opens its store.
func (w Worktree) Changes() (*change.Store, error) { return change.OpenStore(w.Dir, change.Lower{}) }

// List returns what Collect has stored in dir, and a line for each worktree that it could not read.
func List(dir string) (worktrees []Worktree, problems []string) {
	entries, listErr := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		// Its changes matter more than its name.
		w := Worktree{Dir: filepath.Join(dir, entry.Name()), Path: entry.Name()}
		_ = aboutFormat.Load(filepath.Join(w.Dir, aboutFile), func(d *codec.Decoder) { w.Path, w.Head = d.String(), d.String() })
		worktrees = append(worktrees, w)
	}
	slices.SortStableFunc(worktrees, func(a, b Worktree) int { return strings.Compare(a.Path, b.Path) })
	err := problemsFormat.Load(filepath.Join(dir, problemsFile), func(d *codec.Decoder) { problems = codec.GetList(d, (*codec.Decoder).String) })
	if err == nil && !errors.Is(listErr, fs.ErrNotExist) {
		err = listErr
	}
	if err != nil {
		problems = []string{err.Error() + "; resume the sandbox to look at its worktrees again"}
	}
	return worktrees, problems
}

// Found is a worktree that the guest says it has.
type Found struct {
	GitDir, Path string
	// View is where the Guest's Run finds its files. Unless Problem is empty, it does not.
	View, Problem string
}

// A Guest is what Collect needs of a running sandbox.
type Guest struct {
	// Run runs a command. What it writes is not trusted.
	Run func(ctx context.Context, args []string, stdout io.Writer) error
	// Flush is as in [change.ExportOptions].
	Flush func() error
	// Excludes are ignore rules that the guest's git does not know, and Dependencies those for what is installed.
	Excludes, Dependencies string
}

// Collect stores the changes of each worktree in dir, and leaves none pending
// of one that is gone or has another HEAD by now. One that cannot be read is no
// error: it keeps what was stored before, and is named among List's problems.
func Collect(ctx context.Context, dir string, found []Found, guest Guest) error {
	before, earlierProblems := List(dir)
	if len(found)+len(before)+len(earlierProblems) == 0 {
		return nil
	}
	if err := statefile.MkdirAll(dir); err != nil {
		return err
	}
	var problems []string
	current, unread := map[string]bool{}, map[string]bool{}
	for _, f := range found {
		w, err := receive(ctx, dir, f, guest)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		current[w.Dir] = true
		if err != nil {
			unread[f.Path] = true
			problems = append(problems, fmt.Sprintf("what is not committed in the worktree %.200q cannot come home: %.300v", f.Path, err))
		}
	}
	if err := guest.Flush(); err != nil {
		return err
	}
	err := problemsFormat.Save(filepath.Join(dir, problemsFile), func(e *codec.Encoder) { codec.PutList(e, problems, (*codec.Encoder).String) })
	for _, w := range before {
		if err == nil && !current[w.Dir] && !unread[w.Path] {
			err = w.supersede()
		}
	}
	return err
}

func (w Worktree) supersede() error {
	store, err := w.Changes()
	if err != nil {
		return err
	}
	return store.Supersede()
}

func receive(ctx context.Context, dir string, f Found, guest Guest) (w Worktree, err error) {
	if f.Problem != "" {
		return w, errors.New(f.Problem)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, out := io.Pipe()
	defer stream.Close()
	go func() {
		out.CloseWithError(guest.Run(ctx, []string{"bash", "-c", archiveScript, "bash", f.GitDir, f.View, guest.Dependencies + guest.Excludes, guest.Dependencies}, out))
	}()
	archive := tar.NewReader(stream)
	if w.Head, err = readHead(archive); err != nil {
		return w, err
	}
	key := sha256.Sum256([]byte(f.Path + "\x00" + w.Head))
	w.Dir, w.Path = filepath.Join(dir, fmt.Sprintf("%x", key[:8])), f.Path
	if err := w.describe(); err != nil {
		return w, err
	}
	store, err := w.Changes()
	if err != nil {
		return w, err
	}
	// An archive ends properly even if tar could not read a file, which would then pass for deleted.
	succeeded := func() error {
		if _, err := io.CopyN(io.Discard, stream, 1<<20); !errors.Is(err, io.EOF) {
			return cmp.Or(err, errors.New("the guest sent more than its archive"))
		}
		return nil
	}
	return w, store.ReceiveArchive(archive, succeeded, change.ExportOptions{Flush: guest.Flush})
}

func readHead(archive *tar.Reader) (string, error) {
	const longestID = 64
	if _, err := archive.Next(); err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(archive, longestID))
	head := strings.TrimSpace(string(text))
	if err == nil && (head == "" || strings.Trim(head, "0123456789abcdef") != "") {
		err = errors.New("the guest's git gave an answer that makes no sense")
	}
	return head, err
}

func (w Worktree) describe() error {
	about := filepath.Join(w.Dir, aboutFile)
	if _, err := os.Stat(about); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := statefile.MkdirAll(w.Dir); err != nil {
		return err
	}
	return aboutFormat.Save(about, func(e *codec.Encoder) {
		e.String(w.Path)
		e.String(w.Head)
	})
}
