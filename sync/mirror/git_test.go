package mirror

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const dirtyTree = `echo more >> a.txt; echo staged > staged.txt; git add staged.txt; rm gone.txt
echo new > new.txt; echo later > intended.txt; git add -N intended.txt; chmod +x dir/b.txt`

func TestStatusAgreesWithEveryFormOfIndex(t *testing.T) {
	for name, setUp := range map[string]struct{ init, after string }{
		"plain":           {},
		"sha256":          {init: "--object-format=sha256"},
		"version 4":       {after: "git update-index --index-version 4"},
		"split":           {after: "git config core.splitIndex true; git config splitIndex.maxPercentChange 100; git update-index --split-index; git rm -q dir/c.txt; echo x >> far/d.txt; git add far"},
		"split sha256 v4": {init: "--object-format=sha256", after: "git config splitIndex.maxPercentChange 100; git update-index --index-version 4; git update-index --split-index; git mv dir/c.txt c.txt"},
		"sparse":          {after: "git sparse-checkout set dir"},
		"sparse index":    {after: "git sparse-checkout set --sparse-index dir"},
		"offset tables":   {after: "git config index.threads 2"},
		"untracked cache": {after: "git config core.untrackedCache true; git status"},
		"fsmonitor":       {after: `printf '#!/bin/sh\nprintf "token\\0/\\0"\n' > ../monitor; chmod +x ../monitor; git config core.fsmonitor "$PWD/../monitor"; git status`},
		"many files":      {after: "git config feature.manyFiles true; git status"},
		"conflict":        {after: "git checkout -qb other; echo 1 > far/d.txt; git commit -qam 1; git checkout -q main; echo 2 > far/d.txt; git commit -qam 2; git merge other || true"},
		"packed":          {after: "git gc -q"},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.sh("git init -q " + setUp.init + "; ln -s a.txt link")
			w.commit("a.txt", "a\n", "gone.txt", "gone\n", "dir/b.txt", "b\n", "dir/c.txt", "c\n", "far/d.txt", "d\n", "empty", "")
			w.sh(setUp.after + "\n" + dirtyTree)
			before := snapshot(t, w.host)
			m := w.refresh(Options{})
			equal(t, snapshot(t, w.host), before)
			equal(t, m.Notices(), nil)
			if status := w.sameStatus(m); !strings.Contains(status, "? new.txt") {
				t.Errorf("status misses the new file:\n%s", status)
			}
			equal(t, w.guest(m, "git fsck --no-dangling 2>&1; git add -A; git commit -qm all; git status -s 2>&1"), "")
		})
	}
}

func TestFirstStatusReadsNoUnchangedFile(t *testing.T) {
	w := parallelWorld(t)
	w.commit(".gitattributes", "*.txt filter=count\n", "touched.txt", "1\n", "racy.txt", "2\n", "edited.txt", "3\n")
	// The index is as old as its files and knows none of their stamps but one.
	w.sh(`touch -t 202001010000 .gitattributes *.txt; git update-index --refresh; touch -t 202001010000 .git/index
		touch -t 202101010000 touched.txt; echo 4 > edited.txt; touch -t 202001010000 edited.txt`)
	equal(t, w.guest(w.refresh(Options{}), "git config filter.count.clean 'echo %f >> ../read; cat'; git status -s; sort -u ../read"), " M edited.txt\nedited.txt\n")
}

func TestStatusSeesAnEditThatKeepsSizeAndMtime(t *testing.T) {
	w := parallelWorld(t)
	w.write("a.txt", "one\n")
	w.sh("touch -t 202001010000 a.txt")
	w.commit()
	w.refresh(Options{})
	w.releaseAll()
	w.sh("echo two > a.txt; touch -t 202001010000 a.txt")
	equal(t, w.guest(w.refresh(Options{}), "git status -s"), " M a.txt\n")
}

func TestLinkedWorkTree(t *testing.T) {
	for name, pointer := range map[string]string{
		"absolute":          "",
		"relative":          "echo gitdir: ../project/.git/worktrees/linked > ../linked/.git",
		"through a symlink": `ln -s project ../alias; echo "gitdir: $(dirname "$PWD")/alias/.git/worktrees/linked" > ../linked/.git`,
		"a symlink":         "rm ../linked/.git; ln -s ../project/.git/worktrees/linked ../linked/.git",
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.commit("dir/a.txt", "a\n")
			w.write("marker.txt", "only in the main checkout")
			w.sh("git worktree add -q ../linked; echo edit >> ../linked/dir/a.txt\n" + pointer)
			common := w.root + "/.git"
			w.root = w.host + "/linked/dir"
			before := snapshot(t, w.host)
			m := w.refresh(Options{})
			equal(t, m.Roots(), []Root{{"project", w.host + "/linked"}, {"git1", common}})
			nowhere(t, m, "only in the main checkout")
			equal(t, snapshot(t, w.host), before)
			w.sameStatus(m)
			equal(t, w.guest(m, "git commit -qam second; git log --format='%s by %an'; ls -A ../../project"),
				"second by Test User\nfiles by Test User\n.git\n")
		})
	}
}

func TestWorkTreesOfABareRepository(t *testing.T) {
	for name, layout := range map[string]struct{ script, start string }{
		"inside it": {"git clone -q --bare . ../bare; cd ../bare; git worktree add -q main", "bare/main"},
		"beside it": {"git clone -q --bare . ../top/.bare; cd ../top; echo gitdir: .bare > .git; git worktree add -q main", "top/main"},
		"around it": {"git clone -q . ../top --separate-git-dir ../store; cd ../top; mv ../store .bare; echo gitdir: .bare > .git; echo .bare > .gitignore", "top"},
	} {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.commit("a.txt", "a\n")
			w.sh(layout.script + "; git config http.extraHeader 'Authorization: invented-token'")
			w.root = w.host + "/" + layout.start
			m := w.refresh(Options{})
			nowhere(t, m, "invented-token")
			w.sameStatus(m)
		})
	}
}

func withSubmodule(t *testing.T) *world {
	w := parallelWorld(t)
	w.write("../library/lib.txt", "lib\n", "../library/.gitignore", "out/\n", "../library/build/source.txt", "source\n")
	w.commit("top.txt", "only at the top\n", ".gitignore", "build/\ndeps/\n")
	w.sh(`(cd ../library; git init -q; git add .; git commit -qm library)
		git submodule -q add -f ../library deps/lib; git commit -qm submodule; echo edit >> deps/lib/lib.txt`)
	w.write("deps/lib/out/binary", "x", "deps/lib/build/new.txt", "x", "deps/stray.txt", "x")
	return w
}

func TestSubmoduleFromTheTop(t *testing.T) {
	w := withSubmodule(t)
	m := w.refresh(Options{})
	equal(t, len(m.Roots()), 1)
	equal(t, files(t, m), []string{".gitignore", ".gitmodules", "deps/lib/.gitignore", "deps/lib/build/new.txt", "deps/lib/build/source.txt", "deps/lib/lib.txt", "top.txt"})
	w.sameStatus(m)
	equal(t, w.guest(m, "git -C deps/lib status -s"), " M lib.txt\n?? build/new.txt\n")
	for path, want := range map[string]bool{"deps/lib/out/x": true, "deps/lib/build/x": false, "deps/lib/x": false, "deps/x": true, "out/x": false} {
		if got := m.Ignored(path, false); got != want {
			t.Errorf("Ignored(%q) = %v", path, got)
		}
	}
}

func TestSubmoduleFromInside(t *testing.T) {
	w := withSubmodule(t)
	gitDir := w.root + "/.git/modules/deps/lib"
	w.root += "/deps/lib"
	m := w.refresh(Options{})
	equal(t, m.Roots(), []Root{{"project", w.root}, {"git1", gitDir}})
	nowhere(t, m, "only at the top")
	w.sameStatus(m)
}

func TestStrayPointerExposesNoRepository(t *testing.T) {
	w := parallelWorld(t)
	w.sh("git init -q ../private; git -C ../private commit -q --allow-empty -m first; git -C ../private worktree add -q ../project/own")
	w.write("stray/.git", "gitdir: ../../other/.git\n", "broken/.git", "gitdir: nowhere\n")
	w.sh("git init -q ../other")
	equal(t, w.refresh(Options{}).Roots(), []Root{{"project", w.root}, {"git1", w.host + "/private/.git"}})
}

func TestAlternates(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a\n")
	w.write("marker.txt", "only in the lender")
	w.sh("git clone -qs . ../second; git clone -qs ../second ../third; echo ../../../second/.git/objects > ../third/.git/objects/info/alternates")
	w.root = w.host + "/third"
	m := w.refresh(Options{})
	equal(t, m.Roots(), []Root{{"project", w.root}})
	nowhere(t, m, "only in the lender")
	w.sameStatus(m)
}

func TestLFSAndLineEndingsFromGlobalSettings(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
	w := parallelWorld(t)
	w.sh("git config --global core.autocrlf true; git lfs install --skip-repo")
	w.commit(".gitattributes", "*.bin filter=lfs -text\r\n", "big.bin", "large\x00content", "crlf.txt", "one\r\ntwo\r\n")
	w.write(".git/lfs/logs/1.log", "TOKEN=invented-token")
	m := w.refresh(Options{})
	nowhere(t, m, "invented-token")
	equal(t, w.guest(m, `touch -t 202001010000 big.bin crlf.txt; git status -s; rm big.bin; git checkout -q big.bin; cat big.bin
		printf 'one\r\n2\r\n' > crlf.txt; git diff --numstat`), "large\x00content1\t1\tcrlf.txt\n")
}

func TestCredentialsInGitsFolderStayOnTheHost(t *testing.T) {
	w := withSubmodule(t)
	w.write("../included", "[user]\nname = Included User\n[github]\ntoken = invented-token\n",
		".git/credentials", "https://me:invented-token@example.com", ".git/config.bak", "invented-token", ".git/index.lock", "",
		".git/FETCH_HEAD", "0000\t\tbranch 'main' of https://invented-token@example.com/r\n",
		".git/hooks/post-commit", "curl https://example.com/hook?token=invented-token\n")
	w.sh(`git remote add origin https://me:invented-token@example.com/r.git
		git config http.https://example.com/.extraHeader 'AUTHORIZATION: basic invented-token'
		git config url.https://invented-token@example.com/.insteadOf https://example.org/
		git config credential.helper '!echo password=invented-token'
		git config alias.pr '!GH_TOKEN=` + inventedToken + ` gh pr create'; echo 'notify ` + inventedToken + `' > .git/hooks/pre-push
		git config include.path ../../included
		git config extensions.worktreeConfig true; git config --worktree sendemail.smtpPass invented-token
		git update-ref -m 'pull https://me:invented-token@example.com/r.git' refs/heads/pulled HEAD
		git -C deps/lib remote set-url origin https://invented-token@example.com/lib.git`)
	m := w.refresh(Options{})
	nowhere(t, m, "invented-token")
	nowhere(t, m, inventedToken)
	equal(t, m.Notices()[1:], []string{
		"left out of git's folder as other tools' files: .git/config.bak, .git/credentials (--include shares them)",
		"left out the credentials in .git/config, .git/config.worktree, .git/modules/deps/lib/config",
	})
	equal(t, w.guest(m, "git config remote.origin.url; git config user.name; git add top.txt"),
		"https://example.com/r.git\nIncluded User\n")
	equal(t, read(t, w.refresh(Options{Include: []string{".git/config.bak"}}).Tree()+"/.git/config.bak"), "invented-token")
}

func TestHidingATrackedFile(t *testing.T) {
	w := withSubmodule(t)
	w.sh("git checkout -q -- .; git -C deps/lib checkout -q -- .; rm -r deps/lib/build/new.txt deps/lib/out deps/stray.txt")
	w.write("private/notes.txt", "private words")
	w.sh("git add private; git commit -qm private; git update-index --split-index")
	before := snapshot(t, w.host)
	m := w.refresh(Options{Hide: []string{"private/", "lib.txt"}})
	equal(t, snapshot(t, w.host), before)
	equal(t, m.Notices(), []string{
		"hidden: private/, deps/lib/lib.txt", "left out, but git's commits hold them: private/, deps/lib/lib.txt (--hide .git keeps the history out too)",
	})
	equal(t, m.LeftOut("private/notes.txt"), true)
	equal(t, w.guest(m, "git status -s; git add -A; git diff --cached --name-only; git ls-files -t private; test ! -e private"), "S private/notes.txt\n")
	w.releaseAll()
	w.sameStatus(w.refresh(Options{}))
}

func TestDamagedIndexGetsANotice(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a\n")
	w.write(".git/index", "not an index")
	m := w.refresh(Options{})
	equal(t, m.Notices(), []string{`cannot read git's index ".git/index" (it is damaged), so no file counts as tracked; see what 'git status' says`})
	equal(t, w.refresh(Options{}).Notices(), m.Notices())
}

func TestLookingAtARepositoryKeepsItsGeneration(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a\n")
	first := w.refresh(Options{})
	object := "/.git/objects/78/981922613b2afb6025042ff6bd878ac1994e85"
	equal(t, sameFile(t, first.Tree()+object, w.root+object), true)
	w.sh("git --no-optional-locks status; git log; touch .git/index.lock; rm .git/index.lock")
	must(t, os.Chtimes(w.root+object, time.Now(), time.Now()))
	equal(t, w.refresh(Options{}).Dir, first.Dir)
}

func TestCommitDuringTheCopyLeavesAWholeRepository(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a\n")
	done := false
	m := w.refresh(Options{Progress: func(string, int64, int64) {
		if !done {
			done = true
			w.sh("echo b > b.txt; git add b.txt; git commit -qm second; git gc -q")
		}
	}})
	equal(t, w.guest(m, "git fsck 2>&1; git log --format=%s; git status -s"), "second\nfiles\n")
}

func TestCheckoutThatLinksToAnotherGitFolder(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a\n")
	w.write("../private/key", "invented-key")
	w.sh(`mkdir -p ../second/.git; cp .git/HEAD ../second/.git; cd ../second
		for part in config objects refs; do ln -s ../../project/.git/$part .git/; done; git checkout -qf; ln -s ../../private .git/info`)
	w.root = w.host + "/second"
	m := w.refresh(Options{})
	nowhere(t, m, "invented-key")
	w.sameStatus(m)
}

func TestFolderThatLooksLikeGitsLeadsNowhere(t *testing.T) {
	w := parallelWorld(t)
	w.write("../private/settings", "[a]\nb = private words\n")
	w.sh(`git init -q --bare ../other; echo private words > ../other/refs/note; git init -q --bare fake; git init -q --bare clone
		rm -r fake/refs; ln -s ../../other/refs fake/refs; echo ../../../other/objects > fake/objects/info/alternates
		git config -f fake/config include.path ../../private/settings
		git -C clone remote add origin https://invented-token@example.com/r`)
	m := w.refresh(Options{})
	equal(t, len(m.Roots()), 1)
	nowhere(t, m, "private words")
	nowhere(t, m, "invented-token")
	equal(t, m.Notices(), []string{"left out as likely secrets: clone/config (--include shares them once, `bromure include` for good)"})
}
