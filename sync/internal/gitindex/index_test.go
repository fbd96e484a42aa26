package gitindex

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func git(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// splitIndex has runs and literals in both bitmaps, and a path too long for its length field.
func splitIndex(t testing.TB, format string, version, files int) (dir string, data []byte) {
	dir = t.TempDir()
	git(t, dir, fmt.Sprintf(`git init -q --object-format=%s; git config splitIndex.maxPercentChange 100
		one=$(echo 1 | git hash-object -w --stdin); two=$(echo 2 | git hash-object -w --stdin)
		add() { for i in $(seq $2 $3); do printf '100644 %%s\tdir/%%04d\n' $1 $i; done | git update-index --index-info; }
		add $one 1 %[3]d; git update-index --index-version %[2]d; git update-index --split-index
		add $two 3 $((%[3]d / 2)); add $two 9000 9001; git update-index --force-remove dir/0001 dir/0007 dir/0400
		git update-index --skip-worktree dir/0002
		[ %[3]d -lt 100 ] || git update-index --add --cacheinfo 100644,$one,a/$(printf %%05000d 0)`, format, version, files))
	data, err := os.ReadFile(filepath.Join(dir, ".git", "index"))
	if err != nil {
		t.Fatal(err)
	}
	return dir, data
}

func TestGitReadsTheSameEntriesBack(t *testing.T) {
	for format, h := range map[string]Hash{"sha1": SHA1, "sha256": SHA256} {
		for _, version := range []int{2, 4} {
			dir, data := splitIndex(t, format, version, 500)
			want := git(t, dir, "git ls-files -st")
			index, err := Parse(data, filepath.Join(dir, ".git"), h)
			if err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(dir, ".git", "index"), index.Encode(), 0o644); err != nil {
				t.Fatal(err)
			}
			if got := git(t, dir, "rm .git/sharedindex.*; git fsck 2>/dev/null; git ls-files -st"); got != want {
				t.Errorf("%s, version %d: got\n%s\nwant\n%s", format, version, got, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	dir, data := splitIndex(f, "sha1", 4, 8)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		index, err := Parse(data, filepath.Join(dir, ".git"), SHA1)
		if err != nil {
			return
		}
		again, err := Parse(index.Encode(), "", SHA1)
		if err != nil || len(again.Entries) != len(index.Entries) {
			t.Fatalf("what was parsed does not survive encoding: %v", err)
		}
	})
}
