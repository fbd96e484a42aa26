package egress

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"bromure/detect/config"
	"bromure/launcher/netlog"
)

const (
	readHost  = "https://read.example.com"
	fetchType = "Content-Type: application/x-git-upload-pack-request"
	lfsType   = "Content-Type: application/vnd.git-lfs+json; charset=utf-8"
	jsonType  = "Content-Type: application/json"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

func TestReadsPass(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		w := newWorld(t)
		server := w.witness(readHost)
		client := w.sandbox(Config{AllowRead: rules("read.example.com"), Sources: []Source{{URL: readHost + "/npm/"}}}).client(http2)
		for _, c := range [][]string{
			{"GET", "/@scope%2fname?a=1;b=%zz", ""},
			{"GET", "//a/../b%2F%41", ""},
			{"HEAD", "/file", ""},
			{"GET", "/r.git/info/refs?service=git-upload-pack", ""},
			{"POST", "/r.git/git-upload-pack", "0014command=ls-refs\n00010009peel\n0000", fetchType},
			{"POST", "/r.git/git-upload-pack", gzipped("0009done\n"), fetchType, "Content-Encoding: gzip"},
			{"POST", "/npm/-/npm/v1/security/advisories/bulk", gzipped(`{"left-pad":["1.0.0"]}`), jsonType, "Content-Encoding: gzip"},
			{"POST", "/-/npm/v1/security/audits/quick", `{}`, jsonType},
			{"POST", "/r.git/info/lfs/objects/batch", `{"operation":"download","objects":[{"oid":"ab","size":2}]}`, lfsType},
		} {
			do(t, client, request(c[0], readHost+c[1], c[2], c[3:]...)).want(t, http.StatusOK)
			if got := server.one(t); got.method != c[0] || got.uri != c[1] || got.body != c[2] || got.host != "read.example.com" {
				t.Errorf("sent %q, and the server got %+v", c, got)
			}
		}
	})
}

func TestWritesAreRefused(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		w := newWorld(t)
		server := w.witness(readHost)
		s := w.sandbox(Config{AllowRead: rules("read.example.com")})
		for _, c := range [][]string{
			{"PUT", "/package", "{}", jsonType, "Authorization: Bearer own-token"},
			{"POST", "/upload", "data"},
			{"POST", "/api/v1/repos/o/r/contents/x/-/npm/v1/security/audits", `{"content":"c2VjcmV0"}`, jsonType},
			{"POST", "/api/v4/projects/1/repository/files/x%2F-%2Fnpm%2Fv1%2Fsecurity%2Faudits", `{"content":"secret"}`, jsonType},
			{"DELETE", "/x", ""},
			{"PATCH", "/x", "data"},
			{"OPTIONS", "/x", ""},
			{"get", "/x", ""},
			{"GET", "/x", "data"},
			{"GET", "/x", "", "X-HTTP-Method-Override: PUT"},
			{"GET", "/x", "", "X_Method_Override: PUT"},
			{"GET", "/x", "", "X-HTTP-Method: PUT"},
			{"GET", "/x?a=1;%5FMethod=PUT", ""},
			{"GET", "/r.git/info/refs?service=git-receive-pack", ""},
			{"POST", "/r.git/git-receive-pack", "0000", fetchType},
			{"POST", "/files/git-upload-pack", "any file at all", fetchType},
			{"POST", "/files/git-upload-pack", "000csecrets\n", fetchType},
			{"POST", "/files/git-upload-pack", "0000", jsonType},
			{"POST", "/upload?name=/git-upload-pack", "0000", fetchType},
			{"POST", "/upload;/git-upload-pack", "0000", fetchType},
			{"POST", "/upload%3f/git-upload-pack", "0000", fetchType},
			{"POST", "/r.git/git-upload-pack", gzipped(strings.Repeat("0000", maxReadBody/4+1)), fetchType, "Content-Encoding: gzip"},
			{"POST", "/r.git/git-upload-pack", "0000", fetchType, "Content-Encoding: br"},
			{"POST", "/-/npm/v1/security/audits", "not json", jsonType},
			{"POST", "/-/npm/v1/security/audits/../../login", "{}", jsonType},
			{"POST", "/r.git/info/lfs/objects/batch", `{"operation":"upload","objects":[]}`, lfsType},
		} {
			do(t, s.client(http2), request(c[0], readHost+c[1], c[2], c[3:]...)).want(t, http.StatusForbidden, "read-only", "bromure allow read.example.com")
		}
		chunked := request("GET", readHost, "data")
		chunked.ContentLength = -1
		do(t, s.client(http2), chunked).want(t, http.StatusForbidden, "a request with a body")
		server.none(t)
	})
}

func TestLFSBatchCannotSayTwoThings(t *testing.T) {
	w := newWorld(t)
	server := w.witness(readHost)
	s := w.sandbox(Config{AllowRead: rules("read.example.com")})
	s.send("POST", readHost+"/r.git/info/lfs/objects/batch", `{"operation":"upload","OPERATION":"download","objects":[]}`, lfsType)
	if got := server.one(t).body; got != `{"operation":"download","objects":[]}` {
		t.Errorf("the server got %s", got)
	}
}

func TestReadOnlyHostsAllowNoUpgrade(t *testing.T) {
	w := newWorld(t)
	server := w.witness(readHost)
	s := w.sandbox(Config{AllowRead: rules("read.example.com")})
	s.get(readHost, "Connection: keep-alive, Upgrade", "Upgrade: h2c, WebSocket").want(t, http.StatusForbidden, "a WebSocket")
	server.none(t)

	s.get(readHost, "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk").want(t, http.StatusOK)
	if got := server.one(t).header; got.Get("Upgrade")+got.Get("HTTP2-Settings") != "" {
		t.Errorf("the server got %v", got)
	}
}

func TestEscapedSlashSurvivesBesideBareCharacters(t *testing.T) {
	w := newWorld(t)
	server := w.witness("http://read.example.com")
	conn := w.sandbox(Config{AllowRead: rules("read.example.com")}).open("read.example.com", 80)
	_, _ = io.WriteString(conn, "GET /@scope%2fname/^1|2 HTTP/1.0\r\n\r\n")
	must(http.ReadResponse(bufio.NewReader(conn), nil))
	if got := server.one(t).uri; got != "/@scope%2fname/%5E1%7C2" {
		t.Errorf("the server got %s", got)
	}
}

func TestReadOnlyTrafficIsLogged(t *testing.T) {
	w := newWorld(t)
	w.serve(readHost, func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(make([]byte, 100_000)) })
	s := w.sandbox(Config{AllowRead: rules("read.example.com")})
	client := s.client(false)
	do(t, client, request("GET", readHost+"/?"+strings.Repeat("q", 1000), ""))
	do(t, client, request("GET", readHost, ""))
	do(t, client, request("PUT", readHost+"/package?token=abc", "x"))
	s.get("https://denied.example.com/path")
	s.end()

	hosts := must(netlog.Read(s.dir)).Hosts
	if len(hosts) != 3 {
		t.Fatalf("logged %+v", hosts)
	}
	if h := hosts[0]; h.Verdict != netlog.Denied || h.Rule != "denied.example.com" || h.Request != "GET /path" || h.Count != 1 {
		t.Errorf("logged %+v", h)
	}
	if h := hosts[1]; h.Verdict != netlog.Denied || h.Rule != "read.example.com" || h.Request != "PUT /package" || h.Count != 1 {
		t.Errorf("logged %+v", h)
	}
	if h := hosts[2]; h.Verdict != netlog.ReadOnly || h.Count != 2 || h.Sent/1000 != 1 || h.Received/1000 != 200 {
		t.Errorf("logged %+v", h)
	}
}

func TestAReadOnlyHostGetsAndSetsNoCookies(t *testing.T) {
	w := newWorld(t)
	w.serve("https://github.com", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Set-Cookie", "session=1")
		_, _ = io.WriteString(rw, "["+r.Header.Get("Cookie")+"]")
	})
	got := w.sandbox(Config{Preset: config.PresetDefault}).get("https://github.com/", "Cookie: user_session=theirs; cf_clearance=1")
	if got.want(t, http.StatusOK, "[]"); got.Header.Get("Set-Cookie") != "" {
		t.Error("the host set a cookie")
	}
}

func TestThePresetHasNoForums(t *testing.T) {
	s := newWorld(t).sandbox(Config{Preset: config.PresetDefault})
	for forum := range strings.FieldsSeq(`discuss.python.org users.rust-lang.org discourse.ubuntu.com forum.gitlab.com discuss.gradle.org
		forums.docker.com discuss.kubernetes.io forum.vuejs.org community.anaconda.com discourse.debian.org`) {
		s.get("https://"+forum+"/onebox?url=https://example.com/data").want(t, http.StatusForbidden, "not allowed")
	}
}
