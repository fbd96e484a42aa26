// Package history brings the commits that an agent made in the guest home.
//
// [Collect] asks the guest's git for what is new and checks it in a quarantine
// repository inside the sandbox's folder. Nothing reaches the user's repository
// until [History.Import] or [History.FastForward]. No git process on the host
// ever reads config, hooks or refs that the guest wrote.
package history

import (
	"context"
	"io"
	"time"
)

// A Runner runs git with args (which leave out "git" itself) in the guest, at
// the project's root, and fails if git does. stdin may be nil. It must return
// once a write to stdout fails. What it writes is not trusted.
type Runner func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error

// A Guest is what Collect needs of a running sandbox.
type Guest struct {
	Run Runner
	// Flush makes the guest's disk durable, so that no later collection finds less. It may be nil.
	Flush func() error
}

// A Root is one folder of the frozen mirror that the guest started from.
type Root struct {
	Path string // where it is, on the host and in the guest
	Copy string // the frozen copy, on the host
}

// Limits bound what one collection takes from a repository. Zero fields take
// the defaults.
type Limits struct {
	Bytes   int64 // of packed objects, and again of LFS objects
	Commits int
	Paths   int // changed files and folders, summed over the commits
}

// A Commit is one new commit. Its text comes from the guest, and must be
// escaped for a terminal.
type Commit struct {
	ID      string
	Repo    string // the submodule's path; empty in the project's own repository
	Parents []string
	Author  string // "Name <address>"
	Time    time.Time
	Message string
	Files   []File // against the first parent
	Ref     string // where it was found: a branch's or a tag's name, another ref, "HEAD" or "stash@{N}"
	Stash   bool   // part of a stash, and of no branch
	Pending bool   // not yet imported or fast-forwarded to
}

// A Tag is one that the agent made or moved. Its text comes from the guest.
type Tag struct {
	Name    string
	Repo    string // as in Commit
	ID      string // of the tag's own object, if it is annotated
	Commit  string
	Message string
	Pending bool
}

// A File is a path that a commit changes.
type File struct {
	Path   string // relative to the project, also in a submodule
	Status byte   // 'A', 'M', 'D' or 'T', as in git diff --name-status
	Link   string // the new target, if it is a symlink
	// The modes are git's: 0o100644, 0o100755, 0o120000 for a symlink, 0o160000
	// for a submodule, and 0 for the side where the path does not exist.
	OldMode, Mode uint32
	Object        string // git's ID of the new content; empty when deleted
}

// A Concern is content in a commit that needs confirmation before it lands.
type Concern struct {
	Commit  string // the ID
	Subject string
	Path    string
	Reason  string
}

// A Branch is one that was, or would be, made or moved on the host; or a tag that was made there.
type Branch struct {
	Repo    string // as in Commit
	Name    string // "HEAD" when detached
	Tip     string
	Commits int // how many new commits it holds
	Tag     bool
}
