package chatgpt

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bromure/launcher/internal/dev/chatgpttest"
)

func open(t *testing.T, path string, service http.Handler) *Login {
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	return New(path, server.URL, server.Client().Transport)
}

func TestRefreshKeepsTheRestOfTheFileAndItsLink(t *testing.T) {
	service := chatgpttest.New(t, -time.Hour)
	link := filepath.Join(t.TempDir(), "auth.json")
	if err := os.Symlink(service.File, link); err != nil {
		t.Fatal(err)
	}
	tokens, err := open(t, link, service).Current()
	if err != nil || !service.Accepts(tokens.Access) {
		t.Fatalf("got %v, %v", tokens, err)
	}
	saved, _ := os.ReadFile(service.File)
	for _, want := range []string{`"auth_mode": "chatgpt"`, `"account_id": "account-1"`, "real-refresh-2", "real-id-2", "last_refresh"} {
		if !strings.Contains(string(saved), want) {
			t.Errorf("%s is missing from %s", want, saved)
		}
	}
	files, _ := os.ReadDir(filepath.Dir(service.File))
	if info, _ := os.Stat(service.File); len(files) != 1 || info.Mode() != 0o600 || !service.HostClient() {
		t.Errorf("the folder holds %v, and the file's mode is %v", files, info.Mode())
	}
}

func TestLosingARaceToTheHostsClientIsHarmless(t *testing.T) {
	service := chatgpttest.New(t, -time.Hour)
	service.Expire()
	service.BeforeRefresh = func() { service.HostClient() }
	if tokens, err := open(t, service.File, service).Current(); err != nil || !service.Accepts(tokens.Access) || !service.HostClient() {
		t.Errorf("got %v, %v", tokens, err)
	}
}

func TestASignOutDuringARefreshStands(t *testing.T) {
	service := chatgpttest.New(t, -time.Hour)
	service.BeforeRefresh = func() { os.Remove(service.File) }
	_, err := open(t, service.File, service).Current()
	if files, _ := os.ReadDir(filepath.Dir(service.File)); !errors.Is(err, errSignedOut) || len(files) > 0 {
		t.Errorf("got %v, and the folder holds %v", err, files)
	}
}

func TestARefusedTokenIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	service := chatgpttest.New(t, -time.Hour)
	stale, _ := os.ReadFile(service.File)
	service.Expire()
	service.HostClient()
	_ = os.WriteFile(service.File, stale, 0o600)
	login := open(t, service.File, service)
	for range 3 {
		if _, err := login.Current(); !errors.Is(err, errRefused) {
			t.Errorf("got %v", err)
		}
	}
	if _, reuses := service.Counts(); reuses != 1 {
		t.Errorf("tried the spent token %d times", reuses)
	}
}

func TestAFailedRefreshChangesAndQuotesNothing(t *testing.T) {
	service := chatgpttest.New(t, -time.Hour)
	before, _ := os.ReadFile(service.File)
	for _, status := range []int{http.StatusOK, http.StatusTemporaryRedirect, http.StatusInternalServerError} {
		calls := 0
		_, err := open(t, service.File, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls++
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "real-refresh-1", status)
		})).Current()
		after, _ := os.ReadFile(service.File)
		if err == nil || strings.Contains(err.Error(), "real") || calls != 1 || string(after) != string(before) {
			t.Errorf("status %d: got %v after %d calls, and the file holds %s", status, err, calls, after)
		}
	}
}

func TestRejectionsCannotSpinTheLogin(t *testing.T) {
	service := chatgpttest.New(t, time.Hour)
	login := open(t, service.File, service)
	for range 3 * maxForcedPerMinute {
		login.Replace(login.Stored()) //nolint:errcheck // the count below is the result
	}
	if refreshes, _ := service.Counts(); refreshes != maxForcedPerMinute {
		t.Errorf("refreshed %d times", refreshes)
	}
}

func TestCloseWaitsForARefreshToBeSaved(t *testing.T) {
	service := chatgpttest.New(t, -time.Hour)
	started := make(chan struct{})
	service.BeforeRefresh = func() {
		close(started)
		time.Sleep(50 * time.Millisecond)
	}
	login := open(t, service.File, service)
	go login.Current() //nolint:errcheck // the file is the result
	<-started
	login.Close()
	if got := login.Stored().Refresh; got != "rt.real-refresh-2" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAnOpaqueTokenExpiresByItsDate(t *testing.T) {
	for age, want := range map[time.Duration]bool{time.Hour: false, 9 * 24 * time.Hour: true} {
		file := authFile{Tokens: Tokens{Access: "opaque"}, LastRefresh: time.Now().Add(-age).Format(time.RFC3339Nano)}
		if file.expired() != want {
			t.Errorf("after %v: expired is %v", age, !want)
		}
	}
}
