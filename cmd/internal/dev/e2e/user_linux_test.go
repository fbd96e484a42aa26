package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

// BecomeOrdinaryUser hands the world to ids that are not the usual 1000, if the
// tests run as root. It returns the user's ids.
func (w *world) BecomeOrdinaryUser() (uid, gid int) {
	w.T.Helper()
	if os.Getuid() != 0 {
		return os.Getuid(), os.Getgid()
	}
	uid, gid = 501, 100
	w.UsePrivateCache()
	w.Do(w.Command("cp", w.Binary, w.Root+"/bromure")).OK()
	w.Do(w.Command("chown", "-R", fmt.Sprint(uid, ":", gid), w.Root)).OK()
	w.Binary, w.User = w.Root+"/bromure", &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return uid, gid
}

func TestOrdinaryUser(t *testing.T) {
	w := newWorld(t)
	w.WriteMode("private/file", "one\n", 0o600)
	must(t, os.Chmod(w.Path("private"), 0o700))
	w.Write("gone", "\n")
	w.Write("remade/old", "\n")
	w.Write("locked/old", "\n")
	w.WriteMode("unreadable", "\n", 0)
	uid, gid := w.BecomeOrdinaryUser()

	r := w.Bromure("run", "--", "true").Exits(125).Says("unreadable", "--hide")
	if all := w.Sandboxes(); len(all) != 0 {
		t.Errorf("%s left %+v", r, all)
	}

	w.Guest(`
		id -u; id -g; stat -c %u:%g private/file
		echo two >> private/file; rm -r gone remade; mkdir remade; echo new > remade/new; echo new > locked/new
		echo root | sudo tee by-root >/dev/null`, "--hide", "unreadable").OK().Prints(fmt.Sprintf("%d\n%d\n%[1]d:%[2]d\n", uid, gid))

	must(t, os.Chmod(w.Path("locked"), 0o555))
	w.Bromure("apply").Exits(1).Says("held back locked/new")
	w.WantChanges(map[string]string{"locked/new": "added"})
	w.WantFile("private/file", "one\ntwo\n")
	w.WantMode("private/file", 0o600)
	w.WantMode("private", 0o700)
	w.WantAbsent("gone", "remade/old")
	for _, name := range []string{"private/file", "remade/new", "by-root"} {
		var stat syscall.Stat_t
		must(t, syscall.Stat(w.Path(name), &stat))
		if int(stat.Uid) != uid || int(stat.Gid) != gid {
			t.Errorf("%s belongs to %d:%d", name, stat.Uid, stat.Gid)
		}
	}
	w.Bromure("discard").OK()
}
