package supervisor

import (
	"errors"
	"io"

	"bromure/detect/config"
	"bromure/guest/wire"
	"bromure/launcher/internal/state/checkpoint"
	"bromure/launcher/internal/vm/socket"
)

// ErrGone means that the supervisor is no longer there.
var ErrGone = errors.New("the sandbox's supervisor has ended")

// A Client is a connection to a running sandbox.
type Client struct {
	session *wire.Session
}

// Connect reaches the supervisor that listens at path.
func Connect(path string) (*Client, error) {
	conn, err := socket.Dial(path)
	if err != nil {
		return nil, ErrGone
	}
	session, err := wire.Client(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Client{session: session}, nil
}

// Close hangs up. A process that is still attached is stopped.
func (c *Client) Close() error { return c.session.Close() }

func (c *Client) begin(asked request) (*wire.Stream, reply, error) {
	stream, err := c.session.Open()
	if err != nil || wire.WriteMessage(stream, asked) != nil {
		return nil, reply{}, ErrGone
	}
	answer, err := readReply(stream)
	if err != nil {
		stream.Close()
		return nil, reply{}, err
	}
	return stream, answer, nil
}

func readReply(stream io.Reader) (reply, error) {
	answer, err := wire.ReadMessage[reply](stream, wire.MaxRequest)
	if err != nil {
		return answer, ErrGone
	}
	return answer, answer.err()
}

func (c *Client) call(asked request) (reply, error) {
	stream, answer, err := c.begin(asked)
	if err == nil {
		stream.Close()
	}
	return answer, err
}

func (c *Client) ask(asked request) error {
	_, err := c.call(asked)
	return err
}

// TakeIn merges the changes of a newer mirror into the guest, and says how that
// went, or nothing if there were none.
func (c *Client) TakeIn(mirrorDir string) (string, error) {
	answer, err := c.call(request{TakeIn: mirrorDir})
	return answer.Notice, err
}

// Checkpoint saves the sandbox's disk.
func (c *Client) Checkpoint(name string) (checkpoint.Point, error) {
	answer, err := c.call(request{Checkpoint: &checkpoint.Point{Name: name}})
	return answer.Checkpoint, err
}

// Export stores the changes so far, with the content of the ignored folders in fetch.
func (c *Client) Export(fetch ...string) error {
	return c.ask(request{Export: &exportRequest{Fetch: fetch}})
}

// Allow widens the sandbox's network from now on.
func (c *Client) Allow(rule config.Rule) error { return c.ask(request{Allow: &rule}) }

// Publish forwards a port until the sandbox ends.
func (c *Client) Publish(forward Forward) error { return c.ask(request{Publish: &forward}) }

// Stop asks the main process to end, and does not wait.
func (c *Client) Stop() error { return c.ask(request{Stop: &stopRequest{}}) }

// Park is Stop for a sandbox that may be resumed, and so is kept whatever it changed.
func (c *Client) Park() error { return c.ask(request{Stop: &stopRequest{Keep: true}}) }

// Pause is Park on behalf of a remote client, which may undo only its own stop.
func (c *Client) Pause() error { return c.ask(request{Stop: &stopRequest{Keep: true, Pause: true}}) }

// Abandon ends the VM at once and with no export, for a sandbox that is about to be discarded.
func (c *Client) Abandon() error { return c.ask(request{Stop: &stopRequest{Discard: true}}) }

// WriteFiles puts files into the guest.
func (c *Client) WriteFiles(files ...wire.File) error {
	return c.ask(request{Write: &wire.Write{Files: files}})
}

// Watch returns the sandbox's events. The channel is closed once the sandbox has
// ended, or the supervisor has.
func (c *Client) Watch() (<-chan Event, error) {
	stream, _, err := c.begin(request{Watch: &struct{}{}})
	if err != nil {
		return nil, err
	}
	events := make(chan Event, maxEvents+1)
	go func() {
		defer close(events)
		defer stream.Close()
		for {
			event, err := wire.ReadMessage[Event](stream, wire.MaxRequest)
			if err != nil || event.Ended {
				return
			}
			events <- event
		}
	}()
	return events, nil
}

// NeedsTerminal reports whether the main process has a PTY.
func (c *Client) NeedsTerminal() bool {
	answer, _ := c.call(request{Alive: &processID{MainProcess}}) // a process that has ended needs none
	return answer.Terminal
}

// Attach takes over the main process's streams.
func (c *Client) Attach() (*Process, error) {
	return c.process(request{Attach: &processID{MainProcess}})
}

// Exec starts another process. Its variables are added to the main process's,
// and an empty Dir is the main process's too.
func (c *Client) Exec(exec wire.Exec) (*Process, error) {
	return c.process(request{Exec: &exec})
}

func (c *Client) process(asked request) (*Process, error) {
	stream, answer, err := c.begin(asked)
	if err != nil {
		return nil, err
	}
	return &Process{PID: answer.PID, Terminal: answer.Terminal, id: answer.ID, client: c, stream: stream}, nil
}

// A Process is a command in the guest that this client is attached to.
type Process struct {
	// PID is what the guest calls it.
	PID int
	// Terminal tells whether it has a PTY.
	Terminal bool

	id     uint32
	client *Client
	stream *wire.Stream
}

// Write sends input.
func (p *Process) Write(input []byte) (int, error) { return p.stream.Write(input) }

// CloseInput ends the input of a process that has no terminal.
func (p *Process) CloseInput() error { return p.stream.CloseWrite() }

// Next returns what the process did next. After a detach, or if the VM fails,
// it gives an error in place of an exit frame.
func (p *Process) Next() (wire.Frame, error) { return wire.ReadFrame(p.stream) }

// Signal sends a signal, by its Linux number.
func (p *Process) Signal(number int) error {
	return p.client.ask(request{Signal: &wire.Signal{ID: p.id, Number: number}})
}

// Resize changes the size of its terminal.
func (p *Process) Resize(size wire.Size) error {
	return p.client.ask(request{Resize: &wire.Resize{ID: p.id, Size: size}})
}

// Alive tells, once Next has failed, whether another client has taken the process over.
func (p *Process) Alive() bool { return p.client.ask(request{Alive: &processID{p.id}}) == nil }

// Close frees its streams, once it has ended.
func (p *Process) Close() error { return p.stream.Close() }

// Detach leaves it running.
func (p *Process) Detach() error { return p.client.ask(request{Detach: &processID{p.id}}) }
