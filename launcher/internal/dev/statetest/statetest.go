// Package statetest makes stored sandboxes for tests, without a VM.
package statetest

import (
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"bromure/detect/host"
	"bromure/detect/project"
	"bromure/launcher/internal/state"
	"bromure/sync/apply"
	"bromure/sync/change"
	"bromure/sync/mirror"
)

// A User has folders of their own, and one project.
type User struct {
	T       *testing.T
	Dirs    host.Dirs
	Project project.Project
}

// Must stops the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewUser makes a project that holds the file README.
func NewUser(t *testing.T) *User {
	home, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	u := &User{T: t, Dirs: host.Dirs{Home: home, Config: home + "/config", Cache: home + "/cache", State: home + "/state"}}
	u.Write(home+"/project/README", "hello\n")
	u.Project, err = project.Find(home+"/project", home)
	Must(t, err)
	return u
}

// Write makes a file and its folders.
func (u *User) Write(path, content string) {
	u.T.Helper()
	Must(u.T, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(u.T, os.WriteFile(path, []byte(content), 0o644))
}

// Sandbox stores one that has just ended, having written files at the project's top.
func (u *User) Sandbox(name string, files map[string]string) *state.Sandbox {
	t := u.T
	t.Helper()
	s, lock, err := state.Create(u.Dirs.State)
	Must(t, err)
	defer lock.Close()
	s.Name, s.Project, s.Command, s.Ended, s.Exported, s.Status = name, u.Project, []string{"true"}, time.Now(), true, new(0)
	m, err := mirror.Refresh(t.Context(), state.MirrorsDir(u.Dirs.State), u.Project, s.ID, mirror.Options{})
	Must(t, err)
	Must(t, s.SetMirror(m))
	Must(t, s.Save())
	store, err := s.Changes()
	Must(t, err)
	ours, theirs := net.Pipe()
	defer ours.Close()
	items := func(yield func(change.Item, error) bool) {
		for _, path := range slices.Sorted(maps.Keys(files)) {
			if !yield(change.Item{Path: path, Type: change.File, Mode: 0o644, Size: int64(len(files[path]))}, nil) {
				return
			}
		}
	}
	go func() {
		open := func(path string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(files[path])), nil }
		_ = change.Send(theirs, change.Source{Items: items, Open: open}) // Receive reports a failure
	}()
	Must(t, store.Receive(t.Context(), ours, change.ExportOptions{}))
	return s
}

// Applying says how to apply a sandbox to the project.
func (u *User) Applying(s *state.Sandbox) apply.Options {
	u.T.Helper()
	store, err := s.Changes()
	Must(u.T, err)
	return apply.Options{Store: store, Project: u.Project.Root, StateDir: state.ApplyDir(u.Dirs.State)}
}

// Apply lands all of a sandbox's changes.
func (u *User) Apply(s *state.Sandbox) {
	u.T.Helper()
	session, err := apply.Open(u.T.Context(), u.Applying(s))
	Must(u.T, err)
	defer session.Close()
	_, err = session.Apply(u.T.Context())
	Must(u.T, err)
}
