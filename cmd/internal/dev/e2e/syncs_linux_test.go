package e2e

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A recorder follows what a command and all its children have made durable. The
// kernel stops each at every sync, and the recorder notes what a power cut would leave.
type recorder struct {
	w     *world
	roots []string
	dir   string // for copies of content
	// names holds each folder's durable entries, and content each file's durable copy, by inode.
	names   map[uint64]map[string]diskEntry
	content map[uint64]string
	// held keeps every inode open, so that its number is not used again.
	held   map[uint64]int
	images []diskImage
}

type diskEntry struct {
	inode  uint64
	mode   fs.FileMode
	target string // of a symlink
	// copy holds a file's content, and linked says that it is the file itself.
	copy   string
	linked bool
}

// A diskImage is what a power cut leaves, by path.
type diskImage map[string]diskEntry

// PowerCuts runs bromure, and returns two images for each of its syncs: one of
// only what was synced before it, and one in which the names got ahead of the content.
func (w *world) PowerCuts(args ...string) []diskImage {
	w.T.Helper()
	dir, err := os.MkdirTemp(w.Root, "cuts-")
	must(w.T, err)
	r := &recorder{
		w: w, roots: []string{w.Project, w.Home}, dir: dir,
		names: map[uint64]map[string]diskEntry{}, content: map[uint64]string{}, held: map[uint64]int{},
	}
	defer func() {
		for _, fd := range r.held {
			unix.Close(fd)
		}
	}()
	r.syncAll()
	listener, run := w.startStoppingAtSyncs(args)
	defer unix.Close(listener)
	for !run.Ended() || len(w.Processes()) > 0 {
		r.answer(listener)
	}
	run.Wait().OK()
	r.cut()
	return r.images
}

func (w *world) startStoppingAtSyncs(args []string) (listener int, run *job) {
	const load, jumpIfEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	calls := []uint32{unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_SYNCFS, unix.SYS_SYNC}
	filter := []unix.SockFilter{{Code: load}}
	for i, call := range calls {
		filter = append(filter, unix.SockFilter{Code: jumpIfEqual, K: call, Jt: uint8(len(calls) - i)})
	}
	filter = append(filter, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW}, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF})
	failed := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the filter ends with the thread
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
		if listener = int(fd); errno != 0 {
			err = errno
		} else {
			run = w.Start(args...)
		}
		failed <- err
	}()
	must(w.T, <-failed)
	return listener, run
}

// answer lets one sync go ahead, if one comes soon.
func (r *recorder) answer(listener int) {
	waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	if _, _ = unix.Poll(waiting, 20); waiting[0].Revents&unix.POLLIN == 0 {
		return
	}
	var call struct {
		id         uint64
		pid, flags uint32
		number     int32
		arch       uint32
		address    uint64
		args       [6]uint64
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
		return
	}
	file := fmt.Sprintf("/proc/%d/fd/%d", call.pid, call.args[0])
	path, _ := os.Readlink(file)
	switch {
	case call.number == unix.SYS_SYNCFS || call.number == unix.SYS_SYNC:
		r.cut()
		r.syncAll()
	case slices.ContainsFunc(r.roots, func(root string) bool { return strings.HasPrefix(path, root) }):
		r.cut()
		if !r.syncLeased(int(call.pid), int(call.args[0])) {
			r.sync(file)
		}
	}
	reply := struct {
		id, value    uint64
		errno, flags uint32
	}{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&reply)))
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (r *recorder) syncAll() {
	for _, root := range r.roots {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && (entry.IsDir() || entry.Type().IsRegular() && !isPinned(path)) {
				r.sync(path)
			}
			return nil
		})
	}
}

// isPinned reports a link to the cache's image, whose content the cache has synced.
func isPinned(path string) bool { return strings.Contains(path, "/state/bromure/images/") }

func (r *recorder) sync(path string) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case info.IsDir():
		r.names[inodeOf(info)] = r.list(path)
	default:
		copied, err := os.CreateTemp(r.dir, "")
		must(r.w.T, errors.Join(err, copied.Close()))
		if fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
			r.hold(inodeOf(info), fd)
		}
		if copySparse(path, copied.Name()) == nil {
			r.content[inodeOf(info)] = copied.Name()
		}
	}
}

// syncLeased reads a file through its process's own descriptor, if a lease keeps others from opening it.
func (r *recorder) syncLeased(thread, fd int) bool {
	if !strings.Contains(procFile(thread, fmt.Sprint("fdinfo/", fd)), "LEASE") {
		return false
	}
	var pid int
	_, group, _ := strings.Cut(procFile(thread, "status"), "Tgid:")
	_, err := fmt.Sscan(group, &pid)
	process, openErr := unix.PidfdOpen(pid, 0)
	must(r.w.T, errors.Join(err, openErr))
	defer unix.Close(process)
	ours, err := unix.PidfdGetfd(process, fd, 0)
	must(r.w.T, err)
	file := os.NewFile(uintptr(ours), "leased")
	defer file.Close()
	info, err := file.Stat()
	copied, createErr := os.CreateTemp(r.dir, "")
	must(r.w.T, errors.Join(err, createErr))
	_, err = io.Copy(copied, io.NewSectionReader(file, 0, info.Size()))
	must(r.w.T, errors.Join(err, copied.Close()))
	r.content[inodeOf(info)] = copied.Name()
	return true
}

func copySparse(from, to string) error {
	if info, err := os.Stat(from); err != nil || info.Size() > 1<<20 {
		return errors.Join(err, exec.Command("cp", "--sparse=always", from, to).Run())
	}
	content, err := os.ReadFile(from)
	return errors.Join(err, os.WriteFile(to, content, 0o600))
}

func (r *recorder) hold(inode uint64, fd int) {
	if _, known := r.held[inode]; known {
		unix.Close(fd)
	} else {
		r.held[inode] = fd
	}
}

func (r *recorder) list(dir string) map[string]diskEntry {
	entries := map[string]diskEntry{}
	found, _ := os.ReadDir(dir)
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, entry := range found {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Lstat(path)
		if err != nil || info.Mode()&fs.ModeSocket != 0 {
			continue
		}
		if fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
			r.hold(inodeOf(info), fd)
		}
		e := diskEntry{inode: inodeOf(info), mode: info.Mode()}
		if e.target, _ = os.Readlink(path); info.Mode().IsRegular() && isPinned(resolved+"/") {
			e.copy, e.linked = fmt.Sprint(r.dir, "/pinned-", e.inode), true
			_ = os.Link(path, e.copy)
		}
		entries[entry.Name()] = e
	}
	return entries
}

func (r *recorder) cut() {
	for _, namesAreAhead := range []bool{false, true} {
		image := diskImage{}
		var add func(path string, inode uint64)
		add = func(path string, inode uint64) {
			entries := r.names[inode]
			if namesAreAhead {
				entries = r.list(path)
			}
			for name, e := range entries {
				if !e.linked {
					e.copy = r.content[e.inode]
				}
				if image[path+"/"+name] = e; e.mode.IsDir() {
					add(path+"/"+name, e.inode)
				}
			}
		}
		for _, root := range r.roots {
			info, err := os.Stat(root)
			must(r.w.T, err)
			add(root, inodeOf(info))
		}
		if !slices.ContainsFunc(r.images, func(other diskImage) bool { return maps.Equal(other, image) }) {
			r.images = append(r.images, image)
		}
	}
}

// Restore replaces the project and the home folder with what an image holds.
func (w *world) Restore(image diskImage) {
	w.T.Helper()
	w.Settle()
	for _, root := range []string{w.Project, w.Home} {
		must(w.T, errors.Join(os.RemoveAll(root), os.Mkdir(root, 0o755)))
	}
	for _, path := range slices.Sorted(maps.Keys(image)) {
		switch e := image[path]; {
		case e.mode.IsDir():
			must(w.T, errors.Join(os.Mkdir(path, 0o700), os.Chmod(path, e.mode|0o700)))
		case e.target != "":
			must(w.T, os.Symlink(e.target, path))
		case e.linked:
			must(w.T, os.Link(e.copy, path))
		case e.copy == "":
			must(w.T, os.WriteFile(path, nil, e.mode))
		default:
			must(w.T, errors.Join(copySparse(e.copy, path), os.Chmod(path, e.mode)))
		}
	}
}
