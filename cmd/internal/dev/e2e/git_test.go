package e2e

import (
	"strings"
	"testing"
)

func TestCommitsComeHomeOnABranch(t *testing.T) {
	w := newWorld(t)
	w.Write("a", "a\n")
	w.Commit("Start")
	run := w.Start(guestArgs(`
		git switch -qc side; echo b > b; git add b; git commit -qm Side
		git switch -q main; echo 'x=1' > .envrc; git add .envrc; git commit -qm Guarded
		git merge -q side -m Merge; git rev-parse HEAD; read`)...)
	run.Await("\n")
	w.Write("host", "host\n")
	w.Commit("Host")
	run.Send("\n")
	tip := strings.TrimSpace(run.Finish().OK().Says("3 commits").Stdout)
	w.WriteMode(".git/hooks/reference-transaction", "#!/bin/sh\ntouch '"+w.Path("hook-ran")+"'\n", 0o755)
	before := w.Tree(".", ".git/objects", ".git/refs/heads/agent", ".git/logs")

	w.Bromure("apply", "--branch", "agent").Exits(1).Says(".envrc", "--yes")
	w.WantGit("", "branch", "--list", "agent")
	w.Bromure("apply", "--branch", "main", "--yes").Exits(1)
	made := decode[outcome](w.Bromure("apply", "--branch", "agent", "--yes", "--json").OK()).Branches

	if len(made) != 1 || made[0].Name != "agent" || made[0].Tip != tip {
		t.Errorf("want the branch agent at %s, got %+v", tip, made)
	}
	w.WantTree(before, ".", ".git/objects", ".git/refs/heads/agent", ".git/logs")
	w.WantGit(tip, "rev-parse", "agent")
	w.Git("fsck", "--strict")
}

func TestFastForwardEndsInACleanTree(t *testing.T) {
	w := newWorld(t)
	w.Write("a", "a\n")
	w.Commit("Start")
	start := w.Git("rev-parse", "HEAD")
	c := w.Terminal(guestArgs(`echo more >> a; echo b > b; git add .; git commit -qm 'Do the work'`)...)
	c.Await("c apply")
	c.Type("c")
	c.Await("f fast-forward")
	c.Type("f")
	c.Exits(0)
	w.WantGit("Do the work by Test User", "log", "-1", "--format=%s by %an", "main")
	w.WantGit("", "status", "--porcelain")
	w.WantFile("a", "a\nmore\n")
	if got := w.Sandboxes()[0]; got.State != "decided" {
		t.Errorf("the sandbox is listed as %+v", got)
	}

	w.Bromure("undo").OK()
	w.WantGit(start, "rev-parse", "HEAD")
	w.WantGit("", "status", "--porcelain")
}

func TestLinkedWorktree(t *testing.T) {
	w := newWorld(t)
	w.Write("sub/a", "a\n")
	w.Commit("Start")
	w.Write("marker", "only in the main checkout\n")
	w.Git("worktree", "add", "-q", "../linked")
	main := w.Project
	w.Project = w.Root + "/linked"
	w.Dir = w.Project + "/sub"
	w.Write(".env", "KEY=1\n")
	w.Write("node_modules/x", "x\n")
	before := w.Tree(w.Root, "home")

	w.Guest(`git status --short --branch; ls -A `+main, "--apply").OK().Prints("## linked\n.git\n")
	w.WantChanges(map[string]string{})
	w.WantTree(before, w.Root, "home")

	const relative = "gitdir: ../project/.git/worktrees/linked\n"
	w.Write(".git", relative)
	w.Guest(`echo more >> a; git commit -qam Work; git log --format=%s`).OK().Prints("Work\nStart\n")
	w.WantChanges(map[string]string{"sub/a": "modified"})
	w.Bromure("apply", "--", "a").OK()
	w.Bromure("apply", "--branch", "agent").OK()
	w.WantFile("sub/a", "a\nmore\n")
	w.WantFile(main+"/sub/a", "a\n")
	w.WantFile(".git", relative)
	w.WantGit("Work", "log", "-1", "--format=%s", "agent")
}

func TestSubmodule(t *testing.T) {
	w := newWorld(t)
	w.Write("../library/code", "one\n")
	w.In("../library").Commit("Library")
	w.Commit("Start")
	w.Git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "lib")
	w.Commit("Add the library")

	w.Guest(`git status --porcelain; echo two >> lib/code; git status --porcelain; git -C lib commit -qam Two`).OK().Prints(" M lib\n")
	w.WantChanges(map[string]string{"lib/code": "modified"})
	w.Bromure("apply", "--branch", "agent").OK()
	w.In("lib").WantGit("Two", "log", "-1", "--format=%s", "agent")

	inside := w.In("lib")
	inside.Guest(`echo three >> code; git status --short; git log --format=%s`).OK().Prints(" M code\nLibrary\n")
	inside.WantChanges(map[string]string{"code": "modified"})
	inside.Bromure("apply").OK()
	w.WantFile("lib/code", "one\nthree\n")
}

func TestLFSAndLineEndingsSetOnlyInTheGlobalConfig(t *testing.T) {
	w := newWorld(t)
	w.Git("lfs", "install", "--skip-repo")
	w.Git("config", "--global", "core.autocrlf", "true")
	w.Write(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")
	w.Write("large.bin", "\x00large\n")
	w.Write("dos.txt", "one\r\ntwo\r\nthree\r\n")
	w.Commit("Start")

	// With new times, git has to run both files through its filters.
	w.Guest(`
		touch large.bin dos.txt; git status --short
		sed -i s/two/TWO/ dos.txt; git diff --numstat
		printf more >> large.bin; git commit -qam Work`).OK().Prints("1\t1\tdos.txt\n")

	if row := w.Rows()["dos.txt"]; row.Added != 1 || row.Removed != 1 {
		t.Errorf("one edited line is listed as %+v", row)
	}
	w.Bromure("apply", "--branch", "agent").OK()
	w.WantGit("\x00large\nmore", "cat-file", "--filters", "agent:large.bin")
	w.Bromure("apply").OK()
	w.WantFile("dos.txt", "one\r\nTWO\r\nthree\r\n")
	w.WantFile("large.bin", "\x00large\nmore")
}
