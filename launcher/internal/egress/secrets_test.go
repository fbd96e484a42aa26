package egress

import (
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"bromure/detect/config"
	"bromure/launcher/netlog"
)

const (
	secretHost = "https://secret.example.com"
	bearer     = "Authorization: Bearer " + standIn
)

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestSwapIsInHeadersOnly(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		w := newWorld(t)
		server := w.witness(secretHost)
		client := w.sandbox(withSecret("secret.example.com")).client(http2)
		for _, c := range [][3]string{
			{"Authorization", "Bearer " + standIn, "Bearer " + realKey},
			{"Authorization", basic("git:" + standIn), basic("git:" + realKey)},
			{"Authorization", basic(standIn + ":"), basic(realKey + ":")},
			{"X-Custom", "a=" + standIn + "; b=1", "a=" + realKey + "; b=1"},
			{"Authorization", basic("other:password"), basic("other:password")},
		} {
			do(t, client, request("POST", secretHost+"/"+standIn+"?k="+standIn, standIn, c[0]+": "+c[1])).want(t, http.StatusOK)
			if got := server.one(t); got.header.Get(c[0]) != c[2] || got.body != standIn || got.uri != "/"+standIn+"?k="+standIn {
				t.Errorf("sent %q, and the server got %+v", c[1], got)
			}
		}
	})
}

func TestOnePlaceholderMayBeginWithAnother(t *testing.T) {
	w := newWorld(t)
	server := w.witness(secretHost)
	c := withSecret("secret.example.com")
	c.Credentials = append(c.Credentials, Credential{Secret{Name: "SECOND", Placeholder: standIn + "2", Value: "second-value"}, rules("secret.example.com")})
	w.sandbox(c).get(secretHost, bearer+"2")
	if got := server.one(t).header.Get("Authorization"); got != "Bearer second-value" {
		t.Errorf("got %q", got)
	}
}

func TestSecretDoesNotFollowARedirect(t *testing.T) {
	w := newWorld(t)
	w.serve(secretHost, func(rw http.ResponseWriter, r *http.Request) {
		http.Redirect(rw, r, "https://other.example.com/?k="+r.Header.Get("X-Token"), http.StatusFound)
	})
	other := w.witness("https://other.example.com")
	c := withSecret("secret.example.com")
	c.AllowRead = rules("other.example.com")
	w.sandbox(c).get(secretHost, "X-Token: "+standIn).want(t, http.StatusOK)
	if got := other.one(t); got.header.Get("X-Token") != standIn || strings.Contains(fmt.Sprint(got), realKey) {
		t.Errorf("the second server got %+v", got)
	}
}

func TestPlainHTTPGetsASecretOnlyWhereTheUserChoseIt(t *testing.T) {
	w := newWorld(t)
	remote, onTLSPort := w.witness("http://secret.example.com"), w.witness("http://api.example.com:443")
	w.sandbox(withSecret("secret.example.com")).get("http://secret.example.com/", bearer).want(t, http.StatusForbidden, "plain HTTP")
	w.sandbox(withAPI(modelAPI)).get("http://api.example.com:443/", bearer).want(t, http.StatusForbidden, "plain HTTP")
	remote.none(t)
	onTLSPort.none(t)

	for _, c := range []struct {
		url, host string
		config    Config
	}{
		{"http://127.0.0.1:8000", HostLoopback + ":8000", withSecret("localhost:8000")},
		{"http://127.0.0.1:8001", "127.0.0.1:8001", withAPI("http://127.0.0.1:8001")},
		{"https://127.0.0.1:8002", "127.0.0.1:8002", withAPI("https://127.0.0.1:8002")},
		{"http://gateway.example.com", "gateway.example.com", withAPI("http://gateway.example.com")},
	} {
		server := w.witness(c.url)
		w.sandbox(c.config).get(GuestURL(c.url), bearer).want(t, http.StatusOK)
		if got := server.one(t); got.header.Get("Authorization") != "Bearer "+realKey || got.host != c.host {
			t.Errorf("%s got %+v", c.url, got)
		}
	}
}

func TestAgentKeyWorksOnlyOnItsPaths(t *testing.T) {
	w := newWorld(t)
	server := w.witness(modelAPI)
	s := w.sandbox(withAPI(modelAPI+"/gateway/", "/v1/messages", "/v1/models/*"))
	for _, path := range []string{"/gateway/v1/messages?beta=true", "/gateway/v1/models/x"} {
		s.send("POST", modelAPI+path, "{}", "X-Api-Key: "+standIn, "User-Agent: "+standIn).want(t, http.StatusOK)
		if got := server.one(t).header; got.Get("X-Api-Key") != realKey || got.Get("User-Agent") != standIn {
			t.Errorf("%s got %v", path, got)
		}
	}
	for _, path := range []string{
		"/v1/messages", "/gateway2/v1/messages", "/gateway/v1/files", "/gateway/v1/messages/batches",
		"/gateway/v1/models/../files", "/gateway/v1/models/%2e%2e%2ffiles", "/gateway/v1/models/%252e%252e/files",
		"/gateway/v1/models/..;/files", "/gateway/v1/models/..%5cfiles",
	} {
		s.get(modelAPI+path, "X-Api-Key: "+standIn).want(t, http.StatusForbidden, `"message":"bromure denied`, "paths that the agent needs")
	}
	s.send("PUT", modelAPI+"/upload?upload_id=signed", "data").want(t, http.StatusForbidden)
	server.none(t)
	s.get(modelAPI+"/hello").want(t, http.StatusOK)
}

func TestUnneededPathsAreAnsweredQuietly(t *testing.T) {
	w := newWorld(t)
	server := w.witness(modelAPI)
	c := withAPI(modelAPI)
	c.APIs[0].Unneeded = []string{"/settings*"}
	s := w.sandbox(c)
	s.get(modelAPI+"/settings/user", bearer).want(t, http.StatusNotFound)
	server.none(t)
	if got := s.log.Summary(); got.Hosts[0].Verdict != netlog.Allowed || len(got.Secrets) > 0 {
		t.Errorf("logged %+v", got)
	}
}

func TestForeignKeysAreRefusedOnTheAgentsAPI(t *testing.T) {
	w := newWorld(t)
	server := w.witness(modelAPI)
	s := w.sandbox(withAPI(modelAPI))
	for _, headers := range [][]string{
		{"X-Api-Key: other"},
		{"X-Api-Key: " + standIn, "Authorization: Bearer other"},
		{"X-Api-Key: " + standIn, "X-Api-Key: other"},
		{"X-Api-Key: other, " + standIn},
		{"X_Goog_Api_Key: other"},
		{"Authorization: " + basic(":other")},
		{"Authorization: " + basic("other:"+standIn)},
		{"Sec-WebSocket-Protocol: realtime, openai-insecure-api-key.other"},
	} {
		s.send("POST", modelAPI+"/v1/messages", "{}", headers...).want(t, http.StatusForbidden, "not this sandbox's")
	}
	s.get(modelAPI+"/v1/models?alt=sse&%6Bey=other", bearer).want(t, http.StatusForbidden, "not this sandbox's")
	server.none(t)

	s.get(modelAPI, bearer, "X-Api-Key: ", "Cookie: session=other; __cf_bm=1").want(t, http.StatusOK)
	if got := server.one(t).header.Get("Cookie"); got != "__cf_bm=1" {
		t.Errorf("the server got the cookies %q", got)
	}
}

func TestSessionCookiesOfTheAgentsAPIStayOut(t *testing.T) {
	w := newWorld(t)
	w.serve(modelAPI, func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header()["Set-Cookie"] = []string{"session=real", "_cfuvid=1"}
	})
	if got := w.sandbox(withAPI(modelAPI)).get(modelAPI, bearer).Header["Set-Cookie"]; fmt.Sprint(got) != "[_cfuvid=1]" {
		t.Errorf("got %q", got)
	}
}

func TestHostCredentialsOnlyRead(t *testing.T) {
	w := newWorld(t)
	server := w.witness(readHost)
	s := w.sandbox(Config{Preset: config.PresetDefault, Allow: rules("read.example.com"), Sources: []Source{
		{URL: "https://user:mirror-password@read.example.com/mirror"},
		{URL: readHost + "/mirror/team", Authorization: "Bearer team-token"},
		{URL: readHost + "/private", Secret: testSecret()},
		{URL: readHost + "/private2", Secret: testSecret()},
	}})
	for _, c := range []struct{ method, path, header, want string }{
		{"GET", "/mirror/a", "A: b", basic("user:mirror-password")},
		{"GET", "/mirror/team/a", "A: b", "Bearer team-token"},
		{"GET", "/mirror/a", "Authorization: own", "own"},
		{"GET", "/mirror/../admin", "A: b", ""},
		{"PUT", "/mirror/a", "A: b", ""},
		{"GET", "/private/@scope%2fname", bearer, "Bearer " + realKey},
		{"GET", "/private2/a", "Authorization: " + standIn, realKey},
	} {
		s.send(c.method, readHost+c.path, "", c.header).want(t, http.StatusOK)
		if got := server.one(t).header.Get("Authorization"); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.method, c.path, got, c.want)
		}
	}
	s.send("PUT", readHost+"/private2/a", "x", bearer).want(t, http.StatusForbidden, "only for reading")
	s.get(readHost+"/admin", bearer).want(t, http.StatusForbidden, "another path")
	server.none(t)
}

func TestEchoesAreMasked(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		w := newWorld(t)
		w.serve(secretHost, func(rw http.ResponseWriter, r *http.Request) {
			echo := r.Header.Get("Authorization")
			rw.Header().Set("X-Echo", echo)
			rw.WriteHeader(http.StatusEarlyHints)
			rw.Header().Set("Trailer", "X-Late")
			for i := range len(echo) {
				_, _ = io.WriteString(rw, echo[i:i+1])
				rw.(http.Flusher).Flush()
			}
			rw.Header().Set("X-Late", echo)
			rw.Header().Set(http.TrailerPrefix+"X-Unannounced", echo)
		})
		s := w.sandbox(withSecret("secret.example.com"))
		for _, user := range []string{"", "a", "ab", "abc"} {
			sent, forbidden := basic(user+":"+standIn), basic(user + ":" + realKey)[20:30]
			if user == "" {
				sent, forbidden = "Bearer "+standIn, realKey[4:12]
			}
			var hint string
			req := request("GET", secretHost, "", "Authorization: "+sent)
			got := do(t, s.client(http2), req.WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
				Got1xxResponse: func(_ int, h textproto.MIMEHeader) error { hint = h.Get("X-Echo"); return nil },
			})))
			for _, text := range []string{hint, got.Header.Get("X-Echo"), got.body, got.Trailer.Get("X-Late"), got.Trailer.Get("X-Unannounced")} {
				if strings.Contains(text, forbidden) || !strings.Contains(text, strings.Repeat("*", 25)) {
					t.Errorf("user %q: got %q", user, text)
				}
			}
		}
		s.end()
		if got := must(netlog.Read(s.dir)).Secrets; len(got) != 1 || got[0].Name != "TOKEN" || got[0].Uses != 4 || got[0].Masked != 20 {
			t.Errorf("logged %+v", got)
		}
		if stored := string(must(os.ReadFile(must(filepath.Glob(s.dir + "/*"))[0]))); strings.Contains(stored, realKey[:12]) {
			t.Errorf("the log holds the secret: %s", stored)
		}
	})
}

func TestCompressedEchoesAreMasked(t *testing.T) {
	w := newWorld(t)
	w.serve(secretHost, func(rw http.ResponseWriter, r *http.Request) {
		encoding := r.URL.Path[1:]
		rw.Header().Set("Content-Encoding", encoding)
		var out io.WriteCloser = gzip.NewWriter(rw)
		switch encoding {
		case "deflate":
			out = zlib.NewWriter(rw)
		case "zstd":
			out = must(zstd.NewWriter(rw))
		}
		fmt.Fprintf(out, "%s <%s>", r.Header.Get("Accept-Encoding"), realKey)
		out.Close()
	})
	s := w.sandbox(withSecret("secret.example.com"))
	masked := " <" + strings.Repeat("*", len(realKey)) + ">"
	for _, encoding := range []string{"gzip", "deflate", "zstd"} {
		got := s.get(secretHost+"/"+encoding, "Accept-Encoding: gzip, deflate, br, zstd")
		if got.body != "gzip"+masked || got.Header.Get("Content-Encoding") != "" {
			t.Errorf("%s: got %q with %v", encoding, got.body, got.Header)
		}
	}
	if got := string(must(gunzip([]byte(s.get(secretHost + "/gzip").body)))); got != "identity"+masked {
		t.Errorf("a stored gzip file came as %q", got)
	}
	s.get(secretHost+"/br").want(t, http.StatusBadGateway, "cannot be checked")
}

func TestAWordUsedAsALocalModelsKeyIsNotMasked(t *testing.T) {
	w := newWorld(t)
	w.serve(modelAPI, func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, "import ollama") })
	c := withAPI(modelAPI)
	c.APIs[0].Keys[0].Value = "ollama"
	w.sandbox(c).get(modelAPI, bearer).want(t, http.StatusOK, "import ollama")
}
