package egress

import (
	"net"
	"net/netip"
	"net/url"
	"strings"

	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/launcher/internal/egress/issuer"
)

// HostLoopback is the guest's name for the host's loopback interface.
const HostLoopback = "host.bromure.internal"

// Config is a sandbox's network policy. It is plain data, and holds real
// secrets: pass it between processes, but never store it.
//
// Every URL in it is written as the host sees it. Give the guest [GuestURL] of it.
type Config struct {
	// Sandbox is the id or name that denials put in the command they suggest.
	Sandbox string
	Preset  config.Preset
	// Allow, AllowRead and Deny are the user's rules. They hold under every
	// preset, and Deny wins over everything else here.
	Allow, AllowRead, Deny []config.Rule
	// Narrowed refuses whatever Only does not cover. Only itself allows nothing.
	Narrowed bool
	Only     []config.Rule
	// APIs are allowed under every preset but none.
	APIs []API
	// Sources can be read under the presets default and open.
	Sources []Source
	// Credentials are the user's own secrets.
	Credentials []Credential
	Network     host.Network
	Budget      config.Budget
	// Prices adds to and overrides the built-in table, by model name.
	Prices map[string]config.Price
}

// A Secret is a value that stays on the host, and what the guest holds instead.
type Secret struct {
	// Name is what the log calls it, such as ANTHROPIC_API_KEY.
	Name string
	// Placeholder must be long enough not to occur in a header by chance.
	Placeholder string
	Value       string
	// Header, for an API's key, is the one header that takes it, if not a usual key header.
	Header string
	// Issuer, for an API's key, renews Value.
	Issuer *issuer.Issuer
}

// An API is a service that the agent itself needs. Its replies are metered,
// and the budget applies to it. If it has Keys or a ChatGPT login, a request
// that holds any other key is refused.
type API struct {
	// URL is the base, such as https://api.anthropic.com or the value of
	// ANTHROPIC_BASE_URL. It may be plain HTTP, private or loopback. A user
	// name and password in it are sent as Basic authentication by the host.
	URL string
	// Paths are where keys are swapped, relative to the path of URL. Each is
	// exact ("/v1/messages"), or a prefix if it ends in "*" ("/v1/models*").
	// With none, keys are swapped everywhere below URL. A request for another
	// path passes only if it is a read and holds no key.
	Paths []string
	// Reads are more such paths, for requests that only read.
	Reads []string
	// Unneeded are paths, written as Paths are, that the agent asks for but
	// does without. The host answers 404 for them, and logs no denial.
	Unneeded []string
	Keys     []Secret
	ChatGPT  *ChatGPTLogin
	// Region and Service are what a signature with AWS keys is for.
	Region, Service string
	// Tool marks an MCP server. It serves no model, and opens its Paths but not its host.
	Tool bool
	// Tunnel passes the traffic on unread, and so unmetered. It is for a login
	// that bromure must not handle.
	Tunnel bool
}

// A ChatGPTLogin lends the host's Codex login to the guest. The proxy reads the
// real tokens from File and refreshes them there. It answers the guest's own
// refresh requests itself, with the three placeholders.
type ChatGPTLogin struct {
	// File is the host's auth.json.
	File string
	// TokenURL is the refresh endpoint, and OpenAI's when empty. It needs no
	// rule and no API of its own.
	TokenURL string
	// The placeholders in the guest's auth.json.
	AccessToken, IDToken, RefreshToken string
}

// A Source is a package mirror, private registry or git host from the machine's
// settings. Its whole host can be read, and may be private or loopback. Its
// credential goes only with requests that read, and only below URL.
type Source struct {
	URL string
	// Authorization, if set, is a header value that the host adds to requests
	// that have none, so the guest needs no placeholder. A user name and
	// password in URL do the same.
	Authorization string
	// Secret, if set, is swapped for its placeholder.
	Secret Secret
	// Proxy is the source's own proxy, as in [host.Source].
	Proxy string
}

// A Credential is a secret for the hosts that the user named. Under every
// preset but none, naming a host also allows it, unless it is read-only
// already: then it stays so.
type Credential struct {
	Secret Secret
	Hosts  []config.Rule
}

// GuestURL returns a URL of the host's as the guest must write it: without a
// user name and password, and with [HostLoopback] for a loopback address.
func GuestURL(hostURL string) string {
	u, err := url.Parse(hostURL)
	if err != nil {
		return ""
	}
	u.User = nil
	if isLoopbackName(u.Hostname()) {
		if port := u.Port(); port != "" {
			u.Host = net.JoinHostPort(HostLoopback, port)
		} else {
			u.Host = HostLoopback
		}
	}
	return u.String()
}

func isLoopbackName(name string) bool {
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.Unmap().IsLoopback() || addr.IsUnspecified()
	}
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// SecretValues returns the credentials that the guest knows by their placeholders.
func (c Config) SecretValues() (values []string) {
	for _, api := range c.APIs {
		for _, key := range api.Keys {
			values = append(values, key.Value)
		}
	}
	for _, source := range c.Sources {
		values = append(values, source.Secret.Value)
	}
	for _, credential := range c.Credentials {
		values = append(values, credential.Secret.Value)
	}
	return values
}
