package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"bromure/sync/internal/delta"
)

const specialBits = fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// Access reads the owner, special bits and attributes of a file or folder.
func (t *Tree) Access(path string) (*delta.Access, error) {
	file, info, err := t.openEntry(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stat := info.Sys().(*syscall.Stat_t)
	access := &delta.Access{UID: stat.Uid, GID: stat.Gid, Special: info.Mode() & specialBits, Linked: !info.IsDir() && stat.Nlink > 1}
	if access.Attributes, err = attributes(int(file.Fd())); err != nil {
		return nil, err
	}
	// Most files are alike, and so share one.
	if !access.Equal(t.lastAccess) {
		t.lastAccess = access
	}
	return t.lastAccess, nil
}

// openEntry opens a file or a folder for reading.
func (t *Tree) openEntry(path string) (*os.File, fs.FileInfo, error) {
	info, err := t.lstat(path)
	if err != nil {
		return nil, nil, err
	}
	if !info.IsDir() {
		return t.OpenFile(path)
	}
	file, err := t.folderFile(path)
	return file, info, err
}

// ofContent names the attributes that describe the old content, which the kernel renews.
var ofContent = []string{"security.ima", "security.evm"}

func attributes(fd int) ([]delta.Attribute, error) {
	listed, err := sized(func(buffer []byte) (int, error) { return unix.Flistxattr(fd, buffer) })
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	found := unlistedACL(fd)
	for name := range strings.SplitSeq(listed, "\x00") {
		if name == "" || slices.Contains(ofContent, name) {
			continue
		}
		value, err := sized(func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, name, buffer) })
		if err != nil {
			return nil, err
		}
		found = append(found, delta.Attribute{Name: name, Value: value})
	}
	slices.SortFunc(found, func(a, b delta.Attribute) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// sized makes a call that gives the size of its answer when it has no buffer.
func sized(call func([]byte) (int, error)) (string, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return "", err
	}
	buffer := make([]byte, size)
	if size, err = call(buffer); err != nil {
		return "", err
	}
	return string(buffer[:size]), nil
}

// grant gives a new file or folder the access of another, with these permission
// bits. It fails if the user may not set all of it.
func grant(file *os.File, access *delta.Access, mode fs.FileMode) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// The owner goes first, since a change of owner clears special bits.
	if stat := info.Sys().(*syscall.Stat_t); stat.Uid != access.UID || stat.Gid != access.GID {
		if err := file.Chown(int(access.UID), int(access.GID)); err != nil {
			return err
		}
	}
	if err := setAttributes(int(file.Fd()), access.Attributes); err != nil {
		return err
	}
	if err := file.Chmod(mode | access.Special); err != nil || access.Special == 0 {
		return err
	}
	// The kernel drops a bit that the user may not set, and reports no error.
	if info, err = file.Stat(); err == nil && info.Mode()&specialBits != access.Special {
		return fs.ErrPermission
	}
	return err
}

func setAttributes(fd int, wanted []delta.Attribute) error {
	inherited, err := attributes(fd)
	if err != nil {
		return err
	}
	// An ACL can take away the right to write attributes, so it goes last.
	for _, attribute := range wanted {
		if !isACL(attribute.Name) && !slices.Contains(inherited, attribute) {
			err = errors.Join(err, unix.Fsetxattr(fd, attribute.Name, []byte(attribute.Value), 0))
		}
	}
	for _, attribute := range inherited {
		if isACL(attribute.Name) && !slices.ContainsFunc(wanted, func(w delta.Attribute) bool { return w.Name == attribute.Name }) {
			err = errors.Join(err, removeACL(fd, attribute.Name))
		}
	}
	for _, attribute := range wanted {
		if isACL(attribute.Name) && !slices.Contains(inherited, attribute) {
			err = errors.Join(err, setACL(fd, attribute))
		}
	}
	return err
}

// The modes that a program gets in the guest when it asks for none.
const (
	plainFile    = 0o644
	plainProgram = 0o755
)

// followDefaults is the mode of a new path in a folder where the umask, or the
// default ACL, allows these bits.
func followDefaults(mode, allowed fs.FileMode) fs.FileMode {
	switch {
	case mode == plainFile:
		return 0o666 & allowed
	case mode == plainProgram:
		return allowed
	case allowed&plainProgram == plainProgram:
		return mode
	}
	return mode & allowed
}

// LinkOut gives the file at path another name, outside the tree.
func (t *Tree) LinkOut(path, outside string) error {
	dir, name, err := descriptor(t.at(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Linkat(int(dir.Fd()), name, unix.AT_FDCWD, outside, 0)
}

// LinkIn is the reverse of LinkOut.
func (t *Tree) LinkIn(outside, path string) error {
	dir, name, err := descriptor(t.writable("create", path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Linkat(unix.AT_FDCWD, outside, int(dir.Fd()), name, 0)
}

// Link gives the file at from another name in the tree.
func (t *Tree) Link(from, to string) error {
	return t.move(from, to, func(fromDir int, from string, toDir int, to string) error {
		return unix.Linkat(fromDir, from, toDir, to, 0)
	})
}
