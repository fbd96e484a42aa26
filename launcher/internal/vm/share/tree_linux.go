package share

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// tree reaches the files below one folder without following any symbolic link.
// os.Root would follow those that stay inside. A call holds at most two
// descriptors, and keeps none.
type tree struct {
	root int
}

func openTree(root string) (*tree, error) {
	fd, err := openAt(unix.AT_FDCWD, root, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, fmt.Errorf("cannot share %s: %w", root, err)
	}
	return &tree{root: fd}, nil
}

// inFolder calls use with a path-only descriptor of the folder dir. Going down
// one name at a time also reaches paths longer than PATH_MAX.
func (t *tree) inFolder(dir string, use func(folder int) error) error {
	if dir == rootPath {
		return use(t.root)
	}
	folder := t.root
	for name := range strings.SplitSeq(dir, "/") {
		next, err := openAt(folder, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW)
		if folder != t.root {
			unix.Close(folder)
		}
		if err != nil {
			return err
		}
		folder = next
	}
	defer unix.Close(folder)
	return use(folder)
}

// withFile calls use with the file open for reading.
func (t *tree) withFile(file string, use func(fd int) error) error {
	return t.inFolder(path.Dir(file), func(folder int) error {
		fd, err := openAt(folder, path.Base(file), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return use(fd)
	})
}

// names lists a folder, without "." and "..".
func (t *tree) names(dir string) (names []string, err error) {
	err = t.withFile(dir, func(fd int) error {
		buf := make([]byte, 16<<10)
		for {
			n, err := uninterrupted(func() (int, error) { return unix.ReadDirent(fd, buf) })
			if err != nil || n == 0 {
				return err
			}
			_, _, names = unix.ParseDirent(buf[:n], -1, names)
		}
	})
	return names, err
}

// read fills buf unless the file ends first: the guest takes a short read for
// the end of the file.
func (t *tree) read(file string, buf []byte, offset int64) (total int, err error) {
	err = t.withFile(file, func(fd int) error {
		for total < len(buf) {
			n, err := uninterrupted(func() (int, error) { return unix.Pread(fd, buf[total:], offset+int64(total)) })
			if err != nil || n == 0 {
				return err
			}
			total += n
		}
		return nil
	})
	return total, err
}

func (t *tree) readlink(link string) (target []byte, err error) {
	err = t.inFolder(path.Dir(link), func(folder int) error {
		buf := make([]byte, unix.PathMax)
		n, err := uninterrupted(func() (int, error) { return unix.Readlinkat(folder, path.Base(link), buf) })
		target = buf[:max(n, 0)]
		return err
	})
	return target, err
}

func openAt(folder int, name string, flags int) (int, error) {
	return uninterrupted(func() (int, error) { return unix.Openat(folder, name, flags|unix.O_CLOEXEC, 0) })
}

func statAt(folder int, name string, stat *unix.Stat_t) error {
	_, err := uninterrupted(func() (int, error) { return 0, unix.Fstatat(folder, name, stat, unix.AT_SYMLINK_NOFOLLOW) })
	return err
}

// uninterrupted retries a call that one of the runtime's signals broke off, as
// happens on network file systems.
func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
