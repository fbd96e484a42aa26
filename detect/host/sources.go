package host

import (
	"encoding/base64"
	"net/url"
	"strings"
)

// Direct, as a Source's Proxy, overrides the proxy variables with no proxy.
const Direct = "DIRECT"

// A Source is an HTTP or HTTPS package source. The zero value means that the
// tool uses its own default.
type Source struct {
	URL        string // without credentials or a trailing slash
	Credential Credential
	// Proxy is the tool's own proxy for this source: empty, Direct or an
	// address, which may hold credentials.
	Proxy string
	// Fallback marks a public mirror, chosen because the machine names none.
	Fallback bool
	// IgnoreExpiry is set where apt is told not to check Valid-Until, as is
	// usual for a frozen mirror.
	IgnoreExpiry bool
}

// A Credential is a token, or a user name and a password, or nothing.
type Credential struct {
	Username string
	Password string
	Token    string
	// Bare marks a Token that is sent without "Bearer", as cargo does.
	Bare bool
}

// Header returns the value of the Authorization header, or "".
func (c Credential) Header() string {
	switch {
	case c.Token != "" && c.Bare:
		return c.Token
	case c.Token != "":
		return "Bearer " + c.Token
	case c.Username != "" || c.Password != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
	}
	return ""
}

// Sources are the user's and the system's package settings. A project's own
// files (its .npmrc, say) are never read: their author is not the user.
type Sources struct {
	// Debian is always set: to a public mirror if apt names no Debian archive.
	Debian Source
	// DebianSecurity is unset where apt names an archive but no security archive.
	DebianSecurity Source

	Npm       Source
	NpmScopes map[string]Source // by scope, with its @
	// NpmLogins has every registry that .npmrc holds a credential for, which
	// covers npm's default one and those that only a project names.
	NpmLogins []Source

	GoProxy   string   // GOPROXY without credentials
	GoProxies []Source // the proxies in it
	GoSumDB   string
	GoPrivate string
	GoNoProxy string
	GoNoSumDB string

	Pip      Source
	PipExtra []Source

	Cargo           Source            // the sparse index that replaces crates.io
	CargoRegistries map[string]Source // other sparse indexes, by name
}

// PackageSources reads the settings from files and the environment. What is
// missing, unreadable or malformed is left unset.
func PackageSources() Sources { return thisMachine().sources() }

func (m machine) sources() Sources {
	var s Sources
	logins := m.netrc()
	s.Debian, s.DebianSecurity = m.debianSources()
	m.npmSettings().fill(&s)
	m.fillGo(&s, logins)
	m.fillPip(&s, logins)
	m.fillCargo(&s)
	return s
}

// parseSource moves an address's credentials out of it. It returns the zero
// Source for anything but HTTP and HTTPS.
func parseSource(address string) Source {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return Source{}
	}
	password, _ := u.User.Password()
	credential := Credential{Username: u.User.Username(), Password: password}
	u.User, u.Host, u.RawQuery, u.Fragment = nil, strings.ToLower(u.Host), "", ""
	return Source{URL: strings.TrimRight(u.String(), "/"), Credential: credential}
}

// location is the address without its scheme, ending in a slash.
func (s Source) location() string {
	_, rest, _ := strings.Cut(s.URL, "://")
	return rest + "/"
}

func (s Source) hostname() string {
	u, err := url.Parse(s.URL)
	if err != nil {
		return ""
	}
	return u.Hostname()
}
