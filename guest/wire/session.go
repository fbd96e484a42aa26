package wire

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// acceptBacklog, with yamux's 256 KiB window, bounds what a peer can make
	// us hold for streams that we have not accepted.
	acceptBacklog = 256
	// never stands in where yamux insists on a timeout. The host has its own
	// heartbeat, and a saved VM may sleep for months.
	never = 100 * 365 * 24 * time.Hour
)

// A Session carries many streams over one.
type Session struct {
	mux  *yamux.Session
	lane *lane
}

// Client starts the session of the end that speaks first.
func Client(conn io.ReadWriteCloser) (*Session, error) {
	l := &lane{ReadWriteCloser: conn}
	mux, err := yamux.Client(l, muxConfig())
	return &Session{mux, l}, err
}

// Server starts the session of the other end.
func Server(conn io.ReadWriteCloser) (*Session, error) {
	l := &lane{ReadWriteCloser: conn}
	mux, err := yamux.Server(l, muxConfig())
	return &Session{mux, l}, err
}

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.AcceptBacklog = acceptBacklog
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = never
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.LogOutput = io.Discard
	return config
}

// Open starts a stream.
func (s *Session) Open() (*Stream, error) { return s.wrap(s.mux.OpenStream()) }

// Accept waits for the peer to start a stream.
func (s *Session) Accept() (*Stream, error) { return s.wrap(s.mux.AcceptStream()) }

func (s *Session) wrap(stream *yamux.Stream, err error) (*Stream, error) {
	if err != nil {
		return nil, err
	}
	return &Stream{Conn: stream, id: stream.StreamID(), lane: s.lane}, nil
}

// Streams counts the streams that either end still holds open.
func (s *Session) Streams() int { return s.mux.NumStreams() }

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.mux.CloseChan() }

// Close ends the session and every stream.
func (s *Session) Close() error { return s.mux.Close() }

// A Stream is a connection whose two directions close separately, as TCP's do.
type Stream struct {
	net.Conn
	id               uint32
	lane             *lane
	closed, wasReset atomic.Bool
	// reading lets Close wait until a blocked Read has left.
	reading sync.Mutex
}

func (s *Stream) Read(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := s.Conn.Read(p)
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	return n, err
}

// CloseWrite tells the peer that nothing more will come.
func (s *Stream) CloseWrite() error { return s.Conn.Close() }

// Close ends both directions, and interrupts reads and writes. The peer can still
// read what was written. Its steps fail only once the session, and so the stream, has ended.
func (s *Stream) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	_ = s.SetDeadline(time.Now())
	go func() {
		_ = s.Conn.Close()
		// yamux only half-closes, and forgets a stream once the peer has too.
		s.reading.Lock()
		_ = s.SetReadDeadline(time.Time{})
		s.reading.Unlock()
		if _, err := io.Copy(io.Discard, s.Conn); errors.Is(err, yamux.ErrConnectionReset) && !s.wasReset.Load() {
			s.lane.reset(s.id) // so that the end which reset it forgets it too
		}
	}()
	return nil
}

// Reset is Close that also makes the peer's reads and writes fail at once.
func (s *Stream) Reset() {
	if !s.closed.Load() && !s.wasReset.Swap(true) {
		s.lane.reset(s.id)
	}
	s.Close()
}

// A HalfCloser is a connection whose sending side can be closed alone.
type HalfCloser interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Join copies between a and b until both directions have ended or one fails,
// then closes both.
func Join(a, b HalfCloser) {
	var directions sync.WaitGroup
	relay := func(to, from HalfCloser) {
		// The wrappers keep io.CopyBuffer from choosing its own, smaller buffer.
		_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 64<<10))
		if err != nil {
			abort(a)
			abort(b)
			return
		}
		_ = to.CloseWrite() // a peer that has gone needs no telling
	}
	directions.Go(func() { relay(a, b) })
	relay(b, a)
	directions.Wait()
	a.Close()
	b.Close()
}

// abort lets the far end tell a failure from the end of the data.
func abort(conn HalfCloser) {
	switch conn := conn.(type) {
	case *Stream:
		conn.Reset()
	case *net.TCPConn:
		_ = conn.SetLinger(0) // it may be closed already
	}
	conn.Close()
}
