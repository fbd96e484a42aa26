// Package chatgpt shares the host's Codex login without signing the host out.
//
// A refresh token works once, so Codex's auth.json is the only copy of the
// login. Every request reads it afresh. A refresh locks its folder against other
// sandboxes, reads it again, and writes the new tokens back, where the host's
// Codex looks before it refreshes by itself.
package chatgpt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"bromure/sync/statefile"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// TokenURL is where OpenAI refreshes a login.
const TokenURL = "https://auth.openai.com/oauth/token"

const (
	clientID       = "app_EMoamEEZ73f0CkXaXp7hrann" // Codex's, which is public
	refreshTimeout = time.Minute
	// A guest can provoke rejections, and must not spin the login with them.
	maxForcedPerMinute = 6
	// How long the host's Codex gets to save a refresh that beat ours.
	rivalWait = 2 * time.Second
	// Room on disk for tokens longer than the old ones.
	spareRoom = 16 << 10
)

var errRefused = errors.New("the host's ChatGPT login has expired; run `codex login` on the host")

// A Login is the host's login. It is safe for concurrent use.
type Login struct {
	path, tokenURL string
	transport      http.RoundTripper

	mu          sync.Mutex // held through a refresh
	closed      bool
	dead        string // a refresh token that the server has refused
	forced      int
	forcedSince time.Time
}

// New returns the login in an auth.json. It reads nothing yet.
func New(path, tokenURL string, transport http.RoundTripper) *Login {
	return &Login{path: path, tokenURL: tokenURL, transport: transport}
}

// Stored returns the tokens as they are in the file, or none.
func (l *Login) Stored() Tokens {
	file, _ := readAuthFile(l.path) // a login that cannot be read has none
	return file.Tokens
}

// Current returns the tokens, refreshed if they have expired.
func (l *Login) Current() (Tokens, error) {
	file, err := readAuthFile(l.path)
	if err != nil || !file.expired() {
		return file.Tokens, err
	}
	return l.Replace(file.Tokens)
}

// Replace returns newer tokens than those that a server has rejected. It takes
// no context: a refresh that was dropped halfway would lose the login.
func (l *Login) Replace(stale Tokens) (Tokens, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return Tokens{}, errors.New("the sandbox is stopping")
	}
	path, err := filepath.EvalSymlinks(l.path)
	if err != nil {
		return Tokens{}, errSignedOut
	}
	// Locking the folder adds no file to it, and outlasts the rename.
	lock := flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
	ctx, cancel := context.WithTimeout(context.Background(), 2*refreshTimeout)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return Tokens{}, fmt.Errorf("cannot lock the host's ChatGPT login: %w", err)
	}
	defer lock.Close()

	file, err := readAuthFile(path)
	switch {
	case err != nil || file.Tokens.Access != stale.Access:
		return file.Tokens, err
	case file.Tokens.Refresh == "" || file.Tokens.Refresh == l.dead:
		return Tokens{}, errRefused
	case !file.expired() && !l.mayForce():
		return Tokens{}, errors.New("the host's ChatGPT login keeps being rejected; try again in a minute")
	}
	tokens, err := l.refresh(path, file)
	if errors.Is(err, errRefused) {
		return l.awaitRival(path, file.Tokens)
	}
	return tokens, err
}

// Close waits until a refresh that is under way has been saved.
func (l *Login) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}

func (l *Login) mayForce() bool {
	if time.Since(l.forcedSince) > time.Minute {
		l.forced, l.forcedSince = 0, time.Now()
	}
	l.forced++
	return l.forced <= maxForcedPerMinute
}

// awaitRival covers the case that the host's Codex, which takes no lock, spent
// the refresh token a moment before we did.
func (l *Login) awaitRival(path string, spent Tokens) (Tokens, error) {
	for deadline := time.Now().Add(rivalWait); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if file, err := readAuthFile(path); err == nil && file.Tokens.Access != spent.Access {
			return file.Tokens, nil
		}
	}
	l.dead = spent.Refresh
	return Tokens{}, errRefused
}

func (l *Login) refresh(path string, file authFile) (Tokens, error) {
	// The room for the new tokens is taken first: finding the disk full after
	// the old token is spent would sign the host out.
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err == nil {
		defer pending.Cleanup() //nolint:errcheck // at worst a temporary file stays
		_, err = pending.Write(make([]byte, len(file.raw)+spareRoom))
	}
	if err != nil {
		return Tokens{}, fmt.Errorf("the host's ChatGPT login was not refreshed, as it could not be saved: %w", err)
	}
	fresh, err := l.exchange(file.Tokens.Refresh)
	if err != nil {
		return Tokens{}, err
	}
	tokens := file.Tokens.renewed(fresh)
	// A sign-out or a new sign-in since then stands.
	now, err := readAuthFile(path)
	signedInAgain := err == nil && now.Tokens.Refresh != file.Tokens.Refresh
	if errors.Is(err, errSignedOut) || signedInAgain {
		return now.Tokens, err
	}
	content, err := file.with(tokens)
	if err == nil && commit(pending, content) != nil {
		// A file that is mounted by itself cannot be renamed over.
		err = os.WriteFile(path, content, 0o600)
	}
	if err != nil {
		return Tokens{}, fmt.Errorf("cannot save the refreshed ChatGPT login (run `codex login` on the host): %w", err)
	}
	return tokens, nil
}

func commit(pending *renameio.PendingFile, content []byte) error {
	if _, err := pending.WriteAt(content, 0); err != nil {
		return err
	}
	if err := pending.Truncate(int64(len(content))); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	_ = statefile.Sync(filepath.Dir(pending.Name())) // not every file system can
	return nil
}

// exchange spends a refresh token. Its errors quote nothing of the reply.
func (l *Login) exchange(refreshToken string) (Tokens, error) {
	body, err := json.Marshal(map[string]string{"client_id": clientID, "grant_type": "refresh_token", "refresh_token": refreshToken})
	if err != nil {
		return Tokens{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), refreshTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.tokenURL, bytes.NewReader(body))
	if err != nil {
		return Tokens{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	// RoundTrip, unlike a client, follows no redirect.
	response, err := l.transport.RoundTrip(request)
	if err != nil {
		return Tokens{}, fmt.Errorf("cannot reach %s to refresh the ChatGPT login; check the host's network", request.URL.Hostname())
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusUnauthorized {
		return Tokens{}, errRefused
	}
	var tokens Tokens
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&tokens) != nil || tokens.Access == "" {
		return Tokens{}, fmt.Errorf("%s did not refresh the ChatGPT login (status %d); try again later", request.URL.Hostname(), response.StatusCode)
	}
	return tokens, nil
}
