package mirror

import (
	"fmt"
	"strings"
	"testing"
)

const everyObject = "git cat-file --batch-all-objects --batch; git fsck --no-dangling 2>&1; cat .git/lfs/objects/*/*/* 2>/dev/null || true"

func TestWhatIsLeftOutIsInNoObject(t *testing.T) {
	for name, script := range map[string]string{
		"added and reset":    "git add -Af; git reset -q",
		"stashed":            "git stash -qa; git stash apply -q",
		"stashed away":       "git stash -qa",
		"amended away":       "git add -Af; git commit -qm oops; git rm -q --cached .env dump.sql; git commit -q --amend --allow-empty -m fine",
		"reset away":         "git add -Af; git commit -qm oops; git reset -q HEAD~",
		"a deleted branch":   "git checkout -qb x; git add -Af; git commit -qm oops; git checkout -q main; git checkout -q x .; git reset -q; git branch -qD x",
		"a tool's snapshot":  "git add -Af; git update-ref refs/tool/1 $(git commit-tree -m s $(git write-tree)); git reset -q",
		"in a pack":          "git add -Af; git commit -qm oops; git reset -q HEAD~; git gc -q",
		"staged elsewhere":   "git worktree add -q ../other; cp .env dump.sql ../other; git -C ../other add -Af",
		"a verbose message":  "git add -Af; GIT_EDITOR='sed -i.bak 1s/^/oops/' git commit -qv; rm .git/*.bak; git reset -q HEAD~",
		"staged, but hidden": "cp .env hidden.txt; git add hidden.txt; cp .env tracked.csv; git add tracked.csv",
		"stashed and hidden": "cp .env tracked.csv; git stash -q",
	} {
		// A guest may have had the file while it was committed.
		for _, refreshes := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", refreshes), func(t *testing.T) {
				w, options := parallelWorld(t), Options{Hide: []string{"hidden.txt", "tracked.csv"}}
				w.commit(".gitignore", "*.sql\n", "tracked.csv", "public\n")
				w.write(".env", "private words 1", "dump.sql", "private words 2")
				for step := range strings.SplitSeq(script, "; ") {
					if w.sh(step); refreshes {
						w.refresh(Options{})
						w.releaseAll()
					}
				}
				m := w.refresh(options)
				nowhere(t, m, "private words")
				got := w.guest(m, everyObject+"; git status -s; git commit -q --allow-empty -m next; git show HEAD:tracked.csv")
				if strings.Contains(got, "private words") || strings.Contains(got, "error") || strings.Contains(got, "missing") || !strings.HasSuffix(got, "public\n") {
					t.Errorf("the guest's git says:\n%s", got)
				}
			})
		}
	}
}

func TestANoticeNamesWhatACommitHolds(t *testing.T) {
	w := parallelWorld(t)
	w.commit(".env", "private words", "a.txt", "")
	w.sh("git rm -q --cached .env; git commit -qm untrack; touch .env.local")
	equal(t, w.refresh(Options{}).Notices()[1:], []string{"left out, but git's commits hold them: .env (--hide .git keeps the history out too)"})
}

func TestTheGuestHasTheRefsThatAPersonMade(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a\n")
	const refs = "git for-each-ref refs/heads refs/tags refs/remotes --format='%(refname) %(objectname) %(symref)'; git stash list; git log --format=%s"
	for _, script := range []string{
		"git tag -a v1 -m one; git branch side/x; git update-ref refs/remotes/origin/main HEAD; git remote set-head origin main",
		"echo b >> a.txt; git stash -q; echo c >> a.txt; git stash push -qm second",
		"git gc -q; git checkout -q --detach; git commit -q --allow-empty -m detached; git branch -qD side/x",
		"git stash drop -q; git checkout -q main; git reflog expire --expire=now --all; git gc -q --prune=now",
	} {
		w.sh(script)
		equal(t, w.guest(w.refresh(Options{}), "git fsck --no-dangling 2>&1; "+refs), w.sh(refs))
		w.releaseAll()
	}
}

func TestAStashWithAnUntrackedFileStaysOut(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a\n")
	w.sh("echo b > a.txt; git stash -q; touch new; git stash -qu")
	m := w.refresh(Options{})
	equal(t, m.Notices(), []string{"left out 1 of the stashes in .git, which hold untracked, hidden or secret content"})
	equal(t, w.guest(m, "git stash pop -q; cat a.txt; git stash list"), "b\n")
}

func TestShallowAndPartialClones(t *testing.T) {
	for _, flags := range []string{"--depth 1", "--filter=blob:none", "--filter=blob:none --sparse", "--filter=tree:0"} {
		w := newWorld(t)
		w.commit("a.txt", "a\n", "far/b.txt", "b\n")
		w.sh("git config uploadpack.allowFilter true; echo 2 >> a.txt; git commit -qam 2; git clone -q " + flags + " file://$PWD ../clone; cd ../clone; echo 3 >> a.txt; git add a.txt")
		w.root = w.host + "/clone"
		before := snapshot(t, w.host)
		m := w.refresh(Options{})
		equal(t, snapshot(t, w.host), before)
		w.sameStatus(m)
		equal(t, w.guest(m, "git fsck --no-dangling 2>&1; git commit -qm 3"), "")
	}
}

func TestAWholePackIsLinked(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a\n")
	pack := "/" + strings.TrimSpace(w.sh("git gc -q; ls .git/objects/pack/*.pack"))
	equal(t, sameFile(t, w.refresh(Options{}).Tree()+pack, w.root+pack), true)
}

func TestAnUpdateThatWasCutShortIsRedone(t *testing.T) {
	w := parallelWorld(t)
	w.commit("a.txt", "a\n")
	w.refresh(Options{})
	w.sh("rm -r " + w.store + "/*/clones/*/objects/78; git tag later")
	equal(t, w.guest(w.refresh(Options{}), "git fsck 2>&1; git show later:a.txt"), "a\n")
}

func TestGitWorksWithoutTheHostsFilter(t *testing.T) {
	for _, c := range []struct{ name, scope, want string }{{"git-crypt", "--local", ""}, {"strongbox", "--global", ""}, {"strip", "--local", "private words"}} {
		w := newWorld(t)
		w.write("../rot", "#!/bin/sh\ncat ${1:--} | tr a-z n-za-m\n")
		w.sh(fmt.Sprintf(`git init -q; chmod +x ../rot; for key in filter.%[1]s.clean filter.%[1]s.smudge diff.%[1]s.textconv; do git config %[2]s $key "$PWD/../rot"; done
			git config %[2]s filter.%[1]s.required true`, c.name, c.scope))
		w.commit(".gitattributes", fmt.Sprintf("*.cfg filter=%[1]s diff=%[1]s\n", c.name), "a.cfg", "private words")
		m := w.refresh(Options{})
		equal(t, w.guest(m, "git log -p >/dev/null; touch -c a.cfg; git status -s; git add -A; git diff --cached; cat a.cfg 2>/dev/null || true"), c.want)
	}
}

func TestASecretThatIsOnlyStagedOrKeptLocalStaysOut(t *testing.T) {
	const line = "API_KEY=q8Zr4Lm2Xv9Tb6Kd1Wn7Hs3Jf5Yc0PgA"
	w := newWorld(t)
	w.commit("conf.yml", "none", "assumed.yml", "none", "test.pem", "PRIVATE KEY")
	w.write(".env", line, "notes.txt", line, ".env.intended", line, ".env.gone", line, "conf.yml", line, "assumed.yml", line, "new.go", "package new")
	w.sh(`git add .env notes.txt .env.gone new.go; rm .env.gone; git add -N .env.intended; git mv test.pem moved.pem
		git update-index --skip-worktree conf.yml; git update-index --assume-unchanged assumed.yml`)
	m := w.refresh(Options{})
	nowhere(t, m, line)
	equal(t, w.guest(m, "git cat-file --batch-all-objects --batch | grep -c API_KEY || true; ls; git status -s | grep -v intended"), "0\nmoved.pem\nnew.go\nR  test.pem -> moved.pem\nA  new.go\n")
}
