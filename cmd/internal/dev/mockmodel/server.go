// Package mockmodel stands in for the model providers in tests.
//
// A [Server] answers each prompt with one scripted shell command as a tool
// call, and the command's result with [Reply]. It speaks Anthropic's Messages
// API, OpenAI's Responses API (SSE and WebSocket), the ChatGPT backend, both
// providers' OAuth token endpoints and Google's Gemini API, also as Bedrock,
// Vertex AI and Foundry serve them. [MCP] is a remote
// MCP server whose tool the model can be told to call.
//
// Its one loopback port is both a base URL and an HTTPS proxy. As a proxy it
// answers for every host name itself, with certificates from its own CA, and
// never dials out.
package mockmodel

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// The agents' versions that the mock is known to work with.
const (
	ClaudeVersion   = "2.1.358"
	CodexVersion    = "0.177.3"
	GeminiVersion   = "0.72.0"
	OpenCodeVersion = "1.19.5"
)

// Reply is the model's text once the command has run.
const Reply = "The mock model has finished."

// SearchResult is what Codex's search tool finds.
const SearchResult = "The mock search has found this."

const onePixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

// The usage that every model reply reports.
const (
	InputTokens  = 100
	OutputTokens = 20
)

// Options configure a Server.
type Options struct {
	// Command is the shell command that the model asks for.
	Command string
	// Keys are the API keys that are accepted, besides the access tokens that
	// the server has issued. Any other gets 401.
	Keys []string
	// ProxyUser, if set, is required of proxy clients.
	ProxyUser *url.Userinfo
	// RefuseWebSocket answers upgrades with 426, which moves Codex to SSE.
	RefuseWebSocket bool
	// Plan is that of a ChatGPT login, and "plus" if empty.
	Plan string
	// WorkspaceOrigin, unless empty, is the backend that ChatGPT's account check names.
	WorkspaceOrigin string
	// Other serves the requests that are for no provider. They get 404 without it.
	Other http.Handler
}

// Request is one HTTP request, or one WebSocket message, that the server got.
type Request struct {
	Method, Host, Path string
	Header             http.Header
	Body               []byte // decompressed
	Key                string // from x-api-key, x-goog-api-key or a bearer token
	WebSocket          bool
}

// Server is a running mock.
type Server struct {
	// URL is http://127.0.0.1:PORT: the value for ANTHROPIC_BASE_URL, and with
	// /v1 for OPENAI_BASE_URL.
	URL string
	// ProxyURL is the value for HTTPS_PROXY, with ProxyUser in it.
	ProxyURL string
	// CA is the PEM certificate to trust when using the proxy.
	CA []byte

	options   Options
	http      *http.Server
	authority *authority
	tunnels   *tunnelListener
	logins    logins

	mu       sync.Mutex
	command  string
	calls    []Call
	requests []Request
	serial   int
}

// Start listens on a free loopback port.
func Start(options Options) (*Server, error) {
	authority, err := newAuthority()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	s := &Server{
		URL:       "http://" + address,
		ProxyURL:  (&url.URL{Scheme: "http", Host: address, User: options.ProxyUser}).String(),
		CA:        authority.pem,
		options:   options,
		authority: authority,
		tunnels:   newTunnelListener(listener.Addr()),
		command:   options.Command,
		logins:    logins{plan: cmp.Or(options.Plan, "plus")},
	}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	for _, l := range []net.Listener{listener, s.tunnels} {
		go func() { _ = s.http.Serve(l) }() // it fails only when closed
	}
	return s, nil
}

// Close stops the server.
func (s *Server) Close() {
	s.tunnels.Close()
	s.http.Close()
}

// SetCommand changes the command that the model asks for.
func (s *Server) SetCommand(command string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.command = command
}

// A Call is a call of an MCP server's tool, or with no Server of the agent's own, with its arguments as a JSON object.
type Call struct{ Server, Tool, Arguments string }

// name is what Claude Code and Codex call the tool.
func (c Call) name() string {
	if c.Server == "" {
		return c.Tool
	}
	return "mcp__" + c.Server + "__" + c.Tool
}

// SetCalls makes the model ask Claude Code and Codex for these along with the command.
func (s *Server) SetCalls(calls ...Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = calls
}

func (s *Server) scriptedCalls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// Requests returns what the server has got so far, CONNECT requests included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Keys returns each key or bearer token that the server has seen, sorted.
func (s *Server) Keys() []string {
	var keys []string
	for _, r := range s.Requests() {
		if r.Key != "" {
			keys = append(keys, r.Key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Saw reports whether text was in the body of any request. What the scripted
// command prints comes back in one.
func (s *Server) Saw(text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool { return bytes.Contains(r.Body, []byte(text)) })
}

func (s *Server) record(r Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
}

// next returns the scripted command and an id that no other reply has.
func (s *Server) next() (command, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	return s.command, fmt.Sprintf("mock%06d", s.serial)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	viaProxy := r.Method == http.MethodConnect || r.URL.IsAbs()
	if viaProxy && !s.admits(r) {
		w.Header().Set("Proxy-Authenticate", `Basic realm="mock"`)
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	bearer, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		bearer = ""
	}
	request := Request{Method: r.Method, Host: r.Host, Path: r.URL.Path, Header: r.Header.Clone(), Key: cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), bearer)}
	if r.Method == http.MethodConnect {
		s.record(request)
		s.connect(w, r)
		return
	}
	var err error
	if request.Body, err = readBody(r); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.record(request)
	s.route(w, r, request)
}

func (s *Server) route(w http.ResponseWriter, r *http.Request, request Request) {
	is := func(suffix string) bool { return strings.HasSuffix(request.Path, suffix) }
	var api func() // an answer that needs a key
	switch {
	case is("/oauth/token"):
		s.logins.serve(w, request)
	case request.Host == "oauth2.googleapis.com", is("/oauth2/v2.0/token"):
		s.cloudToken(w, request)
	case request.Host == "login.microsoftonline.com":
		microsoftTenant(w)
	case is("/federation/credentials"):
		singleSignOn(w, request)
	case strings.HasPrefix(request.Host, "sts."):
		assumeRole(w, request)
	case strings.HasPrefix(request.Path, "/inference-profiles"):
		api = func() { sendJSON(w, `{"inferenceProfileSummaries": []}`) }
	case is("/config/bundle"):
		api = func() { sendJSON(w, `{}`) }
	case is("/alpha/search"):
		api = func() { sendJSON(w, `{"output": %s, "encrypted_output": ""}`, quote(SearchResult)) }
	case is("/images/generations"):
		api = func() { sendJSON(w, imageReply, quote(onePixel), InputTokens, OutputTokens) }
	case is("/v1/messages"), is("/invoke"), is("/invoke-with-response-stream"), is(":rawPredict"), is(":streamRawPredict"):
		api = func() { s.messages(w, request) }
	case is("/responses"):
		api = func() { s.responses(w, r, request) }
	case is(":streamGenerateContent"), is(":generateContent"):
		api = func() { s.generateContent(w, request) }
	case is("/wham/accounts/check"):
		api = func() {
			sendJSON(w, accountsReply, quote(AccountID), quote(cmp.Or(s.options.WorkspaceOrigin, "NO_CONSTRAINT")))
		}
	case is("/api/oauth/profile"):
		api = func() { sendJSON(w, profileReply, quote(AccountID)) }
	case s.options.Other != nil:
		s.options.Other.ServeHTTP(w, r)
	default:
		sendError(w, http.StatusNotFound, "not_found_error", "the mock has no such path")
	}
	if api == nil {
		return
	}
	if slices.Contains(s.options.Keys, request.Key) || s.logins.valid(request.Key) || isSigned(r, request.Body) {
		api()
	} else {
		sendError(w, http.StatusUnauthorized, "authentication_error", "the mock does not know this key")
	}
}

const (
	imageReply    = `{"created": 1, "data": [{"b64_json": %s}], "usage": {"input_tokens": %d, "output_tokens": %d}}`
	accountsReply = `{"accounts": [{"id": %s, "workspace_backend_origin": %s, "account_routing_override": "NO_CONSTRAINT"}]}`
	profileReply  = `{"account": {"uuid": %s, "email": "user@example.com"}, "organization": {"uuid": %[1]s, "organization_type": "claude_max"}}`
)

// readBody returns the decoded body, and leaves the raw one readable.
func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if err != nil || r.Header.Get("Content-Encoding") != "zstd" {
		return body, err
	}
	return zstd.DecodeTo(nil, body)
}

func quote(text string) string {
	data, _ := json.Marshal(text) // a string always marshals
	return string(data)
}

func sendJSON(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, format, args...)
}

func sendError(w http.ResponseWriter, status int, kind, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type": "error", "error": {"type": %s, "code": %[1]s, "message": %s}}`, quote(kind), quote(message))
}

// An event is one step of a streamed reply.
type event struct {
	kind   string
	fields string // the JSON members that follow "type", each after a comma
}

func (e event) data() string {
	return `{"type":"` + e.kind + `"` + e.fields + `}`
}

func sendEvents(w http.ResponseWriter, events []event) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, e := range events {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", e.kind, e.data())
		_ = http.NewResponseController(w).Flush() // the client may have gone
	}
}
