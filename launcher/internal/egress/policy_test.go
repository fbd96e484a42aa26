package egress

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"bromure/detect/config"
	"bromure/launcher/netlog"
)

func TestPresets(t *testing.T) {
	const no, read, full = noAccess, readAccess, fullAccess
	presets := []config.Preset{config.PresetNone, config.PresetAgent, config.PresetDefault, config.PresetOpen}
	for authority, want := range map[string][4]access{
		"api.example.com:443":        {no, full, full, full},
		"api.example.com:8443":       {no, no, no, full},
		"mirror.example.com:8081":    {no, no, read, full},
		"inside.example.com:443":     {no, no, read, read},
		"github.com:443":             {no, no, read, full},
		"codeload.github.com:443":    {no, no, read, full},
		"github.com:22":              {no, no, no, full},
		"notgithub.com:443":          {no, no, no, full},
		"github.com.example.com:443": {no, no, no, full},
		"someone.github.io:443":      {no, no, no, full},
		"gitlab.com:443":             {no, no, no, no},
		"allowed.example.com:22":     {full, full, full, full},
		"a.b.read.example.com:443":   {read, read, read, full},
		"x.denied.example.com:443":   {no, no, no, no},
		"secret.example.com:443":     {no, full, full, full},
		"bitbucket.org:443":          {no, read, read, full},
		"192.0.2.7:443":              {full, full, full, full},
		"127.0.0.1:5432":             {no, no, no, no},
		HostLoopback + ":5432":       {full, full, full, full},
		HostLoopback + ":5433":       {no, no, no, no},
	} {
		w := newWorld(t)
		w.name("inside.example.com", "10.0.0.5")
		w.name("mirror.example.com", "203.0.113.5")
		w.name("a.b.read.example.com", "203.0.113.6")
		for i, preset := range presets {
			p := must(newPolicy(Config{
				Preset:      preset,
				APIs:        []API{{URL: modelAPI}},
				Sources:     []Source{{URL: "http://Mirror.example.com:8081/npm/"}, {URL: "https://inside.example.com"}},
				Allow:       rules("allowed.example.com", "x.denied.example.com", "192.0.2.0/24", "localhost:5432", HostLoopback, "*.internal"),
				AllowRead:   rules("*.read.example.com"),
				Deny:        rules("*.denied.example.com", "gitlab.com"),
				Credentials: []Credential{{testSecret(), rules("secret.example.com", "bitbucket.org", "gitlab.com")}},
			}))
			d := &dialer{policy: p, lookup: w.lookup, own: ownAddresses}
			to, _ := parseAuthority(authority, 0)
			if got := d.route(t.Context(), to).access; got != want[i] {
				t.Errorf("%s under %s: got access %d, want %d", authority, preset, got, want[i])
			}
		}
	}
}

func TestDenialExplainsItselfAndLooksNothingUp(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		w := newWorld(t)
		s := w.sandbox(Config{Preset: config.PresetDefault, Sandbox: "fix-login", Deny: rules("github.com")})
		for url, phrase := range map[string]string{
			"https://Example.COM./x":           "sandbox fix-login, the user can run on the host: bromure allow example.com\n",
			"http://example.com/":              "bromure allow example.com\n",
			"https://example.com:8443/":        "bromure allow example.com:8443\n",
			"https://192.0.2.1/":               "bromure allow 192.0.2.1\n",
			"http://[2001:db8::1]:81/":         "bromure allow [2001:db8::1]:81\n",
			"http://" + HostLoopback + "/":     "bromure allow " + HostLoopback + ":80\n",
			"https://github.com/":              "deny rule github.com",
			"http://localhost:3000/":           HostLoopback + ":3000",
			"https://storage.googleapis.com/b": "bromure allow storage.googleapis.com\n",
		} {
			got := do(t, s.client(http2), request("GET", url, ""))
			got.want(t, http.StatusForbidden, phrase)
			if !http2 && !strings.Contains(got.Status, "bromure denied") {
				t.Errorf("%s: the status line %q gives no reason", url, got.Status)
			}
		}
		if lookups, dials := w.traffic(); len(lookups)+len(dials) > 0 {
			t.Errorf("looked up %v and dialled %v", lookups, dials)
		}
	})
}

func TestDenialReachesAClientThatIsUploading(t *testing.T) {
	s := newWorld(t).sandbox(Config{})
	conn := s.open("example.com", 80)
	if err := request("PUT", "http://example.com/", strings.Repeat("x", 4<<20)).Write(conn); err != nil {
		t.Fatal(err)
	}
	if res := must(http.ReadResponse(bufio.NewReader(conn), nil)); res.StatusCode != http.StatusForbidden {
		t.Errorf("got %s", res.Status)
	}
}

func TestMalformedNamesAreRefusedUnderEveryPreset(t *testing.T) {
	w := newWorld(t)
	s := w.sandbox(Config{Preset: config.PresetOpen, Allow: rules("*")})
	for _, name := range []string{
		"", ".", "a..b", "a b", "a\r\nX: y", "a\x00.example.com", "user@example.com", "example.com/x", "example.com:80",
		"2130706433", "0x7f.0x1", "127.1", "fe80::1%eth0", "\u212Aexample.com", strings.Repeat("a.", 200) + "com",
	} {
		conn := s.open(name, 80)
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: example.com\r\n\r\n")
		if got := string(must(io.ReadAll(conn))); !strings.HasPrefix(got, "HTTP/1.1 403 bromure denied this address: not a valid host name") {
			t.Errorf("%q: got %q", name, got)
		}
		conn.Close()
	}
	if lookups, dials := w.traffic(); len(lookups)+len(dials) > 0 {
		t.Errorf("looked up %v and dialled %v", lookups, dials)
	}
}

func TestOtherProtocolsAreToldWhy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.sandbox(Config{AllowRead: rules("read.example.com")})
	for _, c := range []struct{ name, opening, want string }{
		{"example.com", "", "bromure allow example.com:25\r\n"},
		{"example.com", "\x00\x00\x00\x08", "bromure allow example.com:25\r\n"},
		{"read.example.com", "EHLO example.com\r\n", "read-only, and this is not HTTP"},
	} {
		conn := s.open(c.name, 25)
		_, _ = io.WriteString(conn, c.opening)
		if got := string(must(io.ReadAll(conn))); !strings.Contains(got, c.want) {
			t.Errorf("after %q: got %q, want %q", c.opening, got, c.want)
		}
	}
	if _, dials := w.traffic(); len(dials) > 0 {
		t.Errorf("dialled %v", dials)
	}
}

func TestAllowTakesEffectWhileRunning(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		w := newWorld(t)
		w.witness("https://new.example.com")
		w.witness("https://read.example.com")
		s := w.sandbox(Config{AllowRead: rules("read.example.com")})
		client := s.client(http2)
		do(t, client, request("GET", "https://new.example.com/", "")).want(t, http.StatusForbidden)
		do(t, client, request("GET", "https://read.example.com/", "")).want(t, http.StatusOK)
		for _, rule := range rules("new.example.com", "read.example.com") {
			if err := s.Allow(rule); err != nil {
				t.Fatal(err)
			}
		}
		do(t, client, request("PUT", "https://read.example.com/", "x")).want(t, http.StatusOK)
		do(t, s.client(http2), request("PUT", "https://new.example.com/", "x")).want(t, http.StatusOK)
	})
}

func TestAllowRefusesARuleThatCannotWork(t *testing.T) {
	s := newWorld(t).sandbox(Config{Deny: rules("*.example.com", "192.0.2.0/24")})
	for text, want := range map[string]string{
		"a.example.com": "deny rule *.example.com", "*.example.com": "deny rule", "192.0.2.9:22": "deny rule 192.0.2.0/24",
		HostLoopback: "one port at a time", "localhost": "one port at a time",
	} {
		if err := s.Allow(rules(text)[0]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestHostAndServerNameMustMatch(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		w := newWorld(t)
		server := w.witness("https://read.example.com")
		s := w.sandbox(Config{AllowRead: rules("read.example.com")})
		for _, host := range []string{"other.example.com", "read.example.com:8443", "read.example.com.example.org"} {
			do(t, s.client(http2), request("GET", "https://read.example.com/", "", "Host: "+host)).want(t, http.StatusForbidden, "Host header")
		}
		fronting := s.client(http2)
		fronting.Transport.(*http.Transport).TLSClientConfig.ServerName = "other.example.com"
		do(t, fronting, request("GET", "https://read.example.com/", "")).want(t, http.StatusForbidden, "TLS server name")

		conn := tls.Client(s.open("read.example.com", 443), &tls.Config{RootCAs: s.roots, ServerName: "read.example.com"})
		_, _ = io.WriteString(conn, "GET https://other.example.com/ HTTP/1.1\r\nHost: read.example.com\r\n\r\n")
		if res := must(http.ReadResponse(bufio.NewReader(conn), nil)); res.StatusCode != http.StatusForbidden {
			t.Errorf("a full URL in the request line got %s", res.Status)
		}
		server.none(t)
		do(t, s.client(http2), request("GET", "https://read.example.com/", "", "Host: READ.example.com.:443")).want(t, http.StatusOK)
	})
}

func TestFullyAllowedHostsAreTunnelled(t *testing.T) {
	w := newWorld(t)
	server := w.witness("https://example.com")
	subscription := w.witness(modelAPI)
	c := withSecret("api.example.com")
	c.Allow, c.APIs = rules("example.com"), []API{{URL: modelAPI, Tunnel: true}}
	s := w.sandbox(c)
	for url, mock := range map[string]*witness{"https://example.com/": server, modelAPI + "/v1/messages": subscription} {
		got := s.send("POST", url, "data", "Authorization: Bearer own-token")
		if !got.tunnelled(w) {
			t.Errorf("%s was read", url)
		}
		if request := mock.one(t); request.body != "data" || request.header.Get("Authorization") != "Bearer own-token" {
			t.Errorf("%s got %+v", url, request)
		}
	}
}

func TestTunnelLetsTheServerSpeakFirstAndHalfClose(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]Config{"no secret": {Allow: rules("example.com")}, "a secret": withSecret("example.com")} {
		w := newWorld(t)
		w.place("example.com:25", listen(t, func(conn *net.TCPConn) {
			_, _ = io.WriteString(conn, "220 ready\n")
			all, _ := io.ReadAll(conn)
			_, _ = io.WriteString(conn, "got "+string(all))
		}))
		s := w.sandbox(c)
		conn := s.open("example.com", 25)
		in := bufio.NewReader(conn)
		greeting := must(in.ReadString('\n'))
		_, _ = io.WriteString(conn, standIn)
		_ = conn.CloseWrite()
		if got := greeting + string(must(io.ReadAll(in))); got != "220 ready\ngot "+standIn {
			t.Errorf("with %s: got %q", name, got)
		}
		s.end()
		row := must(netlog.Read(s.dir)).Hosts[0]
		if row.Verdict != netlog.Allowed || row.Count != 1 || row.Sent != int64(len(standIn)) || row.Received != int64(14+len(standIn)) {
			t.Errorf("with %s: logged %+v", name, row)
		}
	}
}

func TestUploadContinuesAfterTheServerHasFinished(t *testing.T) {
	w := newWorld(t)
	uploaded := make(chan string, 1)
	w.place("example.com:9", listen(t, func(conn *net.TCPConn) {
		_ = conn.CloseWrite()
		all, _ := io.ReadAll(conn)
		uploaded <- string(all)
	}))
	conn := w.sandbox(Config{Allow: rules("example.com")}).open("example.com", 9)
	must(io.ReadAll(conn))
	_, _ = io.WriteString(conn, "late")
	_ = conn.CloseWrite()
	if got := <-uploaded; got != "late" {
		t.Errorf("got %q", got)
	}
}

func TestFailuresAreExplained(t *testing.T) {
	w := newWorld(t)
	w.name("down.example.com", "203.0.113.200")
	stranger := newWorld(t)
	stranger.names, stranger.mocks = w.names, w.mocks
	untrusted := stranger.witness("https://untrusted.example.org")
	s := w.sandbox(Config{Allow: rules("*.example.com"), AllowRead: rules("*.example.org")})
	s.get("https://down.example.com/").want(t, http.StatusBadGateway, "connection was refused")
	s.get("http://missing.example.com/").want(t, http.StatusBadGateway, "no such host")
	s.get("https://untrusted.example.org/").want(t, http.StatusBadGateway, "SSL_CERT_FILE")
	untrusted.none(t)
	for _, row := range s.log.Summary().Hosts {
		if row.Verdict != netlog.Failed || row.Count != 1 {
			t.Errorf("logged %+v", row)
		}
	}
}

func TestBadConfigIsRefusedWithoutQuotingSecrets(t *testing.T) {
	log := must(netlog.Open(t.TempDir(), nil))
	for _, c := range []Config{
		{APIs: []API{{URL: "ftp://user:hunter22@example.com"}}},
		{APIs: []API{{URL: "https://user:hunter22@"}}},
		{Sources: []Source{{URL: "https://user:hunter22@exa mple.com"}}},
		{Credentials: []Credential{{Secret: Secret{Name: "A", Placeholder: standIn, Value: "hunter22\n"}}}},
		{Credentials: []Credential{{Secret: Secret{Name: "A", Value: "hunter22"}}}},
	} {
		if _, err := New(c, log); err == nil || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestGuestURL(t *testing.T) {
	for in, want := range map[string]string{
		"http://127.0.0.1:8399/v1":           "http://" + HostLoopback + ":8399/v1",
		"http://[::1]:8399":                  "http://" + HostLoopback + ":8399",
		"https://LOCALHOST/a":                "https://" + HostLoopback + "/a",
		"https://user:pw@example.com/a%2fb/": "https://example.com/a%2fb/",
	} {
		if got := GuestURL(in); got != want {
			t.Errorf("GuestURL(%q) = %q, want %q", in, got, want)
		}
	}
}
