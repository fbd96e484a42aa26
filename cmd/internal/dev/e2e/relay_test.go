//go:build long

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
)

// The keys of the mock Agents API.
const (
	applicationKey = "sk-invented-application-key"
	executorKey    = "sk-invented-environment-key"
	harnessToken   = "invented-harness-token"
)

// An agentsAPI has OpenAI's sessions, and the registry and relay through which a
// harness meets an executor. It passes encrypted frames on, and reads none.
type agentsAPI struct {
	*httptest.Server

	mu          sync.Mutex
	sessions    map[string]json.RawMessage
	executorKey json.RawMessage
	sockets     map[string]*websocket.Conn // by role
	arrivals    int                        // of the executor
}

func newAgentsAPI(t *testing.T) *agentsAPI {
	a := &agentsAPI{sessions: map[string]json.RawMessage{}, sockets: map[string]*websocket.Conn{}}
	routes := http.NewServeMux()
	handle := func(pattern, key string, reply func(*http.Request, map[string]json.RawMessage) string) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			a.mu.Lock()
			defer a.mu.Unlock()
			var fields map[string]json.RawMessage
			_ = json.NewDecoder(r.Body).Decode(&fields)
			w.Header().Set("Content-Type", "application/json")
			if r.Header.Get("Authorization") != "Bearer "+key || key == applicationKey && r.Header.Get("OpenAI-Beta") != "agents=v1" {
				http.Error(w, `{"error": {"code": "invalid_api_key", "message": "wrong key"}}`, http.StatusUnauthorized)
			} else if text := reply(r, fields); text == "" {
				http.NotFound(w, r)
			} else {
				fmt.Fprint(w, text)
			}
		})
	}
	handle("POST /v1/agents/sessions", applicationKey, func(_ *http.Request, fields map[string]json.RawMessage) string {
		return string(a.addSession(string(fields["environment"])))
	})
	handle("GET /v1/agents/sessions/{id}", applicationKey, func(r *http.Request, _ map[string]json.RawMessage) string {
		return string(a.sessions[r.PathValue("id")])
	})
	meeting := func(role string) string {
		return fmt.Sprintf(`"environment_id": "env_1", "url": "ws%s/relay/%s", "security_profile": "noise_hybrid_ik_v1", "executor_registration_id": "reg_1"`,
			strings.TrimPrefix(a.URL, "http"), role)
	}
	const registry = "POST /registry/cloud/environment/env_1/"
	handle(registry+"register", executorKey, func(_ *http.Request, fields map[string]json.RawMessage) string {
		a.executorKey = fields["executor_public_key"]
		return "{" + meeting("executor") + "}"
	})
	handle(registry+"connect", harnessToken, func(*http.Request, map[string]json.RawMessage) string {
		return fmt.Sprintf(`{%s, "executor_public_key": %s, "harness_key_authorization": "granted"}`, meeting("harness"), a.executorKey)
	})
	handle(registry+"validate", executorKey, func(*http.Request, map[string]json.RawMessage) string { return `{"valid": true}` })
	routes.HandleFunc("/relay/{role}", a.relay)
	a.Server = httptest.NewServer(routes)
	t.Cleanup(a.Close)
	return a
}

// RemoteURL is every session's.
func (a *agentsAPI) RemoteURL() string { return a.URL + "/registry" }

func (a *agentsAPI) addSession(environment string) json.RawMessage {
	a.sessions["sess_1"] = fmt.Appendf(nil, `{"id": "sess_1", "status": "idle", "environment": {"id": "env_1", "remote_url": %q, %s}`, a.RemoteURL(), environment[1:])
	return a.sessions["sess_1"]
}

// SetSession makes sess_1 with an environment's JSON, or with none deletes it.
func (a *agentsAPI) SetSession(environment string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if clear(a.sessions); environment != "" {
		a.addSession(environment)
	}
}

func (a *agentsAPI) relay(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(-1)
	role, other := r.PathValue("role"), "executor"
	a.mu.Lock()
	if a.sockets[role] = socket; role == "executor" {
		other = "harness"
		a.arrivals++
	}
	a.mu.Unlock()
	for {
		kind, frame, err := socket.Read(context.Background())
		if err != nil {
			return
		}
		a.mu.Lock()
		peer := a.sockets[other]
		a.mu.Unlock()
		if peer != nil {
			_ = peer.Write(context.Background(), kind, frame)
		}
	}
}

// Arrived returns a check that the executor has connected so many times.
func (a *agentsAPI) Arrived(times int) func() bool {
	return func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.arrivals >= times
	}
}

// DropExecutor cuts its connection.
func (a *agentsAPI) DropExecutor() {
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.sockets["executor"].CloseNow()
}
