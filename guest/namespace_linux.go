package guest

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// A namespace is a root file system for commands. Linux gives each thread its
// own root and mounts, so one thread of PID 1 lives there and does all that has
// to happen inside.
type namespace struct {
	jobs chan func()
}

// serve runs the jobs on a thread of their own, and closes locked once it has one.
// That is never the main thread, whose root is what /proc/1 shows.
func (space *namespace) serve(locked chan struct{}) {
	runtime.LockOSThread() // for good: no other goroutine may run here
	if unix.Gettid() == unix.Getpid() {
		defer runtime.UnlockOSThread()
		go space.serve(locked)
		<-locked
		return
	}
	close(locked)
	for job := range space.jobs {
		job()
	}
}

// enterNamespace makes the mount at top the root of a new namespace.
func enterNamespace(top string) (*namespace, error) {
	space := &namespace{jobs: make(chan func())}
	go space.serve(make(chan struct{}))
	return space, space.do(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		for _, dir := range []string{"/proc", "/sys", "/dev", runDir} {
			if err := os.MkdirAll(top+dir, 0o755); err != nil {
				return err
			}
			if err := unix.Mount(dir, top+dir, "", unix.MS_MOVE, ""); err != nil {
				return fmt.Errorf("move %s: %w", dir, err)
			}
		}
		// A plain chroot would forbid user namespaces, which the agents' own
		// sandboxes and containers need.
		if err := unix.Chdir(top); err != nil {
			return err
		}
		if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
			return fmt.Errorf("move the root: %w", err)
		}
		if err := unix.Chroot("."); err != nil {
			return err
		}
		return unix.Chdir("/")
	})
}

// do runs job inside the namespace.
func (space *namespace) do(job func() error) error {
	done := make(chan error, 1)
	space.jobs <- func() { done <- job() }
	return <-done
}

// attach shows PID 1's mount at source as target inside the namespace.
func (space *namespace) attach(source, target string, owner wire.User) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return space.do(func() error {
		if err := makeFolders(target, owner); err != nil {
			return err
		}
		// The image keeps this one folder private, and a project may lie below it.
		if strings.HasPrefix(target, "/root/") && owner.Home != "/root" {
			_ = os.Chmod("/root", 0o711) // if it fails, the command reports its folder
		}
		return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
	})
}

func byPathLength(roots []wire.Root) []int {
	order := make([]int, len(roots))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(roots[a].Path), len(roots[b].Path)) })
	return order
}
