// Package mockqueue stands in for Anthropic's Managed Agents service in tests: one
// environment's work queue with its leases, sessions whose tool calls a test
// scripts, and skills.
package mockqueue

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The one environment.
const (
	Environment = "env_test"
	Key         = "sk-ant-invented-environment-key"
	// TokenMark is in every item's own token.
	TokenMark = "invented-sessions-token"
)

// An Item is a work item as the queue sees it.
type Item struct {
	ID, Session string
	// State is queued until it is acknowledged, and then starting, active or stopped.
	State string
	// Workers are those that it was given to.
	Workers    []string
	Heartbeats int
	// Refused counts the heartbeats that got 412.
	Refused int

	lastHeartbeat string
	// due is when it goes to the next worker that polls, unless it is zero.
	due time.Time
}

const (
	noHeartbeat = "NO_HEARTBEAT"
	leaseTTL    = 3 * time.Second
	// lapse leaves a worker on a busy machine time to notice that its lease has run out.
	lapse = leaseTTL + 2*time.Second
	// claimTTL is the lease of an item that has had no heartbeat.
	claimTTL = 5 * time.Minute
)

// A Server is a running mock.
type Server struct {
	*httptest.Server

	mu       sync.Mutex
	items    []*Item
	sessions map[string]*session
	skills   map[string][]byte
	// throttled are the path suffixes whose next request gets 429.
	throttled []string
	// reclaimAfter is how long an item waits for its acknowledgement.
	reclaimAfter time.Duration
	// acks is locked while they are held up.
	acks sync.RWMutex
}

// Start listens on a free loopback port.
func Start() *Server {
	s := &Server{sessions: map[string]*session{}, skills: map[string][]byte{}, reclaimAfter: 5 * time.Second}
	routes := http.NewServeMux()
	const work = "/v1/environments/" + Environment + "/work/"
	routes.HandleFunc("GET "+work+"poll", s.poll)
	routes.HandleFunc("POST "+work+"{item}/{action}", s.act)
	s.addSessionRoutes(routes)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case token != Key && token != TokenMark, r.Header.Get("X-Api-Key") != "":
			refuse(w, http.StatusUnauthorized, `"type": "authentication_error"`)
		case s.throttles(r.URL.Path):
			w.Header().Set("Retry-After-Ms", "10")
			refuse(w, http.StatusTooManyRequests, `"type": "rate_limit_error"`)
		default:
			routes.ServeHTTP(w, r)
		}
	}))
	return s
}

// Close also ends the streams.
func (s *Server) Close() {
	s.CloseClientConnections()
	s.Server.Close()
}

func refuse(w http.ResponseWriter, status int, fields string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type": "error", "error": {"message": "refused by the mock", %s}}`, fields)
}

// Throttle answers 429 to the next request whose path ends in each suffix.
func (s *Server) Throttle(suffixes ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttled = append(s.throttled, suffixes...)
}

// Throttled returns the suffixes that have yet to get their 429.
func (s *Server) Throttled() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.throttled)
}

func (s *Server) throttles(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.throttled, func(suffix string) bool { return strings.HasSuffix(path, suffix) })
	if i >= 0 {
		s.throttled = slices.Delete(s.throttled, i, i+1)
	}
	return i >= 0
}

// Enqueue adds a work item for a session, and returns its id.
func (s *Server) Enqueue(sessionID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session(sessionID)
	item := &Item{ID: "work_" + strconv.Itoa(len(s.items)), Session: sessionID, State: "queued", due: time.Now()}
	s.items = append(s.items, item)
	return item.ID
}

func (s *Server) item(id string) *Item {
	if i := slices.IndexFunc(s.items, func(item *Item) bool { return item.ID == id }); i >= 0 {
		return s.items[i]
	}
	return &Item{}
}

// Item returns a copy of one.
func (s *Server) Item(id string) Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.item(id)
}

// TakeLease gives an item's lease to some other worker.
func (s *Server) TakeLease(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	item := s.item(id)
	item.lastHeartbeat, item.due = "another worker's", time.Time{}
}

// DelayAcks holds acknowledgements up until release is called. Meanwhile an item
// that one worker was given goes at once to the next as well.
func (s *Server) DelayAcks() (release func()) {
	s.acks.Lock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reclaimAfter = 0
	return sync.OnceFunc(s.acks.Unlock)
}

func (s *Server) claim(worker string) (reply string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range s.items {
		if !item.due.IsZero() && !time.Now().Before(item.due) {
			item.State, item.Workers = "queued", append(item.Workers, worker)
			item.lastHeartbeat, item.due = noHeartbeat, time.Now().Add(s.reclaimAfter)
			return item.describe()
		}
	}
	return ""
}

func (item *Item) describe() string {
	secret := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"sessions_token": %q}`, TokenMark))
	return fmt.Sprintf(`{"type": "work", "id": %q, "environment_id": %q, "state": %q, "secret": %q, "data": {"type": "session", "id": %q}}`,
		item.ID, Environment, item.State, secret, item.Session)
}

// poll blocks for longer than the service does, which spares tests the SDK's pause after an empty one.
func (s *Server) poll(w http.ResponseWriter, r *http.Request) {
	for ; r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
		if reply := s.claim(r.Header.Get("Anthropic-Worker-Id")); reply != "" {
			fmt.Fprint(w, reply)
			return
		}
	}
}

func (s *Server) act(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("action") == "ack" {
		s.acks.RLock()
		defer s.acks.RUnlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	item := s.item(r.PathValue("item"))
	switch r.PathValue("action") {
	case "ack":
		if item.State == "queued" {
			item.State, item.due = "starting", time.Now().Add(claimTTL)
		}
	case "stop":
		item.State, item.due = "stopped", time.Time{}
	case "heartbeat":
		if item.State == "queued" || r.URL.Query().Get("expected_last_heartbeat") != item.lastHeartbeat {
			item.Refused++
			refuse(w, http.StatusPreconditionFailed, `"type": "invalid_request_error", "details": {"error_code": "heartbeat_precondition_failed", "current_state": {}}`)
			return
		}
		if item.State == "stopped" {
			fmt.Fprint(w, `{"type": "work_heartbeat", "lease_extended": false, "state": "stopped"}`)
			return
		}
		item.Heartbeats++
		item.due = time.Now().Add(lapse)
		item.State, item.lastHeartbeat = "active", time.Now().UTC().Format(time.RFC3339Nano)
		fmt.Fprintf(w, `{"type": "work_heartbeat", "last_heartbeat": %q, "lease_extended": true, "state": "active", "ttl_seconds": %d}`,
			item.lastHeartbeat, int(leaseTTL.Seconds()))
		return
	}
	fmt.Fprint(w, item.describe())
}

func quote[V any](value V) string {
	text, _ := json.Marshal(value) // it is given only times
	return string(text)
}
