package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"bromure/launcher/netlog"
)

const bufferSize = 64 << 10

// A bufferPool recycles copy buffers. Its zero value is ready.
type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }

// A tally adds one connection's or request's traffic to the log as it flows.
type tally struct {
	log *netlog.Writer
	row netlog.Host
}

func (p *Proxy) tally(r *route) tally {
	verdict := netlog.Allowed
	if r.access == readAccess {
		verdict = netlog.ReadOnly
	}
	return tally{p.log, netlog.Host{Name: r.name, Port: r.port, Verdict: verdict}}
}

func (t tally) begin()         { t.row.Count = 1; t.log.Add(t.row) }
func (t tally) sent(n int)     { t.row.Sent = int64(n); t.log.Add(t.row) }
func (t tally) received(n int) { t.row.Received = int64(n); t.log.Add(t.row) }

// tunnel joins the guest to the target without reading what passes.
func (p *Proxy) tunnel(ctx context.Context, guest *guestConn, r *route) error {
	server, err := p.dialer.dial(ctx, r, "https")
	if err != nil {
		return err
	}
	abort := func() {
		server.Close()
		guest.Close()
	}
	defer abort()
	defer context.AfterFunc(ctx, abort)()

	count := p.tally(r)
	count.begin()
	var upload sync.WaitGroup
	upload.Go(func() {
		// A server that stops reading may still have a reply on its way.
		if readErr, _ := p.pump(server, guest, count.sent); readErr != nil {
			abort()
		}
	})
	if readErr, writeErr := p.pump(guest, server, count.received); readErr != nil || writeErr != nil {
		abort()
	}
	upload.Wait()
	return nil
}

// pump copies one direction, and passes its end on as a half-close.
func (p *Proxy) pump(to, from net.Conn, count func(int)) (readErr, writeErr error) {
	buffer := p.buffers.Get()
	defer p.buffers.Put(buffer)
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			count(n)
			if _, err := to.Write(buffer[:n]); err != nil {
				return nil, err
			}
		}
		if errors.Is(err, io.EOF) {
			closeWrite(to)
			return nil, nil
		} else if err != nil {
			return err, nil
		}
	}
}
