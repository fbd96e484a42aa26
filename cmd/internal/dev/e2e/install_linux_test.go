//go:build install

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// cloneRepository returns a clone of what is committed, made from a git URL.
func cloneRepository(w *world) string {
	clone := w.Root + "/clone"
	must(w.T, build(nil, "git", "clone", "--quiet", "file://"+repoRoot, clone))
	return clone
}

// buildIn is build for a clone.
func buildIn(t *testing.T, clone string, env []string, tool string, args ...string) {
	t.Helper()
	cmd := exec.Command(tool, args...)
	cmd.Dir, cmd.Env = clone, append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

// wantMainJob has an ordinary user run w.Binary, with a cache that holds only the image.
func wantMainJob(w *world) {
	w.Write("src/file", "one\n")
	w.Commit("Start")
	cache := w.Home + "/.cache"
	must(w.T, os.MkdirAll(cache+"/bromure", 0o700))
	w.Do(w.Command("cp", "-a", sharedCache+"/bromure/images", cache+"/bromure")).OK()
	w.Setenv("XDG_CACHE_HOME", cache)
	uid := os.Getuid()
	if uid == 0 {
		uid = 4321
		w.Do(w.Command("chown", "-R", fmt.Sprint(uid, ":", uid), w.Home, w.Project)).OK()
		w.User = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
	}
	w.Guest(`id -u; echo two >> src/file; git commit -qam Two`).OK().Prints(fmt.Sprintln(uid))
	w.WantFile("src/file", "one\n")
	w.Bromure("apply", "--branch", "agent").OK()
	w.Bromure("apply").OK()
	w.WantFile("src/file", "one\ntwo\n")
	w.WantGit("Two", "log", "-1", "--format=%s", "agent")
}

func TestInstalledByGoFromADeletedClone(t *testing.T) {
	w := newWorld(t)
	clone := cloneRepository(w)
	buildIn(t, clone, []string{"GOBIN=" + w.Root + "/bin"}, "go", "install", "./cmd/bromure")
	must(t, os.RemoveAll(clone))
	w.Binary = w.Root + "/bin/bromure"
	wantMainJob(w)
}

func TestInstalledFromTheDeb(t *testing.T) {
	goreleaser, err := exec.LookPath(repoRoot + "/bin/goreleaser")
	if err != nil {
		if goreleaser, err = exec.LookPath("goreleaser"); err != nil {
			t.Fatal("goreleaser is missing; `make test-install` installs it")
		}
	}
	w := newWorld(t)
	clone := cloneRepository(w)
	buildIn(t, clone, nil, "git", "tag", "v99.1.2")
	buildIn(t, clone, nil, goreleaser, "check")
	buildIn(t, clone, nil, goreleaser, "release", "--snapshot", "--parallelism", "1")
	artefact := func(pattern string) string {
		t.Helper()
		found, _ := filepath.Glob(clone + "/dist/" + pattern)
		if len(found) != 1 {
			t.Fatalf("the snapshot has %v for %s", found, pattern)
		}
		return found[0]
	}
	for _, arch := range []struct{ debian, rpm, qemu string }{{"amd64", "x86_64", "qemu-system-x86"}, {"arm64", "aarch64", "qemu-system-arm"}} {
		deb, rpm, archive := artefact("*_"+arch.debian+".deb"), artefact("*."+arch.rpm+".rpm"), artefact("*_linux_"+arch.debian+".tar.gz")
		for _, file := range []string{deb, rpm, archive} {
			wantIn(t, w.Read(artefact("checksums.txt")), fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(w.Read(file))), filepath.Base(file)))
		}
		wantIn(t, w.Do(w.Command("dpkg-deb", "--field", deb, "Depends")).OK().Stdout, arch.qemu)
		if !strings.Contains(w.Read(rpm), "/usr/bin/qemu-system-"+arch.rpm+"\x00") {
			t.Errorf("the header of %s does not require QEMU", rpm)
		}
		wantIn(t, w.Do(w.Command("tar", "-tf", archive)).OK().Stdout, "bromure\n", "man/bromure.1.gz\n", "man/bromure-run.1.gz\n", "completions/_bromure\n")
	}
	wantIn(t, w.Read(artefact("homebrew/Casks/bromure.rb")), `binary "bromure"`, "completions/_bromure")

	// dpkg installs it under a root of its own, and apt only says what it would do.
	deb, root := artefact("*_"+runtime.GOARCH+".deb"), w.Root+"/root"
	must(t, os.MkdirAll(root+"/var/lib/dpkg", 0o755))
	w.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	w.Do(w.Command("apt-get", "--simulate", "install", deb)).OK()
	w.Do(w.Command("dpkg", "--root", root, "--log", w.Root+"/dpkg.log", "--force-not-root", "--force-depends", "--path-include", "*", "--install", deb)).OK()
	must(t, os.RemoveAll(clone))
	for _, file := range []string{
		"man/man1/bromure-apply.1.gz", "bash-completion/completions/bromure", "zsh/vendor-completions/_bromure", "fish/vendor_completions.d/bromure.fish",
	} {
		if !w.Exists(root + "/usr/share/" + file) {
			t.Errorf("the deb lacks %s", file)
		}
	}
	w.Binary = root + "/usr/bin/bromure"
	wantIn(t, w.Bromure("version").OK().Stdout, "bromure 99.1.2-SNAPSHOT")
	wantMainJob(w)
}
