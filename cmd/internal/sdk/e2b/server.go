// Package e2b serves E2B's sandbox protocol: the control API, and the API of the
// envd daemon that E2B runs in each sandbox. Both share one loopback port.
package e2b

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"bromure/cmd/internal/sdk"
)

// envdVersion turns features on in clients. The next one adds file metadata.
const envdVersion = "0.5.7"

// The largest bodies that are accepted. Standard input travels in a call.
const (
	maxControlBody = 1 << 20
	maxCallBody    = 16 << 20
	maxUpload      = 1 << 30
)

// Options are the user's choices.
type Options struct {
	Source *sdk.Source
	// Port is the one that the server listens on.
	Port int
	// Limit is how many VMs may exist at once.
	Limit int
	// Workspaces are where the project appears, besides its own path.
	Workspaces []string
	// Workdir is where commands start, and what relative paths are relative to.
	Workdir string
	// Home is the home folder of the guest's user.
	Home string
}

// A Server is an http.Handler. It must be closed.
type Server struct {
	options Options
	key     string
	routes  *http.ServeMux
	// closing ends the starts that are under way.
	closing context.Context
	cancel  context.CancelFunc
	// machines counts the VMs that are starting, running or stopping.
	machines sync.WaitGroup

	mu        sync.Mutex
	places    int
	sandboxes map[string]*sandbox
}

// New returns a server with a fresh key.
func New(options Options) *Server {
	// Clients check a key for this shape.
	s := &Server{options: options, key: "e2b_" + randomHex(20), routes: http.NewServeMux(), sandboxes: map[string]*sandbox{}}
	s.closing, s.cancel = context.WithCancel(context.Background())
	s.addControlRoutes()
	s.addEnvdRoutes()
	s.routes.HandleFunc("/", s.notServed)
	return s
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	rand.Read(random)
	return hex.EncodeToString(random)
}

// URL is the base of both APIs.
func (s *Server) URL() string { return "http://127.0.0.1:" + strconv.Itoa(s.options.Port) }

// Env holds the variables that point a client here.
func (s *Server) Env() []string {
	return []string{"E2B_API_URL=" + s.URL(), "E2B_SANDBOX_URL=" + s.URL(), "E2B_API_KEY=" + s.key}
}

// Close ends every sandbox, and returns once their changes are stored.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	for _, sandbox := range s.all() {
		go sandbox.kill()
	}
	s.machines.Wait()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Without these a web page could reach us, directly or by rebinding its name.
	switch origin := r.Header.Get("Origin"); {
	case !s.isOurs(r.Host):
		refuse(w, r, failf(forbidden, "the Host header must name this server, as in %s", s.URL()))
	case origin != "" && !s.isOurs(strings.TrimPrefix(origin, "http://")):
		refuse(w, r, failf(forbidden, "requests from web pages are refused"))
	default:
		s.routes.ServeHTTP(w, r)
	}
}

func (s *Server) isOurs(authority string) bool {
	host, port, err := net.SplitHostPort(authority)
	return err == nil && port == strconv.Itoa(s.options.Port) && slices.Contains([]string{"127.0.0.1", "localhost"}, strings.ToLower(host))
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (s *Server) checkKey(r *http.Request) error {
	if !sameSecret(r.Header.Get("X-API-Key"), s.key) {
		return failf(unauthenticated, "the API key is wrong; export the variables that `bromure serve` printed")
	}
	return nil
}

func (s *Server) notServed(w http.ResponseWriter, r *http.Request) {
	err := s.checkKey(r)
	if r.Header.Get(sandboxHeader) != "" {
		_, err = s.authorized(r)
	}
	if err == nil {
		err = failf(unimplemented, "bromure does not serve %s %s; it serves sandboxes, commands, terminals and files", r.Method, r.URL.Path)
	}
	refuse(w, r, err)
}

// limitBody refuses a body that is announced as too large, and cuts off one that turns out to be.
func limitBody(w http.ResponseWriter, r *http.Request, limit int64) error {
	if r.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	return nil
}
