package history

import (
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bromure/detect/project"
	"bromure/sync/mirror"
)

func TestImportLeavesTheUsersWorkAlone(t *testing.T) {
	w := newWorld(t, oneCommit)
	w.guest("git checkout -qb side; save b side; git checkout -q main; save c main; git merge -q -m merge side")
	w.host("save d host; echo staged > a; git add a; echo unstaged > a")
	const untouched = "git rev-parse HEAD; git symbolic-ref HEAD; cksum .git/index .git/config *"
	before := w.host(untouched)
	h := w.collect()
	equal(t, w.importAs(h, "agent/fix"), []string{"agent/fix"})
	equal(t, w.host(untouched), before)
	equal(t, w.host("git fsck --strict; git rev-parse agent/fix"), w.guest("git rev-parse HEAD"))
	equal(t, w.open().Pending(), false)

	after := w.host(wholeRepository)
	equal(t, w.importAs(w.open(), "agent/fix"), []string{"agent/fix"})
	equal(t, w.host(wholeRepository), after)
	equal(t, w.importAs(w.open(), "again"), []string{"again"})
}

func TestImportRefusesNamesBeforeWriting(t *testing.T) {
	w := newWorld(t, oneCommit+"; git branch team/x; git branch y-stash-0; git pack-refs --all")
	w.guest("save b one; echo x > b; git stash -q")
	h, before := w.collect(), w.host(wholeRepository)
	for want, names := range map[string][]string{
		"already has a branch": {"main", "MAIN", "main/x", "team", "y"},
		"not a valid branch":   {"", "HEAD", "-f", "a b", "a..b", "x\ncreate", "refs/heads/x", "@{-1}", "x\x00"},
	} {
		for _, name := range names {
			_, _, err := h.Import(t.Context(), name)
			wantError(t, err, want)
		}
	}
	equal(t, w.host(wholeRepository), before)
}

func TestImportWithNoCommits(t *testing.T) {
	_, _, err := newWorld(t, oneCommit).collect().Import(t.Context(), "x")
	wantError(t, err, "made no commits")
}

func TestHostRunsNoHookOrDriver(t *testing.T) {
	const traps = `mkdir -p .git/hooks; printf '#!/bin/sh\necho "$0" >> "$HOME/ran"\n' > .git/trap; chmod +x .git/trap
		for hook in reference-transaction post-index-change post-merge pre-auto-gc; do cp .git/trap .git/hooks/$hook; done
		for key in core.fsmonitor diff.external diff.x.textconv; do git config $key .git/trap; done`
	w := newWorld(t, oneCommit)
	w.guest("save .gitattributes '* diff=x'; save a two")
	w.host(traps)
	w.apply("a", ".gitattributes")
	h := w.collect()
	if err := h.Diff(t.Context(), h.Commits()[1], io.Discard); err != nil {
		t.Fatal(err)
	}
	w.importAs(h, "x")
	w.forward(h)
	w.undo()
	equal(t, w.host(`test -e "$HOME/ran" || echo quiet; git branch y; test -e "$HOME/ran" && echo armed; rm "$HOME/ran"`), "quiet\narmed")
}

func TestImportAfterTheUserPrunedTheBase(t *testing.T) {
	w := newWorld(t, oneCommit+"; save a two")
	w.guest("save b one")
	h := w.collect()
	w.host("git reset -q --hard HEAD~; git reflog expire --expire=all --all; rm .git/ORIG_HEAD; git gc -q --prune=now")
	w.importAs(h, "x")
	equal(t, w.host("git fsck; git show x:a"), "two")
}

// Each kind of repository goes all the way: collect, import, forward, undo.
func TestKindsOfRepository(t *testing.T) {
	const upstream = "git init -q ../up; (cd ../up; save a zero; save old x; save a one; git config uploadpack.allowFilter true); "
	const linked = oneCommit + "; git worktree add -q ../linked; "
	for name, test := range map[string]struct{ setup, project string }{
		"linked worktree":  {linked, "linked"},
		"relative pointer": {linked + "echo gitdir: ../project/.git/worktrees/linked > ../linked/.git", "linked"},
		"main worktree":    {linked, "project"},
		"detached":         {oneCommit + "; git checkout -q --detach", "project"},
		"unborn":           {"git init -q", "project"},
		"sha256":           {"git init -q --object-format=sha256; save a one", "project"},
		"shallow":          {upstream + `git clone -q --depth=1 "file://$PWD/../up" .`, "project"},
		"partial":          {upstream + `git clone -q --filter=blob:none --no-checkout "file://$PWD/../up" .; git sparse-checkout set --no-cone /a /b; git checkout -q`, "project"},
		"inside submodule": {upstream + "git init -q; git submodule -q add ../up lib; git commit -qm lib", "project/lib"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldAt(t, test.setup, test.project)
			const where = "git rev-parse -q --verify HEAD || :; git symbolic-ref -q HEAD || :; git ls-files -st"
			start := w.host(where)
			w.guest("save a two; save b new")
			h := w.collect()
			equal(t, subjects(h), []string{"a two", "b new"})
			w.apply("a", "b")
			w.forward(h)
			equal(t, w.host(where+"; git status -s"), w.guest(where))
			equal(t, h.Pending(), false)
			w.undo()
			equal(t, w.host(where), start)
			equal(t, w.open().Pending(), true)
			w.importAs(h, "x")
			equal(t, w.host("git show x:b"), "new")
		})
	}
}

func TestRepositoryMadeInTheGuest(t *testing.T) {
	w := newWorld(t, "echo one > a")
	w.guest(oneCommit)
	h := w.collect()
	_, _, err := h.Import(t.Context(), "x")
	wantError(t, err, "git init")
	w.host("git init -q")
	_, _, err = h.Import(t.Context(), "main")
	wantError(t, err, "already has a branch main")
	w.forward(h)
	equal(t, w.host("git status -s; git log --format=%s"), "a one")
}

func TestRepositoryMadeAnewInTheGuest(t *testing.T) {
	w := newWorld(t, oneCommit)
	w.guest("rm -rf .git; git init -q; save a anew")
	w.importAs(w.collect(), "x")
	equal(t, w.host("git log --format=%s x"), "a anew")
}

const withSubmodule = "git init -q ../up; (cd ../up; save s one); " + oneCommit + "; git submodule -q add ../up deps/lib; git commit -qm lib"

func TestSubmoduleCommits(t *testing.T) {
	w := newWorld(t, withSubmodule)
	w.guest("(cd deps/lib; save s two); git commit -qam bump")
	h := w.collect()
	equal(t, subjects(h), []string{"bump", "s two"})
	inner := h.Commits()[1]
	equal(t, []string{inner.Repo, inner.Files[0].Path}, []string{"deps/lib", "deps/lib/s"})
	var patch strings.Builder
	if err := h.Diff(t.Context(), inner, &patch); err != nil || !strings.Contains(patch.String(), "+++ b/deps/lib/s\n") {
		t.Errorf("got %v and\n%s", err, &patch)
	}
	equal(t, w.importAs(h, "x"), []string{"x", "deps/lib:x"})
	equal(t, w.host("git rev-parse x:deps/lib"), w.host("git -C deps/lib rev-parse x"))
	w.apply("deps/lib/s")
	w.forward(h)
	equal(t, w.host("git status -s; git rev-parse HEAD"), w.guest("git rev-parse HEAD"))
	w.undo()
	equal(t, w.host("git -C deps/lib status -s; git log -1 --format=%s"), " M s\nlib")
}

func TestCommitsOfARemovedSubmoduleAreKept(t *testing.T) {
	w := newWorld(t, withSubmodule)
	w.guest("(cd deps/lib; save s two); rm -rf deps")
	equal(t, subjects(w.collect()), []string{"s two"})
}

func TestLFS(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
	w := newWorld(t, "git init -q; git lfs install --local --skip-repo; save .gitattributes '*.bin filter=lfs -text'")
	w.guest(`save lost.bin lost; rm -r lost.bin .git/lfs/objects; save new.bin content`)
	h := w.collect()
	_, notices, err := h.Import(t.Context(), "x")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, w.host("git checkout x -- new.bin; cat new.bin"), "content")
	equal(t, len(notices), 1)

	w.guest(`save bad.bin right; id=$(git show HEAD:bad.bin | sed -n 's/^oid sha256://p'); f=$(find .git/lfs/objects -name $id); rm -f $f; echo wrong > $f`)
	wantError(t, errors.New(strings.Join(w.collectWith(w.run, Limits{}).Problems(), "\n")), "bad.bin does not match")
}

func TestCollectOverARealMirror(t *testing.T) {
	w := newWorldAt(t, oneCommit+"; mkdir sub; save sub/b one; echo x > a; git stash -q; git worktree add -q ../linked", "linked")
	p, err := project.Find(filepath.Join(w.root(), "sub"), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m, err := mirror.Refresh(t.Context(), filepath.Join(w.base, "mirrors"), p, "sandbox", mirror.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var roots []Root
	for _, root := range m.Roots() {
		roots = append(roots, Root{root.GuestPath, filepath.Join(m.ShareDir(), root.Name)})
	}
	w.guest("cd sub; save b two")
	h, err := Collect(t.Context(), w.store(), roots, Guest{Run: w.run}, Limits{})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, h.Problems(), nil)
	equal(t, subjects(h), []string{"b two"})
	w.apply("sub/b")
	w.forward(h)
	equal(t, w.host("git status -s; git log -1 --format=%s"), "b two")
}
