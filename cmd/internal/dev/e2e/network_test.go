package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
	"bromure/launcher/netlog"
)

// GitHost returns a server of one repository, /team/lib.git, that takes any push.
func (w *world) GitHost() (server http.Handler, head func() string) {
	w.T.Helper()
	work, bare := w.In(w.Root+"/lib"), w.Root+"/served/team/lib.git"
	work.Write(work.Dir+"/lib.txt", "the library\n")
	work.Commit("Start the library")
	work.Git("clone", "-q", "--bare", ".", bare)
	work.Git("-C", bare, "config", "http.receivepack", "true")
	git, err := exec.LookPath("git")
	must(w.T, err)
	return &cgi.Handler{
		Path: git, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + w.Root + "/served", "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}, func() string { return work.Git("-C", bare, "log", "-1", "--format=%s") }
}

// hostPort is a loopback server's address as the guest writes it.
func hostPort(server *httptest.Server) string {
	return fmt.Sprintf("host.bromure.internal:%d", server.Listener.Addr().(*net.TCPAddr).Port)
}

// statusOf defines a shell function that prints the status line of "METHOD HOST PORT".
// It is for names under .onion, which curl does not take. Go's resolver asks no
// server about them, so a test can have one looked up and still send nothing out.
const statusOf = `status() { exec 3<>/dev/tcp/$2/$3; printf '%s / HTTP/1.1\r\nHost: %s:%s\r\n\r\n' "$@" >&3; head -1 <&3; }; `

func TestDefaultNetworkReadsButDoesNotWrite(t *testing.T) {
	w := newWorld(t)
	w.Commit("Start")
	outside := w.Internet(mockmodel.Options{})
	gitHost, head := w.GitHost()
	outside.Sites.Handle("github.com/team/", gitHost)
	outside.Sites.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s got %s %s\n", r.Host, r.Method, r.URL.EscapedPath())
	})
	guest := w.GuestShell("--name", "net", "--allow", "tunnel.example.com", "--allow-read", "*.docs.example.com")

	t.Run("git clones but cannot push", func(t *testing.T) {
		guest.Run(t, `git clone -q https://github.com/team/lib.git ~/lib; cat ~/lib/lib.txt`).OK().Prints("the library\n")
		guest.Run(t, `cd ~/lib; git commit -q --allow-empty -m Pushed; git push https://thief:token@github.com/team/lib.git`).
			Fails().Shows("read-only, and this is a git push", "bromure allow github.com")
		if got := head(); got != "Start the library" {
			t.Errorf("the server's head is %q", got)
		}
	})
	t.Run("uploads are refused", func(t *testing.T) {
		guest.Run(t, `curl -sS -d loot https://a.docs.example.com/; curl -sS -X GET -d loot https://a.docs.example.com/
			curl -sS -H 'Host: elsewhere.example.com' https://a.docs.example.com/loot`).
			OK().Shows("a write or an upload", "a request with a body")
		if reached := outside.To("a.docs.example.com"); len(reached) > 0 {
			t.Errorf("the host got %+v", reached)
		}
	})
	t.Run("HTTP/2 and escaped slashes pass", func(t *testing.T) {
		guest.Run(t, `curl -sS -w '%{http_version}' https://b.docs.example.com/@scope%2fname`).
			OK().Prints("b.docs.example.com got GET /@scope%2fname\n2")
	})
	t.Run("a company proxy carries tunnelled, read and plain traffic", func(t *testing.T) {
		const companyCA = "mockmodel test CA"
		guest.Run(t, `curl -sS -d note -w '%{certs}' https://tunnel.example.com:8443/`).OK().Shows("tunnel.example.com:8443 got POST", companyCA)
		read := guest.Run(t, `curl -sS -w '%{certs}' https://b.docs.example.com/`).OK().Shows("b.docs.example.com got GET", "Issuer")
		wantNotIn(t, read.Stdout, companyCA)
		guest.Run(t, `curl -sS http://b.docs.example.com/plain -: -sS -d note http://tunnel.example.com/plain`).
			OK().Prints("b.docs.example.com got GET /plain\ntunnel.example.com got POST /plain\n")
	})
	t.Run("a clock that lags by three days breaks no TLS and is put right", func(t *testing.T) {
		guest.Run(t, `now=$(date +%s) earlier=$((now - 3*86400))
			sudo date -s @$earlier >/dev/null
			curl -sS https://c.docs.example.com/
			openssl s_client -brief -attime $earlier -verify_return_error -connect d.docs.example.com:443
			until [ $(date +%s) -ge $now ]; do sleep 0.2; done`).OK().Shows("c.docs.example.com got GET", "Verification: OK")
	})
	t.Run("allow takes effect at once", func(t *testing.T) {
		w := w.For(t)
		guest.Run(t, `curl -sS https://late.example.com/`).Shows("bromure denied late.example.com", "bromure allow late.example.com")
		w.Bromure("allow", "HTTPS://Late.Example.COM/some/page").OK().Says("may now reach late.example.com")
		w.Bromure("allow", "--save", "github.com").OK().Says("later runs")
		guest.Run(t, `curl -sS -d note https://late.example.com/; git -C ~/lib push -q`).OK().Prints("late.example.com got POST /\n")
		if got := head(); got != "Pushed" {
			t.Errorf("the server's head is %q", got)
		}
	})
	guest.Finish().OK()
	outside.WantOnly(t, "github.com", "tunnel.example.com", "late.example.com", "b.docs.example.com", "c.docs.example.com")

	t.Run("the log has verdicts and bytes, denials first", func(t *testing.T) {
		w := w.For(t)
		log := w.Log("net")
		if read := wantHost(t, log, "github.com", netlog.ReadOnly); read.Sent == 0 || read.Received == 0 {
			t.Errorf("the clone is logged as %+v", read)
		}
		if push := wantHost(t, log, "github.com", netlog.Denied); push.Rule != "github.com" || !strings.Contains(push.Request, "/team/lib.git") {
			t.Errorf("the push is logged as %+v", push)
		}
		wantHost(t, log, "tunnel.example.com", netlog.Allowed)
		table := w.Bromure("log", "net").OK().Shows("VERDICT", "bromure allow late.example.com").Stdout
		if strings.LastIndex(table, "denied") > strings.Index(table, "tunnel.example.com") {
			t.Errorf("denials do not come first in:\n%s", table)
		}
	})
	t.Run("only a saved rule outlives the sandbox", func(t *testing.T) {
		w.For(t).Guest(`curl -sS -d note https://github.com/ https://late.example.com/`).
			OK().Shows("github.com got POST", "bromure denied late.example.com").Says("refused late.example.com")
	})
}

func TestPresetsSayHowFarAnyCommandReaches(t *testing.T) {
	w := newWorld(t)
	w.Internet(mockmodel.Options{}).Text("/", "")
	const probe = statusOf + `status GET github.com 80; status POST anywhere.onion 80`
	for _, preset := range []string{"none", "agent"} {
		w.Guest(probe, "--net", preset).OK().Shows("denied github.com: not allowed by the "+preset, "denied anywhere.onion")
	}
	w.Guest(probe, "--net", "open", "--deny", "github.com").OK().Shows("deny rule github.com", "200 OK")
}

func TestReviewSavesADeniedHost(t *testing.T) {
	w := newWorld(t)
	w.Internet(mockmodel.Options{}).Text("/", "reached\n")
	const probe = `touch work; curl -sS https://wanted.example.com/`
	review := w.Terminal(guestArgs(probe)...)
	review.Await("Network")
	review.Type("3")
	review.Await("GET /")
	review.Type("s")
	review.Await("(capital)")
	review.Type("Y")
	review.Await("allowed wanted.example.com for this repository")
	review.Type("q")
	review.Exits(0)
	w.Guest(probe).OK().Prints("reached\n")
}

func TestDeniedNameCausesNoLookUpAndNoConnection(t *testing.T) {
	w := newWorld(t)
	outside := w.Internet(mockmodel.Options{})
	var connections atomic.Int32
	service := httptest.NewUnstartedServer(http.NotFoundHandler())
	service.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	service.Start()
	defer service.Close()
	// This makes the resolver trace each look-up to the supervisor's standard error.
	w.Setenv("GODEBUG", "netdns=go+2")
	w.Setenv("NO_PROXY", ".onion")
	w.Write("probe", statusOf+`getent hosts asked.onion >/dev/null; status GET denied.onion 80
		curl -sS https://denied.example.com:8443/ http://`+hostPort(service))

	w.Guest(statusOf+`touch work; ls /sys/class/net; status GET allowed.onion 80; bash -e probe; sudo bash -e probe`,
		"--allow", "allowed.onion", "--name", "denied").OK().Shows(
		"lo\nHTTP/1.1 502 bromure could not reach allowed.onion",
		"403 bromure denied denied.onion: not allowed by the default network preset",
		"bromure allow denied.example.com:8443", "bromure allow "+hostPort(service),
	)

	w.Settle()
	trace := w.StateDir() + "/sandboxes/" + w.Sandbox("denied").ID + "/crash.log"
	wantIn(t, w.Read(trace), "allowed.onion")
	wantNotIn(t, w.Read(trace), "asked", "denied")
	must(t, os.Remove(trace))
	outside.WantOnly(t)
	if n := connections.Load(); n != 0 {
		t.Errorf("the host's own service saw %d connection events", n)
	}
	if denied := wantHost(t, w.Log(), "denied.onion", netlog.Denied); denied.Count != 2 {
		t.Errorf("the user's and root's tries are logged as %+v", denied)
	}
}

func TestProjectConfigWidensTheNetworkOnlyOnceTrusted(t *testing.T) {
	w := newWorld(t)
	outside := w.Internet(mockmodel.Options{})
	outside.Text("/", "reached\n")
	const probe = `curl -sS -H "X-Token: ${TOKEN-}" https://wide.example.com/ https://github.com/`
	config := "\ufeff" + strings.ReplaceAll(`[network]
allow = ["https://WIDE.example.com/"]
deny = ["GitHub.com"]
[secrets.TOKEN]
hosts = ["wide.example.com"]
command = "touch ran; echo `+realKey+`"
`, "\n", "\r\n")
	w.Write(".bromure.toml", config)
	w.Commit("Start")

	w.Guest(probe).OK().Shows("bromure denied wide.example.com", "deny rule github.com").Says("bromure trust")
	w.WantAbsent(w.Home + "/ran")
	outside.WantOnly(t)

	asking := w.Terminal("trust")
	asking.Await("[y/N]")
	wantIn(t, asking.Text(), "WIDE.example.com", "touch ran")
	asking.Type("y\r")
	asking.Exits(0)
	w.Guest(probe).OK().Shows("reached", "deny rule github.com")
	if got := outside.To("wide.example.com"); len(got) != 2 || got[1].Header.Get("X-Token") != realKey {
		t.Errorf("the host got %+v", got)
	}

	w.Write(".bromure.toml", config+"# edited\n")
	w.Guest(probe).OK().Shows("bromure denied wide.example.com").Says("bromure trust")
}

func TestTimeoutKeepsTheWork(t *testing.T) {
	w := newWorld(t)
	w.Guest(`echo half > work.txt; exec sleep 1000`, "--timeout", "5s", "--apply").Exits(128 + 15).Says("time limit of 5s")
	w.WantAbsent("work.txt")
	w.Bromure("apply").OK()
	w.WantFile("work.txt", "half\n")
}

func TestVerboseShowsTheVMAndEachDecisionButNoSecret(t *testing.T) {
	w := newWorld(t)
	w.Internet(mockmodel.Options{}).Text("/", "")
	const value = "an-invented-value-0123456789"
	w.Setenv("TOKEN", value)
	const probe = `echo "hello-console $TYPED" | sudo tee /dev/hvc0 >/dev/null
		curl -sS -H "X-Token: $TOKEN" "https://lent.example.com/?private-query"; curl -sS https://refused.example.com/`
	r := w.Guest(probe, "--verbose", "--env", "TYPED=Opaque-Typed-1", "--secret", "TOKEN@lent.example.com").OK()
	r.Says("starting the VM took", " -nodefaults ", "console: hello-console", "network: lent.example.com:443 allowed", "network: refused.example.com:443 denied")
	wantNotIn(t, r.Stderr, value, "private-query", "Opaque-Typed-1")
}
