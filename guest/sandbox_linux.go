package guest

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// syncInterval bounds how much unsynced work a killed VM can lose.
const syncInterval = 2 * time.Second

// A sandbox is the guest once it has been set up.
type sandbox struct {
	setup wire.Setup
	// workspace is where commands run. There is none during a rescue.
	workspace *namespace
	pristine  func() (*namespace, error)
}

func newSandbox(setup wire.Setup, reaper *reaper) (*sandbox, error) {
	if err := errors.Join(setClock(setup.Clock), reseed(setup.Seed), unix.Sethostname([]byte(setup.Hostname))); err != nil {
		return nil, err
	}
	box := &sandbox{setup: setup}
	box.pristine = sync.OnceValues(box.enterPristine)

	// The share is a device that may only just have been plugged in.
	shared := make(chan error, 1)
	go func() {
		shared <- box.mountShare()
		rehearseCommand(reaper)
	}()
	if err := errors.Join(box.mountStorage(), box.mountStack()); err != nil {
		return nil, err
	}
	if !setup.Rescue {
		if err := box.enterWorkspace(); err != nil {
			return nil, err
		}
	}
	if err := <-shared; err != nil {
		return nil, err
	}
	go trimCaches(setup.Share)
	for i, root := range setup.Roots {
		lower, err := box.lowerLayer(setup.Share, i)
		if err == nil {
			err = box.asMounter(setup.Share, func() error { return mountOverlay(rootLower(i, lower), rootStorage(i), mergedRoot(i), &setup.User) })
		}
		if err != nil {
			return nil, fmt.Errorf("mount %s: %w", root.Path, err)
		}
	}
	if setup.Rescue {
		return box, nil
	}
	return box, box.attachRoots(box.workspace)
}

// systemStorage holds the changes to all but the project.
const systemStorage = diskDir + "/system"

func rootStorage(i int) string { return diskDir + "/roots/" + strconv.Itoa(i) }
func mergedRoot(i int) string  { return mergedDir + "/" + strconv.Itoa(i) }

func (box *sandbox) mountShare() error {
	if len(box.setup.Roots) == 0 {
		return nil
	}
	// Looking in sysfs first keeps failed mounts out of the kernel's log.
	if err := await(func() error {
		if devices, _ := os.ReadDir("/sys/fs/virtiofs"); len(devices) == 0 { // absent until the device is there
			return errors.New("the project's share did not appear")
		}
		return nil
	}); err != nil {
		return err
	}
	return await(mountSpec{wire.ShareTag, shareDir, "virtiofs", unix.MS_RDONLY | unix.MS_NOATIME | unix.MS_NODEV, ""}.mount)
}

func (box *sandbox) mountStorage() error {
	if box.setup.Scratch {
		return mountSpec{"tmpfs", diskDir, "tmpfs", 0, "mode=0755,size=90%"}.mount()
	}
	if err := mountSandboxDisk(); err != nil {
		return err
	}
	makeRoom()
	disk, err := unix.Open(diskDir, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	go func() {
		for range time.Tick(syncInterval) {
			_ = unix.Syncfs(disk) // the host's own flush comes before anything is stored
		}
	}()
	return nil
}

// mountSandboxDisk may have run before the VM was saved.
var mountSandboxDisk = sync.OnceValue(func() error {
	return mountDisk(wire.SandboxDisk, diskDir, "ext4", unix.MS_NOATIME, "discard,noinit_itable,no_prefetch_block_bitmaps")
})

// mountOverlay makes lower writable at target, keeping changes under storage.
func mountOverlay(lower, storage, target string, owner *wire.User) error {
	upper, work := storage+"/upper", storage+"/work"
	if _, err := os.Lstat(upper); err != nil {
		// The top of the overlay takes its mode and owner from the upper folder.
		highest, _, _ := strings.Cut(lower, ":")
		top, err := os.Stat(highest)
		if err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(work, 0o755), os.Mkdir(upper, 0o700), os.Chmod(upper, top.Mode())); err != nil {
			return err
		}
		if owner != nil {
			if err := os.Chown(upper, int(owner.UID), int(owner.GID)); err != nil {
				return err
			}
		}
	}
	// The exporter reads redirects and opaque marks, but not the index or
	// copies of metadata alone.
	options := "lowerdir=" + lower + ",upperdir=" + upper + ",workdir=" + work + ",redirect_dir=on,xino=on,index=off,metacopy=off,uuid=null"
	return mountSpec{"overlay", target, "overlay", unix.MS_NOATIME, options}.mount()
}

func (box *sandbox) enterWorkspace() error {
	const top, storage = "/workspace", systemStorage
	files, lower := box.setup.Files, systemLower()
	if box.setup.User.Home != "" {
		files = append(identityFiles(box.setup), files...)
	}
	if isNew := !exists(storage + "/upper"); isNew && !box.setup.Scratch {
		var err error
		if files, err = stage(box.setup, files); err != nil {
			return err
		}
		lower = stageDir + ":" + lower
	}
	if err := mountOverlay(lower, storage, top, nil); err != nil {
		return err
	}
	if box.setup.Scratch {
		if err := (mountSpec{storage + "/upper", "/run/bromure/upper", "", unix.MS_BIND, ""}).mount(); err != nil {
			return err
		}
	}
	space, err := enterNamespace(top)
	if err != nil {
		return err
	}
	box.workspace = space
	for _, layer := range box.setup.Layers {
		if layer.Stack != nil {
			continue
		}
		source := layersDir + "/" + strconv.Itoa(layer.Disk)
		if err := mountDisk(layer.Disk, source, layer.FS, unix.MS_RDONLY, ""); err != nil {
			return err
		}
		if err := space.attach(source, layer.Path, wire.User{}); err != nil {
			return err
		}
	}
	if box.setup.User.Home != "" {
		if err := space.do(func() error { return makeHome(box.setup.User) }); err != nil {
			return err
		}
	}
	if err := box.write(files); err != nil {
		return err
	}
	return errors.Join(box.graftLayers(), box.attachStores())
}

func (box *sandbox) enterPristine() (*namespace, error) {
	const top, storage = "/pristine", "/pristine-storage"
	if err := (mountSpec{"tmpfs", storage, "tmpfs", 0, "mode=0755"}).mount(); err != nil {
		return nil, err
	}
	if err := mountOverlay(baseDir, storage, top, nil); err != nil {
		return nil, err
	}
	space, err := enterNamespace(top)
	if err != nil {
		return nil, err
	}
	if outside := systemStorage + "/upper"; exists(outside) {
		if err := space.attach(outside, outsideDir, wire.User{}); err != nil {
			return nil, err
		}
	}
	return space, box.attachRoots(space)
}

// attachRoots mounts shorter paths first, since one root may lie inside another.
func (box *sandbox) attachRoots(space *namespace) error {
	roots := box.setup.Roots
	for _, i := range byPathLength(roots) {
		if err := space.attach(mergedRoot(i), roots[i].Path, box.setup.User); err != nil {
			return fmt.Errorf("mount %s: %w", roots[i].Path, err)
		}
	}
	return nil
}
