package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"bromure/sync/apply"
	"bromure/sync/internal/treetest"
)

// A world has a project, and a copy of it that stands in for the guest, with the worktree "feat".
type world struct {
	*testing.T
	dir string
}

func newWorld(t *testing.T) world {
	w := world{t, t.TempDir()}
	w.sh(".", `mkdir project; cd project; git init -q; mkdir d gone; seq 9 > a; echo x > d/x; echo y > gone/y; echo s > swap
		printf 'one\r\ntwo\r\n' > dos.txt; echo '*.txt text eol=crlf' > .gitattributes; echo '*.log' > .gitignore
		git add -A; git commit -qm first; cp -a . ../guest; git -C ../guest worktree add -q ../feat`)
	return w
}

func (w world) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C",
		"GIT_AUTHOR_NAME=Test", "GIT_COMMITTER_NAME=Test", "EMAIL=test@example.com",
	}
	return cmd
}

func (w world) sh(dir, script string) string {
	w.Helper()
	cmd := w.command(w.Context(), "sh", "-ec", script)
	cmd.Dir = w.dir + "/" + dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (w world) collect(found ...Found) (pending, problems []string) {
	w.Helper()
	treetest.Must(w, Collect(w.Context(), w.dir+"/stored", found, Guest{
		Run: func(ctx context.Context, args []string, stdout io.Writer) error {
			cmd := w.command(ctx, args...)
			cmd.Stdout = stdout
			return cmd.Run()
		},
		Flush: func() error { return nil }, Excludes: "node_modules/\n",
	}))
	worktrees, problems := List(w.dir + "/stored")
	for _, worktree := range worktrees {
		session := w.open(worktree)
		for _, row := range session.Rows() {
			pending = append(pending, fmt.Sprint(worktree.Name(), ": ", row.Kind(), " ", row.Path))
		}
		session.Close()
	}
	return pending, problems
}

func (w world) feat() Found {
	return Found{GitDir: w.dir + "/guest/.git/worktrees/feat", Path: "/elsewhere/feat", View: w.dir + "/feat"}
}

func (w world) options(worktree Worktree) apply.Options {
	store, err := worktree.Changes()
	treetest.Must(w, err)
	return apply.Options{Store: store, Project: w.dir + "/project", StateDir: w.dir + "/state"}
}

func (w world) open(worktree Worktree) *apply.Session {
	session, err := apply.Open(w.Context(), w.options(worktree))
	treetest.Must(w, err)
	return session
}

func TestUncommittedEditsLandInTheProject(t *testing.T) {
	w := newWorld(t)
	w.sh("feat", `echo guest >> a; printf 'three\r\n' >> dos.txt; rm -r gone swap; mkdir swap node_modules; echo in > swap/in; echo n > 'd/new
line'; ln -s a link; echo out > run.log; echo kept > forced.log; git add -f forced.log; touch node_modules/m`)
	w.sh("project", "sed -i.old 1s/1/host/ a; rm a.old")
	pending, problems := w.collect(w.feat())
	treetest.Equal(t, "problems", problems, nil)
	treetest.Equal(t, "pending", pending, []string{
		"feat: modified a", "feat: added d/new\nline", "feat: modified dos.txt", "feat: added forced.log", "feat: deleted gone/y",
		"feat: added link", "feat: type swap", "feat: added swap/in",
	})

	worktrees, _ := List(w.dir + "/stored")
	session := w.open(worktrees[0])
	result, err := session.ApplyPaths(t.Context(), nil)
	treetest.Must(t, errors.Join(err, session.Close()))
	treetest.Equal(t, "held back", result.HeldBack, nil)
	treetest.Equal(t, "the difference", w.sh(".", "diff -r --no-dereference -x .git -x run.log -x node_modules feat project | sed 1d"), "1c1\n< 1\n---\n> host\n")

	// Once the agent has committed them, nothing offers to revert them.
	w.sh("feat", "git add a d dos.txt gone link swap; git commit -qm second")
	pending, _ = w.collect(w.feat())
	treetest.Equal(t, "pending after a commit", pending, nil)
	_, err = apply.Undo(t.Context(), w.options(worktrees[0]), apply.UndoRequest{})
	treetest.Must(t, err)
	treetest.Equal(t, "the project after an undo", w.sh("project", "git status --short"), " M a\n")
}

func TestAWorktreeThatCannotBeReadKeepsWhatWasStored(t *testing.T) {
	w := newWorld(t)
	w.sh("feat", "echo guest >> a")
	w.collect(w.feat())
	broken := w.feat()
	broken.View += "-missing"
	pending, problems := w.collect(broken)
	treetest.Equal(t, "pending", pending, []string{"feat: modified a"})
	if len(problems) != 1 || !strings.Contains(problems[0], "cannot come home") {
		t.Errorf("the problems are %q", problems)
	}

	pending, problems = w.collect()
	treetest.Equal(t, "once it is removed", append(pending, problems...), nil)
}

func TestAFolderOfWorktreesThatCannotBeListedIsAProblem(t *testing.T) {
	notAFolder := t.TempDir() + "/worktrees"
	treetest.Must(t, os.WriteFile(notAFolder, nil, 0o600))
	if _, problems := List(notAFolder); len(problems) != 1 {
		t.Errorf("the problems are %q", problems)
	}
}
