package share

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// The host's kernel speaks the same protocol as the guest's, so where mounting
// is allowed it stands in for one.
func TestCopyUpThroughARealOverlay(t *testing.T) {
	root := makeTree(t, map[string]string{"sub/a.txt": "old\n", "sub/read-only": "r\n", "tagged": "t\n", "link": "-> sub/a.txt", "sparse": "s"})
	must(t, os.Chmod(filepath.Join(root, "sub/read-only"), 0o444))
	must(t, os.Truncate(filepath.Join(root, "sparse"), 1<<28))
	_ = unix.Setxattr(filepath.Join(root, "tagged"), "user.tag", []byte("x"), 0) // where the disk has them

	lower, scratch, merged := t.TempDir(), t.TempDir(), t.TempDir()
	options := mountOptions()
	options.DirectMountStrict, options.SingleThreaded = true, true
	server, err := fuse.NewServer(newClient(t, Options{Root: root}).fileSystem, lower, options)
	if err != nil {
		t.Skipf("cannot mount FUSE here: %v", err)
	}
	go server.Serve()
	defer func() { must(t, server.Unmount()) }()
	must(t, unix.Mount("tmpfs", scratch, "tmpfs", 0, "size=1m")) // too small for sparse, if filled in
	defer func() { must(t, unix.Unmount(scratch, 0)) }()
	must(t, os.Mkdir(scratch+"/upper", 0o755))
	must(t, os.Mkdir(scratch+"/work", 0o755))
	layers := "redirect_dir=on,xino=on,lowerdir=" + lower + ",upperdir=" + scratch + "/upper,workdir=" + scratch + "/work"
	if err := unix.Mount("overlay", merged, "overlay", 0, layers); err != nil {
		t.Skipf("cannot mount an overlay here: %v", err)
	}
	defer func() { must(t, unix.Unmount(merged, 0)) }()

	script := `cd "$1"
		echo new >> sub/a.txt; echo more >> tagged; chmod 644 sub/read-only sparse; mkdir sub/new
		cat link tagged; mv sub moved; ls moved
		if touch "$2/made" 2>/dev/null || echo x 2>/dev/null >> "$2/tagged"; then echo wrote to the share; fi`
	output, err := exec.Command("sh", "-ec", script, "sh", merged, lower).CombinedOutput()
	if got := strings.Join(strings.Fields(string(output)), " "); err != nil || got != "old new t more a.txt new read-only" {
		t.Errorf("got %q, %v", got, err)
	}
	for name, want := range map[string]string{"sub/a.txt": "old\n", "tagged": "t\n"} {
		if got, _ := os.ReadFile(filepath.Join(root, name)); string(got) != want {
			t.Errorf("the host's %s is now %q", name, got)
		}
	}
}
