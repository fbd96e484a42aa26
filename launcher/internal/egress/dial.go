package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"bromure/detect/config"
	"bromure/detect/host"
)

const (
	dialTimeout = 30 * time.Second
	// The head start of each address over the next (RFC 8305).
	dialStagger  = 250 * time.Millisecond
	maxAddresses = 8
	// Behind a company proxy, outside names may not resolve at all.
	advisoryLookupTimeout = 2 * time.Second
)

// A dialer opens the connections that the policy allows, and no others.
type dialer struct {
	policy  *policy
	network host.Network
	roots   func() (*x509.CertPool, error)

	// Tests stand in for these three.
	lookup  func(ctx context.Context, name string) ([]netip.Addr, error)
	connect func(ctx context.Context, addr netip.AddrPort) (net.Conn, error)
	own     func() []netip.Addr

	publicNames sync.Map // name of a route with openSource -> bool
}

func newDialer(p *policy, network host.Network) *dialer {
	return &dialer{
		policy: p, network: network, roots: sync.OnceValues(network.Roots), own: ownAddresses,
		lookup: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		},
		connect: func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr.String())
		},
	}
}

// route completes the policy's answer where it depends on an address.
func (d *dialer) route(ctx context.Context, t target) *route {
	r := d.policy.route(t)
	if r.openSource && d.isPublic(ctx, r) {
		// Should the name turn private later, the guard now refuses it.
		r.access, r.naming = fullAccess, byPreset
	}
	return r
}

func (d *dialer) isPublic(ctx context.Context, r *route) bool {
	if known, ok := d.publicNames.Load(r.name); ok {
		return known == true
	}
	limited, cancel := context.WithTimeout(ctx, advisoryLookupTimeout)
	defer cancel()
	addrs, err := d.resolve(limited, r.origin)
	if err != nil && (ctx.Err() != nil || d.proxyFor(r, "https") == nil) {
		return false
	}
	isPublic := !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return d.classify(a) != public })
	// A wildcard rule lets the guest choose names without end.
	if r.naming > byPattern {
		d.publicNames.Store(r.name, isPublic)
	}
	return isPublic
}

// proxyFor returns the company proxy for a route, or nil to go direct.
func (d *dialer) proxyFor(r *route, scheme string) *url.URL {
	network := d.network
	if r.name == HostLoopback || r.proxy == host.Direct {
		return nil
	} else if r.proxy != "" {
		network = host.Network{HTTPProxy: r.proxy, HTTPSProxy: r.proxy}
	}
	// The only error is for a CGI program, and the addresses were checked when read.
	proxy, _ := network.Proxy(&url.URL{Scheme: scheme, Host: r.String()})
	return proxy
}

// dial connects to a route's target, through the proxy for scheme if there is one.
func (d *dialer) dial(ctx context.Context, r *route, scheme string) (net.Conn, error) {
	if r.refusal != nil {
		return nil, r.refusal
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if proxy := d.proxyFor(r, scheme); proxy != nil {
		if refused := d.guardProxied(ctx, r); refused != nil {
			return nil, refused
		}
		return d.through(ctx, proxy, r.target)
	}
	addrs, err := d.resolve(ctx, r.origin)
	if err != nil {
		return nil, err
	}
	var allowed []netip.Addr
	var refused *refusal
	for _, addr := range addrs {
		if why := d.guard(r, addr); why == nil {
			allowed = append(allowed, addr)
		} else {
			refused = cmp.Or(refused, why)
		}
	}
	if len(allowed) == 0 {
		return nil, refused
	}
	return d.race(ctx, allowed, r.port)
}

func (d *dialer) dialTLS(ctx context.Context, r *route, protocols ...string) (net.Conn, error) {
	conn, err := d.dial(ctx, r, "https")
	if err != nil {
		return nil, err
	}
	return d.handshake(ctx, conn, r.origin, protocols...)
}

// guardProxied checks what it can of a name that the proxy will resolve. A name
// that the guest did not choose is left to the proxy, unless a range is denied.
func (d *dialer) guardProxied(ctx context.Context, r *route) *refusal {
	deniesRange := slices.ContainsFunc(d.policy.deny, func(rule config.Rule) bool { return rule.Net.IsValid() })
	_, notAddress := netip.ParseAddr(r.name)
	guestChose := notAddress == nil || r.naming <= byPattern
	if !guestChose && !deniesRange {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, advisoryLookupTimeout)
	defer cancel()
	addrs, _ := d.resolve(ctx, r.name) // the proxy may know a name that the host does not
	for _, addr := range addrs {
		if refused := d.guard(r, addr); refused != nil {
			return refused
		}
	}
	return nil
}

// resolve returns at least one address, or an error.
func (d *dialer) resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(name); err == nil && !addr.IsUnspecified() {
		return []netip.Addr{addr}, nil
	}
	if isLoopbackName(name) {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	addrs, err := d.lookup(ctx, name)
	if err == nil && len(addrs) == 0 {
		err = &net.DNSError{Name: name, IsNotFound: true}
	}
	return addrs, err
}

// race dials the addresses in turn, without waiting long for any, and keeps the
// first that answers.
func (d *dialer) race(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	type attempt struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	defer close(done)
	attempts := make(chan attempt)
	var firstErr error
	for waiting, running := alternate(addrs), 0; len(waiting) > 0 || running > 0; {
		var next <-chan time.Time
		if len(waiting) > 0 {
			addr := netip.AddrPortFrom(waiting[0].Unmap(), port)
			waiting, running, next = waiting[1:], running+1, time.After(dialStagger)
			go func() {
				conn, err := d.connect(ctx, addr)
				select {
				case attempts <- attempt{conn, err}:
				case <-done:
					if err == nil {
						conn.Close()
					}
				}
			}()
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			firstErr, running = cmp.Or(firstErr, a.err), running-1
		case <-next:
		}
	}
	return nil, firstErr
}

// alternate interleaves the two address families, as one of them may be broken.
func alternate(addrs []netip.Addr) []netip.Addr {
	var same, other, mixed []netip.Addr
	for _, addr := range addrs {
		if addr.Unmap().Is4() == addrs[0].Unmap().Is4() {
			same = append(same, addr)
		} else {
			other = append(other, addr)
		}
	}
	for i := range maxAddresses / 2 {
		mixed = append(mixed, same[min(i, len(same)):min(i+1, len(same))]...)
		mixed = append(mixed, other[min(i, len(other)):min(i+1, len(other))]...)
	}
	return mixed
}
