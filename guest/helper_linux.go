package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

func isHelper() bool { return slices.Equal(os.Args, []string{wire.HelperPath, wire.HelperRole}) }

// runHelper serves the host's file jobs on the standard streams.
func runHelper() int {
	signal.Ignore(syscall.SIGPIPE)
	if err := ServeFiles(struct {
		io.ReadCloser
		io.Writer
	}{os.Stdin, os.Stdout}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// ServeFiles answers the jobs that arrive on conn, until it ends.
func ServeFiles(conn io.ReadWriteCloser) error {
	session, err := wire.Server(conn)
	if err == nil {
		serve(session, answerJob)
	}
	return err
}

func answerJob(stream *wire.Stream) {
	defer stream.Close()
	job, err := wire.ReadMessage[wire.Job](stream, wire.MaxReply)
	if err != nil {
		return
	}
	entries, afterReply, err := doJob(job, stream)
	result := wire.Result{Entries: entries}
	if err != nil {
		result = wire.Result{Error: err.Error(), Fault: faultOf(err)}
	}
	_ = wire.WriteMessage(stream, result) // fails only if the host has gone
	if afterReply != nil {
		afterReply()
	}
}

func doJob(job wire.Job, stream *wire.Stream) (entries []wire.Entry, afterReply func(), err error) {
	subject := job.Path
	changesMachine := slices.Contains([]wire.Op{wire.OpMount, wire.OpUnmount, wire.OpFreeze, wire.OpThaw}, job.Op)
	if changesMachine && !isHelper() {
		return nil, nil, errors.New("this is not a sandbox")
	}
	switch job.Op {
	case wire.OpStat:
	case wire.OpList:
		entries, err = listFolder(job.Path, job.Depth)
		return entries, nil, err
	case wire.OpRead:
		afterReply, err = startReading(job.Path, stream)
		return nil, afterReply, err
	case wire.OpWatch:
		afterReply, err = startWatching(job, stream)
		return nil, afterReply, err
	case wire.OpDial:
		conn, err := dialLoopback(job.Port)
		if err != nil {
			return nil, nil, err
		}
		return nil, func() { wire.Join(stream, conn) }, nil
	case wire.OpWrite:
		err = writeInPlace(job.Path, stream)
	case wire.OpMakeDir:
		err = makeNewFolder(job.Path)
	case wire.OpMove:
		subject, err = job.To, move(job.Path, job.To)
	case wire.OpRemove:
		return nil, nil, os.RemoveAll(job.Path)
	case wire.OpMakeRunnable:
		err = os.Chmod(job.Path, 0o755)
	case wire.OpMount:
		return nil, nil, mountReadOnly(job.Path, job.To)
	case wire.OpUnmount:
		err = unix.Unmount(job.Path, unix.MNT_DETACH)
	case wire.OpFreeze:
		return nil, nil, kill(-1, unix.SIGSTOP)
	case wire.OpThaw:
		return nil, nil, thawOthers()
	default:
		err = errors.New("unknown job")
	}
	if err != nil {
		return nil, nil, err
	}
	entry, err := newDescriber().describe(subject)
	return []wire.Entry{entry}, nil, err
}

func faultOf(err error) wire.Fault {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case unix.ENOENT:
		return wire.FaultMissing
	case unix.EEXIST:
		return wire.FaultExists
	case unix.EACCES, unix.EPERM, unix.EROFS:
		return wire.FaultDenied
	case unix.EISDIR, unix.ENOTDIR, unix.ENOTEMPTY, unix.EINVAL, unix.ELOOP, unix.ENAMETOOLONG, unix.ENXIO, unix.E2BIG:
		return wire.FaultInvalid
	case unix.ENOSPC, unix.EDQUOT:
		return wire.FaultFull
	}
	return wire.FaultOther
}

// A describer knows the names of users and groups, by number.
type describer struct{ users, groups map[string]string }

func newDescriber() describer {
	return describer{accountNames("/etc/passwd"), accountNames("/etc/group")}
}

func accountNames(path string) map[string]string {
	names := map[string]string{}
	content, _ := os.ReadFile(path) // without it, accounts go by their numbers
	for line := range strings.Lines(string(content)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 {
			names[fields[2]] = fields[0]
		}
	}
	return names
}

func (d describer) describe(path string) (wire.Entry, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, unix.ENOTDIR) {
		err = &fs.PathError{Op: "lstat", Path: path, Err: unix.ENOENT}
	}
	if err != nil {
		return wire.Entry{}, err
	}
	name := func(names map[string]string, id uint32) string {
		number := strconv.Itoa(int(id))
		return cmp.Or(names[number], number)
	}
	owner := info.Sys().(*syscall.Stat_t)
	entry := wire.Entry{
		Path: path, Mode: uint32(info.Mode()), Size: info.Size(), Modified: info.ModTime(),
		Owner: name(d.users, owner.Uid), Group: name(d.groups, owner.Gid),
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		entry.Target, _ = os.Readlink(path) // it may have just been removed
		entry.ToFolder = needFolder(path) == nil
	}
	return entry, nil
}

func needFolder(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		err = &fs.PathError{Op: "open", Path: path, Err: unix.ENOTDIR}
	}
	return err
}

func listFolder(top string, depth int) (entries []wire.Entry, err error) {
	d := newDescriber()
	var walk func(dir string, depth int) error
	walk = func(dir string, depth int) error {
		children, err := os.ReadDir(dir)
		if err != nil && dir == top {
			return err
		}
		for _, child := range children {
			entry, err := d.describe(filepath.Join(dir, child.Name()))
			if err != nil {
				continue // it has just been removed
			}
			if entries = append(entries, entry); len(entries) > wire.MaxEntries {
				return fmt.Errorf("%s holds more than %d entries: %w", top, wire.MaxEntries, unix.E2BIG)
			}
			if child.IsDir() && depth > 1 {
				if err := walk(entry.Path, depth-1); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return entries, walk(top, depth)
}

// openRegular refuses what could block, or never end.
func openRegular(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, flags|unix.O_NONBLOCK, 0o644)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s is not a regular file: %w", path, unix.EINVAL)
	}
	return file, nil
}

func startReading(path string, stream io.Writer) (send func(), err error) {
	file, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return func() {
		defer file.Close()
		frames, buffer := wire.NewFrameWriter(stream), make([]byte, wire.MaxFrame)
		for {
			n, err := file.Read(buffer)
			if errors.Is(err, io.EOF) {
				_ = frames.Write(wire.Frame{Kind: wire.FrameExit, Data: []byte{0}}) // fails only if the host has gone
			}
			if err != nil || frames.Write(wire.Frame{Kind: wire.FrameStdout, Data: buffer[:n]}) != nil {
				return
			}
		}
	}, nil
}

// writeInPlace keeps a file's mode and links, as a shell's redirection does.
func writeInPlace(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := openRegular(path, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	awaitTurn(file)
	if err = file.Truncate(0); err == nil {
		_, err = io.Copy(struct{ io.Writer }{file}, content)
	}
	return errors.Join(err, file.Close())
}

// awaitTurn keeps two writes to one file apart, until the file is closed. It locks
// a byte that no file has, and does not wait for a program that locks all of them.
func awaitTurn(file *os.File) {
	const byteOfOurs = math.MaxInt64 - 1
	for {
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: byteOfOurs, Len: 1}
		if unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &lock) == nil || unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock) != nil {
			return
		}
		if lock.Type != unix.F_UNLCK && lock.Start != byteOfOurs {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func makeNewFolder(path string) error {
	if needFolder(path) == nil {
		return &fs.PathError{Op: "mkdir", Path: path, Err: unix.EEXIST}
	}
	return os.MkdirAll(path, 0o755)
}

func move(from, to string) error {
	if _, err := os.Lstat(from); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	err := os.Rename(from, to)
	if !errors.Is(err, unix.EXDEV) {
		return err
	}
	// The project is a mount of its own, which a client has no reason to know.
	mv, err := os.StartProcess("/bin/mv", []string{"mv", "-fT", "--", from, to}, &os.ProcAttr{})
	if err != nil {
		return err
	}
	if state, err := mv.Wait(); err != nil || !state.Success() {
		return fmt.Errorf("cannot move %s to %s", from, to)
	}
	return nil
}

func mountReadOnly(from, to string) error {
	if err := unix.Mount(from, to, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return unix.Mount("", to, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}

// thawOthers goes from young to old, so that no shell sees its job stopped.
func thawOthers() error {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid > 1 {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	for _, pid := range slices.Backward(pids) {
		_ = unix.Kill(pid, unix.SIGCONT) // it may have ended
	}
	return err
}
