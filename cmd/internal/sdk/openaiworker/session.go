package openaiworker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxSession     = 16 << 20
	requestTimeout = 30 * time.Second
	attempts       = 4
)

var errSessionOver = errors.New("the session is over")

// A Session is one of the Agents API's. The one call that is needed does not
// justify openai-go's weight in every start of bromure.
type Session struct {
	ID     string
	Client *http.Client
	// Getenv supplies the variables that OpenAI's SDKs read.
	Getenv func(string) string
}

type sessionReply struct {
	Status      string      `json:"status"`
	Environment Environment `json:"environment"`
}

// Environment looks the session up.
func (s *Session) Environment(ctx context.Context) (Environment, error) {
	reply, again, err := s.get(ctx)
	for attempt := 1; again && attempt < attempts; attempt++ {
		select {
		case <-ctx.Done():
			return Environment{}, context.Cause(ctx)
		case <-time.After(250 * time.Millisecond << attempt):
		}
		reply, again, err = s.get(ctx)
	}
	if err != nil {
		return Environment{}, err
	}
	found := reply.Environment
	if found.Type != "self_hosted" {
		return Environment{}, fmt.Errorf("session %s has an environment of type %q; create it with the type self_hosted", s.ID, found.Type)
	}
	found.Workspace = cmp.Or(found.Workspace, DefaultWorkspace)
	return found, nil
}

// awaitEnd bears with any failure but the API's word that the session is over.
func (s *Session) awaitEnd(ctx context.Context, interval time.Duration) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(interval):
		}
		if _, _, err := s.get(ctx); errors.Is(err, errSessionOver) {
			return err
		}
	}
}

// get also tells whether a failure may pass.
func (s *Session) get(ctx context.Context) (reply sessionReply, again bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	base := strings.TrimSuffix(cmp.Or(s.Getenv("OPENAI_BASE_URL"), "https://api.openai.com/v1"), "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/agents/sessions/"+url.PathEscape(s.ID), nil)
	if err != nil {
		return reply, false, errors.New("OPENAI_BASE_URL is not a URL")
	}
	request.Header.Set("Authorization", "Bearer "+s.Getenv("OPENAI_API_KEY"))
	request.Header.Set("OpenAI-Beta", "agents=v1")
	for header, variable := range map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"} {
		if value := s.Getenv(variable); value != "" {
			request.Header.Set(header, value)
		}
	}
	response, err := s.Client.Do(request)
	if err != nil {
		return reply, true, fmt.Errorf("look up session %s: %w", s.ID, err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		return reply, false, fmt.Errorf("%w: %s does not exist in this key's project, or was deleted", errSessionOver, s.ID)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return reply, false, fmt.Errorf("OpenAI refused OPENAI_API_KEY (%s); it needs the permission api.agents.read", response.Status)
	case status != http.StatusOK:
		return reply, status == http.StatusTooManyRequests || status >= 500, fmt.Errorf("look up session %s: OpenAI answered %s", s.ID, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxSession)).Decode(&reply); err != nil {
		return reply, true, fmt.Errorf("look up session %s: the reply is malformed: %w", s.ID, err)
	}
	if reply.Status == "failed" {
		return reply, false, fmt.Errorf("%w: %s has failed", errSessionOver, s.ID)
	}
	return reply, false, nil
}
