package egress

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"bromure/detect/config"
	"bromure/launcher/internal/egress/mask"
	"bromure/launcher/internal/egress/meter"
	"bromure/launcher/netlog"
)

// An exchange is one request from the guest, and its reply.
type exchange struct {
	proxy   *Proxy
	route   *route
	apis    []*apiEndpoint // the route's, less the MCP servers at other paths
	request *http.Request  // a copy, which becomes the one that is sent
	count   tally

	// writes is what write returns, asked at most once and only when it matters.
	writes func() string
	body   []byte // set when the body is held in memory
	held   int64  // taken from the proxy's heldBytes

	used    []string     // names of the secrets that the request holds
	secrets *mask.Set    // to keep out of the reply
	loans   []loan       // the request's credentials that can be renewed
	meter   *meter.Meter // set for what may be a model call
	billed  bool         // it is one, so a reply without counts is not free
}

func (p *Proxy) serveHTTP(w http.ResponseWriter, req *http.Request) {
	guest := req.Context().Value(guestConnKey{}).(*guestConn)
	if !p.enter() {
		panic(http.ErrAbortHandler)
	}
	defer p.active.Done()
	x := &exchange{proxy: p, request: req.Clone(req.Context()), secrets: new(mask.Set)}
	x.writes = sync.OnceValue(x.write)
	defer func() { p.heldBytes.Release(x.held) }()

	if guest.refusal != nil {
		x.route = p.policy.route(guest.target)
		x.refuse(w, guest.refusal, 0)
		return
	}
	x.route = p.dialer.route(req.Context(), guest.target)
	x.apis = slices.DeleteFunc(slices.Clone(x.route.apis), func(a *apiEndpoint) bool { return a.Tool && !a.covers(req) })
	x.count = p.tally(x.route)
	if !p.requests.TryAcquire(1) {
		x.refuse(w, &refusal{reason: fmt.Sprintf("more than %d requests at once", maxRequests), status: http.StatusServiceUnavailable, failed: true}, 1)
		return
	}
	defer p.requests.Release(1)

	if refused := x.checkAddress(); refused != nil {
		x.refuse(w, refused, 1)
	} else if x.answerLogin(w) || x.answerUnneeded(w) {
		x.count.begin()
	} else if refused := x.check(); refused != nil {
		x.refuse(w, refused, 1)
	} else {
		x.forward(w)
	}
}

// refuse answers with the reason, and logs it as count more refusals.
func (x *exchange) refuse(w http.ResponseWriter, r *refusal, count int64) {
	entry := r.entry(x.route.target)
	entry.Count = count
	entry.Request = x.request.Method + " " + x.request.URL.EscapedPath()
	x.proxy.log.Add(entry)
	writeRefusal(w, x.request, len(x.route.apis) > 0, r, x.proxy.explain(x.route.target, r))
}

// checkAddress keeps a request to the host that was allowed. A shared front end
// would otherwise pass it on to whichever site it names.
func (x *exchange) checkAddress() *refusal {
	req, t := x.request, x.route.target
	if req.Host == "" && !req.ProtoAtLeast(1, 1) {
		req.Host = t.String()
	}
	if named, ok := parseAuthority(req.Host, t.port); !ok || named != t {
		return &refusal{reason: "the Host header names another host", advice: "connect to the host that the request is for"}
	}
	if req.TLS != nil && req.TLS.ServerName != "" {
		if named, ok := parseTarget(req.TLS.ServerName, t.port); !ok || named != t {
			return &refusal{reason: "the TLS server name is another host's", advice: "connect to the host that the request is for"}
		}
	}
	if req.Method == http.MethodConnect || req.URL.Opaque != "" {
		return &refusal{reason: "a request for a tunnel", advice: "the sandbox needs no proxy settings"}
	}
	return x.route.refusal
}

// check applies the rest of the policy, and puts the secrets in.
func (x *exchange) check() *refusal {
	req, r := x.request, x.route
	// After any other upgrade, such as h2c, requests would pass unchecked. A
	// client that offers one goes on without it.
	if isWebSocket(req.Header) {
		req.Header.Set("Upgrade", "websocket")
	} else {
		req.Header.Del("Upgrade")
	}
	if refused := x.checkAccess(); refused != nil {
		return refused
	}
	if r.unread {
		return nil
	}
	if refused := cmp.Or(x.checkLoginHost(), x.checkAPI()); refused != nil {
		return refused
	}
	if refused := x.startMeter(); refused != nil {
		return refused
	}
	return x.addSecrets()
}

// checkAccess applies the limits of a host that is not fully allowed.
func (x *exchange) checkAccess() *refusal {
	r, preset := x.route, x.proxy.policy.preset
	forTool := preset != config.PresetNone && slices.ContainsFunc(x.apis, func(a *apiEndpoint) bool { return a.Tool })
	if r.access == fullAccess || forTool {
		return nil
	}
	if r.access == toolAccess {
		return &refusal{reason: "only the path of an MCP server is allowed on this host", rule: r.rule()}
	}
	inReadPath := slices.ContainsFunc(r.readPaths, func(path string) bool {
		_, inside := endpoint{path: path}.below(x.request.URL.Path)
		return inside
	})
	if len(r.readPaths) > 0 && !inReadPath {
		return refuseUnlisted(r.target, preset)
	}
	if what := x.writes(); what != "" {
		return refuseWrite(r.target, what)
	}
	// With a session of its own at the host, a guest could do more than read.
	keepCookies(x.request.Header, func(cookie string) bool {
		return slices.ContainsFunc(r.secrets, func(s Secret) bool { return holdsOnly(cookie, s.Placeholder) })
	})
	return nil
}

func holdsOnly(cookie, placeholder string) bool {
	_, value, _ := strings.Cut(cookie, "=")
	return strings.TrimSpace(value) == placeholder
}

func isWebSocket(h http.Header) bool {
	return httpguts.HeaderValuesContainsToken(h["Connection"], "upgrade") && httpguts.HeaderValuesContainsToken(h["Upgrade"], "websocket")
}

// queryNames lists a query's names in lower case, split as any server might.
func queryNames(query string) []string {
	var names []string
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name, _, _ := strings.Cut(pair, "=")
		if decoded, err := url.QueryUnescape(name); err == nil {
			name = decoded
		}
		names = append(names, strings.ToLower(name))
	}
	return names
}

// holdBody takes a body of at most limit bytes into memory. If it reports false,
// the request can still be sent as it is.
func (x *exchange) holdBody(limit int64) bool {
	req := x.request
	body, err := io.ReadAll(io.LimitReader(req.Body, limit+1))
	if err != nil || int64(len(body)) > limit {
		req.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), req.Body))
		return false
	}
	x.body = body
	return true
}

// forward sends the request on, and streams the reply back.
func (x *exchange) forward(w http.ResponseWriter) {
	var once sync.Once
	begin := func() { once.Do(x.logRequest) }
	defer x.endMeter()
	// Otherwise an HTTP/1 server closes the request's body as the reply begins,
	// and a transport that has yet to see that body's end cuts the reply off.
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 is so already
	relay := httputil.ReverseProxy{
		Rewrite: x.rewrite,
		Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			return x.send(whenSent(req, begin))
		}),
		ModifyResponse: x.filterReply,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(x.request.Context().Err(), context.Canceled) {
				x.refuse(w, asRefusal(err), 1)
			}
		},
		FlushInterval: -1, // after every write
		BufferPool:    &x.proxy.buffers,
		ErrorLog:      silentLog(),
	}
	// Trailers are set once the body has gone.
	defer x.maskHeader(w.Header())
	relay.ServeHTTP(&replyWriter{ResponseWriter: w, exchange: x}, x.request)
}

// logRequest counts a request that has reached its server.
func (x *exchange) logRequest() {
	if x.billed && !isWebSocket(x.request.Header) {
		x.meter.Begin()
	}
	x.count.begin()
	x.count.sent(len(x.request.Method) + len(x.request.RequestURI) + headerSize(x.request.Header))
	for _, name := range x.used {
		x.proxy.log.Add(netlog.Secret{Name: name, Host: x.route.name, Uses: 1})
	}
}

func headerSize(h http.Header) (size int) {
	for name, values := range h {
		for _, value := range values {
			size += len(name) + len(": \r\n") + len(value)
		}
	}
	return size
}
