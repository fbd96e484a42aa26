package e2b

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"bromure/detect/config"
)

func TestRefusalsComeInTheProtocolsOwnForm(t *testing.T) {
	// With no place for a VM, whatever passes every check gets 429.
	s := New(Options{Port: 4000})
	s.sandboxes["box"] = &sandbox{server: s, id: "box", token: "token", machine: &machine{life: t.Context()}}
	s.sandboxes["box"].changing.Lock()
	envd := func(more ...string) []string {
		return append([]string{"X-API-Key", "", sandboxHeader, "box", "X-Access-Token", "token", "Content-Type", unaryType}, more...)
	}
	huge := strings.Repeat(" ", maxCallBody+1)
	for _, c := range []struct {
		name, request, body string
		headers             []string
		status              int
		want                string
	}{
		{"a full server", "POST /v2/sandboxes", "{}", nil, 429, `{"code":429,"message":"all 0 sandboxes`},
		{"its own origin", "POST /sandboxes", "{}", []string{"Origin", "http://localhost:4000", "Host", "localhost:4000"}, 429, "in use"},
		{"no key", "GET /v2/sandboxes", "", []string{"X-API-Key", ""}, 401, `"code":401`},
		{"a wrong key", "DELETE /sandboxes/box", "", []string{"X-API-Key", "e2b_00"}, 401, "key is wrong"},
		{"a wrong key for what is not served", "GET /templates", "", []string{"X-API-Key", "e2b_00"}, 401, "key is wrong"},
		{"a foreign origin", "POST /sandboxes", "{}", []string{"Origin", "https://example.com"}, 403, "web pages"},
		{"another port's origin", "POST /sandboxes", "{}", []string{"Origin", "http://127.0.0.1:3000"}, 403, "web pages"},
		{"an opaque origin", "GET /health", "", envd("Origin", "null"), 403, "web pages"},
		{"a foreign host", "POST /sandboxes", "{}", []string{"Host", "example.com:4000"}, 403, "Host"},
		{"a large body", "POST /sandboxes", huge, nil, 413, "1.0 MiB"},
		{"a large call", "POST /process.Process/SendInput", huge, envd(), 413, `"code":"invalid_argument"`},
		{"a large upload", "POST /files?path=a", "", envd("Content-Length", "too much"), 413, "1.0 GiB"},
		{"bad JSON", "POST /sandboxes", `{"timeout": "soon"}`, nil, 400, "JSON"},
		{"a negative timeout", "POST /sandboxes", `{"timeout": -1}`, nil, 400, "timeout"},
		{"a bad variable", "POST /sandboxes", `{"envVars": {"A=B": "c"}}`, nil, 400, "cannot be set"},
		{"a bad host", "POST /sandboxes", `{"network": {"allowOut": ["a b"]}}`, nil, 400, "not a host"},
		{"a template", "POST /sandboxes", `{"templateID": "desktop"}`, nil, 400, "no template"},
		{"a proxy", "POST /sandboxes", `{"network": {"egressProxy": {"address": "example.com:1"}}}`, nil, 501, "egressProxy"},
		{"a snapshot", "POST /sandboxes/box/snapshots", "{}", nil, 501, `{"code":501,"message":"bromure does not serve`},
		{"a wider network", "PUT /sandboxes/box/network", "{}", nil, 501, "does not serve"},
		{"an unknown sandbox", "GET /sandboxes/other", "", nil, 404, `"code":404`},
		{"an ended sandbox", "GET /health", "", envd(sandboxHeader, "other"), 502, "not found"},
		{"a wrong token", "POST /process.Process/List", "{}", envd("X-Access-Token", s.key), 401, `"code":"unauthenticated"`},
		{"a wrong token for a stream", "POST /process.Process/Start", "", envd("X-Access-Token", "", "Content-Type", streamType), 200, `{"error":{"code":"unauthenticated"`},
		{"a short envelope", "POST /process.Process/Start", "\x00\x00\x00\x00\x09{}", envd("Content-Type", streamType), 200, "one uncompressed message"},
		{"protobuf", "POST /process.Process/List", "", envd("Content-Type", "application/proto"), 415, "application/json"},
		{"an unserved call", "POST /process.Process/StreamInput", "", envd(), 501, `"code":"unimplemented"`},
		{"a port", "GET /", "", envd("E2b-Sandbox-Port", "3000"), 501, "bromure publish"},
		{"an unknown user", "GET /files?path=a&username=nobody", "", envd(), 400, "no user"},
		{"an unknown process", "POST /process.Process/SendSignal", `{"process": {"pid": 9}, "signal": "SIGNAL_SIGKILL"}`, envd(), 404, `"code":"not_found"`},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		// The wrapper hides the length, as a chunked body does.
		r := httptest.NewRequest(method, s.URL()+target, struct{ io.Reader }{strings.NewReader(c.body)})
		r.Header.Set("X-API-Key", s.key)
		for pair := range slices.Chunk(c.headers, 2) {
			r.Header.Set(pair[0], pair[1])
		}
		if host := r.Header.Get("Host"); host != "" {
			r.Host = host
		}
		if r.Header.Get("Content-Length") != "" {
			r.ContentLength = maxUpload + 1
		}
		w := httptest.NewRecorder()
		s.ServeHTTP(w, r)
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.want) {
			t.Errorf("%s got %d %s, want %d and %s", c.name, w.Code, w.Body, c.status, c.want)
		}
	}
}

func TestAnUploadThatIsCutShortWritesNothing(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/files", strings.NewReader("--x\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\nhalf"))
	r.Header.Set("Content-Type", "multipart/form-data; boundary=x")
	// The call has no VM, so a write would panic.
	if err := upload(httptest.NewRecorder(), r, &call{}); err == nil || classify(err).kind != invalid {
		t.Errorf("the upload gave %v", err)
	}
}

func TestNetworkOptionsOnlyNarrow(t *testing.T) {
	join := func(rules []config.Rule) (text string) {
		for _, rule := range rules {
			text += " " + rule.String()
		}
		return text
	}
	for body, want := range map[string]string{
		`{"allow_internet_access": true}`:                                    "",
		`{"allow_internet_access": false}`:                                   "only",
		`{"network": {"denyOut": ["0.0.0.0/0"]}}`:                            "only",
		`{"network": {"denyOut": ["0.0.0.0/0"], "allowOut": ["a.example"]}}`: "only a.example",
		`{"network": {"allowOut": ["*.example.com"]}}`:                       "only *.example.com",
		`{"network": {"allowOut": ["0.0.0.0/0"]}}`:                           "",
		`{"network": {"denyOut": ["192.0.2.0/24"]}}`:                         " 192.0.2.0/24",
	} {
		var asked newSandbox
		if err := json.Unmarshal([]byte(body), &asked); err != nil {
			t.Fatal(err)
		}
		spec, err := asked.spec()
		got := join(spec.Deny)
		if spec.Narrowed {
			got += "only" + join(spec.Only)
		}
		if err != nil || got != want {
			t.Errorf("%s gave %q (%v), want %q", body, got, err, want)
		}
	}
}

func TestAKillBetweenPagesSkipsNothing(t *testing.T) {
	var all []description
	for i, id := range []string{"a", "b", "c"} {
		all = append(all, description{SandboxID: id, StartedAt: time.Unix(int64(i+1), 0)})
	}
	first, next, _ := choosePage(all, url.Values{"limit": {"1"}})
	rest, last, _ := choosePage(all[:2], url.Values{"nextToken": {next}})
	if len(first) != 1 || first[0].SandboxID != "c" || len(rest) != 2 || rest[0].SandboxID != "b" || last != "" {
		t.Errorf("the pages are %+v and %+v", first, rest)
	}
}
