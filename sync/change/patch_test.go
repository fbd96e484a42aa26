package change_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"bromure/sync/change"
	"bromure/sync/internal/treetest"
)

func patchOf(t treetest.T, store *change.Store, options change.PatchOptions) (string, []string) {
	t.Helper()
	var patch strings.Builder
	notices, err := pending(t, store).WritePatch(&patch, options)
	must(t, err)
	return patch.String(), notices
}

func git(t treetest.T, dir, input string, args ...string) {
	t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v: %s\n%s", args, err, output, input)
	}
}

// asGitSeesIt drops folders, and all of a mode but whether the file runs.
func asGitSeesIt(all tree) tree {
	seen := tree{}
	for path, entry := range all {
		if entry.Type != change.Folder && !strings.HasPrefix(path, ".git/") {
			seen[path] = entry.Perm(entry.Mode & 0o100)
		}
	}
	return seen
}

func roundTrip(t treetest.T, mirror, guest tree, options change.PatchOptions) {
	t.Helper()
	patch, _ := patchOf(t, exported(t, mirror, guest), options)
	dir, tracked := treetest.TempDir(t), maps.Clone(mirror)
	maps.DeleteFunc(tracked, func(_ string, e treetest.Entry) bool { return e.Type == change.Folder })
	treetest.Write(t, dir, tracked)
	if options.SHA256 {
		git(t, dir, "", "init", "--object-format=sha256")
	}
	if patch != "" {
		git(t, dir, patch, "apply")
	}
	treetest.Equal(t, "after git apply of\n"+patch, asGitSeesIt(treetest.Read(t, dir)), asGitSeesIt(guest))
}

func TestGitApplyOfThePatchGivesTheGuestsTree(t *testing.T) {
	names := treetest.OddNames()
	if runtime.GOOS == "linux" {
		names = append(names, "\xff\x01")
	}
	rapid.Check(t, func(t *rapid.T) {
		author := &treetest.Author{Name: "line", Names: names[rapid.IntRange(0, len(names)-2).Draw(t, "names"):]}
		mirror := author.Project(t)
		roundTrip(t, mirror, author.Edit(t, mirror), change.PatchOptions{})
	})
}

func TestGitApplyTakesEveryKindOfChange(t *testing.T) {
	binary := strings.Repeat("\x00\x01\xfe binary", 500)
	mirror := tree{
		"binary": file(binary), "a b": file("moved\n"), "mode x": file("m"), "to link": file("f\n"), "to file": treetest.Link("x"),
		"to folder": file("f"), "folder/x": file("x"), "link": treetest.Link("a"), "emptied": file("e\n"), "empty": file(""), "old.bin": file("\x00"),
		"linked": treetest.Link("a"),
	}
	guest := tree{
		"binary": file(binary + "more"), "c d/\"e\"": file("moved\n").Perm(0o755), "mode x": file("m").Perm(0o755), "to link": treetest.Link("x"),
		"to file": file("\x00"), "to folder/x": file("y"), "folder": file("flat"), "link": treetest.Link("b\nc"), "emptied": file(""), "new empty": file(""),
		"linked/x": file("inside"), "utf16": file("\xff\xfea\x00\n\x00"),
	}
	roundTrip(t, mirror, guest, change.PatchOptions{})
	roundTrip(t, mirror, guest, change.PatchOptions{SHA256: true})
}

func TestThePatchReadsLikeGitsAndNamesWhatItLeavesOut(t *testing.T) {
	store := exported(t, tree{"a": file("1\n2\n3"), "key": file("k")}, tree{
		"a": file("1\ntwo\n3\n"), "key": file("k").Perm(0o600), "empty": treetest.Folder(), "out/x": file("x"), "x.log": file("l"), "z/.git": file("g"),
	})
	patch, notices := patchOf(t, store, change.PatchOptions{})
	treetest.Equal(t, "the patch", patch, `diff --git a/a b/a
index 5f5fbe759f10..d8eb09865eea 100644
--- a/a
+++ b/a
@@ -1,3 +1,3 @@
 1
-2
-3
\ No newline at end of file
+two
+3
`)
	treetest.Equal(t, "notices", notices, []string{
		`the patch leaves out ignored output: "out" and 1 more`,
		`the patch leaves out what is never applied: "z/.git"`,
		`the patch leaves out empty folders and folder modes: "empty"`,
		`the patch leaves out modes other than 644 and 755: "key"`,
	})
}
