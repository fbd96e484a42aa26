package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestGuestSeesTheProjectAsTheHostDoes(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"clean", "edited", "staged", "gone", "sub/deep/file"} {
		w.Write(name, name+"\n")
	}
	w.Commit("Start")
	w.Write("edited", "other\n")
	w.Write("staged", "more\n")
	w.Git("add", "staged")
	w.Write("untracked", "new\n")
	must(t, os.Remove(w.Path("gone")))
	const survey = `pwd; git config user.name; git config user.email; git status --porcelain; git log --format='%H %s'; git diff HEAD; ls`
	sub := w.In("sub/deep")
	want := sub.Do(sub.Shell(survey)).OK().Stdout
	before := w.Tree(".")

	sub.Guest(survey).OK().Prints(want)

	w.WantChanges(map[string]string{})
	w.WantTree(before, ".")
	if got := w.Sandboxes()[0]; got.State != "decided" || got.Project != w.Project {
		t.Errorf("a run that changed nothing is listed as %+v", got)
	}
}

func TestGuestRootCannotReachPastTheShare(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "build/\nshared-build/\n")
	w.Write("public.txt", "marker-public\n")
	w.Commit("Start")
	w.Write(".env", "KEY=marker-env\n")
	w.Write("customers/list.csv", "marker-hidden\n")
	w.Write("build/out", "marker-ignored\n")
	w.Write("shared-build/out", "marker-included\n")
	w.Write(w.Root+"/beside/file", "marker-beside\n")
	w.Write(w.Home+"/.ssh/id_ed25519", "marker-home\n")
	must(t, os.Symlink(w.Root+"/beside", w.Path("absolute")))
	must(t, os.Symlink("../beside/file", w.Path("relative")))
	before := w.Tree(".")

	r := w.Guest(`sudo bash -ec '
		mkdir /mnt/raw
		mount -t virtiofs -o rw mirror /mnt/raw
		mount -o remount,rw /mnt/raw
		grep -q "/mnt/raw virtiofs rw" /proc/mounts
		for top in /mnt/raw/project /proc/1/root/share/project; do
			cd $top
			for attempt in "touch new" "mkdir new" "rm public.txt" "chmod 777 public.txt" "truncate -s0 public.txt" \
				"mv public.txt new" "ln -s a new" "ln public.txt new" "dd if=/etc/hostname of=public.txt conv=notrunc,fsync"; do
				if $attempt 2>/dev/null; then echo "allowed in $top: $attempt"; fi
			done
		done
		ls -A /mnt/raw
		grep -Rhs "marke[r]-" /mnt/raw /proc/1/root/share "$0/.." | sort -u
	' "$PWD"`, "--hide", "customers/", "--include", "shared-build").OK()

	r.Prints("project\nmarker-included\nmarker-public\n").Says(".env", "build")
	w.WantChanges(map[string]string{})
	w.WantTree(before, ".")
	// The next sandbox shares the same mirror.
	w.Guest(`cat public.txt .env; test ! -e new`, "--include", ".env").OK().Prints("marker-public\nKEY=marker-env\n")
}

func TestNoHostVariableEntersUnlessNamed(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "ANTHROPIC_API_KEY", "SSH_AUTH_SOCK", "EDITOR", "LC_PAPER"} {
		w.Setenv(name, "marker-private")
	}
	w.Setenv("PATH", os.Getenv("PATH")+":/marker-private")
	w.Setenv("NAMED", "marker-named")
	r := w.Guest(`env; sudo grep -rhas "marke[r]-private" /proc/[0-9]*/environ /proc/cmdline /proc/1/root/disk /run || true`,
		"--env", "NAMED", "--env", "SET=a=b, c").OK()
	wantIn(t, r.Stdout, "NAMED=marker-named\n", "SET=a=b, c\n", "HOME="+w.Home+"\n")
	wantNotIn(t, r.Stdout, "marker-private", "XDG_CACHE_HOME")
}

func TestGuestEditsBehaveAsOnALocalDisk(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"sub/a.txt", "tagged", "src/old/one", "src/old/deep/two", "remade/x", "was-file", "was-folder/x", "gone", "mode-only", "setuid"} {
		w.Write(name, "the content of "+name+"\n")
	}
	w.WriteMode("read-only", "1\n", 0o444)
	w.WriteMode("script", "1\n", 0o755)
	w.WriteMode("private", "1\n", 0o600)
	if err := unix.Setxattr(w.Path("tagged"), "user.tag", []byte("x"), 0); err != nil {
		t.Log("this disk takes no extended attribute:", err)
	}
	// Perl's rename is the bare system call. mv would copy if that failed.
	const edits = `
		for file in sub/a.txt tagged script private; do echo 2 >> $file; done
		chmod 644 read-only; echo 2 >> read-only; chmod 444 read-only
		mkdir sub/new
		perl -e 'rename "src/old", "src/new" or die $!'; echo 2 >> src/new/one
		rm -r remade; mkdir remade; echo y > remade/y
		rm was-file; mkdir was-file; echo z > was-file/z
		rm -r was-folder; ln -s sub was-folder
		rm gone; chmod 755 mode-only; chmod 755 setuid
	`
	plain := w.Root + "/plain"
	w.Do(w.Shell(`set -e; cp -Rp . ../plain; cd ../plain` + edits)).OK()
	before := w.Tree(".")

	w.Guest(edits + `chmod u+s setuid; mkfifo pipe; sudo mknod device c 1 3`).OK()

	w.WantTree(before, ".")
	changes := w.Changes()
	for path, kind := range map[string]string{"remade/x": "deleted", "gone": "deleted", "mode-only": "mode", "src/new/deep/two": "renamed", "pipe": "added", "device": "added"} {
		if changes[path] != kind {
			t.Errorf("%s is listed as %q, want %q", path, changes[path], kind)
		}
	}
	w.Bromure("apply").OK()
	w.WantTree(w.Tree(plain), ".")
	w.Bromure("undo").OK()
	w.WantTree(before, ".")
}

func TestHostEditsDoNotDisturbTheGuest(t *testing.T) {
	w := newWorld(t)
	w.Write("read", "old\n")
	w.Write("unread", "old\n")
	w.Write("switched", "old\n")
	w.Commit("Start")
	run := w.Start(guestArgs(`cat read; echo ready; read; echo 3 | sudo tee /proc/sys/vm/drop_caches >/dev/null; cat read unread switched; git status --short --branch`)...)
	run.Await("ready")
	w.Git("switch", "-qc", "other")
	w.Write("draft", "a longer new version\n")
	must(t, os.Rename(w.Path("draft"), w.Path("read")))
	w.Write("unread", "x")
	w.Git("rm", "-q", "switched")
	w.Commit("Move on")
	// A second sandbox refreshes the mirror while the first still reads its own.
	w.Guest(`cat read unread`).OK().Prints("a longer new version\nx")
	run.Send("\n")
	run.Finish().OK().Prints("old\nready\nold\nold\nold\n## main\n")
}

func TestReinstalledDependenciesLeaveTheHostsAlone(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "node_modules/\n.venv/\n")
	w.Write("package.json", "{}\n")
	w.Write("web/index.js", "\n")
	w.Commit("Start")
	folders := []string{"node_modules", "web/node_modules", ".venv"}
	for _, folder := range folders {
		w.Write(folder+"/native", "for the host\n")
	}
	w.Guest(`
		for folder in node_modules web/node_modules .venv; do
			test ! -e $folder
			mkdir $folder; mv $folder $folder.old; rmdir $folder.old; mkdir $folder
			echo for the guest | tee $folder/native > $folder/other
		done
		echo '{"lockfileVersion": 3}' > package-lock.json`).OK().Says("node_modules")

	rows := w.Rows()
	for _, folder := range folders {
		if row := rows[folder]; !row.Ignored || !row.Folder || row.Files != 2 {
			t.Errorf("%s is listed as %+v", folder, row)
		}
	}
	if len(rows) != len(folders)+1 || rows["package-lock.json"].Note == "" {
		t.Errorf("want the folders and a labelled lockfile, got %+v", rows)
	}
	w.Bromure("apply").OK()
	w.WantFile("package-lock.json", "{\"lockfileVersion\": 3}\n")
	w.Bromure("apply", "--", "node_modules").Exits(1).Says("held back")
	for _, folder := range folders {
		w.WantFile(folder+"/native", "for the host\n")
		w.WantAbsent(folder + "/other")
	}
}

func TestStartInAFolderThatIsLeftOut(t *testing.T) {
	w := newWorld(t)
	w.Write(".gitignore", "build/\n")
	w.Write("build/out", "\n")
	w.Commit("Start")
	w.In("build").Guest(`pwd`).Exits(125).Says("--include", w.Path("build"))
	w.In("build").Guest(`ls`, "--include", w.Path("build")).OK().Prints("out\n")
}

func TestOddAndLongPaths(t *testing.T) {
	w := newWorld(t)
	odd := "/a b,c:d=e 'é\\#$%/" + strings.Repeat("x", 200)
	w.MoveHome(w.Root + "/home" + odd)
	w.Project = w.Root + "/work" + odd
	w.Dir = w.Project
	w.Setenv("TMPDIR", w.Home)
	w.Write("a b,c:d", "one\n")
	w.Commit("Start")

	run := w.Start(guestArgs(`pwd; cd; pwd; cd - >/dev/null; sudo id -u; id -un; echo two >> 'a b,c:d'; git commit -qam Two; git log -1 --format=%an; echo ready; read`)...)
	run.Await("ready")
	// This goes through the supervisor's socket, whose path is far too long for an address.
	w.WantChanges(map[string]string{"a b,c:d": "modified"})
	run.Send("\n")
	run.Finish().OK().Prints(w.Project + "\n" + w.Home + "\n0\nagent\nTest User\nready\n")
	w.Bromure("apply").OK()
	w.WantFile("a b,c:d", "one\ntwo\n")
	w.Bromure("apply", "--branch", "agent").OK()
	w.WantGit("Two", "log", "-1", "--format=%s", "agent")
}

// An agent's own sandbox needs user namespaces, which a root on the initramfs or in a chroot forbids.
func TestCommandRunsAsAnOrdinaryUserOnARealRoot(t *testing.T) {
	w := newWorld(t)
	r := w.Guest(`id -u; sudo id -u; stat -f -c %T /; unshare --user --map-root-user --mount --pid --fork id -u; sudo touch /usr/local/bin/tool`).OK()
	if !regexp.MustCompile(`^[1-9]\d*\n0\noverlayfs\n0\n$`).MatchString(r.Stdout) || r.Stderr != "" {
		t.Errorf("unexpected output from %s", r)
	}
}
