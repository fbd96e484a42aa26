package mockqueue

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

type session struct {
	status  string
	events  []string
	results map[string][]Result // by call
	// generation rises to drop the streams.
	generation int
}

// A Result is a worker's answer to a tool call.
type Result struct {
	// Text holds the type of any block that is not text.
	Text    string
	IsError bool
}

func (s *Server) session(id string) *session {
	if s.sessions[id] == nil {
		s.sessions[id] = &session{status: "running", results: map[string][]Result{}}
	}
	return s.sessions[id]
}

func (c *session) add(kind, fields string) (id string) {
	id = fmt.Sprintf("sevt_%d", len(c.events))
	c.events = append(c.events, fmt.Sprintf(`{"id": %q, "type": %q, "processed_at": %s, %s}`, id, kind, quote(time.Now()), fields))
	return id
}

// Ask has the session's model call a tool with a JSON object, and returns the call's id.
func (s *Server) Ask(sessionID, tool, input string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.session(sessionID)
	c.status = "running"
	c.add("session.status_running", `"mock": true`)
	call := c.add("agent.tool_use", fmt.Sprintf(`"name": %q, "input": %s, "evaluated_permission": "allow"`, tool, input))
	c.add("session.status_idle", fmt.Sprintf(`"stop_reason": {"type": "requires_action", "event_ids": [%q]}`, call))
	return call
}

// Results returns every answer to a call so far.
func (s *Server) Results(sessionID, call string) []Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session(sessionID).results[call]
}

// EndTurn makes the session idle.
func (s *Server) EndTurn(sessionID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.session(sessionID)
	c.status = "idle"
	c.add("session.status_idle", `"stop_reason": {"type": "end_turn"}`)
}

// DropStreams cuts the session's event streams off.
func (s *Server) DropStreams(sessionID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session(sessionID).generation++
}

// AddSkill gives every session a skill. Its files that end in .sh are executable.
func (s *Server) AddSkill(name string, files map[string]string) {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for path, text := range files {
		header := &zip.FileHeader{Name: name + "/" + path}
		if header.SetMode(0o644); strings.HasSuffix(path, ".sh") {
			header.SetMode(0o755)
		}
		file, _ := archive.CreateHeader(header) // it writes to memory
		fmt.Fprint(file, text)
	}
	archive.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skills[name] = content.Bytes()
}

func (s *Server) addSessionRoutes(routes *http.ServeMux) {
	handle := func(pattern string, answer http.HandlerFunc) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			answer(w, r)
		})
	}
	handle("GET /v1/sessions/{id}", func(w http.ResponseWriter, r *http.Request) {
		var skills []string
		for name := range s.skills {
			skills = append(skills, fmt.Sprintf(`{"type": "custom", "skill_id": %q, "version": "1"}`, name))
		}
		fmt.Fprintf(w, `{"type": "session", "id": %q, "status": %q, "agent": {"skills": [%s]}, "resources": []}`,
			r.PathValue("id"), s.session(r.PathValue("id")).status, strings.Join(skills, ","))
	})
	handle("GET /v1/sessions/{id}/events", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"data": [%s], "next_page": null}`, strings.Join(s.session(r.PathValue("id")).events, ","))
	})
	handle("POST /v1/sessions/{id}/events", s.takeResults)
	handle("GET /v1/skills/{name}/versions/1", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"id": "1", "name": %q}`, r.PathValue("name"))
	})
	handle("GET /v1/skills/{name}/versions/1/content", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/zip")
		_, _ = w.Write(s.skills[r.PathValue("name")]) // the client may have gone
	})
	routes.HandleFunc("GET /v1/sessions/{id}/events/stream", s.stream)
}

func (s *Server) takeResults(w http.ResponseWriter, r *http.Request) {
	var sent struct {
		Events []struct {
			Call    string `json:"tool_use_id"`
			IsError bool   `json:"is_error"`
			Content []struct{ Type, Text string }
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&sent); err != nil {
		refuse(w, http.StatusBadRequest, `"type": "invalid_request_error"`)
		return
	}
	c := s.session(r.PathValue("id"))
	for _, event := range sent.Events {
		result := Result{IsError: event.IsError}
		for _, block := range event.Content {
			if result.Text += block.Text; block.Type != "text" {
				result.Text += block.Type
			}
		}
		c.results[event.Call] = append(c.results[event.Call], result)
		c.add("user.tool_result", fmt.Sprintf(`"tool_use_id": %q`, event.Call))
	}
	fmt.Fprint(w, `{"data": []}`)
}

// stream sends only what happens after it opens, as the service does.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	c := s.session(r.PathValue("id"))
	sent, generation := len(c.events), c.generation
	s.mu.Unlock()
	w.Header().Set("Content-Type", "text/event-stream")
	for ; r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
		s.mu.Lock()
		fresh, dropped := c.events[sent:], c.generation != generation
		s.mu.Unlock()
		if dropped {
			panic(http.ErrAbortHandler)
		}
		for _, event := range fresh {
			var head struct{ Type string }
			_ = json.Unmarshal([]byte(event), &head) // it was made as JSON above
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", head.Type, event)
		}
		sent += len(fresh)
		_ = http.NewResponseController(w).Flush() // the loop ends when the client has gone
	}
}
