// Package egress is a sandbox's only way to the network.
//
// The guest hands over each TCP connection with the name and port that it wants.
// The policy then chooses among three treatments:
//
//   - A denied connection is told why, in HTTP or TLS. Its name is never looked up.
//   - A fully allowed connection that needs no secret is tunnelled unread.
//   - Any other is read: the proxy ends its TLS with a certificate from the
//     run's own authority, checks each request, puts real secrets in place of
//     placeholders, and masks and meters the reply.
//
// Every address is checked after resolution, and the checked one is dialled.
// The guest is assumed to be hostile, so nothing here depends on its help.
package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"bromure/detect/config"
	"bromure/launcher/internal/egress/authority"
	"bromure/launcher/internal/egress/issuer"
	"bromure/launcher/netlog"
)

const (
	maxConnections = 2048
	maxRequests    = 1024
	maxHeaderBytes = 64 << 10
	// maxHeldBytes bounds the request bodies that are in memory, to be checked or sent again.
	maxHeldBytes = 64 << 20

	// An emulated guest under load can be slow to say its first word.
	clientWait = time.Minute
	// Away from the web's ports, a silent client is likely waiting for the server.
	serverFirstWait = 2 * time.Second
	idleTimeout     = 5 * time.Minute
)

// A Proxy enforces one sandbox's network policy. It is safe for concurrent use.
type Proxy struct {
	sandbox   string
	extraCAs  []byte
	log       *netlog.Writer
	policy    *policy
	dialer    *dialer
	authority *authority.Authority
	budget    *budget
	upstream  *upstream
	issued    map[string]*issuer.Cache // by placeholder

	server  *http.Server
	handoff *handoff
	buffers bufferPool

	connections, requests, heldBytes *semaphore.Weighted

	stopping context.Context
	stop     context.CancelFunc
	mu       sync.Mutex // orders active.Add before Close's wait
	active   sync.WaitGroup
}

// New checks a policy and makes the run's certificate authority. It touches
// neither the disk nor the network. The budget counts what log already holds.
func New(c Config, sandboxLog *netlog.Writer) (*Proxy, error) {
	rules, err := newPolicy(c)
	if err != nil {
		return nil, err
	}
	ca, err := authority.New()
	if err != nil {
		return nil, fmt.Errorf("cannot make the sandbox's certificate authority: %w", err)
	}
	p := &Proxy{
		sandbox: c.Sandbox, extraCAs: c.Network.ExtraCAs, log: sandboxLog,
		policy: rules, dialer: newDialer(rules, c.Network), authority: ca,
		budget:      newBudget(c.Budget, c.Prices, sandboxLog),
		handoff:     newHandoff(),
		connections: semaphore.NewWeighted(maxConnections),
		requests:    semaphore.NewWeighted(maxRequests),
		heldBytes:   semaphore.NewWeighted(maxHeldBytes),
	}
	p.stopping, p.stop = context.WithCancel(context.Background())
	p.upstream = newUpstream(p.dialer)
	p.openLogins()
	p.server = p.newServer()
	go p.server.Serve(p.handoff) //nolint:errcheck // it fails only when closed
	return p, nil
}

type guestConnKey struct{}

func (p *Proxy) newServer() *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:                      http.HandlerFunc(p.serveHTTP),
		Protocols:                    protocols,
		HTTP2:                        &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 256 << 10, MaxReceiveBufferPerStream: 256 << 10},
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            clientWait,
		IdleTimeout:                  idleTimeout,
		ErrorLog:                     silentLog(),
		BaseContext:                  func(net.Listener) context.Context { return p.stopping },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secure, ok := conn.(*tls.Conn); ok {
				conn = secure.NetConn()
			}
			return context.WithValue(ctx, guestConnKey{}, conn)
		},
	}
}

// silentLog drops net/http's messages, which quote what a peer sent.
func silentLog() *log.Logger { return log.New(io.Discard, "", 0) }

// CACert returns, as PEM, the certificates that the guest must trust: first the
// run's own authority, then the host's extra CAs, which tunnelled hosts need
// behind a company proxy.
func (p *Proxy) CACert() []byte { return append(p.authority.PEM(), p.extraCAs...) }

// Allow gives full access to more hosts, from the next request on. It fails
// for a rule that could have no effect.
func (p *Proxy) Allow(rule config.Rule) error { return p.policy.add(rule) }

// Close ends all connections, and returns once nothing more will be logged and
// any refreshed login is saved. It leaves the log open.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.handoff.Close()
	p.active.Wait()
	p.closeLogins()
	p.upstream.close()
	return nil
}

// enter admits work that Close must wait for, unless Close has begun.
func (p *Proxy) enter() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping.Err() != nil {
		return false
	}
	p.active.Add(1)
	return true
}

// Handle serves one connection from the guest to a DNS name or an address, and
// closes it. It returns when the connection or ctx has ended.
func (p *Proxy) Handle(ctx context.Context, conn net.Conn, name string, port uint16) {
	t, valid := parseTarget(name, port)
	guest := newGuestConn(conn, t)
	defer conn.Close()
	if !p.enter() {
		return
	}
	defer p.active.Done()
	if !p.connections.TryAcquire(1) {
		p.log.Add(failure(fmt.Sprintf("more than %d connections at once", maxConnections), "").entry(t))
		return
	}
	defer p.connections.Release(1)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.stopping, cancel)()
	defer context.AfterFunc(ctx, func() { guest.Close() })()
	defer guest.finish(ctx)

	r := &route{target: t, refusal: &refusal{reason: "not a valid host name and port"}}
	if valid {
		r = p.dialer.route(ctx, t)
	}
	p.dispatch(ctx, guest, r)
}

func (p *Proxy) dispatch(ctx context.Context, guest *guestConn, r *route) {
	mayTunnel := r.access == fullAccess && (r.unread || len(r.apis)+len(r.logins) == 0)
	wait := clientWait
	if !r.webPort() && (mayTunnel || r.refusal != nil) {
		wait = serverFirstWait
	}
	speaks := sync.OnceValue(func() protocol { return guest.sniff(wait) })

	refused := r.refusal
	switch {
	case refused != nil:
	case !r.intercepted() && (!p.relaysPlainHTTP(r) || speaks() != httpProtocol),
		mayTunnel && speaks() == otherProtocol:
		err := p.tunnel(ctx, guest, r)
		if err == nil || ctx.Err() != nil {
			return
		}
		refused = asRefusal(err)
	case speaks() != otherProtocol:
		p.intercept(ctx, guest, speaks())
		return
	case len(guest.early) == 0:
		return
	case r.access == readAccess:
		refused = refuseWrite(r.target, "not HTTP")
	default:
		refused = &refusal{reason: "the agent's API takes only HTTP"}
	}

	p.log.Add(refused.entry(r.target))
	switch {
	case speaks() != otherProtocol:
		guest.refusal = refused
		p.intercept(ctx, guest, speaks())
	case !refused.failed:
		writeRawRefusal(guest, guest.early, p.explain(r.target, refused))
	}
}

// relaysPlainHTTP reports whether plain HTTP has to go to a company proxy as
// requests. Most such proxies open tunnels only to port 443.
func (p *Proxy) relaysPlainHTTP(r *route) bool {
	if r.port == 443 {
		return false
	}
	return p.dialer.proxyFor(r, "http") != nil || r.port == 80 && p.dialer.proxyFor(r, "https") != nil
}

// intercept gives the connection to the HTTP server, and waits for its end.
func (p *Proxy) intercept(ctx context.Context, guest *guestConn, speaks protocol) {
	var conn net.Conn = guest
	if speaks == tlsProtocol {
		secure := tls.Server(guest, &tls.Config{
			NextProtos:                  []string{"h2", "http/1.1", "http/1.0"},
			SessionTicketsDisabled:      true,
			DynamicRecordSizingDisabled: true,
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				// A client that names another server still gets to read why it is refused.
				if named, ok := parseTarget(hello.ServerName, guest.target.port); ok {
					return p.authority.Issue(named.name)
				}
				return p.authority.Issue(guest.target.name)
			},
		})
		limited, cancel := context.WithTimeout(ctx, clientWait)
		err := secure.HandshakeContext(limited)
		cancel()
		if err != nil {
			if guest.refusal == nil && ctx.Err() == nil {
				p.log.Add(failure("the program in the sandbox gave up on TLS; it may not trust the sandbox's CA", "").entry(guest.target))
			}
			return
		}
		conn = secure
	}
	select {
	case p.handoff.conns <- conn:
		<-guest.closed
	case <-ctx.Done():
	}
}
