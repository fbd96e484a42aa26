package e2b

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"bromure/cmd/internal/sdk"
	"bromure/guest/wire"
	"bromure/launcher"
)

type processConfig struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  string            `json:"cwd,omitempty"`
}

type terminal struct {
	Size struct {
		Cols uint16 `json:"cols"`
		Rows uint16 `json:"rows"`
	} `json:"size"`
}

func (t *terminal) size() wire.Size { return wire.Size{Rows: t.Size.Rows, Columns: t.Size.Cols} }

type startRequest struct {
	Process processConfig `json:"process"`
	PTY     *terminal     `json:"pty"`
	Tag     string        `json:"tag"`
	Stdin   *bool         `json:"stdin"`
}

// A processRequest is the body of any call on one process.
type processRequest struct {
	Process struct {
		PID int    `json:"pid"`
		Tag string `json:"tag"`
	} `json:"process"`
	PTY    *terminal `json:"pty"`
	Signal string    `json:"signal"`
	Input  struct {
		Stdin []byte `json:"stdin"`
		PTY   []byte `json:"pty"`
	} `json:"input"`
}

type processInfo struct {
	Config processConfig `json:"config"`
	PID    int           `json:"pid"`
	Tag    string        `json:"tag,omitempty"`
}

// A processEvent has exactly one field set.
type processEvent struct {
	Start     *startEvent `json:"start,omitempty"`
	Data      *dataEvent  `json:"data,omitempty"`
	End       *endEvent   `json:"end,omitempty"`
	KeepAlive *empty      `json:"keepalive,omitempty"`
}

type startEvent struct {
	PID int `json:"pid"`
}

type dataEvent struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	PTY    []byte `json:"pty,omitempty"`
}

type endEvent struct {
	ExitCode int    `json:"exitCode"`
	Exited   bool   `json:"exited"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"`
}

// A process runs on when its clients leave. What it prints with none is dropped, as on E2B.
type process struct {
	*launcher.Process
	info processInfo
	// ended is closed after its last event.
	ended chan struct{}

	// writing keeps each piece of input whole, and guards inputClosed.
	writing     sync.Mutex
	inputClosed bool

	mu        sync.Mutex
	listeners []*listener
	signalled int
}

type listener struct {
	events chan processEvent
	left   chan struct{}
}

func (c *call) start(asked startRequest, stream *eventStream) error {
	env, err := variables(asked.Process.Envs)
	if err != nil {
		return err
	}
	if asked.Process.Cmd == "" {
		return failf(invalid, "there is no command to run")
	}
	exec := wire.Exec{Args: append([]string{asked.Process.Cmd}, asked.Process.Args...), Env: env, Dir: c.resolve(asked.Process.Cwd), Root: c.root}
	if asked.PTY != nil {
		exec.Terminal = new(asked.PTY.size())
	}
	started, err := c.Exec(exec)
	if errors.Is(err, launcher.ErrNoFolder) {
		return failf(invalid, "cwd %q does not exist", exec.Dir)
	}
	if err != nil {
		return err
	}
	p := &process{Process: started, info: processInfo{asked.Process, started.PID, asked.Tag}, ended: make(chan struct{})}
	if !p.Terminal && !isNotFalse(asked.Stdin) {
		p.inputClosed = p.CloseInput() == nil
	}
	m, first := c.machine, p.listen()
	m.mu.Lock()
	m.processes[p.PID] = p
	m.mu.Unlock()
	go func() {
		// The first call's deadline is the command's, whether or not its client stays.
		if !c.deadline.IsZero() {
			defer time.AfterFunc(time.Until(c.deadline), func() { _ = p.signal(wire.SignalKill) }).Stop() // it may have just ended
		}
		p.broadcast(func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.processes, p.PID)
		})
	}()
	return p.follow(c.ctx, first, stream)
}

func (p *process) listen() *listener {
	l := &listener{make(chan processEvent), make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners = append(p.listeners, l)
	return l
}

// broadcast goes at the pace of the slowest client. It calls unlist before it tells of the end.
func (p *process) broadcast(unlist func()) {
	defer close(p.ended)
	defer p.Close()
	for {
		frame, err := p.Next()
		if err != nil || frame.Kind == wire.FrameExit {
			unlist()
		}
		if err != nil {
			return
		}
		p.mu.Lock()
		listeners, event := slices.Clone(p.listeners), p.eventFor(frame)
		p.mu.Unlock()
		for _, l := range listeners {
			select {
			case l.events <- event:
			case <-l.left:
			}
		}
		if event.End != nil {
			return
		}
	}
}

func (p *process) eventFor(frame wire.Frame) processEvent {
	switch {
	case frame.Kind == wire.FrameExit:
		return processEvent{End: ending(int(frame.Data[0]), p.signalled)}
	case len(frame.Data) == 0:
		return processEvent{KeepAlive: &empty{}}
	case p.Terminal:
		return processEvent{Data: &dataEvent{PTY: frame.Data}}
	case frame.Kind == wire.FrameStderr:
		return processEvent{Data: &dataEvent{Stderr: frame.Data}}
	}
	return processEvent{Data: &dataEvent{Stdout: frame.Data}}
}

func ending(status, signalled int) *endEvent {
	end := &endEvent{ExitCode: status, Exited: true, Status: fmt.Sprintf("exit status %d", status)}
	if signalled != 0 && status == 128+signalled {
		end = &endEvent{ExitCode: -1, Status: "signal: killed"}
		if signalled == wire.SignalTerminate {
			end.Status = "signal: terminated"
		}
	}
	if status != 0 {
		end.Error = end.Status
	}
	return end
}

func (p *process) follow(ctx context.Context, l *listener, stream *eventStream) error {
	defer func() {
		close(l.left)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.listeners = slices.DeleteFunc(p.listeners, func(other *listener) bool { return other == l })
	}()
	for event := (processEvent{Start: &startEvent{p.PID}}); ; {
		if err := send(stream, 0, struct {
			Event processEvent `json:"event"`
		}{event}); err != nil || event.End != nil {
			return err
		}
		select {
		case event = <-l.events:
		case <-stream.keepAlive:
			event = processEvent{KeepAlive: &empty{}}
		case <-ctx.Done():
		case <-p.ended:
			return cmp.Or(context.Cause(ctx), sdk.ErrStopped)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (p *process) signal(number int) error {
	p.mu.Lock()
	p.signalled = number
	p.mu.Unlock()
	return p.Signal(number)
}

// running needs the machine's lock.
func (c *call) running() []*process {
	return slices.SortedFunc(maps.Values(c.processes), func(a, b *process) int { return a.PID - b.PID })
}

// choose calls with, which may be nil, while the process cannot yet have told of its end.
func (c *call) choose(asked processRequest, with func(*process)) (*process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.running() {
		tag := asked.Process.Tag
		byPID, byTag := tag == "" && p.PID == asked.Process.PID, tag != "" && tag == p.info.Tag
		if byPID || byTag {
			if with != nil {
				with(p)
			}
			return p, nil
		}
	}
	return nil, failf(notFound, "no such process is running")
}

func (c *call) reconnect(asked processRequest, stream *eventStream) error {
	var l *listener
	p, err := c.choose(asked, func(p *process) { l = p.listen() })
	if err != nil {
		return err
	}
	return p.follow(c.ctx, l, stream)
}

type processList struct {
	Processes []processInfo `json:"processes,omitempty"`
}

func (c *call) listProcesses(empty) (list processList, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.running() {
		list.Processes = append(list.Processes, p.info)
	}
	return list, nil
}

func (c *call) resize(asked processRequest) (empty, error) {
	p, err := c.choose(asked, nil)
	if err != nil || asked.PTY == nil {
		return empty{}, err
	}
	return empty{}, p.Resize(asked.PTY.size())
}

func (c *call) sendSignal(asked processRequest) (empty, error) {
	number := map[string]int{"SIGNAL_SIGTERM": wire.SignalTerminate, "SIGNAL_SIGKILL": wire.SignalKill}[asked.Signal]
	if number == 0 {
		return empty{}, failf(invalid, "the signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL")
	}
	p, err := c.choose(asked, nil)
	if err != nil {
		return empty{}, err
	}
	return empty{}, p.signal(number)
}

func (c *call) sendInput(asked processRequest) (empty, error) {
	p, err := c.choose(asked, nil)
	if err != nil {
		return empty{}, err
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.inputClosed {
		return empty{}, failf(invalid, "the process's standard input is closed; start it with stdin enabled")
	}
	_, err = p.Write(append(asked.Input.Stdin, asked.Input.PTY...))
	return empty{}, err
}

func (c *call) closeStdin(asked processRequest) (empty, error) {
	p, err := c.choose(asked, nil)
	if err != nil {
		return empty{}, err
	}
	if p.Terminal {
		return empty{}, failf(invalid, "a terminal's input cannot be closed; send Ctrl-D")
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	p.inputClosed = true
	return empty{}, p.CloseInput()
}
