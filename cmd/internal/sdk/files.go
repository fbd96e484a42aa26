package sdk

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"bromure/guest/wire"
)

// Files makes file calls in a guest. Paths are absolute. Whatever it returns is
// the guest's word, and so is only fit to be passed on to the client.
type Files struct {
	startHelper func() (io.ReadWriteCloser, error)
	writes      *writes

	mu      sync.Mutex
	session *wire.Session
}

// NewFiles talks to the helper that start starts, at the first call and after each one has ended.
func NewFiles(start func() (io.ReadWriteCloser, error)) *Files {
	return &Files{startHelper: start, writes: &writes{}}
}

func (f *Files) connect() (*wire.Session, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.session != nil && !closed(f.session.Done()) {
		return f.session, nil
	}
	conn, err := f.startHelper()
	if err == nil {
		f.session, err = wire.Client(conn)
	}
	return f.session, err
}

// A FileError is a call's failure in the guest.
type FileError struct {
	Fault  wire.Fault
	Reason string
}

func (e *FileError) Error() string { return e.Reason }

// Is matches any FileError with the same fault.
func (e *FileError) Is(target error) bool {
	other, ok := target.(*FileError)
	return ok && other.Fault == e.Fault
}

// A call is one job's stream, which ends with its context.
type call struct {
	*wire.Stream
	stop func() bool
}

func (c call) end() {
	c.stop()
	c.Reset()
}

func (f *Files) begin(ctx context.Context, job wire.Job, content io.Reader) (call, wire.Result, error) {
	if both := job.Path + job.To; len(both) > wire.MaxCall || strings.Contains(both, "\x00") {
		return call{}, wire.Result{}, &FileError{wire.FaultInvalid, "the path is too long, or holds a null byte"}
	}
	session, err := f.connect()
	if err != nil {
		return call{}, wire.Result{}, err
	}
	stream, err := session.Open()
	if err != nil {
		return call{}, wire.Result{}, ErrStopped
	}
	c := call{stream, context.AfterFunc(ctx, stream.Reset)}
	if err = wire.WriteMessage(stream, job); err == nil && content != nil {
		if _, err = io.Copy(struct{ io.Writer }{stream}, content); err == nil {
			err = stream.CloseWrite()
		}
	}
	var result wire.Result
	if err == nil {
		result, err = wire.ReadMessage[wire.Result](stream, wire.MaxResult)
	}
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = ErrStopped
	case result.Error != "":
		err = &FileError{result.Fault, result.Error}
	}
	if err != nil {
		c.end()
	}
	return c, result, err
}

// Do runs a job that has no content.
func (f *Files) Do(ctx context.Context, job wire.Job) ([]wire.Entry, error) {
	return f.finish(f.begin(ctx, job, nil))
}

func (f *Files) finish(c call, result wire.Result, err error) ([]wire.Entry, error) {
	if err == nil {
		c.end()
	}
	return result.Entries, err
}

// Entry is Do for a job that describes one path.
func (f *Files) Entry(ctx context.Context, job wire.Job) (wire.Entry, error) {
	entries, err := f.Do(ctx, job)
	if err == nil && len(entries) != 1 {
		err = errors.New("the guest did not describe the path")
	}
	if err != nil {
		return wire.Entry{}, err
	}
	return entries[0], nil
}

// Open reads a regular file. A read that is cut short gives an error, never io.EOF.
func (f *Files) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	c, _, err := f.begin(ctx, wire.Job{Op: wire.OpRead, Path: path}, nil)
	if err != nil {
		return nil, err
	}
	return &content{call: c}, nil
}

type content struct {
	call  call
	frame wire.Frame
}

func (c *content) Read(buffer []byte) (n int, err error) {
	for len(c.frame.Data) == 0 {
		if c.frame, err = wire.ReadFrame(c.call); err != nil {
			return 0, io.ErrUnexpectedEOF
		}
	}
	if c.frame.Kind == wire.FrameExit {
		return 0, io.EOF
	}
	n = copy(buffer, c.frame.Data)
	c.frame.Data = c.frame.Data[n:]
	return n, nil
}

func (c *content) Close() error {
	c.call.end()
	return nil
}

// Dial connects to a port on the guest's loopback. ctx bounds only the connecting.
func (f *Files) Dial(ctx context.Context, port uint16) (*wire.Stream, error) {
	c, _, err := f.begin(ctx, wire.Job{Op: wire.OpDial, Port: port}, nil)
	if err != nil {
		return nil, err
	}
	c.stop()
	return c.Stream, nil
}

// Watch returns a folder's changes. The channel is closed when ctx or the sandbox ends.
func (f *Files) Watch(ctx context.Context, path string, recursive bool) (<-chan wire.Change, error) {
	c, _, err := f.begin(ctx, wire.Job{Op: wire.OpWatch, Path: path, Recursive: recursive}, nil)
	if err != nil {
		return nil, err
	}
	changes := make(chan wire.Change)
	go func() {
		defer close(changes)
		defer c.end()
		for {
			change, err := wire.ReadMessage[wire.Change](c, wire.MaxCall)
			if err != nil {
				return
			}
			select {
			case changes <- change:
			case <-ctx.Done():
				return
			}
		}
	}()
	return changes, nil
}
