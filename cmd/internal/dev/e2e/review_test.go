package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestKeystrokesTakeOneHunkFromExitToDisk(t *testing.T) {
	w := newWorld(t)
	w.Write("a.txt", numberedLines(nil))
	c := w.Terminal(guestArgs(`sed -i 's/^line 3$/first edit/; s/^line 27$/second edit/' a.txt; exit 3`)...)
	c.Await("second edit")
	c.Type("\rn")
	c.Await("rejected")
	c.Type("q")
	c.Exits(3)
	w.WantFile("a.txt", numberedLines(nil))

	// The choice has survived, and the host moves on while the review is open.
	c = w.Terminal("review")
	c.Await("[~]")
	w.Write("a.txt", numberedLines(map[int]string{15: "host edit"}))
	c.Type("c")
	c.Exits(0)
	w.WantFile("a.txt", numberedLines(map[int]string{15: "host edit", 27: "second edit"}))
	patch := w.Bromure("diff").OK().Stdout
	wantIn(t, patch, "+first edit")
	wantNotIn(t, patch, "+second edit", "host edit")

	w.Write("a.txt", numberedLines(map[int]string{10: "later edit", 15: "host edit", 27: "second edit"}))
	w.Bromure("undo").OK()
	w.WantFile("a.txt", numberedLines(map[int]string{10: "later edit", 15: "host edit"}))
	wantIn(t, w.Bromure("diff").OK().Stdout, "+first edit", "+second edit")
}

// An outcome is what apply and undo print with --json.
type outcome struct {
	Applied, Merged []string
	HeldBack        []struct{ Path, Reason string } `json:"held_back"`
	Skipped         []struct{ Path, Reason string }
	Branches        []struct{ Name, Tip, Submodule string }
}

func TestHostWorkDoneMeanwhileSurvives(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"apart", "clash", "alike", "deleted-there", "folder/old", "moved"} {
		w.Write(name, name+"\n"+numberedLines(nil))
	}
	w.Commit("Start")
	w.Write("apart", numberedLines(map[int]string{10: "uncommitted"}))
	run := w.Start(guestArgs(`
		sed -i 's/^line 3$/guest/' apart clash alike
		rm -r deleted-there folder; mv moved renamed; echo guest > both; echo guest > new
		echo ready; read`, "--apply")...)
	run.Await("ready")
	host := map[string]string{
		"apart":         numberedLines(map[int]string{10: "uncommitted", 20: "host"}),
		"clash":         "clash\n" + numberedLines(map[int]string{3: "host"}),
		"alike":         "alike\n" + numberedLines(map[int]string{3: "guest"}),
		"moved":         "moved\n" + numberedLines(map[int]string{20: "host"}),
		"deleted-there": "host\n", "folder/added": "host\n", "both": "host\n",
	}
	for name, content := range host {
		w.Write(name, content)
	}
	before := w.Tree(".")
	run.Send("\n")

	r := run.Finish().Exits(1).Says("held back clash", "held back both", "held back deleted-there")
	wantNotIn(t, r.Stderr, "alike")
	w.WantFile("apart", numberedLines(map[int]string{3: "guest", 10: "uncommitted", 20: "host"}))
	w.WantFile("renamed", host["moved"])
	w.WantFile("new", "guest\n")
	w.WantAbsent("folder/old", "moved")
	for _, name := range []string{"clash", "alike", "deleted-there", "folder/added", "both"} {
		w.WantFile(name, host[name])
	}
	w.Bromure("undo").OK()
	w.WantTree(before, ".")
}

func TestApplyFollowsNoSymlinkOutOfTheProject(t *testing.T) {
	w := newWorld(t)
	w.Write("dir/file", "old\n")
	w.Write("../outside/file", "old\n")
	outside := w.Tree("../outside")
	w.Guest(`echo new | tee dir/file dir/added harmless`).OK()
	must(t, os.RemoveAll(w.Path("dir")))
	must(t, os.Symlink("../outside", w.Path("dir")))

	w.Bromure("apply", "--", "dir/file", "dir/added", "harmless").Exits(1).Says("dir/file", "dir/added")

	w.WantTree(outside, "../outside")
	w.WantFile("harmless", "new\n")
	w.WantChanges(map[string]string{"dir/file": "modified", "dir/added": "added"})
}

func TestGitAppliesTheDiff(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"text", "gone", "old name", "script", "becomes-link"} {
		w.Write(name, name+"\n"+numberedLines(nil))
	}
	w.Write("binary", "\x00\x01\x02")
	w.Write("crlf", "one\r\ntwo\r\n")
	w.Commit("Start")
	const edits = `
		printf 'no final newline \xe9' >> text; printf '\0\xff' >> binary; printf 'three\r\n' >> crlf
		rm gone becomes-link; ln -s text becomes-link; mv 'old name' 'new "name"'; chmod +x script
		mkdir -p 'a b'; echo x > $'a b/tab\there\n\xc3\xa9'; : > empty
	`
	w.Do(w.Shell(`set -e; cp -Rp . ../plain; cd ../plain` + edits)).OK()
	w.Guest(edits).OK()
	w.Do(w.Shell(`set -o pipefail; "$BROMURE" diff | git apply`)).OK()
	w.WantTree(w.Tree("../plain", ".git"), ".", ".git")
}

func TestPathsThatRunOnTheHostAreGuarded(t *testing.T) {
	guarded := []string{
		".envrc", "sub/.env", ".vscode/settings.json", "sub/.VSCode/tasks.json", ".claude/settings.json", ".mcp.json", ".codex/config.toml",
		".cursor/hooks.json", ".devcontainer/devcontainer.json", ".github/hooks/h.json", ".husky/pre-commit", "my-hooks/pre-commit",
		".gitattributes", ".gitmodules", ".bromure.toml", "linked-target",
	}
	never := []string{".git/hooks/pre-commit", "nested/.git/config", "other/.GIT/config", "pointer/.git"}
	labelled := []string{"package.json", "Makefile", ".github/workflows/ci.yml", "AGENTS.md"}
	w := newWorld(t)
	w.Write("linked-target", "old\n")
	must(t, os.Mkdir(w.Path("tools"), 0o755))
	must(t, os.Symlink("../linked-target", w.Path("tools/.envrc")))
	w.Commit("Start")
	w.Git("config", "core.hooksPath", "my-hooks")
	gitFolder := w.Tree(".git")

	w.Guest(`for path in `+strings.Join(slices.Concat(guarded, never, labelled), " ")+`; do
			[[ $path != */* ]] || mkdir -p ${path%/*}; echo '# harmless' > $path
		done
		git config core.fsmonitor 'touch ran-on-the-host'; ln -s /etc leaves`, "--apply").Exits(1)

	w.WantAbsent(slices.Concat(guarded[:len(guarded)-1], never, []string{"leaves", "ran-on-the-host"})...)
	w.WantFile("linked-target", "old\n")
	w.WantTree(gitFolder, ".git")
	rows := w.Rows()
	for _, path := range append(guarded, "leaves") {
		if row := rows[path]; !row.Guarded || row.Note == "" {
			t.Errorf("%s is listed as %+v", path, row)
		}
	}
	for _, path := range labelled {
		w.WantFile(path, "# harmless\n")
	}
	w.Bromure("apply", "--", ".envrc").OK()
	w.WantFile(".envrc", "# harmless\n")
	w.Bromure("apply", "--", "nested/.git", "other/.GIT", "pointer/.git").Exits(1)
	w.WantAbsent(never...)
}

func TestGuestTextCannotControlTheTerminal(t *testing.T) {
	const attack = "\x1b]0;title\a\x1b[31;44mX\r\u202e"
	w := newWorld(t)
	w.Guest(`attack=$'\e]0;title\a\e[31;44mX\r\u202e'; echo "$attack" > "file$attack"; ln -s "$attack" link # ` + attack).OK()
	w.Setenv("PAGER", "cat")
	check := func(c *console) {
		t.Helper()
		c.Exits(0)
		wantNotIn(t, c.Written(), "\x1b]0;title", "\x1b[31;44m", "X\r", "\u202e")
	}
	for _, args := range [][]string{{"diff"}, {"diff", "--stat"}, {"diff", "--json"}, {"ls"}, {"ls", "--json"}} {
		check(w.Terminal(args...))
	}
	c := w.Terminal("review")
	c.Await(`\x1b]0;title\x07`)
	c.Type("j")
	c.Await("link@")
	c.Type("c")
	check(c)
	w.WantFile("file"+attack, attack+"\n")
}

func TestBigIgnoredFolderCanBeTakenLater(t *testing.T) {
	const files = 600
	w := newWorld(t)
	w.Write(".gitignore", "dist/\n")
	w.Guest(fmt.Sprintf(`mkdir dist; for n in {1..%d}; do echo $n > dist/$n; done; echo new > source`, files), "--apply").OK()
	w.WantFile("source", "new\n")
	w.WantAbsent("dist")
	if rows := w.Rows(); len(rows) != 1 || rows["dist"].Files != files || !rows["dist"].Ignored {
		t.Fatalf("want one row for the folder, got %v", slices.Sorted(maps.Keys(rows)))
	}
	w.Bromure("apply", "--", "dist").OK()
	for n := 1; n <= files; n++ {
		w.WantFile(fmt.Sprint("dist/", n), fmt.Sprintln(n))
	}
	w.WantChanges(map[string]string{})
}

func TestExportPastTheLimitIsRefusedAndTheSandboxKept(t *testing.T) {
	w := newWorld(t)
	w.Guest(`echo work > work.txt; truncate -s 1T huge`, "--name", "big", "--apply").Refuses(125, "limit of 16 GiB", `"huge"`, "resume")
	w.WantAbsent("work.txt", "huge")
	if got := w.Sandbox("big"); got.State != "interrupted" || len(got.Problems) == 0 {
		t.Errorf("the sandbox is listed as %+v", got)
	}
	w.Bromure("resume", "big", "--", "rm", "huge").OK()
	w.WantChanges(map[string]string{"work.txt": "added"})
}
