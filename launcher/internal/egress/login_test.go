package egress

import (
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"bromure/detect/config"
	"bromure/launcher/internal/dev/chatgpttest"
	"bromure/launcher/internal/egress/chatgpt"
)

const responses = modelAPI + "/responses"

func withLogin(w *world, service *chatgpttest.Service) Config {
	w.serve(chatgpt.TokenURL, service.ServeHTTP)
	w.serve(modelAPI, func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !service.Accepts(token) {
			rw.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(rw, string(body[:min(len(body), 5)])+" "+token)
	})
	login := &ChatGPTLogin{File: service.File, AccessToken: standIn, IDToken: "placeholder-id", RefreshToken: "placeholder-refresh"}
	return Config{Preset: config.PresetAgent, APIs: []API{{URL: modelAPI, Paths: []string{"/responses"}, ChatGPT: login}}}
}

func TestTwoSandboxesAndTheHostShareOneLogin(t *testing.T) {
	w := newWorld(t)
	service := chatgpttest.New(t, -time.Hour)
	c := withLogin(w, service)
	sandboxes := []*sandbox{w.sandbox(c), w.sandbox(c)}
	const rounds = 4
	for round := range rounds {
		if round == 2 && !service.HostClient() {
			t.Fatal("the host could not refresh")
		}
		var calls sync.WaitGroup
		for i := range 8 {
			client := sandboxes[i%2].client(i%4 < 2)
			calls.Go(func() {
				got := do(t, client, request("POST", responses, "hello", bearer))
				if got.want(t, http.StatusOK, "hello ****"); strings.Contains(got.body, "real") {
					t.Errorf("the guest got %q", got.body)
				}
			})
		}
		calls.Wait()
		if !service.HostClient() {
			t.Fatal("the host is signed out")
		}
		service.Expire()
	}
	if refreshes, reuses := service.Counts(); refreshes != rounds || reuses != 0 {
		t.Errorf("%d refreshes and %d reuses, want %d and none", refreshes, reuses, rounds)
	}
}

func TestARequestTooBigToRepeatSucceedsOnTheGuestsRetry(t *testing.T) {
	w := newWorld(t)
	service := chatgpttest.New(t, time.Hour)
	s := w.sandbox(withLogin(w, service))
	service.Expire()
	big := strings.Repeat("x", maxReplayedBody+1)
	s.send("POST", responses, big, bearer).want(t, http.StatusUnauthorized, "xxxxx ****")
	s.send("POST", responses, big, bearer).want(t, http.StatusOK)
}

func TestTheGuestsRefreshAndRevokeNeverLeave(t *testing.T) {
	w := newWorld(t)
	service := chatgpttest.New(t, time.Hour)
	c := withLogin(w, service)
	c.APIs[0].ChatGPT.TokenURL = "http://127.0.0.1:1455/oauth/token"
	s := w.sandbox(c)
	for _, url := range []string{chatgpt.TokenURL, GuestURL(c.APIs[0].ChatGPT.TokenURL)} {
		s.send("POST", url, `{"refresh_token":"placeholder-refresh"}`).want(t, http.StatusOK,
			`{"access_token":"`+standIn+`","id_token":"placeholder-id","refresh_token":"placeholder-refresh"}`)
		base := strings.TrimSuffix(url, "token")
		s.send("POST", base+"revoke", `{"token":"placeholder-refresh"}`, bearer).want(t, http.StatusOK)
		s.send("POST", base+"authorize", "", bearer).want(t, http.StatusForbidden, "codex login")
	}
	s.get(modelAPI+"/connectors", bearer).want(t, http.StatusForbidden, "paths that the agent needs")
	if _, dials := w.traffic(); len(dials) > 0 {
		t.Errorf("dialled %v", dials)
	}
}

func TestRefreshAtALoopbackURL(t *testing.T) {
	w := newWorld(t)
	service := chatgpttest.New(t, -time.Hour)
	c := withLogin(newWorld(t), service)
	c.APIs[0].ChatGPT.TokenURL = "http://127.0.0.1:1455/oauth/token"
	w.serve("http://127.0.0.1:1455", service.ServeHTTP)
	server := w.witness(modelAPI)
	w.sandbox(c).get(responses, bearer).want(t, http.StatusOK)
	if got := server.one(t).header.Get("Authorization"); !strings.HasSuffix(got, "real-access-2") {
		t.Errorf("the API got %q", got)
	}
}

func TestASignedOutHostIsNamedAsTheCause(t *testing.T) {
	w := newWorld(t)
	service := chatgpttest.New(t, time.Hour)
	s := w.sandbox(withLogin(w, service))
	os.Remove(service.File)
	s.send("POST", responses, "hello", bearer).want(t, http.StatusForbidden, "run `codex login` on the host")
}

func TestTheLoginFollowsItsWorkspaceAndNoOtherAddress(t *testing.T) {
	w := newWorld(t)
	service := chatgpttest.New(t, time.Hour)
	c := withLogin(w, service)
	const backend, workspace = "https://backend.example.com", "https://eu.example.com"
	w.serve(backend, func(rw http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(rw, `{"accounts": {"a": {"account": {"workspace_backend_origin": "`+workspace+`"}}}}`)
	})
	account := c.APIs[0]
	account.URL, account.Reads = backend, []string{"/accounts/check", "/models"}
	c.APIs = append(c.APIs, account)
	regional, s := w.witness(workspace), w.sandbox(c)

	s.get(backend+"/models", bearer).want(t, http.StatusOK)
	s.get(backend+"/accounts/check").want(t, http.StatusOK)
	s.send("POST", workspace+"/responses", "{}", bearer).want(t, http.StatusForbidden)
	s.get(backend+"/accounts/check", bearer).want(t, http.StatusOK, workspace)
	s.send("POST", workspace+"/files", "{}", bearer).want(t, http.StatusForbidden)
	s.send("POST", workspace+"/responses", "{}", bearer).want(t, http.StatusOK)
	if !service.Accepts(strings.TrimPrefix(regional.one(t).header.Get("Authorization"), "Bearer ")) {
		t.Error("the workspace did not get the login")
	}
}
