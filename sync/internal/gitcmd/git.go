// Package gitcmd runs git's plumbing on the host, with hooks, maintenance and the network off.
package gitcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// A Git runs commands in one repository.
type Git struct {
	Dir  string
	args []string
	env  []string
}

// MaxOutput bounds what is read into memory of one command.
const MaxOutput = 256 << 20

func newGit(dir string, args, env []string) Git {
	for _, setting := range []string{
		"core.hooksPath=" + os.DevNull, "core.fsmonitor=", "gc.auto=0", "maintenance.auto=false",
		"core.fsync=committed,derived-metadata,reference,index",
	} {
		args = append(args, "-c", setting)
	}
	return Git{dir, args, append(env, "LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_OPTIONAL_LOCKS=0")}
}

// AsUser works in a work tree of the user's, under the user's own settings.
func AsUser(gitDir, tree string, env ...string) Git {
	own := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_CONFIG_") && !strings.HasPrefix(v, "GIT_COMMITTER_")
	})
	return newGit(tree, []string{"--git-dir=" + gitDir, "--work-tree=" + tree}, append(own, env...))
}

// Isolated works in dir, with no settings but the repository's own. args come before each command.
func Isolated(dir string, args []string, env ...string) Git {
	own := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	own = append(own, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ATTR_NOSYSTEM=1", "HOME="+os.DevNull, "XDG_CONFIG_HOME="+os.DevNull)
	return newGit(dir, args, append(own, env...))
}

// With returns g with one more variable.
func (g Git) With(variable string) Git {
	g.env = append(slices.Clip(g.env), variable)
	return g
}

// ErrNoGit is returned where the host has no git.
var ErrNoGit = errors.New("git is not installed on the host; install it")

// Run runs one command. stdin may be nil.
func (g Git) Run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(g.args, args)...)
	var stderr firstBytes
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.Dir, g.env, stdin, stdout, &stderr
	// Unlike SIGKILL, this lets git remove its lock files.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return ErrNoGit
	case len(stderr) > 0:
		return &gitError{args[0], stderr.complaint(), err}
	}
	return fmt.Errorf("git %s: %w", args[0], err)
}

// Output returns what a command prints, up to MaxOutput.
func (g Git) Output(ctx context.Context, stdin string, args ...string) (string, error) {
	return Capture(MaxOutput, func(w io.Writer) error { return g.Run(ctx, strings.NewReader(stdin), w, args...) })
}

// Ask is Output for a query whose status 1 means "no" or "none".
func (g Git) Ask(ctx context.Context, args ...string) (answer string, yes bool, err error) {
	out, err := g.Output(ctx, "", args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", false, nil
	}
	return strings.TrimSuffix(out, "\n"), err == nil, err
}

// Filters returns the filter that the attributes give each of paths, where it is one of names.
func (g Git) Filters(ctx context.Context, paths, names []string, flags ...string) (map[string]string, error) {
	if len(paths) == 0 || len(names) == 0 {
		return nil, nil
	}
	out, err := g.Output(ctx, strings.Join(paths, "\x00")+"\x00", slices.Concat([]string{"check-attr", "--stdin", "-z"}, flags, []string{"filter"})...)
	filters := map[string]string{}
	for fields := strings.Split(out, "\x00"); len(fields) >= 3; fields = fields[3:] {
		if path, name := fields[0], fields[2]; slices.Contains(names, name) {
			filters[path] = name
		}
	}
	return filters, err
}

// Revisions is the input of --stdin for what include has and exclude lacks.
func Revisions(include, exclude []string) string {
	var b strings.Builder
	for _, id := range include {
		b.WriteString(id + "\n")
	}
	for _, id := range exclude {
		b.WriteString("^" + id + "\n")
	}
	return b.String()
}

// QuoteAlternate spells a folder of objects for a list of alternates.
func QuoteAlternate(dir string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(dir) + `"`
}

// IsObjectID reports whether s is the full name of an object.
func IsObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

type gitError struct {
	command, complaint string
	err                error
}

func (e *gitError) Error() string { return "git " + e.command + ": " + e.complaint }
func (e *gitError) Unwrap() error { return e.err }

type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 4096-len(*b))]...)
	return len(p), nil
}

// complaint picks the line that says what went wrong.
func (b firstBytes) complaint() string {
	for line := range strings.Lines(string(b)) {
		if level, text, _ := strings.Cut(line, ": "); level == "error" || level == "fatal" {
			return OneLine(text)
		}
	}
	return OneLine(string(b))
}

// OneLine makes text that may come from the guest fit for a message.
func OneLine(text string) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	quoted := strconv.Quote(strings.TrimSuffix(text[:min(len(text), 300)], "."))
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(quoted[1 : len(quoted)-1])
}
