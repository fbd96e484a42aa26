package mockmodel

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start returns a server, and a client that has it as its only proxy.
func start(t *testing.T) (*Server, *http.Client) {
	s, err := Start(Options{Command: `echo "scripted"`, Keys: []string{"key"}, ProxyUser: url.UserPassword("user", "password")})
	must(t, err)
	t.Cleanup(s.Close)
	proxy, err := url.Parse(s.ProxyURL)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.CA)
	return s, &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

func post(t *testing.T, client *http.Client, address, key, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, address, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := client.Do(request)
	must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(reply)
}

func TestCommandComesFirstAndThenText(t *testing.T) {
	s, client := start(t)
	const messages, responses = "https://a.example/v1/messages", "https://o.example/v1/responses"
	for _, c := range []struct{ address, body, want string }{
		{messages, `{"stream": true, "tools": [{"name": "Bash"}], "messages": [{"role": "user", "content": "hi"}]}`, "scripted"},
		{messages, `{"stream": true, "tools": [{"name": "Bash"}], "messages": [{"role": "assistant", "content": [{"type": "tool_use"}]}, {"role": "user"}]}`, Reply},
		{messages, `{"messages": [{"role": "user", "content": "a title"}]}`, Reply},
		{responses, `{"input": [{"role": "user"}]}`, "tools.exec_command"},
		{responses, `{"tools": [{"name": "exec_command"}], "input": [{"role": "user"}]}`, "function_call"},
		{responses, `{"input": [{"role": "user"}, {"type": "custom_tool_call_output"}]}`, Reply},
		{responses, `{"input": [{"role": "user"}], "text": {"format": {}}}`, Reply},
	} {
		_, reply := post(t, client, c.address, "key", c.body)
		if !strings.Contains(reply, c.want) {
			t.Errorf("%s: no %q in %s", c.body, c.want, reply)
		}
		for line := range strings.Lines(reply) {
			if data := strings.TrimPrefix(line, "data: "); data[0] == '{' && !json.Valid([]byte(data)) {
				t.Errorf("not JSON: %s", data)
			}
		}
	}
	if status, _ := post(t, client, messages, "other", "{}"); status != http.StatusUnauthorized || !slices.Equal(s.Keys(), []string{"key", "other"}) {
		t.Errorf("status %d, keys %q", status, s.Keys())
	}
}

func TestWebSocket(t *testing.T) {
	s, client := start(t)
	conn, _, err := websocket.Dial(t.Context(), "wss://o.example/v1/responses",
		&websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{"Authorization": {"Bearer key"}}})
	must(t, err)
	defer func() { _ = conn.CloseNow() }()
	must(t, conn.Write(t.Context(), websocket.MessageText, []byte(`{"generate": false, "model": "warm-up"}`)))
	_, reply, err := conn.Read(t.Context())
	if err != nil || !strings.Contains(string(reply), "response.completed") || !s.Saw("warm-up") {
		t.Errorf("got %s, %v", reply, err)
	}
}

func TestRefreshTokenWorksOnce(t *testing.T) {
	s, client := start(t)
	type tokens struct {
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token"`
	}
	var login struct{ Tokens tokens }
	must(t, json.Unmarshal(s.ChatGPTLogin(time.Hour), &login))
	works := func(access string) bool {
		status, _ := post(t, client, "https://c.example/backend-api/wham/accounts/check", access, "")
		return status == http.StatusOK
	}
	before := works(login.Tokens.Access)
	s.ExpireTokens()

	var fresh tokens
	grant := `{"refresh_token": "` + login.Tokens.Refresh + `"}`
	_, reply := post(t, client, "https://auth.example/oauth/token", "", grant)
	must(t, json.Unmarshal([]byte(reply), &fresh))
	if !before || works(login.Tokens.Access) || !works(fresh.Access) {
		t.Error("the access token did not pass from the old to the new")
	}
	status, _ := post(t, client, "https://auth.example/oauth/token", "", grant)
	if worked, refused := s.Refreshes(); status != http.StatusUnauthorized || worked != 1 || refused != 1 {
		t.Errorf("status %d, %d worked, %d refused", status, worked, refused)
	}
}

func TestProxyWantsItsPassword(t *testing.T) {
	s, _ := start(t)
	proxy, err := url.Parse(s.URL)
	must(t, err)
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}
	if status, _ := post(t, client, "http://a.example/v1/messages", "key", "{}"); status != http.StatusProxyAuthRequired {
		t.Errorf("status %d", status)
	}
}
