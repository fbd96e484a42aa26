package mockmodel

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	// AccountID is the account of every login.
	AccountID = "00000000-0000-4000-8000-000000000001"
	// SignInCode is the authorization code that the token endpoints accept.
	SignInCode = "mock-sign-in-code"
	// TokenMark is in every token that the server issues, for finding one where it should not be.
	TokenMark = "mock-issued-token"

	claudeScopes = "user:inference user:profile"
)

// logins issues tokens. A refresh token works once, as the providers' do.
type logins struct {
	plan string

	mu              sync.Mutex
	access, refresh map[string]bool
	rotated, reused int
}

type tokens struct{ access, refresh string }

func (l *logins) jwt(lifetime time.Duration) string {
	claims := fmt.Sprintf(`{"email":"user@example.com","exp":%d,"https://api.openai.com/auth":`+
		`{"chatgpt_plan_type":%s,"chatgpt_account_id":%s,"chatgpt_user_id":"user-mock"}}`,
		time.Now().Add(lifetime).Unix(), quote(l.plan), quote(AccountID))
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode([]byte(claims)) + "." + TokenMark + rand.Text()
}

func (l *logins) issue(claude bool, lifetime time.Duration) tokens {
	t := tokens{access: l.jwt(lifetime), refresh: "rt-" + TokenMark + rand.Text()}
	if claude {
		t = tokens{access: "sk-ant-oat01-" + TokenMark + rand.Text(), refresh: "sk-ant-ort01-" + TokenMark + rand.Text()}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.access == nil {
		l.access, l.refresh = map[string]bool{}, map[string]bool{}
	}
	l.access[t.access], l.refresh[t.refresh] = lifetime > 0, true
	return t
}

func (l *logins) valid(access string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.access[access]
}

func (l *logins) spend(refresh string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.refresh[refresh] {
		l.reused++
		return false
	}
	delete(l.refresh, refresh)
	l.rotated++
	return true
}

func (l *logins) serve(w http.ResponseWriter, request Request) {
	var grant struct {
		Code    string `json:"code"`
		Refresh string `json:"refresh_token"`
	}
	if json.Unmarshal(request.Body, &grant) != nil {
		form, _ := url.ParseQuery(string(request.Body)) // a malformed form is a wrong grant
		grant.Code, grant.Refresh = form.Get("code"), form.Get("refresh_token")
	}
	claude := strings.HasSuffix(request.Path, "/v1/oauth/token")
	if grant.Code != SignInCode && !l.spend(grant.Refresh) {
		if claude {
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		} else {
			sendError(w, http.StatusUnauthorized, "refresh_token_reused", "this grant is unknown or was already used")
		}
		return
	}
	t := l.issue(claude, time.Hour)
	sendJSON(w, `{"token_type":"Bearer","access_token":%s,"refresh_token":%s,"id_token":%s,"expires_in":3600,"scope":%s}`,
		quote(t.access), quote(t.refresh), quote(l.jwt(time.Hour)), quote(claudeScopes))
}

// ChatGPTLogin signs in and returns the content of Codex's auth.json. With a
// negative lifetime its access token has already expired.
func (s *Server) ChatGPTLogin(lifetime time.Duration) []byte {
	t := s.logins.issue(false, lifetime)
	return fmt.Appendf(nil, `{"auth_mode":"chatgpt","OPENAI_API_KEY":null,"last_refresh":%s,`+
		`"tokens":{"id_token":%s,"access_token":%s,"refresh_token":%s,"account_id":%s}}`,
		quote(time.Now().UTC().Format(time.RFC3339)), quote(s.logins.jwt(lifetime)), quote(t.access), quote(t.refresh), quote(AccountID))
}

// ClaudeLogin signs in and returns the content of Claude Code's .credentials.json.
func (s *Server) ClaudeLogin(lifetime time.Duration) []byte {
	t := s.logins.issue(true, lifetime)
	scopes, _ := json.Marshal(strings.Fields(claudeScopes)) // strings always marshal
	return fmt.Appendf(nil, `{"claudeAiOauth":{"accessToken":%s,"refreshToken":%s,"expiresAt":%d,"scopes":%s,"subscriptionType":"max"}}`,
		quote(t.access), quote(t.refresh), time.Now().Add(lifetime).UnixMilli(), scopes)
}

// ExpireTokens makes every access token issued so far get 401.
func (s *Server) ExpireTokens() {
	s.logins.mu.Lock()
	defer s.logins.mu.Unlock()
	clear(s.logins.access)
}

// Refreshes counts the refreshes that worked, and those refused for a spent or unknown token.
func (s *Server) Refreshes() (worked, refused int) {
	s.logins.mu.Lock()
	defer s.logins.mu.Unlock()
	return s.logins.rotated, s.logins.reused
}
