package openaiworker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"bromure/cmd/internal/sdk"
	"bromure/detect/project"
)

func TestASessionPlacesOnlyWhatTheUserShares(t *testing.T) {
	root := t.TempDir()
	if err := os.Mkdir(root+"/skills", 0o755); err != nil {
		t.Fatal(err)
	}
	source := &sdk.Source{Project: project.Project{Root: root, Home: "/home/test"}}
	for _, c := range []struct{ workspace, capability, want string }{
		{"/workspace/", "/workspace/skills", "[{ROOT/skills ROOT/skills} {ROOT/skills /workspace/skills}]"},
		{"/workspace", "/opt/team", "[{/home/test/team /opt/team}]"},
		{"/workspace", "/home/test/team", "[{/home/test/team /home/test/team}]"},
		{"/workspace", "/home/test/.ssh", "give --capabilities"},
		{"/workspace", "/etc/team", "no capability directory can be shown"},
		{"/workspace", "/workspace/../etc", "not a plain absolute path"},
		{"/workspace", "skills", "not a plain absolute path"},
		{"/workspace", "/workspace", "a folder inside the project"},
		{"/workspace", "/workspace/missing", "a folder inside the project"},
		{"/", "/opt/team", "would hide"},
		{"/home", "/opt/team", "would hide /home/test"},
		{"/usr/lib", "/opt/team", "belongs to the VM's system"},
		{"work", "/opt/team", "not a plain absolute path"},
	} {
		e := Environment{ID: "env_1", RemoteURL: "https://example.com/x", Workspace: c.workspace, Capabilities: []string{c.capability}}
		spec, err := e.spec(source, []string{"~/team"})
		got := strings.ReplaceAll(fmt.Sprint(spec.Capabilities), root, "ROOT")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %s gave %s, want %s", c.workspace, c.capability, got, c.want)
		}
	}
}

// scriptedSession answers each request with the next status, or body.
func scriptedSession(t *testing.T, replies ...string) *Session {
	var asked atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply, status := replies[min(int(asked.Add(1)), len(replies))-1], http.StatusOK
		_, _ = fmt.Sscan(reply, &status)
		w.WriteHeader(status)
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(api.Close)
	return &Session{ID: "sess_1", Client: api.Client(), Getenv: func(name string) string { return map[string]string{"OPENAI_BASE_URL": api.URL}[name] }}
}

func TestLookingASessionUp(t *testing.T) {
	const good = `{"status": "idle", "environment": {"type": "self_hosted", "id": "env_1"}}`
	for want, replies := range map[string][]string{
		"env_1  /workspace":    {"429", good},
		"does not exist":       {"404", good},
		"api.agents.read":      {"403", good},
		"has failed":           {`{"status": "failed"}`},
		"the type self_hosted": {`{"environment": {"type": "none"}}`},
	} {
		if got := fmt.Sprint(scriptedSession(t, replies...).Environment(t.Context())); !strings.Contains(got, want) {
			t.Errorf("%v gave %s, want %s", replies, got, want)
		}
	}
	if err := scriptedSession(t, "500", "401", good, "404").awaitEnd(t.Context(), time.Millisecond); !errors.Is(err, errSessionOver) {
		t.Errorf("the wait ended with %v", err)
	}
}

func TestTheGatePassesOnlyTheForwarder(t *testing.T) {
	var redirect atomic.Bool
	executor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if redirect.Load() {
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		} else if socket, err := websocket.Accept(w, r, nil); err == nil {
			_ = socket.Write(r.Context(), websocket.MessageText, []byte(r.URL.Path))
			socket.Close(websocket.StatusNormalClosure, "")
		}
	}))
	defer executor.Close()
	g, err := openGate(func(context.Context) (net.Conn, error) { return net.Dial("tcp", executor.Listener.Addr().String()) })
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	socket, _, err := websocket.Dial(t.Context(), g.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.CloseNow() }()
	if _, path, err := socket.Read(t.Context()); string(path) != "/" {
		t.Errorf("the guest was asked for %q (%v)", path, err)
	}
	wantStatus := func(want int, url string, header http.Header) {
		if _, response, _ := websocket.Dial(t.Context(), url, &websocket.DialOptions{HTTPHeader: header}); response == nil || response.StatusCode != want {
			t.Errorf("%s with %v got %v, want %d", url, header, response, want)
		}
	}
	wantStatus(http.StatusForbidden, g.URL+"x", nil)
	wantStatus(http.StatusForbidden, g.URL, http.Header{"Origin": {"https://example.com"}})
	redirect.Store(true)
	wantStatus(http.StatusBadGateway, g.URL, nil)
}
