package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
	"bromure/launcher/netlog"
)

// The secrets that the host has and no guest may learn.
const (
	realKey       = "invented-key-3f9c1d7e5b2a"
	proxyPassword = "invented-proxy-8d41e6c0"
)

// An internet is all that a world can reach: a company proxy that wants a
// password, signs with its own CA, and answers for every host by itself.
type internet struct {
	*mockmodel.Server
	// Sites serves whatever is not a model provider's.
	Sites *http.ServeMux
}

// Internet sends the world's traffic to a mock that never dials out.
func (w *world) Internet(options mockmodel.Options) *internet {
	w.T.Helper()
	sites := http.NewServeMux()
	options.Other, options.Keys, options.ProxyUser = sites, []string{realKey}, url.UserPassword("employee", proxyPassword)
	server, err := mockmodel.Start(options)
	must(w.T, err)
	w.T.Cleanup(server.Close)
	w.Write(w.Root+"/company-ca.pem", string(server.CA))
	w.Setenv("SSL_CERT_FILE", w.Root+"/company-ca.pem")
	w.Setenv("HTTPS_PROXY", server.ProxyURL)
	w.Setenv("HTTP_PROXY", server.ProxyURL)
	return &internet{Server: server, Sites: sites}
}

// Text serves a fixed page.
func (n *internet) Text(pattern, text string) {
	n.Sites.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
}

// To returns the requests for one host, its CONNECTs included.
func (n *internet) To(host string) []mockmodel.Request {
	return slices.DeleteFunc(n.Requests(), func(r mockmodel.Request) bool { return hostOf(r) != host })
}

// WantOnly checks that no other host was asked for.
func (n *internet) WantOnly(t *testing.T, hosts ...string) {
	t.Helper()
	for _, r := range n.Requests() {
		if !slices.Contains(hosts, hostOf(r)) {
			t.Errorf("%s %s%s left the host", r.Method, r.Host, r.Path)
		}
	}
}

func hostOf(r mockmodel.Request) string {
	name, _, _ := strings.Cut(r.Host, ":")
	return name
}

// A gate holds the requests that reach it until it is opened.
type gate struct {
	arrivals chan struct{}
	opened   chan struct{}
	Open     func()
}

func newGate(t *testing.T) *gate {
	g := &gate{arrivals: make(chan struct{}, 1024), opened: make(chan struct{})}
	g.Open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.Open)
	return g
}

func (g *gate) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	g.arrivals <- struct{}{}
	<-g.opened
	fmt.Fprintln(w, "released")
}

// Holds counts the requests that have arrived.
func (g *gate) Holds() int { return len(g.arrivals) }

// Log parses "bromure log --json".
func (w *world) Log(sandbox ...string) (log netlog.Summary) {
	w.T.Helper()
	for line := range strings.Lines(w.Bromure(append([]string{"log", "--json"}, sandbox...)...).OK().Stdout) {
		var entry struct{ Kind string }
		must(w.T, json.Unmarshal([]byte(line), &entry))
		switch entry.Kind {
		case "host":
			log.Hosts = appendParsed(w.T, log.Hosts, line)
		case "secret":
			log.Secrets = appendParsed(w.T, log.Secrets, line)
		case "model":
			log.Models = appendParsed(w.T, log.Models, line)
		}
	}
	return log
}

func appendParsed[T any](t *testing.T, list []T, line string) []T {
	t.Helper()
	var value T
	must(t, json.Unmarshal([]byte(line), &value))
	return append(list, value)
}

// wantHost returns the log's first row for a host and verdict.
func wantHost(t *testing.T, log netlog.Summary, name string, verdict netlog.Verdict) netlog.Host {
	t.Helper()
	i := slices.IndexFunc(log.Hosts, func(h netlog.Host) bool { return h.Name == name && h.Verdict == verdict })
	if i < 0 {
		t.Fatalf("%s is not logged as %s in %+v", name, verdict, log.Hosts)
	}
	return log.Hosts[i]
}
