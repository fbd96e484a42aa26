package hostfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"bromure/detect/risk"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/holes"
)

// Fault gives a simulated disk the chance to fail a write made elsewhere.
func (t *Tree) Fault(op, path string) error {
	if t.sim.Fault == nil {
		return nil
	}
	return t.sim.Fault(op, path)
}

// refuseGit sees that no write goes into a .git, whatever the callers have checked.
func refuseGit(op, path string) error {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || risk.IsRepositoryName(name) {
			return &fs.PathError{Op: op, Path: path, Err: fs.ErrPermission}
		}
	}
	return nil
}

// writable is at, for a write.
func (t *Tree) writable(op, path string) (*os.Root, string, error) {
	if err := refuseGit(op, path); err != nil {
		return nil, "", err
	}
	if err := t.Fault(op, path); err != nil {
		return nil, "", err
	}
	return t.at(path)
}

// descriptor opens the folder that at or writable has found.
func descriptor(dir *os.Root, name string, err error) (*os.File, string, error) {
	if err != nil {
		return nil, "", err
	}
	file, err := dir.Open(".")
	return file, name, err
}

// Rights says who may use a new file or folder.
type Rights struct {
	Mode fs.FileMode
	// Like is the access of the one whose place it takes. If there is none,
	// Defaults makes Mode follow the umask and the folder's default ACL.
	Like     *delta.Access
	Defaults bool
}

// Granted is how far a new file or folder has the Rights that were asked for.
type Granted struct {
	Mode fs.FileMode
	// Unlike is set if the user may not give it all of Like. It then has no
	// special bits, and nobody but its owner gains access.
	Unlike bool
}

// Create writes a new file. With durable unset, it needs a Sync.
func (t *Tree) Create(path string, rights Rights, content io.Reader, durable bool) (Granted, error) {
	dir, name, err := t.writable("create", path)
	if err != nil {
		return Granted{}, err
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, rights.initial())
	if err != nil {
		return Granted{}, err
	}
	defer file.Close()
	if rights, err = rights.applyDefaults(file); err != nil {
		return Granted{}, err
	}
	if err := t.Fault("write", path); err != nil {
		return Granted{}, err
	}
	if err := holes.Copy(file, content, t.scratch()); err != nil {
		return Granted{}, err
	}
	granted, err := rights.give(file, 0)
	if err == nil && (durable || !syncsWholeDisk) {
		err = unix.Fsync(int(file.Fd()))
	}
	if err != nil {
		return Granted{}, err
	}
	return granted, file.Close()
}

// initial is the mode to make it with. Asking for every bit shows which the kernel allows here.
func (r Rights) initial() fs.FileMode {
	if r.Defaults && r.Like == nil {
		return fs.ModePerm
	}
	return 0o700
}

// applyDefaults works the defaults into Mode, and closes the file to others until it is complete.
func (r Rights) applyDefaults(file *os.File) (Rights, error) {
	if r.initial() != fs.ModePerm {
		return r, nil
	}
	info, err := file.Stat()
	if err != nil {
		return r, err
	}
	r.Mode = followDefaults(r.Mode, info.Mode().Perm())
	return r, file.Chmod(0o700 | info.Mode()&specialBits)
}

// give sets the rights, and for now also the extra bits.
func (r Rights) give(file *os.File, extra fs.FileMode) (Granted, error) {
	if r.Like == nil {
		return Granted{Mode: r.Mode}, file.Chmod(r.Mode | extra)
	}
	if grant(file, r.Like, r.Mode|extra.Perm()) == nil {
		return Granted{Mode: r.Mode}, nil
	}
	mode := r.Mode&0o700 | 0o400
	if !slices.ContainsFunc(r.Like.Attributes, func(a delta.Attribute) bool { return isACL(a.Name) }) {
		everyone := r.Mode & (r.Mode >> 3) & 0o007
		mode |= everyone<<3 | everyone
	}
	return Granted{Mode: mode, Unlike: true}, file.Chmod(mode | extra.Perm())
}

// Symlink makes a new link.
func (t *Tree) Symlink(path, target string) error {
	dir, name, err := t.writable("symlink", path)
	if err != nil {
		return err
	}
	return dir.Symlink(target, name)
}

// Mkdir makes a folder. Its owner can write in it, whatever the mode, until a Chmod.
func (t *Tree) Mkdir(path string, rights Rights) (Granted, error) {
	dir, name, err := t.writable("mkdir", path)
	if err != nil {
		return Granted{}, err
	}
	if err := dir.Mkdir(name, rights.initial()); err != nil {
		return Granted{}, err
	}
	folder, info, err := t.openEntry(path)
	if err != nil {
		return Granted{}, err
	}
	defer folder.Close()
	if rights.initial() == fs.ModePerm {
		rights.Mode = followDefaults(rights.Mode, info.Mode().Perm())
	}
	return rights.give(folder, 0o700|info.Mode()&specialBits)
}

// Adopt gives path the owner and group of model, or else of its folder, as far
// as the user may: root's apply leaves no files of root's in a user's project.
func (t *Tree) Adopt(path, model string) {
	info, err := t.lstat(model)
	if model == path || err != nil {
		if os.Geteuid() != 0 {
			return
		}
		dir, _, err := t.at(path)
		if err != nil {
			return
		}
		if info, err = dir.Stat("."); err != nil {
			return
		}
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	if !ok || int(owner.Uid) == os.Geteuid() && int(owner.Gid) == os.Getegid() {
		return
	}
	if dir, name, err := t.at(path); err == nil {
		_ = dir.Lchown(name, int(owner.Uid), int(owner.Gid)) // as far as the user may
	}
}

// Chmod sets permission bits, and keeps the special bits.
func (t *Tree) Chmod(path string, mode fs.FileMode) error {
	dir, name, err := t.writable("chmod", path)
	if err != nil {
		return err
	}
	info, err := dir.Lstat(name)
	switch {
	case err != nil:
		return err
	case !info.IsDir() && !info.Mode().IsRegular():
		return ErrChanged
	case info.Mode().Perm() == mode:
		// The kernel would clear the setgid bit of a group that the user is not in.
		return nil
	}
	return dir.Chmod(name, mode|info.Mode()&specialBits)
}

// Remove removes a file, a link or an empty folder.
func (t *Tree) Remove(path string) error {
	dir, name, err := t.writable("remove", path)
	if err != nil {
		return err
	}
	t.climb(strings.Count(path, "/"))
	return dir.Remove(name)
}

// Rename moves a file or link. It fails if to exists.
func (t *Tree) Rename(from, to string) error {
	return t.move(from, to, func(fromDir int, from string, toDir int, to string) error {
		if err := renameExclusive(fromDir, from, toDir, to); !isUnsupported(err) {
			return err
		}
		var taken unix.Stat_t
		if unix.Fstatat(toDir, to, &taken, unix.AT_SYMLINK_NOFOLLOW) == nil {
			return unix.EEXIST
		}
		return unix.Renameat(fromDir, from, toDir, to)
	})
}

// Exchange swaps what stands at two paths. A disk that cannot do that in one
// step takes three, and after a crash FinishExchange must follow.
func (t *Tree) Exchange(draft, path string) error {
	if !t.sim.NoExchange {
		if err := t.move(draft, path, renameExchange); !isUnsupported(err) {
			return err
		}
	}
	if err := t.Rename(path, draft+asideSuffix); err != nil {
		return err
	}
	err := t.Rename(draft, path)
	return errors.Join(err, t.FinishExchange(draft, path))
}

const asideSuffix = "-aside"

// FinishExchange completes or reverses an Exchange that was cut short.
func (t *Tree) FinishExchange(draft, path string) error {
	aside := draft + asideSuffix
	if n, err := t.Stat(aside); err != nil || n.Type == delta.Absent {
		return err
	}
	err := t.Rename(aside, draft)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err = t.Rename(aside, path); errors.Is(err, fs.ErrExist) {
		// Another program has taken the name, so the draft has no use.
		return t.move(aside, draft, unix.Renameat)
	}
	return err
}

// isUnsupported reports a call that a file system, often a network's, has only in its plain form or not at all.
func isUnsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}

func (t *Tree) move(from, to string, rename func(fromDir int, from string, toDir int, to string) error) error {
	fromDir, fromName, err := descriptor(t.at(from))
	if err != nil {
		return err
	}
	defer fromDir.Close()
	if err := refuseGit("rename", from); err != nil {
		return err
	}
	toDir, toName, err := descriptor(t.writable("rename", to))
	if err != nil {
		return err
	}
	defer toDir.Close()
	return rename(int(fromDir.Fd()), fromName, int(toDir.Fd()), toName)
}

// Writable reports why the user cannot add or remove names in a folder, if so.
func (t *Tree) Writable(path string) error {
	file, err := t.folderFile(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Faccessat(int(file.Fd()), ".", unix.W_OK|unix.X_OK, 0)
}

// Sync makes the changes in these folders durable. With wholeDisk it covers
// the files in them too, in one flush for each disk.
func (t *Tree) Sync(folders []string, wholeDisk bool) error {
	if err := t.Fault("sync", ""); err != nil {
		return err
	}
	flushed := map[uint64]bool{}
	for _, path := range folders {
		file, err := t.folderFile(path)
		if err != nil {
			continue // removed since, or closed by its new mode
		}
		err = syncFolder(file, wholeDisk, flushed)
		file.Close()
		if err != nil && !isUnsupported(err) {
			return err
		}
	}
	return nil
}
