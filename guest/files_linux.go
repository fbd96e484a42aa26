package guest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

var errRescue = errors.New("the sandbox was started only to export its changes")

func (box *sandbox) write(files []wire.File) error {
	if box.workspace == nil {
		return errRescue
	}
	return box.workspace.do(func() error {
		for _, file := range files {
			if err := writeFile(file, ownerOf(file, box.setup.User)); err != nil {
				return fmt.Errorf("write %s: %w", file.Path, err)
			}
		}
		return nil
	})
}

func ownerOf(file wire.File, user wire.User) wire.User {
	if file.Root {
		return wire.User{}
	}
	return user
}

// writeFile replaces a file and never opens it for writing, because overlayfs
// would first copy the old content up and wait for the disk.
func writeFile(file wire.File, owner wire.User) error {
	if file.Remove {
		return os.RemoveAll(file.Path)
	}
	content := file.Content
	attributes := unix.Stat_t{Mode: cmp.Or(file.Mode, 0o644), Uid: owner.UID, Gid: owner.GID}
	if file.Append && unix.Stat(file.Path, &attributes) == nil {
		old, err := os.ReadFile(file.Path)
		// A resumed sandbox already has most of what is added.
		if err != nil || bytes.Contains(old, content) {
			return err
		}
		content = append(old, content...)
	}
	if err := makeFolders(filepath.Dir(file.Path), owner); err != nil {
		return err
	}
	draft := file.Path + ".bromure-new"
	err := createFile(draft, content, attributes)
	if err == nil {
		err = unix.Rename(draft, file.Path)
	}
	if err != nil {
		_ = unix.Unlink(draft) // it may not have been made
	}
	return err
}

func createFile(path string, content []byte, like unix.Stat_t) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	out := os.NewFile(uintptr(fd), path)
	_, err = out.Write(content)
	return errors.Join(err, unix.Fchown(fd, int(like.Uid), int(like.Gid)), unix.Fchmod(fd, like.Mode&0o777), out.Close())
}

// makeFolders makes dir and its missing parents, and gives those to owner.
func makeFolders(dir string, owner wire.User) error {
	if unix.Access(dir, unix.F_OK) == nil {
		return nil
	}
	if err := makeFolders(filepath.Dir(dir), owner); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Lchown(dir, int(owner.UID), int(owner.GID))
}

// makeHome also takes over a folder that the image has, such as /root.
func makeHome(user wire.User) error {
	if err := makeFolders(user.Home, user); err != nil {
		return err
	}
	var home unix.Stat_t
	if err := unix.Stat(user.Home, &home); err != nil || home.Uid == user.UID {
		return err
	}
	return os.Chown(user.Home, int(user.UID), int(user.GID))
}

func (box *sandbox) read(request wire.Read) (reply wire.Reply, err error) {
	if box.workspace == nil {
		return reply, errRescue
	}
	var file *os.File
	err = box.workspace.do(func() (err error) {
		// O_NONBLOCK keeps a FIFO from holding up the namespace's thread.
		file, err = os.OpenFile(request.Path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return wire.Reply{Missing: true}, nil
	}
	if err != nil {
		return reply, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > request.Limit {
		return reply, fmt.Errorf("%s is not a regular file of at most %d bytes", request.Path, request.Limit)
	}
	reply.Content, err = io.ReadAll(io.LimitReader(file, request.Limit))
	return reply, err
}
