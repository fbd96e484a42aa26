package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func (w *world) wantState(sandbox, want string) {
	w.T.Helper()
	if got := w.Sandbox(sandbox).State; got != want {
		w.T.Errorf("%s is %s, want %s", sandbox, got, want)
	}
}

func TestOnlyNewUntrackedOutputIsIgnored(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "lib/\nout/\ngen/\n*.log\n")
	w.Write("src/utils/a.py", "a = 1\n")
	w.Write("notes.txt", numberedLines(nil))
	w.Commit("Start")
	w.Write("src/utils/a.py", "a = 1\nuncommitted = 2\n")
	w.Write(".git/info/exclude", "*.tmp\n")
	w.Guest(`git mv src/utils src/lib; echo built > src/lib/a.pyc
		mkdir out gen; touch out/{1..600}; mv notes.txt out/; echo more >> out/notes.txt
		echo forced > forced.log; git add -f forced.log; echo output > run.log
		sed -i /gen/d .gitignore; echo source > gen/a; : > .git/info/exclude; echo source > a.tmp
		truncate -s 50M sparse`, "--apply").OK()
	w.WantFile("src/lib/a.py", "a = 1\nuncommitted = 2\n")
	w.WantFile("out/notes.txt", numberedLines(nil)+"more\n")
	w.WantFile("forced.log", "forced\n")
	w.WantFile("gen/a", "source\n")
	w.WantFile("a.tmp", "source\n")
	w.WantAbsent("src/utils", "notes.txt", "src/lib/a.pyc", "out/1", "run.log")
	info, err := os.Stat(w.Path("sparse"))
	if must(t, err); info.Size() != 50<<20 || info.Sys().(*syscall.Stat_t).Blocks > 128 {
		t.Errorf("the sparse file is %+v", info.Sys())
	}
}

func TestAMoveIsKnownThoughItsNameAndContentChange(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "archive/\nbuild/\ntmp/\n*.local.json\n*.log\n*.gz\n")
	w.Commit("Start")
	const notes = 60
	for i := range notes {
		w.Write(fmt.Sprintf("notes/n%d.txt", i), strings.ReplaceAll(numberedLines(nil), "line", fmt.Sprint("note ", i)))
	}
	w.Write("config.json", "{\n  \"debug\": true,\n  \"dsn\": \"postgres://localhost/dev\"\n}\n")
	for _, name := range []string{"grow.txt", "plan.txt", "data.csv", "draft.txt"} {
		w.Write(name, strings.ReplaceAll(numberedLines(nil), "line", name))
	}
	w.Write("shared/file", "in a folder with its own access\n")
	must(t, os.Chmod(w.Path("shared"), 0o770|os.ModeSetgid))
	run := w.Guest(`mkdir archive build tmp; for f in notes/*; do n=archive/$(basename $f .txt).md; mv $f $n; sed -i '1i # Archived' $n; done
		mv config.json config.local.json; sed -i s/dev/test/ config.local.json; mv grow.txt grow.log; seq 900 >> grow.log
		touch build/{1..600}; mv plan.txt build/plan.md; echo more >> build/plan.md; gzip data.csv; mv shared renamed
		rev draft.txt > unknown.log; rm draft.txt
		git clone -q . tmp/clone; git -C tmp/clone commit -q --allow-empty -m Work`, "--apply", "--name", "job")
	wantIn(t, run.Stderr, "draft.txt", "may have moved into ignored output")
	moved, _ := filepath.Glob(w.Path("archive/*.md"))
	for _, name := range []string{"config.local.json", "grow.log", "build/plan.md", "data.csv.gz", "draft.txt"} {
		if _, err := os.Stat(w.Path(name)); err != nil || len(moved) != notes {
			t.Errorf("%d notes arrived; %v", len(moved), err)
		}
	}
	if info, err := os.Stat(w.Path("renamed")); err != nil || info.Mode()&(os.ModeSetgid|os.ModePerm) != 0o770|os.ModeSetgid {
		t.Errorf("the renamed folder is %v (%v)", info, err)
	}
	w.Bromure("apply", "--", "draft.txt").OK()
	w.wantState("job", "pending")
	wantIn(t, w.Bromure("diff", "--stat").OK().Stdout, "tmp/clone/.git")
}

func TestAWorktreeHasTheSameRulesOfWork(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "lib/\n*.log\n*-wal\n.claude/worktrees/\n")
	w.Write("src/utils/a.py", numberedLines(nil))
	w.Write("app.db", strings.Repeat("\x00", 512))
	w.Write("b.txt", "b\n")
	w.Commit("Start")
	w.Guest(`git worktree add -q ../first; mv ../first ../moved; echo moved >> ../moved/b.txt; echo own > own.txt
		git worktree add -q .claude/worktrees/feat; cd .claude/worktrees/feat; mv src/utils src/lib; echo more >> src/lib/a.py
		echo '*.out' >> .gitignore; echo result > r.out; echo output > run.log; head -c 512 /dev/zero >> app.db; echo pages > app.db-wal`, "--apply").OK()
	w.WantFile("src/lib/a.py", numberedLines(nil)+"more\n")
	w.WantFile("r.out", "result\n")
	w.WantFile("app.db-wal", "pages\n")
	w.WantFile("b.txt", "b\nmoved\n")
	w.WantAbsent("run.log", "src/utils/a.py")
	w.Bromure("undo").OK()
	w.WantGit("", "status", "--short", "--ignored")
}

func TestACommitOnARemoteInTheVMIsPending(t *testing.T) {
	w := newWorld(t)
	w.Write("a", "a\n")
	w.Commit("Start")
	w.Guest(`git checkout -qb f; echo q > q; git add q; git commit -qm q; git init -q --bare /tmp/r.git; git remote add spare /tmp/r.git
		git push -q spare f; git checkout -q main; git branch -qD f`, "--name", "job").OK()
	w.Settle()
	packs, _ := filepath.Glob(w.Home + "/.local/state/bromure/sandboxes/*/history/*/objects/pack/*.pack")
	content := []byte(w.Read(packs[0]))
	content[len(content)/2]++
	must(t, os.Remove(packs[0]))
	w.Write(packs[0], string(content))
	w.Bromure("apply", "--branch", "work", "--yes").OK()
	w.WantGit("q", "show", "work:q")
}

func TestADatabaseWithALeftoverJournalStaysSound(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "*-wal\n*-shm\n")
	sql := func(statements, end string) string {
		return `python3 -c 'import os, sqlite3
db = sqlite3.connect("app.db", isolation_level=None)
db.executescript("` + statements + `")
print(*db.execute("pragma integrity_check").fetchone(), *db.execute("select count(*) from t").fetchone(), flush=True)
` + end + `'`
	}
	fill := "insert into t select randomblob(900) from (with recursive n(i) as (select 1 union all select i+1 from n where i<100) select i from n);"
	w.Do(w.Shell(sql("pragma journal_mode=wal; create table t(x);", "db.close()"))).OK()
	w.Commit("Start")
	w.Do(w.Shell(sql(fill, "os._exit(0)"))).OK()
	// The guest has no SQLite, so it is sent what SQLite makes of those files.
	w.Do(w.Shell("mkdir ../copy; cp app.db* ../copy; cd ../copy; " + sql(fill+"vacuum;", "db.close()"))).OK()
	run := w.Start(guestArgs("cat > app.db; rm app.db-wal app.db-shm", "--apply")...)
	run.Send(w.Read(w.Root + "/copy/app.db"))
	run.Finish().OK()
	wantIn(t, w.Do(w.Shell(sql("", "db.close()"))).OK().Stdout, "ok 200")
}

func TestTagsAndWorktreesKeepTheSandboxUntilTheyComeHome(t *testing.T) {
	w := newWorld(t)
	w.Write("a.txt", numberedLines(nil))
	w.Commit("Start")
	w.Guest(`git checkout -q --detach; echo b > b; git add b; git commit -qm Detached; git tag -am Notes v1; git checkout -q main
		git worktree add -q .claude/worktrees/feat; sed -i 's/line 2$/feat/' .claude/worktrees/feat/a.txt
		git worktree add -q --detach ~/aside; echo aside > ~/aside/new.txt`, "--name", "job").OK()
	w.wantPending("job", "map[a.txt:modified new.txt:added]")
	wantIn(t, w.Bromure("diff").OK().Stdout, `worktree "feat"`, "-line 2\n+feat\n", "+aside\n")
	w.Bromure("apply", "--tags", "--yes").OK()
	w.WantGit("tag Detached", "for-each-ref", "--format=%(objecttype) %(*subject)", "refs/tags")
	w.wantState("job", "pending")

	review := w.Terminal("review")
	review.Await("worktree aside")
	review.Type("w")
	review.Await("worktree feat")
	review.Await("c apply 1 change")
	review.Type("c")
	review.Await("worktree aside")
	review.Type("q")
	review.Exits(0)
	w.WantFile("a.txt", numberedLines(map[int]string{2: "feat"}))
	w.Bromure("apply", "--worktree", "aside").OK()
	w.WantFile("new.txt", "aside\n")
	w.WantAbsent(".claude")
	w.wantState("job", "decided")
	w.Bromure("undo").OK()
	w.WantAbsent("new.txt")
}

func TestWorkLandsWhereTheProjectNowIs(t *testing.T) {
	const work = `echo b > b; git add b; git commit -qm Work; echo c > c`
	t.Run("renamed", func(t *testing.T) {
		w := newWorld(t)
		w.Write("a", "a\n")
		w.Commit("Start")
		w.Guest(work).OK()
		w.Settle()
		must(t, os.Rename(w.Project, w.Root+"/renamed"))
		w.Project, w.Dir = w.Root+"/renamed", w.Root+"/renamed"
		w.Bromure("apply", "--branch", "work").OK()
		w.WantGit("b", "show", "work:b")
		w.Write("a", "later\n")
		wantIn(t, w.resumeWith("cat a").OK().Stdout, "later")
		w.Bromure("apply").OK()
		w.WantFile("c", "c\n")
		w.Bromure("undo").OK()
		w.WantAbsent("c")
	})
	t.Run("worktree removed", func(t *testing.T) {
		w := newWorld(t)
		w.Write("a", "a\n")
		w.Commit("Start")
		w.Git("worktree", "add", "-q", "../linked")
		w.In("../linked").Guest(work, "--name", "job").OK()
		w.Settle()
		w.Git("worktree", "remove", "../linked")

		w.Write(w.Root+"/unrelated/x", "x\n")
		w.In(w.Root+"/unrelated").Bromure("apply", "job").Refuses(1, "--here")
		w.Bromure("apply", "--branch", "work").OK()
		w.WantGit("b", "show", "work:b")
		w.Bromure("apply", "--", "c").OK()
		w.WantFile("c", "c\n")
		w.In(w.Root+"/unrelated").Bromure("apply", "job", "--here", "--", "b").OK()
		w.WantFile(w.Root+"/unrelated/b", "b\n")
	})
}

func TestDamageToAnyOneStoredFileLeavesTheWork(t *testing.T) {
	w := newWorld(t)
	w.Write("a", numberedLines(nil))
	w.Commit("Start")
	w.Guest(`echo guest >> a; git commit -qam Work; echo applied > b; echo new > c`, "--name", "job").OK()
	w.Bromure("apply", "--", "b").OK()
	w.Settle()
	want := w.Bromure("diff").OK().Stdout
	for _, pattern := range []string{
		"mirrors/*/gen-*/info", "mirrors/*/gen-*/share/project/a", "sandboxes/*/sandbox", "sandboxes/*/changes/base", "sandboxes/*/changes/result",
		"sandboxes/*/changes/packs/*.pack", "sandboxes/*/history/commits.cbor*", "sandboxes/*/history/quarantine-*/objects/pack/*.pack",
	} {
		paths, _ := filepath.Glob(w.StateDir() + "/" + pattern)
		sound := map[string]string{}
		for _, path := range paths {
			sound[path] = w.Read(path)
			must(t, os.Truncate(path, 0))
		}
		if r := w.Bromure("diff").OK(); r.Stdout != want || !strings.Contains(r.Stderr, "damaged") {
			t.Errorf("with %s emptied: %s", pattern, r)
		}
		for path, content := range sound {
			if w.Exists(path) && w.Read(path) == "" {
				w.Write(path, content)
			}
		}
	}
	w.Bromure("apply", "--branch", "work").OK()
}

func TestTwoRunsCannotTakeOneName(t *testing.T) {
	w := newWorld(t)
	runs := []*job{w.Start(guestArgs("touch a", "--name", "x")...), w.Start(guestArgs("touch b", "--name", "x")...)}
	statuses := []int{runs[0].Finish().Status, runs[1].Finish().Status}
	if slices.Sort(statuses); statuses[0] != 0 || statuses[1] == 0 || len(w.Sandboxes()) != 1 {
		t.Errorf("the runs ended with %v, and left %+v", statuses, w.Sandboxes())
	}
}

func TestAMoveIntoAnIgnoredFolderStaysWorkWhenTheHostMovesTheFileToo(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "lib/\n")
	w.Write("src/a.txt", numberedLines(nil))
	w.Commit("Start")
	w.Guest(`mkdir lib; mv src/a.txt lib; echo guest >> lib/a.txt`, "--name", "job").OK()
	must(t, os.Rename(w.Path("src"), w.Path("elsewhere")))
	w.resumeWith("true", "job").OK()
	w.resumeWith("echo again >> lib/a.txt", "job").OK()
	w.wantState("job", "pending")
	w.Bromure("diff").OK().Shows("+guest\n+again\n")
	w.Bromure("apply").Fails().Says("held back lib/a.txt: conflict")
}
