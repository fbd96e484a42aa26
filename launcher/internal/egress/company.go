package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/proxy"
)

const maxProxyReply = 64 << 10

func isSOCKS(company *url.URL) bool { return strings.HasPrefix(company.Scheme, "socks") }

// through opens a tunnel through a company proxy.
func (d *dialer) through(ctx context.Context, company *url.URL, t target) (net.Conn, error) {
	conn, err := d.dialProxy(ctx, company)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) }) // a closed connection needs no deadline
	tunnel := conn
	if isSOCKS(company) {
		err = requestSOCKS(conn, company, t)
	} else {
		tunnel, err = requestConnect(conn, company, t)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return tunnel, nil
}

// dialProxy needs no guard: the proxy comes from the machine's settings.
func (d *dialer) dialProxy(ctx context.Context, company *url.URL) (net.Conn, error) {
	port := map[string]uint16{"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}[company.Scheme]
	at, _ := parseAuthority(company.Host, port)
	addrs, err := d.resolve(ctx, at.name)
	var conn net.Conn
	if err == nil {
		conn, err = d.race(ctx, addrs, at.port)
	}
	if err == nil && company.Scheme == "https" {
		conn, err = d.handshake(ctx, conn, at.name, "http/1.1")
	}
	if err != nil {
		return nil, failure("the host's proxy failed: "+asRefusal(err).reason, "the user should check HTTPS_PROXY and HTTP_PROXY on the host")
	}
	return conn, nil
}

// handshake starts TLS with the host's roots, and closes conn if that fails.
func (d *dialer) handshake(ctx context.Context, conn net.Conn, name string, protocols ...string) (net.Conn, error) {
	// Without roots, the handshake fails and says that the CA is unknown.
	roots, _ := d.roots()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	secure := tls.Client(conn, &tls.Config{ServerName: name, RootCAs: roots, NextProtos: protocols})
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

// basicAuthorization returns the header value for a URL's user name and password, or "".
func basicAuthorization(u *url.URL) string {
	if u.User == nil {
		return ""
	}
	password, _ := u.User.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
}

func refusedByProxy(status int) *refusal {
	advice := "its own rules decide this, not bromure's"
	if status == http.StatusProxyAuthRequired {
		advice = "the user should check the name and password in HTTPS_PROXY and HTTP_PROXY on the host"
	}
	return failure(fmt.Sprintf("the host's proxy answered %d %s", status, http.StatusText(status)), advice)
}

func requestConnect(conn net.Conn, company *url.URL, t target) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.String()}, Host: t.String(), Header: http.Header{"User-Agent": {"bromure"}}}
	if authorization := basicAuthorization(company); authorization != "" {
		request.Header.Set("Proxy-Authorization", authorization)
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	in := bufio.NewReader(io.LimitReader(conn, maxProxyReply))
	response, err := http.ReadResponse(in, request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		return nil, refusedByProxy(response.StatusCode)
	}
	// A server that speaks first may have done so already.
	early, _ := in.Peek(in.Buffered()) // what is buffered can always be read
	return &replayConn{Conn: conn, early: early}, nil
}

type openConn struct{ net.Conn }

func (c openConn) Dial(string, string) (net.Conn, error) { return c.Conn, nil }

func requestSOCKS(conn net.Conn, company *url.URL, t target) error {
	socks, err := proxy.FromURL(company, openConn{conn})
	if err == nil {
		_, err = socks.Dial("tcp", t.String())
	}
	if err != nil {
		return failure("the host's SOCKS proxy refused the connection", "the user should check the proxy settings on the host")
	}
	return nil
}
