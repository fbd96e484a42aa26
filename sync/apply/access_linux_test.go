package apply

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"bromure/sync/internal/treetest"
)

// onDisk makes a sandbox where ACLs and user attributes work, which they may not in memory.
func onDisk(t *testing.T, project tree) (*sandbox, func(string) string) {
	b := newSandboxIn(t, t.TempDir(), project)
	return b, func(name string) string { return filepath.Join(b.options.Project, name) }
}

// acl gives one more user read and write access, and the owning group none.
func acl() []byte {
	const anyone = 0xffffffff
	encoded := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{0x01, 6, anyone}, {0x02, 6, 4242}, {0x04, 0, anyone}, {0x10, 6, anyone}, {0x20, 0, anyone}} {
		encoded = binary.LittleEndian.AppendUint16(encoded, uint16(entry[0]))
		encoded = binary.LittleEndian.AppendUint16(encoded, uint16(entry[1]))
		encoded = binary.LittleEndian.AppendUint32(encoded, entry[2])
	}
	return encoded
}

type access struct {
	Mode      fs.FileMode
	ACL, Note string
}

func accessOf(t *testing.T, path string) access {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	attribute := func(name string) string {
		value := make([]byte, 256)
		n, _ := unix.Getxattr(path, name, value)
		return string(value[:max(n, 0)])
	}
	return access{info.Mode(), attribute("system.posix_acl_access"), attribute("user.note")}
}

func TestAccessOutlastsAnApplyAndItsUndo(t *testing.T) {
	text := func(name string) treetest.Entry { return named(name).Perm(0o660) }
	b, in := onDisk(t, tree{"edited": text("e"), "moved": text("m"), "deleted": text("d"), "shared/x": file("x")})
	b.inGuest(tree{"edited": plus(text("e"), "guest\n"), "moved": gone, "there": plus(text("m"), "guest\n"), "deleted": gone, "shared": gone})
	before := map[string]access{}
	for _, name := range []string{"edited", "moved", "deleted", "shared"} {
		if name != "shared" {
			must(t, unix.Setxattr(in(name), "system.posix_acl_access", acl(), 0))
		}
		must(t, unix.Setxattr(in(name), "user.note", []byte(name), 0))
		must(t, os.Chmod(in(name), accessOf(t, in(name)).Mode|fs.ModeSetgid))
		before[name] = accessOf(t, in(name))
	}
	wantHeld(t, b.applyPaths())
	treetest.Equal(t, "the edited file", accessOf(t, in("edited")), before["edited"])
	treetest.Equal(t, "the moved file", accessOf(t, in("there")), before["moved"])
	wantHeld(t, b.undo())
	for name, want := range before {
		treetest.Equal(t, name+" after the undo", accessOf(t, in(name)), want)
	}
}

func TestHardLinksOutlastAnApplyAndItsUndo(t *testing.T) {
	names := []string{"edited", "moved", "both", "deleted"}
	project := tree{}
	for _, name := range names {
		project[name] = named(name)
	}
	for _, fault := range []string{"", "crash"} {
		b, in := onDisk(t, project)
		b.inGuest(tree{
			"edited": file("guest\n"), "moved": gone, "there": named("moved"),
			"both": gone, "yonder": plus(named("both"), "guest\n"), "deleted": gone,
		})
		wantLinked := func(name, other string) {
			t.Helper()
			a, errA := os.Stat(in(name))
			z, errZ := os.Stat(filepath.Join(b.dir, other))
			if must(t, errors.Join(errA, errZ)); !os.SameFile(a, z) {
				t.Fatalf("%s is no longer linked", name)
			}
		}
		for _, name := range names {
			must(t, os.Link(in(name), filepath.Join(b.dir, name)))
		}
		steps := b.countSteps(func() { must(t, b.applySaved()) })
		for step := 1; step <= steps; step++ {
			b.wantHost(b.guest)
			wantLinked("edited", "edited")
			wantLinked("there", "moved")
			wantLinked("yonder", "both")
			wantHeld(t, b.undo())
			b.wantHost(project)
			for _, name := range names {
				wantLinked(name, name)
			}
			if fault == "" {
				break
			}
			b.cutShort(step, fault, b.applySaved)
			b.recover()
			must(t, b.applySaved())
		}
	}
}

func TestNewPathsFollowTheUmaskAndTheirFolder(t *testing.T) {
	b, in := onDisk(t, tree{"team": folder()})
	b.inGuest(tree{"d/plain": file("p"), "d/script": file("s").Perm(0o755), "key": file("k").Perm(0o400), "team/new": file("n")})
	must(t, unix.Setxattr(in("team"), "system.posix_acl_default", acl(), 0))
	defer syscall.Umask(syscall.Umask(0o077))
	wantHeld(t, b.applyPaths())
	b.wantHost(tree{
		"d": folder().Perm(0o700), "d/plain": file("p").Perm(0o600), "d/script": file("s").Perm(0o700),
		"key": file("k").Perm(0o400), "team/new": file("n").Perm(0o660),
	})
	treetest.Equal(t, "the ACL", accessOf(t, in("team/new")).ACL, string(acl()))

	// The host's modes are no edits of the user's.
	b.inGuest(tree{"d/plain": file("p").Perm(0o755), "d/script": gone, "team/new": link("x")})
	wantHeld(t, b.applyPaths())
	treetest.Equal(t, "made executable", b.host()["d/plain"], file("p").Perm(0o700))
	b.undoAll()
	b.wantHost(tree{"team": folder()})
}

func TestHolesStayHoles(t *testing.T) {
	b, in := onDisk(t, nil)
	b.inGuest(tree{"sparse": file(strings.Repeat("\x00", 4<<20) + "x" + strings.Repeat("\x00", 4<<20))})
	b.applyPaths()
	b.wantHost(b.guest)
	packs, _ := filepath.Glob(b.options.Store.Dir() + "/packs/*")
	for _, path := range append(packs, in("sparse")) {
		var stat unix.Stat_t
		if must(t, unix.Stat(path, &stat)); stat.Blocks*512 > 64<<10 {
			t.Errorf("%s takes %d bytes", path, stat.Blocks*512)
		}
	}
}

func TestAFileThatIsOpenForWritingIsHeldBack(t *testing.T) {
	b, in := onDisk(t, tree{"edited": named("e"), "deleted": named("d"), "moved": named("m")})
	b.inGuest(tree{"edited": file("guest\n"), "deleted": gone, "moved": gone, "there": named("m")})
	var open []*os.File
	for name := range b.mirror {
		file, err := os.OpenFile(in(name), os.O_WRONLY|os.O_APPEND, 0)
		must(t, err)
		open = append(open, file)
	}
	wantHeld(t, b.applyPaths(), "deleted", "edited", "there")
	for _, file := range open {
		_, err := file.WriteString("later\n")
		must(t, errors.Join(err, file.Close()))
	}
	b.wantHost(tree{"edited": plus(named("e"), "later\n"), "deleted": plus(named("d"), "later\n"), "moved": plus(named("m"), "later\n")})
}

func TestAWriteBetweenTheCheckAndTheRenameIsKept(t *testing.T) {
	for name, save := range map[string]func(path string) error{
		"by a rename": func(path string) error {
			return errors.Join(os.WriteFile(path+"~", []byte("host\n"), 0o644), os.Rename(path+"~", path))
		},
		"in place": func(path string) error { return os.WriteFile(path, []byte("host\n"), 0o644) },
	} {
		for _, change := range []treetest.Entry{file("guest\n"), gone} {
			b, in := onDisk(t, tree{"a": file("old\n")})
			b.inGuest(tree{"a": change})
			var once sync.Once
			saved := make(chan error, 1)
			b.options.simulation.Fault = func(op, _ string) error {
				if op == "rename" {
					once.Do(func() {
						go func() { saved <- save(in("a")) }()
						awaitSavedOrBlocked(t, saved)
					})
				}
				return nil
			}
			wantHeld(t, b.applyPaths(), "a")
			must(t, <-saved)
			treetest.Equal(t, "saved "+name, b.host(), tree{"a": file("host\n")})
		}
	}
}

// awaitSavedOrBlocked returns once a save has ended, or waits for a lease.
func awaitSavedOrBlocked(t *testing.T, saved chan error) {
	for len(saved) == 0 {
		locks, err := os.ReadFile("/proc/locks")
		if must(t, err); strings.Contains(string(locks), "BREAKING") {
			return
		}
	}
}
