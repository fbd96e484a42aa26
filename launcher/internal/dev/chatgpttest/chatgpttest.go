// Package chatgpttest is a sign-in service for tests, whose refresh tokens work once.
package chatgpttest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// A Service holds one login.
type Service struct {
	// File is the host's auth.json.
	File string
	// BeforeRefresh, if set, runs when a refresh request arrives.
	BeforeRefresh func()

	t testing.TB

	mu              sync.Mutex
	generation      int
	access, refresh string
	revoked         bool
	reuses          int
}

// New signs the host in, with an access token that lasts for lifetime.
func New(t testing.TB, lifetime time.Duration) *Service {
	s := &Service{File: filepath.Join(t.TempDir(), "auth.json"), t: t}
	s.save(s.rotate(lifetime))
	return s
}

type tokens struct {
	Access  string `json:"access_token"`
	ID      string `json:"id_token"`
	Refresh string `json:"refresh_token"`
	Account string `json:"account_id,omitempty"`
}

type authFile struct {
	Mode   string `json:"auth_mode"`
	Tokens tokens `json:"tokens"`
}

// rotate makes tokens that all hold the word "real".
func (s *Service) rotate(lifetime time.Duration) tokens {
	s.generation++
	claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(lifetime).Unix()))
	s.access = fmt.Sprintf("e30.%s.real-access-%d", claims, s.generation)
	s.refresh = fmt.Sprintf("rt.real-refresh-%d", s.generation)
	s.revoked = false
	return tokens{Access: s.access, ID: fmt.Sprintf("e30.e30.real-id-%d", s.generation), Refresh: s.refresh}
}

// save writes in place, as Codex does.
func (s *Service) save(t tokens) {
	t.Account = "account-1"
	data, err := json.Marshal(authFile{"chatgpt", t})
	if err == nil {
		err = os.WriteFile(s.File, data, 0o600)
	}
	if err != nil {
		s.t.Error(err)
	}
}

func (s *Service) spend(refreshToken string) (tokens, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if refreshToken != s.refresh {
		s.reuses++
		return tokens{}, false
	}
	return s.rotate(time.Hour), true
}

// ServeHTTP is the refresh endpoint.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.BeforeRefresh != nil {
		s.BeforeRefresh()
	}
	var asked tokens
	_ = json.NewDecoder(r.Body).Decode(&asked) // no token is a wrong token
	if fresh, ok := s.spend(asked.Refresh); ok {
		_ = json.NewEncoder(w).Encode(fresh) // the client may have gone
	} else {
		http.Error(w, "reused: "+asked.Refresh, http.StatusUnauthorized)
	}
}

// HostClient acts as the host's Codex, which takes no lock: it reads the file,
// and refreshes if the access token there is no good. It reports whether it is
// signed in afterwards.
func (s *Service) HostClient() bool {
	var file authFile
	if data, err := os.ReadFile(s.File); err != nil || json.Unmarshal(data, &file) != nil || file.Tokens.Account == "" {
		return false
	}
	if s.Accepts(file.Tokens.Access) {
		return true
	}
	fresh, ok := s.spend(file.Tokens.Refresh)
	if ok {
		s.save(fresh)
	}
	return ok
}

// Accepts reports whether an access token is the current one.
func (s *Service) Accepts(accessToken string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return accessToken == s.access && !s.revoked
}

// Expire ends the current access token early.
func (s *Service) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked = true
}

// Counts returns how many refreshes succeeded, and how many brought a spent token.
func (s *Service) Counts() (refreshes, reuses int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.generation - 1, s.reuses
}
