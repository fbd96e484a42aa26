package egress

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"bromure/detect/secret"
	"bromure/launcher/netlog"
)

// Local model servers take any key, and their guides suggest words such as
// "ollama" or "none". Masking those would corrupt what the model writes.
const minMaskedAPIKey = 8

// A swap is a secret of the request's host.
type swap struct {
	Secret
	// anyHeader is set for the user's secrets, whose header we cannot know.
	anyHeader bool
	api       *apiEndpoint // set for a key of the agent's
	isLogin   bool         // the value is the ChatGPT login's, still to be read
	// veto says why this request may not have the secret, or returns nil.
	veto func() *refusal
}

func (x *exchange) swaps() []swap {
	var swaps []swap
	for _, api := range x.route.apis {
		veto := func() *refusal { return x.vetoAPI(api) }
		for _, key := range api.Keys {
			swaps = append(swaps, swap{Secret: key, api: api, veto: veto})
		}
		if api.ChatGPT != nil {
			swaps = append(swaps, swap{Secret: Secret{Name: chatGPTName, Placeholder: api.ChatGPT.AccessToken}, api: api, isLogin: true, veto: veto})
		}
	}
	for _, source := range x.route.sources {
		if source.secret != (Secret{}) {
			swaps = append(swaps, swap{Secret: source.secret, veto: func() *refusal { return x.vetoSource(source) }})
		}
	}
	for _, own := range x.route.secrets {
		swaps = append(swaps, swap{Secret: own, anyHeader: true, veto: func() *refusal { return x.vetoPlain(false) }})
	}
	// One placeholder may begin with another, as with TOKEN and TOKEN_2.
	slices.SortStableFunc(swaps, func(a, b swap) int { return len(b.Placeholder) - len(a.Placeholder) })
	return swaps
}

// vetoPlain allows plain HTTP only on loopback, or where the user's own URL says so.
func (x *exchange) vetoPlain(userChosePlain bool) *refusal {
	plainAPI := slices.ContainsFunc(x.route.apis, func(a *apiEndpoint) bool { return a.plain })
	if x.request.TLS != nil || x.route.name == HostLoopback || userChosePlain || plainAPI {
		return nil
	}
	return &refusal{reason: "a secret is never sent over plain HTTP", advice: "use https://"}
}

func (x *exchange) vetoAPI(api *apiEndpoint) *refusal {
	if !api.covers(x.request) {
		return refuseOffPath()
	}
	return x.vetoPlain(api.plain)
}

func (x *exchange) vetoSource(source sourceEndpoint) *refusal {
	if _, ok := source.below(x.request.URL.Path); !ok {
		return &refusal{reason: "the host's credential is for another path"}
	}
	if x.writes() != "" {
		return &refusal{reason: "the host's credential is only for reading", advice: "to write, the user can pass a token with --secret"}
	}
	return x.vetoPlain(source.plain)
}

// addSecrets puts real values in the request's headers, and lists every secret
// of this host for masking: a server can echo what it was sent earlier.
func (x *exchange) addSecrets() *refusal {
	x.secrets.Found = func(name string) { x.proxy.log.Add(netlog.Secret{Name: name, Host: x.route.name, Masked: 1}) }
	header := x.request.Header
	swaps := x.swaps()
	vetoes := make([]*refusal, len(swaps))
	for i, s := range swaps {
		if s.isLogin {
			s.Value = x.peekLogin(s.api)
		} else if s.Issuer != nil {
			x.maskIssued(s.Secret, x.proxy.issued[s.Placeholder].Stored())
		}
		if s.api == nil || len(s.Value) >= minMaskedAPIKey {
			_, token := secret.SplitScheme(s.Value)
			x.secrets.Add(s.Name, token)
		}
		if !s.in(header) {
			continue
		}
		if vetoes[i] = s.veto(); vetoes[i] != nil {
			continue
		}
		if refused := x.put(s); refused != nil {
			return refused
		}
		x.used = append(x.used, s.Name)
	}
	// A placeholder can belong to several paths, and one that allows it is enough.
	for i, s := range swaps {
		if vetoes[i] != nil && s.in(header) {
			return vetoes[i]
		}
	}
	x.addAuthorization()
	return nil
}

// put replaces a placeholder in the request's headers.
func (x *exchange) put(s swap) *refusal {
	switch {
	case s.isLogin:
		return x.borrowLogin(s)
	case s.Issuer != nil:
		return x.borrowIssued(s)
	}
	s.apply(x.request.Header)
	return nil
}

// addAuthorization adds the credential of a mirror or a base URL, of which the
// guest knows nothing.
func (x *exchange) addAuthorization() {
	offer := func(name, authorization string, veto func() *refusal) {
		if authorization == "" {
			return
		}
		x.maskAuthorization(name, authorization)
		if x.request.Header.Get("Authorization") == "" && veto() == nil {
			x.request.Header.Set("Authorization", authorization)
			x.used = append(x.used, name)
		}
	}
	for _, api := range x.route.apis {
		offer("base URL login", api.authorization, func() *refusal { return x.vetoAPI(api) })
	}
	for _, source := range x.route.sources {
		offer(cmp.Or(source.secret.Name, "package source login"), source.authorization, func() *refusal { return x.vetoSource(source) })
	}
	// A company proxy's error page may quote the request that it was sent.
	if x.request.TLS == nil {
		if company := x.proxy.dialer.proxyFor(x.route, "http"); company != nil {
			if _, encoded, ok := strings.Cut(basicAuthorization(company), " "); ok {
				x.secrets.Add("proxy login", encoded)
			}
		}
	}
}

func (x *exchange) maskAuthorization(name, authorization string) {
	key := bareKey(authorization)
	if _, basic := decodeBasic(authorization); basic && len(key) < minMaskedAPIKey {
		// A short password may be a word that packages hold too.
		_, key, _ = strings.Cut(authorization, " ")
	}
	x.secrets.Add(name, key)
}

// edit passes each header value that may hold the placeholder through change,
// Basic credentials decoded.
func (s swap) edit(header http.Header, change func(string) string) {
	for name, values := range header {
		if !s.anyHeader && !slices.Contains(keyHeaders(), name) && !strings.EqualFold(name, s.Header) {
			continue
		}
		for i, value := range values {
			if pair, ok := decodeBasic(value); ok && strings.Contains(pair, s.Placeholder) {
				values[i] = "Basic " + base64.StdEncoding.EncodeToString([]byte(change(pair)))
			} else {
				values[i] = change(value)
			}
		}
	}
}

func (s swap) in(header http.Header) (found bool) {
	s.edit(header, func(value string) string {
		found = found || strings.Contains(value, s.Placeholder)
		return value
	})
	return found
}

func (s swap) apply(header http.Header) {
	s.edit(header, func(value string) string { return strings.ReplaceAll(value, s.Placeholder, s.Value) })
}

// decodeBasic returns the "user:password" of a Basic credential.
func decodeBasic(value string) (string, bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", false
	}
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(encoded), "="))
	return string(pair), err == nil
}
