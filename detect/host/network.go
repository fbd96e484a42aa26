package host

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// Network is how the host reaches the outside. It is plain data that can be
// handed to another process. The proxy addresses may hold credentials.
type Network struct {
	HTTPSProxy string
	HTTPProxy  string
	NoProxy    string
	// ExtraCAs holds, as PEM, the certificates that the environment names and
	// those added to the system's roots locally. It never holds a key.
	ExtraCAs []byte
}

// ReadNetwork reads the proxy variables and the extra CAs.
func ReadNetwork(getenv func(string) string) (Network, error) {
	m := thisMachine()
	m.getenv = getenv
	return m.network()
}

func (m machine) network() (Network, error) {
	https, err := m.proxy("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")
	if err != nil {
		return Network{}, err
	}
	plain, err := m.proxy("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
	if err != nil {
		return Network{}, err
	}
	return Network{HTTPSProxy: https, HTTPProxy: plain, NoProxy: m.env("NO_PROXY", "no_proxy"), ExtraCAs: m.extraCAs()}, nil
}

// proxy refuses an address that cannot be used, since going direct instead
// would bypass the company's proxy. The error omits the value and its password.
func (m machine) proxy(variables ...string) (string, error) {
	for _, name := range variables {
		value := m.env(name)
		if value == "" {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		u, err := url.Parse(value)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
			return "", fmt.Errorf("%s is not a proxy address; write it as http://proxy.example.com:3128, or unset it", name)
		}
		return u.String(), nil
	}
	return "", nil
}

func (m machine) extraCAs() []byte {
	var files []string
	for _, name := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CODEX_CA_CERTIFICATE"} {
		files = append(files, m.env(name))
	}
	for _, dir := range filepath.SplitList(m.env("SSL_CERT_DIR")) {
		// The system's own folder has hundreds of files and nothing extra.
		if dir = filepath.Clean(dir); dir != "/etc/ssl/certs" && dir != "/usr/lib/ssl/certs" {
			files = append(files, filesIn(dir)...)
		}
	}
	for _, dir := range []string{"/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors", "/etc/ca-certificates/trust-source/anchors"} {
		for _, file := range filesIn(m.system(dir)) {
			files = append(append(files, file), filesIn(file)...)
		}
	}
	slices.Sort(files)

	bundle := m.keychainRoots(nil)
	seen := map[string]bool{}
	for _, file := range slices.Compact(files) {
		for block, rest := pem.Decode([]byte(readText(file))); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
			}
		}
	}
	return bundle
}

// Proxy returns the proxy for an address, or nil to go direct. Loopback
// addresses always go direct.
func (n Network) Proxy(target *url.URL) (*url.URL, error) {
	config := httpproxy.Config{HTTPSProxy: n.HTTPSProxy, HTTPProxy: n.HTTPProxy, NoProxy: n.NoProxy}
	return config.ProxyFunc()(target)
}

// Roots returns the system's roots (on macOS, the keychain's) plus ExtraCAs.
// The first call parses the system's whole bundle.
func (n Network) Roots() (*x509.CertPool, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(n.ExtraCAs) && err != nil {
		return nil, fmt.Errorf("cannot read the system's CA certificates (%w); install ca-certificates or set SSL_CERT_FILE", err)
	}
	return pool, nil
}

// Client returns an HTTP client that uses the proxies and the roots.
func (n Network) Client() *http.Client { return n.ClientFor(Source{}) }

// ClientFor is Client with a package source's own proxy and credential. The
// credential goes only to the source's scheme, host and port.
func (n Network) ClientFor(source Source) *http.Client {
	switch source.Proxy {
	case "":
		// The public Debian mirrors are plain HTTP, and many set only HTTPS_PROXY.
		if source.Fallback && n.HTTPProxy == "" {
			n.HTTPProxy = n.HTTPSProxy
		}
	case Direct:
		n.HTTPProxy, n.HTTPSProxy = "", ""
	default:
		n.HTTPProxy, n.HTTPSProxy = source.Proxy, source.Proxy
	}
	// Without roots, plain HTTP still works and TLS fails with its own reason.
	roots, _ := n.Roots()
	origin, _ := url.Parse(source.URL) // with no origin, the credential is never sent
	return &http.Client{
		Transport: authorizer{origin: origin, header: source.Credential.Header(), Transport: &http.Transport{
			Proxy:               func(r *http.Request) (*url.URL, error) { return n.Proxy(r.URL) },
			DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots},
			TLSHandshakeTimeout: 15 * time.Second,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 16,
			IdleConnTimeout:     30 * time.Second,
		}},
	}
}

type authorizer struct {
	*http.Transport
	origin *url.URL
	header string
}

func (a authorizer) RoundTrip(r *http.Request) (*http.Response, error) {
	if a.header != "" && a.origin != nil && r.URL.Scheme == a.origin.Scheme && strings.EqualFold(r.URL.Host, a.origin.Host) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", a.header)
	}
	return a.Transport.RoundTrip(r)
}
