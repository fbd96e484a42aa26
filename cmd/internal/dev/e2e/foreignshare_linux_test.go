package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// underEachShare runs other tests again: with a share that acts like Apple's, and
// with one that makes the guest fall back to a copy of the project.
func underEachShare(t *testing.T, tests map[string]func(*testing.T)) {
	warmCache(t)
	usual := binary
	defer func() { binary = usual }()
	for _, mode := range []string{"apple", "no-copy-up"} {
		binary = t.TempDir() + "/bromure"
		must(t, os.WriteFile(binary, fmt.Appendf(nil, "#!/bin/sh\nBROMURE_SHARE=%s exec '%s' \"$@\"\n", mode, usual), 0o755))
		for name, test := range tests {
			t.Run(mode+"/"+name, test)
		}
	}
}

func TestRoundTripsOverForeignShares(t *testing.T) {
	underEachShare(t, map[string]func(*testing.T){
		"git":   TestGuestSeesTheProjectAsTheHostDoes,
		"edits": TestGuestEditsBehaveAsOnALocalDisk,
	})
}

// showLower prints "share" or "lower", which is the copy.
const showLower = `findmnt -no OPTIONS --target . | grep -o 'lowerdir=[^,]*' | grep -ow 'share\|lower'; `

func TestApplesShareIsUsedWithoutACopy(t *testing.T) {
	w := newWorld(t)
	w.Setenv("BROMURE_SHARE", "apple")
	for _, name := range []string{"Notes.md", "Renamed.md", "sub/file"} {
		w.Write(name, "the content of "+name+"\n")
	}
	w.Commit("Start")
	const files = 3000 // three times what the guest may cache of this share
	for i := range files {
		w.Write(fmt.Sprintf("many/%d/%d", i/100, i), "x")
	}
	w.Guest(showLower + `
		sudo stat -c %U sub/file; sudo stat -c %U /proc/1/root/share/project/sub/file; stat -c %U sub/file
		cat SUB/FILE
		mv Notes.md notes.md 2>/dev/null || echo one file
		cat Renamed.md > aside; rm Renamed.md; mv aside renamed.md
		echo 1 > A.txt; echo 2 > a.txt; cat A.txt; rm A.txt a.txt
		find many -type f -size 1c | wc -l
		for _ in $(seq 300); do
			read -r cached _ < <(sudo cat /sys/kernel/slab/fuse_inode/objects)
			test $cached -gt 1500 || break
		done
		test $cached -gt 0 -a $cached -le 1500`).OK().
		Prints(fmt.Sprintf("share\nagent\nroot\nagent\nthe content of sub/file\none file\n1\n%d\n", files))
	w.WantChanges(map[string]string{"renamed.md": "renamed"})
	w.Bromure("apply").OK()
	w.WantFile("renamed.md", "the content of Renamed.md\n")
	w.WantFile("Notes.md", "the content of Notes.md\n")
}

func TestCopiedProjectIsRecoveredAfterACrash(t *testing.T) {
	w := newWorld(t)
	w.Setenv("BROMURE_SHARE", "no-copy-up")
	w.Write("old/moved", "moved\n")
	w.Write("sub/edited", "one\n")
	w.Write("sub/gone", "gone\n")
	w.Write("sparse", strings.Repeat("\x00", 1<<20)+"x"+strings.Repeat("\x00", 1<<20))
	must(t, os.Symlink("sub/edited", w.Path("link")))
	w.Commit("Start")
	run := w.Start(guestArgs(showLower + `git status --porcelain; stat -c %U link sub
		echo two >> link; rm sub/gone; git mv old new; git commit -qam Work; sync; echo ready; read`)...)
	run.Await("ready")
	w.Kill(w.AwaitProcess(isSupervisor).PID)
	run.Wait().Exits(125).Prints("lower\nagent\nagent\nready\n")

	w.Setenv("BROMURE_SHARE", "")
	w.WantChanges(map[string]string{"sub/edited": "modified", "sub/gone": "deleted", "new/moved": "renamed"})
	w.Bromure("apply", "--branch", "work").OK()
	w.Bromure("apply").OK()
	w.WantFile("sub/edited", "one\ntwo\n")
	w.WantGit("Work", "log", "-1", "--format=%s", "work")
}

func TestCopyCanBeAskedFor(t *testing.T) {
	w := newWorld(t)
	w.Write("file", "one\n")
	w.Setenv("BROMURE_SHARE", "copy")
	w.Guest(showLower + "cat file").OK().Prints("lower\none\n")
	// Unlike Apple's share, the copy tells one case from the other.
	w.Setenv("BROMURE_SHARE", "no-copy-up")
	w.Guest("test ! -e FILE; mv file File").OK()
	w.WantChanges(map[string]string{"File": "renamed"})
	w.Setenv("BROMURE_SHARE", "clone")
	w.Guest("true").Refuses(125, "BROMURE_SHARE", "set it to copy")
}
