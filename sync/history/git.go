package history

import (
	"context"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"bromure/sync/internal/gitcmd"
)

// A git runs plumbing commands in one repository on the host.
type git struct{ gitcmd.Git }

// userGit works in the user's repository, under the user's own settings.
func (l location) userGit() git {
	return git{gitcmd.AsUser(l.GitDir, l.Tree)}
}

// frozenGit reads the mirror, which only the host has written.
func (l location) frozenGit() git {
	return git{gitcmd.Isolated(l.FrozenTree, []string{"--git-dir=" + l.FrozenGitDir, "--work-tree=" + l.FrozenTree})}
}

// quarantineGit works on the guest's objects, with no settings but its own.
func quarantineGit(dir string) git {
	args := []string{"--git-dir=" + dir, "-c", "core.attributesFile=" + os.DevNull, "-c", "core.bigFileThreshold=32m", "-c", "core.commitGraph=false"}
	// A few bytes of pack can claim to inflate to any size.
	return git{gitcmd.Isolated(dir, args, "GIT_ALLOC_LIMIT=1g")}
}

func (g git) head(ctx context.Context) (p position, err error) {
	if p.Ref, _, err = g.Ask(ctx, "symbolic-ref", "-q", "HEAD"); err == nil {
		p.ID, _, err = g.Ask(ctx, "rev-parse", "-q", "--verify", "HEAD")
	}
	return p, err
}

// pipe runs both ends of a stream, and returns the error that came first.
func pipe(ctx context.Context, produce func(context.Context, io.Writer) error, consume func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := produce(ctx, w)
		if err != nil {
			cancel(err)
		}
		w.CloseWithError(err)
	}()
	if err := consume(r); err != nil {
		cancel(err)
	}
	r.Close()
	<-done
	return context.Cause(ctx)
}

// An object is a line of cat-file --batch-check.
type object struct {
	kind string
	size int64
}

// parseObjects leaves out the objects that are missing.
func parseObjects(out string) map[string]object {
	objects := map[string]object{}
	for line := range strings.Lines(out) {
		if f := strings.Fields(line); len(f) == 3 {
			size, _ := strconv.ParseInt(f[2], 10, 64) // git prints a number; the guest's sizes are not used
			objects[f[0]] = object{f[1], size}
		}
	}
	return objects
}

func (g git) objects(ctx context.Context, ids []string) (map[string]object, error) {
	out, err := g.Output(ctx, gitcmd.Revisions(ids, nil), "cat-file", "--batch-check", "--buffer")
	return parseObjects(out), err
}

// present returns those of ids that are among objects.
func present(ids []string, objects map[string]object) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return objects[id].kind == "" })
}
