package guest

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// The folders of a sealed disk. They are a stored format.
const (
	sealedDir     = "/layer"
	sealedSystem  = sealedDir + "/system"
	sealedProject = sealedDir + "/project"
)

// The read-only layers of the root, and those under the project's share, highest first.
var (
	systemLayers  = []string{baseDir}
	projectLayers []string
)

func (box *sandbox) mountStack() error {
	for _, layer := range box.setup.Layers {
		if layer.Stack == nil {
			continue
		}
		dir := layersDir + "/" + strconv.Itoa(layer.Disk)
		if err := mountDisk(layer.Disk, dir, layer.FS, unix.MS_RDONLY, ""); err != nil {
			return err
		}
		switch {
		case layer.Stack.Base:
			systemLayers = []string{dir}
		case layer.Stack.Lowest:
			systemLayers = slices.Insert(systemLayers, len(systemLayers)-1, dir)
		case layer.Stack.Sealed:
			systemLayers = slices.Insert(systemLayers, 0, dir+sealedSystem)
			if unix.Access(dir+sealedProject, unix.F_OK) == nil {
				projectLayers = slices.Insert(projectLayers, 0, dir+sealedProject)
			}
		default:
			systemLayers = slices.Insert(systemLayers, 0, dir)
		}
	}
	return nil
}

func systemLower() string { return strings.Join(systemLayers, ":") }

// rootLower puts the installed dependencies under the project, which is root 0.
func rootLower(i int, shared string) string {
	if i != 0 {
		return shared
	}
	return strings.Join(append([]string{shared}, projectLayers...), ":")
}

// inImage returns where the highest layer that has a path of the root keeps it.
func inImage(name string) string {
	lowest := len(systemLayers) - 1
	for _, layer := range systemLayers[:lowest] {
		if _, err := os.Lstat(layer + name); err == nil {
			return layer + name
		}
	}
	return systemLayers[lowest] + name
}

func storeDir(i int) string { return diskDir + "/stores/" + strconv.Itoa(i) }

// attachStores takes the package stores out of the layer that the disk was
// copied from, if it was, and drops the rest of that layer.
func (box *sandbox) attachStores() error {
	if len(box.setup.Stores) == 0 {
		return box.attachContainerStorage()
	}
	user := box.setup.User
	for i, store := range box.setup.Stores {
		if err := errors.Join(makeFolders(storeDir(i), user), box.workspace.do(func() error { return makeFolders(store, user) })); err != nil {
			return err
		}
		if old, err := os.Lstat(diskDir + sealedSystem + store); err == nil && old.IsDir() {
			if err := unix.Rename(diskDir+sealedSystem+store, storeDir(i)); err != nil {
				return err
			}
		}
		if err := box.workspace.attach(storeDir(i), store, user); err != nil {
			return err
		}
	}
	return os.RemoveAll(diskDir + sealedDir)
}

// attachContainerStorage puts Podman's folder straight on the disk, if a layer
// has Podman, because its overlays cannot lie on the root's.
func (box *sandbox) attachContainerStorage() error {
	if systemLower() == baseDir || !exists(inImage("/usr/bin/podman")) {
		return nil
	}
	const storage = diskDir + "/containers"
	if err := os.MkdirAll(storage, 0o711); err != nil {
		return err
	}
	return box.workspace.attach(storage, "/var/lib/containers", wire.User{})
}

func (box *sandbox) seal(request wire.Seal) (reply wire.Reply, err error) {
	if request.Survey {
		err = box.asMounter(box.setup.Share, func() error { return box.listNewFolders("", &reply.Content) })
		return reply, err
	}
	const system = diskDir + sealedSystem
	if err := errors.Join(os.Mkdir(diskDir+sealedDir, 0o755), unix.Rename(systemStorage+"/upper", system)); err != nil {
		return reply, err
	}
	for i, store := range box.setup.Stores {
		if err := box.moveFolder(storeDir(i), system+store); err != nil {
			return reply, err
		}
	}
	for _, folder := range request.Keep {
		if err := box.moveFolder(rootStorage(0)+"/upper/"+folder, diskDir+sealedProject+"/"+folder); err != nil {
			return reply, err
		}
	}
	for _, dir := range []string{systemStorage, filepath.Dir(rootStorage(0))} {
		if err := os.RemoveAll(dir); err != nil {
			return reply, err
		}
	}
	// Freezing empties the journal, which a read-only disk could not replay.
	_, err = freeze()
	return reply, err
}

func (box *sandbox) moveFolder(from, to string) error {
	if err := errors.Join(makeFolders(filepath.Dir(to), box.setup.User), os.RemoveAll(to)); err != nil {
		return err
	}
	return unix.Rename(from, to)
}

func (box *sandbox) listNewFolders(dir string, list *[]byte) error {
	entries, err := os.ReadDir(rootStorage(0) + "/upper/" + dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if !entry.IsDir() || entry.Name() == ".git" {
			continue
		}
		if _, lacking := os.Lstat(filepath.Join(shareDir, box.setup.Roots[0].Name, name)); lacking != nil {
			*list = append(append(*list, name...), 0)
		} else if err := box.listNewFolders(name, list); err != nil {
			return err
		}
	}
	return err
}
