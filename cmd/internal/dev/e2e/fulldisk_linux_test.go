package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

const ownMountsVariable = "BROMURE_TEST_OWN_MOUNTS"

// inOwnMounts runs the test again in a mount namespace of its own, and is true only there.
func inOwnMounts(t *testing.T) bool {
	t.Helper()
	if os.Getenv(ownMountsVariable) != "" {
		return true
	}
	warmCache(t)
	args := []string{"--mount", os.Args[0], "-patience", usualPatience.String(), "-test.v", "-test.run", "^" + t.Name() + "$"}
	if os.Getuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	cmd := exec.Command("unshare", args...)
	cmd.Env = append(os.Environ(), ownMountsVariable+"=1", "BROMURE_TEST_BINARY="+binary, "BROMURE_TEST_CACHE="+sharedCache)
	output, err := cmd.CombinedOutput()
	if strings.HasPrefix(string(output), "unshare:") {
		t.Skipf("this user may not mount a small disk: %s", output)
	}
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

// SmallDisk mounts an empty disk of that size on dir, and returns a way to enlarge it.
func (w *world) SmallDisk(dir, size string) (enlarge func()) {
	w.T.Helper()
	must(w.T, os.MkdirAll(dir, 0o700))
	must(w.T, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=0700,size="+size))
	w.T.Cleanup(func() {
		w.Settle()
		must(w.T, syscall.Unmount(dir, syscall.MNT_DETACH))
	})
	return func() { must(w.T, syscall.Mount("", dir, "", syscall.MS_REMOUNT, "size=1g")) }
}

func TestFullHostDisk(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	megabytes := func(n int) string { return strings.Repeat("sixteen letters\n", n<<16) }

	for name, folder := range map[string]string{"mirroring": "/mirrors", "making the sandbox": "/sandboxes"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Write("big", megabytes(1))
			enlarge := w.SmallDisk(w.StateDir()+folder, "16k")
			w.Guest(`true`).Refuses(125, "free some space")
			if all := w.Sandboxes(); len(all) != 0 {
				t.Errorf("the failed start left %+v", all)
			}
			enlarge()
			w.Guest(`wc -c < big`).OK().Prints("1048576\n")
		})
	}
	for name, script := range map[string]string{
		"running":   `head -c 64M /dev/urandom > /var/tmp/big; sync; sleep 9999`,
		"exporting": `head -c 48M <(yes) > big`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			enlarge := w.SmallDisk(w.StateDir()+"/sandboxes", "24m")
			w.Guest(`echo work > work.txt; sync; `+script).Refuses(125, "free some space", "kept")
			w.Settle()
			enlarge()
			w.Bromure("apply", "--", "work.txt").OK()
			w.WantFile("work.txt", "work\n")
		})
	}
	t.Run("applying", func(t *testing.T) {
		w := newWorld(t)
		enlarge := w.SmallDisk(w.Project, "1m")
		w.Write("a", "old\n")
		before := w.Tree(".")
		w.Guest(`echo new > a; head -c 2M <(yes) > big`).OK()
		w.Bromure("apply").Refuses(1, "free some space")
		w.WantTree(before, ".")
		enlarge()
		w.Bromure("apply").OK()
		w.WantFile("a", "new\n")
	})
}
