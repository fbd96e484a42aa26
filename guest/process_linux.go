package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"bromure/guest/wire"
)

// leftoverLimit is the most that a pipe can hold. Output beyond it, after a
// command has ended, comes from something that it left running.
const leftoverLimit = 1 << 20

// A process is a running command with our ends of its streams.
type process struct {
	group  int
	exited <-chan int
	// On a terminal, stdin and stdout are one file, and there is no stderr.
	stdin, stdout, stderr *os.File
	// reports is set for a terminal only.
	reports *os.File
	// released is all that wire.HoldCommand has.
	released chan struct{}
}

func (box *sandbox) start(reaper *reaper, request wire.Exec) (*process, error) {
	if len(request.Args) == 0 {
		return nil, errors.New("no command")
	}
	space, err := box.workspace, error(nil)
	if request.Pristine {
		space, err = box.pristine()
	}
	if space == nil || err != nil {
		return nil, cmp.Or(err, errRescue)
	}
	user := box.setup.User
	if request.Root {
		user = wire.User{}
	}
	p := &process{}
	theirs, err := p.openStreams(request.Terminal, user)
	defer closeAll(theirs...)
	if err == nil {
		err = space.do(func() error { return p.spawn(reaper, request, user, theirs) })
	}
	if err == nil && p.reports != nil {
		closeAll(theirs...)
		err = p.awaitLeader()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// openStreams returns the command's ends, in the order of its descriptors.
func (p *process) openStreams(size *wire.Size, user wire.User) (theirs []*os.File, err error) {
	pipe := func(ours **os.File, weWrite bool) {
		var ends [2]int
		if err = cmp.Or(err, unix.Pipe2(ends[:], unix.O_CLOEXEC)); err != nil {
			return
		}
		if weWrite {
			ends[0], ends[1] = ends[1], ends[0]
		}
		// Opening /dev/stdout checks who owns the pipe.
		err = errors.Join(unix.Fchown(ends[1], int(user.UID), int(user.GID)), unix.SetNonblock(ends[0], true))
		*ours = os.NewFile(uintptr(ends[0]), "pipe")
		theirs = append(theirs, os.NewFile(uintptr(ends[1]), "pipe"))
	}
	if size == nil {
		pipe(&p.stdin, true)
		pipe(&p.stdout, false)
		pipe(&p.stderr, false)
		return theirs, err
	}
	var terminal *os.File
	if p.stdout, terminal, err = openTerminal(user); err != nil {
		return nil, err
	}
	p.stdin, theirs = p.stdout, []*os.File{terminal, terminal, terminal}
	pipe(&p.reports, false)
	return theirs, cmp.Or(err, p.resize(*size))
}

func openTerminal(user wire.User) (ours, theirs *os.File, err error) {
	master, theirs, err := pty.Open()
	if err != nil {
		return nil, nil, fmt.Errorf("open a terminal: %w", err)
	}
	defer master.Close()
	// A copy in non-blocking mode, so that its reads can be interrupted.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
		modes.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, modes) // without it, only erasing a wide character suffers
	}
	_ = theirs.Chown(int(user.UID), -1) // the command has it open whoever owns it
	_ = unix.SetNonblock(fd, true)      // fails only for a bad descriptor
	return os.NewFile(uintptr(fd), "terminal"), theirs, nil
}

var errNoFolder = errors.New("the folder is not in the sandbox")

// spawn runs inside the command's namespace.
func (p *process) spawn(reaper *reaper, request wire.Exec, user wire.User, streams []*os.File) error {
	dir := cmp.Or(request.Dir, "/")
	if _, err := os.Stat(dir); err != nil {
		return errNoFolder
	}
	path, err := findCommand(request.Args[0], dir, request.Env)
	if err != nil {
		return err
	}
	args := request.Args
	attributes := &syscall.ProcAttr{Dir: dir, Env: request.Env, Sys: &syscall.SysProcAttr{
		Setsid:     true,
		Credential: &syscall.Credential{Uid: user.UID, Gid: user.GID},
	}}
	for _, stream := range streams {
		attributes.Files = append(attributes.Files, stream.Fd())
	}
	if p.reports != nil {
		attributes.Sys.Setctty = true
		path, args = "/proc/self/exe", append([]string{leaderName, path}, args...)
	}
	p.group, p.exited, err = reaper.spawn(func() (int, error) { return forkExec(path, args, attributes) })
	return err
}

func (p *process) awaitLeader() error {
	report, err := wire.ReadMessage[leaderReport](p.reports, wire.MaxReply)
	if err != nil {
		return fmt.Errorf("start the terminal's session: %w", err)
	}
	if report.Status != 0 {
		return &commandError{report.Status, report.Reason}
	}
	p.group = report.PID
	return nil
}

// relay connects the process to the host until it has ended. A stream that
// fails has lost its other end, so there is nobody to tell.
func (p *process) relay(stream *wire.Stream) {
	defer p.close()
	frames := wire.NewFrameWriter(stream)
	go func() {
		_, _ = io.Copy(struct{ io.Writer }{p.stdin}, stream)
		if p.reports == nil {
			p.stdin.Close()
		}
		// Input that the command no longer wants must not hold up the host.
		_, _ = io.Copy(io.Discard, stream)
	}()
	var output sync.WaitGroup
	output.Go(func() { forward(frames, wire.FrameStdout, p.stdout) })
	if p.reports == nil {
		output.Go(func() { forward(frames, wire.FrameStderr, p.stderr) })
	} else {
		go p.forwardStops(frames)
	}
	status := <-p.exited
	_ = p.stdout.SetReadDeadline(time.Now())
	_ = p.stderr.SetReadDeadline(time.Now())
	output.Wait()
	_ = frames.Write(wire.Frame{Kind: wire.FrameExit, Data: []byte{byte(status)}})
}

// forward sends output until its end or, once the deadline says that the
// command has ended, until nothing more is waiting. A failed read gives nothing, and so is the end.
func forward(frames *wire.FrameWriter, kind wire.FrameKind, from *os.File) {
	buffer := make([]byte, wire.MaxFrame)
	send := func(n int) bool {
		return n > 0 && frames.Write(wire.Frame{Kind: kind, Data: buffer[:n]}) == nil
	}
	for n, _ := from.Read(buffer); send(n); {
		n, _ = from.Read(buffer)
	}
	raw, err := from.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for left := leftoverLimit; left > 0; {
			n, _ := unix.Read(int(fd), buffer)
			if !send(n) {
				return
			}
			left -= n
		}
	})
}

func (p *process) forwardStops(frames *wire.FrameWriter) {
	for {
		if _, err := wire.ReadMessage[leaderReport](p.reports, wire.MaxReply); err != nil {
			return
		}
		// What it printed on its way out should be on the screen first.
		time.Sleep(50 * time.Millisecond)
		_ = frames.Write(wire.Frame{Kind: wire.FrameSuspended}) // fails only if the host has gone
	}
}

func (p *process) signal(number int) error {
	if p.released != nil {
		return p.release()
	}
	return kill(-p.group, unix.Signal(number))
}

// kill does not mind if there is no such process.
func kill(pid int, signal unix.Signal) error {
	if err := unix.Kill(pid, signal); !errors.Is(err, unix.ESRCH) {
		return err
	}
	return nil
}

func (p *process) resize(size wire.Size) error {
	raw, err := p.stdout.SyscallConn()
	if err != nil || p.reports == nil {
		return err
	}
	window := unix.Winsize{Row: size.Rows, Col: size.Columns, Xpixel: size.Width, Ypixel: size.Height}
	_ = raw.Control(func(fd uintptr) { err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &window) }) // on a closed terminal there is nothing to resize
	return err
}

func (p *process) close() { closeAll(p.stdin, p.stdout, p.stderr, p.reports) }

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
