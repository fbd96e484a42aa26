package egress

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

const lingerTime = 10 * time.Second

// A replayConn first returns bytes that were read from its connection early.
type replayConn struct {
	net.Conn
	early []byte
}

func (c *replayConn) Read(p []byte) (int, error) {
	if len(c.early) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.early)
	c.early = c.early[n:]
	return n, nil
}

func (c *replayConn) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}

// closeWrite ends one direction, or both where that is all a connection offers.
func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // the peer may have gone
	} else {
		conn.Close()
	}
}

// A guestConn is one connection from the guest. It drops the errors of setting a
// deadline and of draining, which mean only that the guest has gone.
type guestConn struct {
	replayConn
	target target
	// refusal, if set, is the answer to any request. It is already in the log.
	refusal *refusal

	// A multiplexed stream wakes only one of its readers, so there is one at a time.
	reading sync.Mutex
	mu      sync.Mutex // orders deadlines with Close
	closed  chan struct{}
}

func newGuestConn(conn net.Conn, t target) *guestConn {
	return &guestConn{replayConn: replayConn{Conn: conn}, target: t, closed: make(chan struct{})}
}

// Read reports a timeout as a socket does. net/http interrupts reads with a
// deadline between requests, and crypto/tls would take a multiplexer's own
// timeout error as the end of the connection.
func (c *guestConn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.isClosed() {
		return 0, net.ErrClosed
	}
	n, err := c.replayConn.Read(p)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		err = os.ErrDeadlineExceeded
	}
	return n, err
}

// Close shows the guest the end, and stops reads and writes that are under way.
// The connection itself stays open until finish.
func (c *guestConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isClosed() {
		close(c.closed)
		_ = c.Conn.SetDeadline(time.Unix(1, 0))
		closeWrite(c.Conn)
	}
	return nil
}

func (c *guestConn) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

func (c *guestConn) SetDeadline(t time.Time) error     { return c.whileOpen(c.Conn.SetDeadline, t) }
func (c *guestConn) SetReadDeadline(t time.Time) error { return c.whileOpen(c.Conn.SetReadDeadline, t) }
func (c *guestConn) SetWriteDeadline(t time.Time) error {
	return c.whileOpen(c.Conn.SetWriteDeadline, t)
}

// whileOpen keeps a late caller from lifting the deadline that Close has set.
func (c *guestConn) whileOpen(setDeadline func(time.Time) error, t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isClosed() {
		return net.ErrClosed
	}
	return setDeadline(t)
}

// finish discards what the guest is still sending, for a while. Most clients
// read no reply until they have sent their whole request.
func (c *guestConn) finish(ctx context.Context) {
	c.Close()
	c.reading.Lock()
	defer c.reading.Unlock()
	_ = c.Conn.SetReadDeadline(time.Now().Add(lingerTime))
	stop := context.AfterFunc(ctx, func() { _ = c.Conn.SetReadDeadline(time.Unix(1, 0)) })
	defer stop()
	_, _ = io.Copy(io.Discard, c.Conn)
}

type protocol int

const (
	otherProtocol protocol = iota // or the client said nothing
	tlsProtocol
	httpProtocol
)

// sniff tells the protocol from the client's first bytes, which stay unread.
func (c *guestConn) sniff(wait time.Duration) protocol {
	const tlsHandshake, longestMethod = 0x16, 20
	_ = c.SetReadDeadline(time.Now().Add(wait))
	defer c.SetReadDeadline(time.Time{}) //nolint:errcheck // the next read would fail too
	buffer := make([]byte, 64)
	for {
		n, err := c.Conn.Read(buffer[len(c.early):])
		c.early = buffer[:len(c.early)+n]
		rest := bytes.TrimLeft(c.early, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")
		method := len(c.early) - len(rest)
		switch {
		case len(c.early) > 0 && c.early[0] == tlsHandshake:
			return tlsProtocol
		case method >= 3 && startsRequestTarget(rest):
			return httpProtocol
		case err != nil, method > longestMethod, len(rest) > 0 && (rest[0] != ' ' || len(rest) >= len(" http")):
			return otherProtocol
		}
	}
}

func startsRequestTarget(b []byte) bool {
	return bytes.HasPrefix(b, []byte(" /")) || bytes.HasPrefix(b, []byte(" *")) || bytes.HasPrefix(b, []byte(" http"))
}

// A handoff is a listener for connections that are already open.
type handoff struct {
	conns     chan net.Conn
	closeOnce sync.Once
	closed    chan struct{}
}

func newHandoff() *handoff { return &handoff{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.closeOnce.Do(func() { close(h.closed) })
	return nil
}

func (h *handoff) Addr() net.Addr { return &net.UnixAddr{Name: "guest", Net: "unix"} }
