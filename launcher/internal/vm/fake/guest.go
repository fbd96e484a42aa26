package fake

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"bromure/guest/wire"
	"bromure/launcher/internal/vm"
	"bromure/sync/change"
)

// A guest drops the errors of its streams, which fail only once the host has gone.
type guest struct {
	life  context.Context
	share vm.Share
	disk  *os.File
	// dir is its copy of the project, lower the mirror's, and root the path that commands ask for.
	dir, lower, root string

	mu        sync.Mutex
	processes map[uint32]*os.Process
}

func (g *guest) serve(session *wire.Session) {
	for {
		stream, err := session.Accept()
		if err != nil {
			return
		}
		go g.answer(stream)
	}
}

func (g *guest) answer(stream *wire.Stream) {
	defer stream.Close()
	request, err := wire.ReadMessage[wire.Request](stream, wire.MaxRequest)
	if err != nil {
		return
	}
	var reply wire.Reply
	afterReply := func() {}
	switch {
	case request.Setup != nil && !request.Setup.Scratch:
		project := request.Setup.Roots[0]
		g.lower, g.root = filepath.Join(g.share.Dir, project.Name), project.Path
		err = g.load()
	case request.Exec != nil:
		afterReply, reply = g.exec(*request.Exec, stream)
	case request.Signal != nil:
		g.signal(*request.Signal)
	case request.Read != nil:
		reply.Missing = true
	case request.Sync != nil:
		err = g.save()
	case request.Freeze != nil:
		err = g.save()
		afterReply = func() { _, _ = io.Copy(io.Discard, stream) }
	case request.Export != nil:
		afterReply = func() { _ = change.Send(stream, g.source()) }
	case request.Update != nil:
		afterReply = func() { g.update(stream) }
	}
	if err != nil {
		reply.Error = err.Error()
	}
	if wire.WriteMessage(stream, reply) == nil {
		afterReply()
	}
}

func (g *guest) update(stream *wire.Stream) {
	if project, err := os.OpenRoot(g.dir); err == nil {
		defer project.Close()
		_ = change.Update(stream, project, os.Getuid(), os.Getgid())
	}
}

func (g *guest) signal(asked wire.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if process := g.processes[asked.ID]; process != nil && asked.Number != wire.SignalContinue {
		_ = syscall.Kill(-process.Pid, syscall.Signal(asked.Number)) // it may have ended already
	}
}

// exec pretends to run what is asked of root, which is only ever upkeep such as formatting the disk.
func (g *guest) exec(asked wire.Exec, stream *wire.Stream) (relay func(), reply wire.Reply) {
	if asked.Root {
		asked.Args = []string{"true"}
	}
	frames := wire.NewFrameWriter(stream)
	replied := make(chan struct{})
	cmd := exec.CommandContext(g.life, asked.Args[0], asked.Args[1:]...)
	cmd.Dir, cmd.Env = g.dir+strings.TrimPrefix(asked.Dir, g.root), asked.Env
	cmd.Stdout, cmd.Stderr = output{frames, wire.FrameStdout, replied}, output{frames, wire.FrameStderr, replied}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return func() {}, wire.Reply{Error: "command not found", Status: 127}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.processes[asked.ID] = cmd.Process
	return func() {
		close(replied)
		go func() {
			_, _ = io.Copy(input, stream)
			input.Close()
		}()
		_ = cmd.Wait() // the status says how it ended
		status := cmd.ProcessState.Sys().(syscall.WaitStatus)
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		_ = g.save() // the next sync reports a failure
		_ = frames.Write(wire.Frame{Kind: wire.FrameExit, Data: []byte{byte(code)}})
	}, wire.Reply{PID: cmd.Process.Pid}
}

// An output makes frames of one kind, once the reply has gone before them.
type output struct {
	frames  *wire.FrameWriter
	kind    wire.FrameKind
	replied <-chan struct{}
}

func (o output) Write(data []byte) (int, error) {
	<-o.replied
	return len(data), o.frames.Write(wire.Frame{Kind: o.kind, Data: data})
}
