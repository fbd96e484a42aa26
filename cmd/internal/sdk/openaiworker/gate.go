package openaiworker

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

// A gate lets the host's forwarder, and nobody else, reach the VM's executor.
// The forwarder takes only a TCP address and sends no credential, so the secret
// is in the URL's path.
type gate struct {
	*http.Server
	URL string
}

func openGate(dial dialer) (*gate, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	quiet, secret := log.New(io.Discard, "", 0), "/"+rand.Text()
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL = &url.URL{Scheme: "http", Host: "127.0.0.1", Path: "/"} },
		Transport: &http.Transport{
			DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			DisableKeepAlives: true, MaxResponseHeaderBytes: 16 << 10,
		},
		// The guest must not be able to redirect the forwarder, which is on the host.
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode != http.StatusSwitchingProtocols {
				return http.ErrNotSupported
			}
			return nil
		},
		ErrorLog: quiet,
	}
	server := &http.Server{ErrorLog: quiet, ReadHeaderTimeout: 30 * time.Second}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hasSecret := subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(secret)) == 1
		fromWebPage := r.Header.Get("Origin") != ""
		if !hasSecret || fromWebPage || !sameUser(r.RemoteAddr, listener.Addr().String()) {
			http.Error(w, "this port is for bromure's own use", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	})
	go func() { _ = server.Serve(listener) }() // it fails only when closed
	return &gate{server, "ws://" + listener.Addr().String() + secret}, nil
}
