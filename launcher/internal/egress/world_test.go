package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/hashicorp/yamux"

	"bromure/detect/config"
	"bromure/launcher/internal/egress/authority"
	"bromure/launcher/netlog"
)

// A world stands in for the resolver and the network. Its addresses lead to
// mocks on loopback or nowhere, so no test dials an address that it names.
type world struct {
	t  testing.TB
	ca *authority.Authority

	mu      sync.Mutex
	names   map[string][]netip.Addr
	mocks   map[netip.AddrPort]string
	lookups []string
	dials   []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(t testing.TB) *world {
	return &world{t: t, ca: must(authority.New()), names: map[string][]netip.Addr{}, mocks: map[netip.AddrPort]string{}}
}

// name makes a name resolve to addresses.
func (w *world) name(name string, addresses ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.names[name] = nil
	for _, address := range addresses {
		w.names[name] = append(w.names[name], netip.MustParseAddr(address))
	}
}

// place puts a listener at "name:port". A new name gets a public address.
func (w *world) place(authority string, listener net.Listener) {
	t, _ := parseAuthority(authority, 0)
	w.mu.Lock()
	defer w.mu.Unlock()
	if addr, err := netip.ParseAddr(t.name); err == nil {
		w.names[t.name] = []netip.Addr{addr}
	} else if w.names[t.name] == nil {
		w.names[t.name] = []netip.Addr{netip.AddrFrom4([4]byte{203, 0, 113, byte(len(w.names) + 1)})}
	}
	for _, addr := range w.names[t.name] {
		w.mocks[netip.AddrPortFrom(addr, t.port)] = listener.Addr().String()
	}
}

// serve puts a web server at an origin such as https://example.com.
func (w *world) serve(origin string, handler http.HandlerFunc) {
	e := must(parseEndpoint(origin))
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = silentLog()
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetHTTP2(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	if e.plain {
		server.Start()
	} else {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{*must(w.ca.Issue(e.origin))}, NextProtos: []string{"h2", "http/1.1"}}
		server.StartTLS()
	}
	w.t.Cleanup(func() { server.Config.Close() })
	w.place(target{e.origin, e.port}.String(), server.Listener)
}

func listen(t testing.TB, handle func(*net.TCPConn)) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
	return listener
}

func (w *world) lookup(_ context.Context, name string) ([]netip.Addr, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lookups = append(w.lookups, name)
	return w.names[name], nil
}

func (w *world) connect(_ context.Context, addr netip.AddrPort) (net.Conn, error) {
	w.mu.Lock()
	w.dials = append(w.dials, addr.String())
	mock := w.mocks[addr]
	w.mu.Unlock()
	if mock == "" {
		return nil, syscall.ECONNREFUSED
	}
	return net.Dial("tcp", mock)
}

func (w *world) traffic() (lookups, dials []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.lookups), slices.Clone(w.dials)
}

// A seen is a request as a mock got it.
type seen struct {
	method, uri, host, body string
	header                  http.Header
}

// A witness is a mock that notes its requests and answers "ok".
type witness struct {
	mu       sync.Mutex
	requests []seen
}

func (w *world) witness(origin string) *witness {
	v := new(witness)
	w.serve(origin, func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		v.mu.Lock()
		v.requests = append(v.requests, seen{r.Method, r.RequestURI, r.Host, string(body), r.Header})
		v.mu.Unlock()
		_, _ = io.WriteString(rw, "ok")
	})
	return v
}

// take returns the requests since the last call.
func (v *witness) take() []seen {
	v.mu.Lock()
	defer v.mu.Unlock()
	requests := v.requests
	v.requests = nil
	return requests
}

func (v *witness) one(t *testing.T) seen {
	t.Helper()
	requests := v.take()
	if len(requests) != 1 {
		t.Fatalf("the server got %d requests, want 1", len(requests))
	}
	return requests[0]
}

func (v *witness) none(t *testing.T) {
	t.Helper()
	if requests := v.take(); len(requests) > 0 {
		t.Errorf("the server got %+v", requests)
	}
}

// A sandbox is a proxy with a guest's end of the same multiplexer that a VM uses.
type sandbox struct {
	*Proxy
	t       testing.TB
	dir     string
	roots   *x509.CertPool
	handle  func(conn net.Conn, name string, port uint16)
	dialing sync.Mutex
	guest   *yamux.Session
	host    *yamux.Session
}

func (w *world) sandbox(c Config) *sandbox { return w.sandboxIn(w.t.TempDir(), c) }

func (w *world) sandboxIn(dir string, c Config) *sandbox {
	c.Network.ExtraCAs = append(c.Network.ExtraCAs, w.ca.PEM()...)
	log := must(netlog.Open(dir, nil))
	s := &sandbox{Proxy: must(New(c, log)), t: w.t, dir: dir, roots: x509.NewCertPool()}
	s.dialer.lookup, s.dialer.connect = w.lookup, w.connect
	s.dialer.own = func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("198.51.100.99")} }
	s.roots.AppendCertsFromPEM(s.CACert())
	s.handle = func(conn net.Conn, name string, port uint16) { s.Handle(context.Background(), conn, name, port) }
	s.guest, s.host = sessions(w.t)
	w.t.Cleanup(s.end)
	return s
}

func sessions(t testing.TB) (guest, host *yamux.Session) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	settings := yamux.DefaultConfig()
	settings.LogOutput = io.Discard
	guest = must(yamux.Client(must(net.Dial("tcp", listener.Addr().String())), settings))
	host = must(yamux.Server(must(listener.Accept()), settings))
	t.Cleanup(func() {
		guest.Close()
		host.Close()
	})
	return guest, host
}

func (s *sandbox) end() {
	s.Close()
	s.log.Close()
}

// A stream's Close ends only its writing half.
type stream struct{ *yamux.Stream }

func (s stream) CloseWrite() error { return s.Close() }

func (s *sandbox) open(name string, port uint16) stream {
	s.dialing.Lock()
	defer s.dialing.Unlock()
	near := must(s.guest.OpenStream())
	far := must(s.host.AcceptStream())
	go s.handle(stream{far}, name, port)
	return stream{near}
}

func (s *sandbox) client(http2 bool) *http.Client {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!http2)
	protocols.SetHTTP2(http2)
	protocols.SetUnencryptedHTTP2(http2)
	transport := &http.Transport{
		Protocols: protocols, DisableCompression: true, TLSClientConfig: &tls.Config{RootCAs: s.roots},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			t, _ := parseAuthority(address, 0)
			return s.open(t.name, t.port), nil
		},
	}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

type reply struct {
	*http.Response
	body string
}

// request takes its headers as "Name: value".
func request(method, url, body string, headers ...string) *http.Request {
	req := must(http.NewRequest(method, url, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if name == "Host" {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	return req
}

func do(t testing.TB, client *http.Client, req *http.Request) reply {
	t.Helper()
	res, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{res, string(body)}
}

func (s *sandbox) send(method, url, body string, headers ...string) reply {
	s.t.Helper()
	return do(s.t, s.client(false), request(method, url, body, headers...))
}

func (s *sandbox) get(url string, headers ...string) reply {
	s.t.Helper()
	return s.send(http.MethodGet, url, "", headers...)
}

func (r reply) want(t testing.TB, status int, phrases ...string) {
	t.Helper()
	if r.StatusCode != status {
		t.Errorf("%s %s: got status %d, want %d; body %q", r.Request.Method, r.Request.URL, r.StatusCode, status, r.body)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.body, phrase) {
			t.Errorf("%s: the body %q lacks %q", r.Request.URL, r.body, phrase)
		}
	}
}

// tunnelled reports whether the client saw the server's own certificate.
func (r reply) tunnelled(w *world) bool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(w.ca.PEM())
	_, err := r.TLS.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: pool})
	return err == nil
}

func rules(texts ...string) (parsed []config.Rule) {
	for _, text := range texts {
		parsed = append(parsed, must(config.ParseRule(text)))
	}
	return parsed
}

func bothProtocols(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP2", func(t *testing.T) { test(t, true) })
}

const (
	realKey  = "sk-invented-0123456789/real+key"
	standIn  = "placeholder-AAAABBBBCCCC"
	modelAPI = "https://api.example.com"
)

func testSecret() Secret { return Secret{Name: "TOKEN", Placeholder: standIn, Value: realKey} }

func withSecret(hosts ...string) Config {
	return Config{Preset: config.PresetAgent, Credentials: []Credential{{testSecret(), rules(hosts...)}}}
}

func withAPI(url string, paths ...string) Config {
	return Config{Preset: config.PresetAgent, APIs: []API{{URL: url, Paths: paths, Keys: []Secret{testSecret()}}}}
}
