package egress

import (
	"net/http"
	"testing"

	"bromure/detect/config"
)

func TestAKeyDoesNotReachTheBatchesBelowItsPaths(t *testing.T) {
	api := apiEndpoint{API: API{Paths: []string{"/v1/messages", "/v1/messages/*"}}}
	for path, want := range map[string]bool{"/v1/messages/count_tokens": true, "/v1/messages/batches": false, "/v1/messages/batches/1/results": false} {
		if got := api.covers(request("POST", modelAPI+path, "")); got != want {
			t.Errorf("%s is covered: %v", path, got)
		}
	}
}

func TestAnMCPServerOpensItsPathAndNotItsHost(t *testing.T) {
	for _, host := range []string{"https://gitlab.com", "https://tools.example.com"} {
		w := newWorld(t)
		server := w.witness(host)
		s := w.sandbox(Config{Preset: config.PresetDefault, APIs: []API{{URL: host, Paths: []string{"/api/v4/mcp"}, Tool: true}}})
		s.send("POST", host+"/api/v4/mcp", "{}").want(t, http.StatusOK)
		server.one(t)
		s.send("POST", host+"/api/v4/mcp", "{}", "Private-Token: another-account").want(t, http.StatusForbidden)
		s.send("POST", host+"/someone/repository.git/git-receive-pack", "0000").want(t, http.StatusForbidden, "bromure allow")
		s.send("POST", host+"/api/v4/mcp/../snippets", "{}").want(t, http.StatusForbidden)
		server.none(t)
		if read := s.get(host+"/readme").StatusCode == http.StatusOK; read != (host == "https://gitlab.com") {
			t.Errorf("%s can be read: %t", host, read)
		}
		if models := s.log.Summary().Models; len(models) > 0 {
			t.Errorf("a tool call was charged: %+v", models)
		}
	}
}
