package egress

import (
	"errors"
	"net/url"
	"strings"

	"bromure/detect/config"
)

// An endpoint is a URL from the user's own settings.
type endpoint struct {
	target
	origin        string // the host's own name for it, which differs for loopback
	plain         bool   // not TLS
	path          string // decoded, with no slash at the end
	authorization string // from the URL's user name and password
}

func parseEndpoint(address string) (endpoint, error) {
	// The address may hold a password, so the error does not repeat it.
	invalid := errors.New("is not an http or https address; correct it in your settings")
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return endpoint{}, invalid
	}
	rule, err := config.ParseRule(u.Host)
	if err != nil || !rule.Exact() {
		return endpoint{}, invalid
	}
	e := endpoint{target: target{rule.Name, rule.Port}, plain: u.Scheme == "http", path: strings.TrimRight(u.Path, "/")}
	if rule.Name == "" {
		e.name = rule.Net.Addr().String()
	}
	if e.port == 0 {
		e.port = 443
		if e.plain {
			e.port = 80
		}
	}
	e.origin = e.name
	if e.name == HostLoopback {
		e.origin = "localhost"
	} else if isLoopbackName(e.name) {
		e.name = HostLoopback
	}
	e.authorization = basicAuthorization(u)
	return e, nil
}

// below returns the rest of a decoded path that lies under the endpoint's.
func (e endpoint) below(path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, e.path)
	return rest, ok && (rest == "" || rest[0] == '/') && unambiguous(path)
}

// unambiguous reports whether servers will agree with us on where a decoded
// path leads. Some decode twice, or read "..;" or a backslash as a step up.
func unambiguous(path string) bool {
	for segment := range strings.SplitSeq(path, "/") {
		if dots, _, _ := strings.Cut(segment, ";"); dots == "." || dots == ".." {
			return false
		}
	}
	return !strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || strings.ContainsRune(`\%?#`, r) })
}
