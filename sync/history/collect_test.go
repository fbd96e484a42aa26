package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bromure/detect/risk"
)

func TestNothingNewCostsAtMostTwoGuestCalls(t *testing.T) {
	for name, setup := range map[string]string{
		"branches and a stash": oneCommit + "; git branch old; git tag -am v1 v1; echo two > a; git stash -q",
		"detached":             oneCommit + "; git checkout -q --detach",
		"unborn":               "git init -q",
		"outside git":          "touch a",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, setup)
			w.guest("echo edit > a")
			equal(t, w.collect().Pending(), false)
			equal(t, w.calls <= 2, true)
		})
	}
}

func TestOldCommitsAreNotTheAgents(t *testing.T) {
	w := newWorld(t, oneCommit+"; save a two; echo x > a; git stash -q; echo y > a; git stash -q")
	w.guest("git stash drop -q; git branch back HEAD~; git checkout -q --detach HEAD~")
	equal(t, w.collect().Pending(), false)
}

func TestCommitsAreDescribed(t *testing.T) {
	w := newWorld(t, oneCommit+"; save gone soon")
	w.guest(`echo two > a; git rm -q gone; ln -s a link; printf x > "$(printf 'new\nline')"; git add -A
		GIT_AUTHOR_DATE='1700000000 +0000' git commit -qm Subject -m Body; git commit -qm empty --allow-empty`)
	h := w.collect()
	equal(t, w.calls, 3)
	equal(t, subjects(h), []string{"Subject", "empty"})
	c := h.Commits()[0]
	equal(t, []string{c.ID, c.Author, c.Message, c.Ref}, []string{w.guest("git rev-parse HEAD~"), "Test User <test@example.com>", "Subject\n\nBody\n", "main"})
	equal(t, c.Time.Unix(), 1700000000)
	var files []string
	for _, f := range c.Files {
		files = append(files, string(f.Status)+" "+f.Path+" "+f.Link)
	}
	equal(t, files, []string{"M a ", "D gone ", "A link a", "A new\nline "})
	var patch strings.Builder
	if err := h.Diff(t.Context(), c, &patch); err != nil {
		t.Fatal(err)
	}
	equal(t, patch.String(), w.guest("git diff HEAD~2 HEAD~")+"\n")
}

func TestFilesAgreeWithGit(t *testing.T) {
	w := newWorld(t, "git init -q; mkdir -p d/e same; touch d/e/f d/g d.x d0 mode type file same/x; git add -A; git commit -qm old")
	w.guest(`rm -r d type file; touch d; ln -s d type; mkdir -p file/sub; touch file/sub/x file.y; chmod +x mode; echo x > d0; git add -A
		git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm new`)
	var got []string
	for _, f := range w.collect().Commits()[0].Files {
		got = append(got, fmt.Sprintf(":%06o %06o %c\t%s", f.OldMode, f.Mode, f.Status, f.Path))
	}
	equal(t, got, strings.Split(w.guest("git diff-tree -r HEAD~ HEAD | cut -d' ' -f1,2,5"), "\n"))
}

func TestMergeShowsWhatItTakesFromTheOtherSide(t *testing.T) {
	w := newWorld(t, oneCommit+"; git checkout -qb old; save .envrc x; git checkout -q main")
	w.guest("git merge -q --no-ff -m merged old")
	h := w.collect()
	equal(t, subjects(h), []string{"merged"})
	equal(t, h.Commits()[0].Files[0].Path, ".envrc")
}

func TestEveryPlaceThatHoldsCommits(t *testing.T) {
	w := newWorld(t, oneCommit+"; echo mine > a; git stash -q")
	w.guest(`git checkout -qb topic/x; save b topic; git checkout -q --detach main; save c detached
		echo 1 > c; git stash -q; echo 2 > untracked; git stash -qu
		git worktree add -q --detach ../extra main; cd ../extra; save d worktree`)
	h := w.collectWith(w.run, Limits{})
	equal(t, w.calls, 4)
	extra := "worktree-" + w.sh("guest/extra", "git rev-parse HEAD")[:8]
	equal(t, w.importAs(h, "x"), []string{"x", "x-topic-x", "x-" + extra, "x-stash-0", "x-stash-1"})
	equal(t, slices.ContainsFunc(h.Commits(), func(c Commit) bool { return c.Pending }), false)
	equal(t, w.host("git stash list | wc -l | tr -d ' '; git checkout -q x; git stash apply -q x-stash-0 > /dev/null; cat untracked c"), "1\n2\ndetached")
}

func TestLaterCollectionReplacesTheEarlier(t *testing.T) {
	w := newWorld(t, oneCommit)
	w.guest("save b first")
	shown := w.collect()
	w.importAs(shown, "x")
	equal(t, w.collect().Pending(), false)
	equal(t, w.calls, 2)

	w.guest("save b second")
	h := w.collect()
	equal(t, []bool{h.Commits()[0].Pending, h.Commits()[1].Pending}, []bool{false, true})
	equal(t, w.sh("sandbox", "ls | grep -c quarantine"), "1")
	_, _, err := shown.Import(t.Context(), "y")
	wantError(t, err, "review them again")
	if err := shown.Diff(t.Context(), shown.Commits()[0], io.Discard); err != nil {
		t.Error(err)
	}
}

func TestRefusedCommitsKeepTheSandboxAndEarlierCommits(t *testing.T) {
	commitTreeWith := func(name string) string {
		return `inner=$(printf '100644 blob %s\tconfig\n' $(git rev-parse HEAD:a) | git mktree)
			git update-ref refs/heads/bad $(git commit-tree -m bad $(printf '040000 tree %s\t` + name + `\n' $inner | git mktree))`
	}
	// replace stands in for one of the guest's git commands.
	replace := func(command string, reply func(io.Writer) error) func(*world) Runner {
		return func(w *world) Runner {
			return func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
				if slices.Contains(args, command) {
					return reply(stdout)
				}
				return w.run(ctx, args, stdin, stdout)
			}
		}
	}
	say := func(text string) func(io.Writer) error {
		return func(w io.Writer) error { _, err := io.WriteString(w, text); return err }
	}
	endless := func(w io.Writer) (err error) {
		for chunk := make([]byte, 1<<16); err == nil; {
			_, err = w.Write(chunk)
		}
		return errors.New("stream closed")
	}
	for name, test := range map[string]struct {
		script string
		runner func(*world) Runner
		limits Limits
		want   string
	}{
		".git":          {script: commitTreeWith(".git"), want: "hasDotgit"},
		".GIT":          {script: commitTreeWith(".GIT"), want: "hasDotgit"},
		"parent folder": {script: commitTreeWith(".."), want: "hasDotdot"},
		"tree bomb": {limits: Limits{Paths: 500}, want: "too many paths", script: `t=$(git rev-parse HEAD^{tree})
			for depth in 1 2 3 4 5 6 7 8 9 10; do t=$(for n in 0 1 2 3 4 5 6 7 8 9; do printf '040000 tree %s\t%s\n' $t $n; done | git mktree); done
			git update-ref refs/heads/bad $(git commit-tree -m bad $t)`},
		"too many":         {script: "save b 2; save b 3", limits: Limits{Commits: 2}, want: "more than 2"},
		"too large":        {script: "save b 2", limits: Limits{Bytes: 100}, want: "limit of 100 bytes"},
		"removed":          {script: "rm -rf .git", want: "git failed in the guest"},
		"garbage pack":     {script: "save b 2", runner: replace("pack-objects", say("PACK\x1b[2J garbage")), want: "fail git's checks"},
		"endless pack":     {script: "save b 2", runner: replace("pack-objects", endless), limits: Limits{Bytes: 1 << 20}, want: "limit of 1 MiB"},
		"endless listing":  {runner: replace("log", endless), want: "limit of 16 MiB"},
		"option for an ID": {runner: replace("log", say("--output=x HEAD\n")), want: "makes no sense"},
		"missing blob": {script: "save b 2", want: "incomplete", runner: func(w *world) Runner {
			w.guest("git rev-parse HEAD HEAD~ HEAD^{tree} HEAD~^{tree} | git pack-objects -q --stdout > ../pack")
			pack, _ := os.ReadFile(filepath.Join(w.base, "guest", "pack"))
			return replace("pack-objects", say(string(pack)))(w)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, oneCommit)
			before := w.host(wholeRepository)
			w.guest("save b good")
			w.collect()
			w.guest(test.script)
			run := Runner(w.run)
			if test.runner != nil {
				run = test.runner(w)
			}
			h := w.collectWith(run, test.limits)
			wantError(t, errors.New(strings.Join(h.Problems(), "\n")), test.want)
			equal(t, subjects(h), []string{"b good"})
			equal(t, w.host(wholeRepository), before)
			equal(t, w.sh("sandbox", "ls | grep -c quarantine"), "1")
			w.importAs(h, "x")
			equal(t, h.Pending(), true)
		})
	}
}

func TestProblemClearsWhenTheGuestAnswersAgain(t *testing.T) {
	w := newWorld(t, oneCommit)
	broken := func(context.Context, []string, io.Reader, io.Writer) error { return errors.New("gone") }
	equal(t, w.collectWith(broken, Limits{}).Pending(), true)
	equal(t, w.collect().Pending(), false)
}

func TestConcernsCoverEveryCommit(t *testing.T) {
	w := newWorld(t, oneCommit+"; git config core.hooksPath tools")
	w.guest(`save .envrc x; git rm -q .envrc; git commit -qm removed
		mkdir tools; echo x > tools/pre-push; ln -s ../.. up; echo x > left; echo x > fine; git add -A; git commit -qm more`)
	var got []string
	for _, c := range w.collect().Concerns(risk.NewClassifier(w.root()), func(path string) bool { return path == "left" }) {
		got = append(got, c.Subject+": "+c.Path)
	}
	equal(t, got, []string{".envrc x: .envrc", "removed: .envrc", "more: left", "more: tools/pre-push", "more: up"})
}

func TestStoredFormat(t *testing.T) {
	h, err := Open("testdata/version1")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, subjects(h), []string{"forwarded", "imported", "pending"})
	commits := h.Commits()
	equal(t, []bool{commits[0].Pending, commits[1].Pending, commits[2].Pending}, []bool{false, false, true})
	equal(t, commits[0].Files[0].Path, "caf\xe9")
	equal(t, h.state.Forwards[0].Moves[0].Index[0].Path, "caf\xe9")

	if h, err = Open("testdata/version2"); err != nil {
		t.Fatal(err)
	}
	equal(t, subjects(h), []string{"b tagged"})
	equal(t, []string{h.Tags()[0].Name, h.Tags()[0].Message}, []string{"v1", "notes\n"})

	for content, want := range map[string]string{"\xa1\x67Version\x03": "newer bromure", "\xa1\x67Vers": "damaged", "": "damaged"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, stateFile), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		h, err := Open(dir)
		if err == nil {
			err = errors.New(strings.Join(h.Problems(), ""))
		}
		wantError(t, err, want)
	}
}
