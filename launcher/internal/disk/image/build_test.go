package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	erofs "github.com/erofs/go-erofs"

	"bromure/launcher/internal/dev/imagetest"
)

func TestKernelAndBootModules(t *testing.T) {
	for arch, want := range map[string]string{"amd64": imagetest.ELFKernel, "arm64": imagetest.ARM64Kernel} {
		image := newWorld(t, arch).mustEnsure()
		if got, err := os.ReadFile(image.Kernel); string(got) != want {
			t.Errorf("%s: the kernel is %q, %v", arch, got, err)
		}
		if want := []string{filepath.Join(image.Dir, "libcrc32c.ko"), filepath.Join(image.Dir, "erofs.ko")}; !slices.Equal(image.Modules, want) {
			t.Errorf("%s: the modules are %v", arch, image.Modules)
		}
		if (image.BzImage != "") != (arch == "amd64") {
			t.Errorf("%s: the bzImage is %q", arch, image.BzImage)
		}
	}
}

func TestRootHoldsThePackagesAndTheirDatabase(t *testing.T) {
	root := rootOf(t, newWorld(t, "amd64").mustEnsure())
	certificate := readFile(t, os.DirFS("testdata"), "root.crt")
	for name, want := range map[string]string{
		"usr/bin/git":                            "git 1",
		"usr/share/doc/git/copyright":            "c",
		"usr/lib/modules/6.12/modules.dep":       "kernel/veth.ko.xz:\n",
		"var/lib/dpkg/status":                    "Status: install ok installed\nConffiles:\n /etc/git.conf 0cc175b9c0f1b6a831c399e269772661\n\n",
		"var/lib/dpkg/info/git.list":             "/.\n/tmp\n/bin\n/bin/git\n/etc/git.conf\n/usr/share/doc/git/README\n",
		"var/lib/dpkg/info/libc6:amd64.postinst": "#!/bin/sh",
		"var/lib/dpkg/triggers/ldconfig":         "libc6:amd64\n",
		"var/lib/dpkg/triggers/File":             "/usr/lib32 libc6:amd64/noawait\n",
		"etc/resolv.conf":                        "198.19.255.254",
		"etc/ca-certificates.conf":               "\nmozilla/Test_(Root).crt\n",
		"etc/ssl/certs/ca-certificates.crt":      certificate,
		"etc/ssl/certs/Test_=Root=.pem":          certificate,
		"etc/ssl/certs/2b3bdbf2.0":               certificate, // from openssl x509 -subject_hash
	} {
		if got := readFile(t, root, name); !strings.Contains(got, want) {
			t.Errorf("%s holds %q, want %q in it", name, got, want)
		}
	}
	for name, want := range map[string]fs.FileMode{
		"tmp":                   fs.ModeDir | fs.ModeSticky | 0o777,
		"bin":                   fs.ModeSymlink | 0o777,
		"opt/bromure":           fs.ModeDir | 0o755,
		"usr/share/man/man1":    fs.ModeDir | 0o755,
		"usr/sbin/policy-rc.d":  0o755,
		"etc/sudoers.d/bromure": 0o440,
		"etc/machine-id":        0o644,
	} {
		if info, err := fs.Lstat(root, name); err != nil || info.Sys().(*erofs.Stat).Mode != want {
			t.Errorf("%s: got %v, %v; want the mode %v", name, info, err, want)
		}
	}
	for _, name := range []string{"usr/share/doc/git/README", "usr/share/man/man1/git.1", "unwanted", "boot/vmlinuz-6.12", "configured"} {
		if _, err := fs.Lstat(root, name); err == nil {
			t.Errorf("%s is in the image", name)
		}
	}
}

func TestLoginShellsKeepAnInheritedPath(t *testing.T) {
	// The test machine's own profile.d is no part of the image.
	profile := strings.ReplaceAll(readFile(t, recipeFiles, "recipe/root/etc/profile"), "/etc/profile.d", t.TempDir())
	shell := exec.Command("/bin/sh", "-c", profile+`printf %s "$PATH"`)
	shell.Env = []string{"PATH=/opt/tools:/bin"}
	if got, err := shell.Output(); string(got) != "/opt/tools:/bin" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSecurityUpdatesWinAndChangeTheID(t *testing.T) {
	w := newWorld(t, "arm64")
	before := w.mustEnsure()
	w.archive.Publish(suite+"-security", w.Arch, "", imagetest.Package{Name: "git", Version: "1+deb13u1", Data: entries{file("./usr/bin/git", "git 2")}})
	w.Rebuild = true
	after := w.mustEnsure()
	if got := readFile(t, rootOf(t, after), "usr/bin/git"); got != "git 2" || after.ID == before.ID {
		t.Errorf("got %q, and the IDs %s and %s", got, before.ID, after.ID)
	}
	if len(before.Suites) != 1 || len(after.Suites) != 2 {
		t.Errorf("the suites were %v, then %v", before.Suites, after.Suites)
	}
}

func TestOverlayChangesReachTheImage(t *testing.T) {
	w := newWorld(t, "arm64")
	whiteout := imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeChar, Name: "etc/git.conf"}}
	remade := folder("usr/share/doc/git", 0o755)
	remade.PAXRecords = map[string]string{"SCHILY.xattr.trusted.overlay.opaque": "y"}
	w.Configure = w.configureWith(folder("usr/bin", 0o755), file("usr/bin/awk", "new"), whiteout, remade)
	root := rootOf(t, w.mustEnsure())
	for name, want := range map[string]bool{"usr/bin/awk": true, "usr/bin/git": true, "etc/git.conf": false, "usr/share/doc/git": true, "usr/share/doc/git/copyright": false} {
		if _, err := fs.Lstat(root, name); (err == nil) != want {
			t.Errorf("%s: got %v, want it present: %v", name, err, want)
		}
	}
}

func TestABadAnswerFromTheVMIsRefused(t *testing.T) {
	says := func(answer []byte, times int) configureFunc {
		return func(_ context.Context, _ Image, _ string, stdout, _ io.Writer) error {
			for range times {
				_, _ = stdout.Write(answer)
			}
			return nil
		}
	}
	w := newWorld(t, "arm64")
	many := make(entries, maxChangeEntries)
	for i := range many {
		many[i] = file(fmt.Sprint("tmp/", i), "")
	}
	for _, c := range []struct {
		configure configureFunc
		want      string
	}{
		{says(nil, 1), "cut short"},
		{says([]byte("garbage"), 1000), "malformed"},
		{says(imagetest.Tar(file("etc/a", "")), 1), "cut short"},
		{says(imagetest.Tar(file("configured", "")), 1), "left unconfigured"},
		{says(make([]byte, 1<<20), maxChanges>>20+1), "too much"},
		{w.configureWith(many...), "too much"},
		{w.configureWith(file("../outside", "")), `".."`},
		{w.configureWith(imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeBlock, Name: "etc/disk"}}), "not a file, folder or link"},
	} {
		w.Configure = c.configure
		w.mustFail(c.want)
	}
}

func TestAFailedScriptLeavesAReadableLog(t *testing.T) {
	w := newWorld(t, "arm64")
	w.Configure = func(_ context.Context, _ Image, _ string, _, stderr io.Writer) error {
		_, _ = io.WriteString(stderr, "dpkg: \x1b[2Jerror\n")
		return errors.New("exit status 1")
	}
	logFile := openStore(w.CacheDir, w.Arch).logFile()
	w.mustFail(logFile)
	if got, err := os.ReadFile(logFile); string(got) != "dpkg: ?[2Jerror\n" {
		t.Errorf("the log holds %q, %v", got, err)
	}
}

func TestAVMThatCannotStartKeepsItsOwnMessage(t *testing.T) {
	w := newWorld(t, "arm64")
	reason := &fs.PathError{Op: "run", Path: "/usr/bin/qemu", Err: fs.ErrPermission}
	w.Configure = func(context.Context, Image, string, io.Writer, io.Writer) error { return reason }
	if _, err := w.ensure(t.Context()); err == nil || err.Error() != reason.Error() {
		t.Errorf("got %v", err)
	}
}

func TestEveryStepReachesItsTotal(t *testing.T) {
	w := newWorld(t, "arm64")
	left := map[string]int64{}
	w.Progress = func(step string, done, total int64) { left[step] = total - done }
	w.mustEnsure()
	if len(left) != 4 {
		t.Errorf("the steps were %v", left)
	}
	for step, n := range left {
		if n != 0 {
			t.Errorf("%q ended %d short", step, n)
		}
	}
}
