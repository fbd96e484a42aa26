package guest

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// stageDir is a layer of the root, in memory, that holds a new sandbox's first
// files. Writing them there takes a quarter of the time that it takes through
// the overlay and ext4, when emulated. A sandbox that runs again is given its
// files again, so nothing is lost with the memory.
const stageDir = "/stage"

var errNotStageable = errors.New("the path does not lie in plain folders of the root")

// stage prepares the layer, and returns the files that could not go in it.
// A folder that cannot be staged is made later, through the overlay.
func stage(setup wire.Setup, files []wire.File) (rest []wire.File, err error) {
	if err := os.Mkdir(stageDir, 0o755); err != nil {
		return nil, err
	}
	if user := setup.User; stageFolder(user.Home, user) == nil {
		_ = os.Chown(stageDir+user.Home, int(user.UID), int(user.GID))
	}
	for _, root := range setup.Roots {
		_ = stageFolder(root.Path, setup.User)
	}
	for _, file := range files {
		if stageFile(file, ownerOf(file, setup.User)) != nil {
			rest = append(rest, file)
		}
	}
	return rest, nil
}

// stageFolder gives a folder that the image has the same mode and owner, since
// the higher layer decides those.
func stageFolder(dir string, owner wire.User) error {
	if top, _, _ := strings.Cut(strings.TrimPrefix(dir, "/"), "/"); top == "run" || top == "dev" {
		return errNotStageable
	}
	if unix.Access(stageDir+dir, unix.F_OK) == nil {
		return nil
	}
	if err := stageFolder(filepath.Dir(dir), owner); err != nil {
		return err
	}
	like := unix.Stat_t{Mode: unix.S_IFDIR | 0o755, Uid: owner.UID, Gid: owner.GID}
	_ = unix.Lstat(inImage(dir), &like) // a new folder keeps the defaults
	if like.Mode&unix.S_IFMT != unix.S_IFDIR {
		return errNotStageable
	}
	return errors.Join(
		unix.Mkdir(stageDir+dir, 0),
		unix.Chown(stageDir+dir, int(like.Uid), int(like.Gid)),
		unix.Chmod(stageDir+dir, like.Mode&0o7777),
	)
}

func stageFile(file wire.File, owner wire.User) error {
	staged := stageDir + file.Path
	if file.Remove {
		if err := os.RemoveAll(staged); err != nil || exists(inImage(file.Path)) {
			return errNotStageable
		}
		return nil
	}
	if err := stageFolder(filepath.Dir(file.Path), owner); err != nil {
		return err
	}
	content := file.Content
	like := unix.Stat_t{Mode: cmp.Or(file.Mode, 0o644), Uid: owner.UID, Gid: owner.GID}
	for _, earlier := range []string{staged, inImage(file.Path)} {
		if file.Append && unix.Lstat(earlier, &like) == nil {
			old, err := os.ReadFile(earlier)
			if err != nil || like.Mode&unix.S_IFMT != unix.S_IFREG {
				return errNotStageable
			}
			content = append(old, content...)
			break
		}
	}
	return createFile(staged, content, like)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
