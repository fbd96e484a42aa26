package egress

import (
	"net/http"
	"slices"
	"strings"
)

// keyHeaders are where model APIs and registries take a key.
func keyHeaders() []string {
	return []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Private-Token"}
}

// covers reports whether a request is one that the agent needs. Batches lie below
// a path that it needs, but hold other people's prompts and escape the budget.
func (a *apiEndpoint) covers(req *http.Request) bool {
	rest, ok := a.below(req.URL.Path)
	if len(a.Paths)+len(a.Reads) == 0 {
		return ok
	}
	listed := listsPath(a.Paths, rest) || isRead(req) && listsPath(a.Reads, rest)
	isBatch := !a.Tool && strings.Contains(strings.ToLower(rest), "batch")
	return ok && listed && !isBatch
}

func isRead(req *http.Request) bool {
	return (req.Method == http.MethodGet || req.Method == http.MethodHead) && !isWebSocket(req.Header)
}

func listsPath(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return path == pattern || isPrefix && strings.HasPrefix(path, prefix)
	})
}

// answerUnneeded reports whether the request was one that the agent does
// without, and so has been answered.
func (x *exchange) answerUnneeded(w http.ResponseWriter) bool {
	for _, api := range x.route.apis {
		if rest, ok := api.below(x.request.URL.Path); ok && listsPath(api.Unneeded, rest) {
			http.Error(w, "bromure does not pass this request on", http.StatusNotFound)
			return true
		}
	}
	return false
}

// guardsAPI reports whether the request is for an MCP server, or an API that the proxy holds keys for.
func (x *exchange) guardsAPI() bool {
	return slices.ContainsFunc(x.apis, func(a *apiEndpoint) bool { return a.Tool || len(a.Keys) > 0 || a.ChatGPT != nil })
}

// checkAPI keeps the guest to the user's own account. With an account of its
// own at the same provider, it could upload the project and fetch it elsewhere.
func (x *exchange) checkAPI() *refusal {
	req := x.request
	if x.guardsAPI() {
		if x.hasForeignKey() {
			return &refusal{reason: "the request carries a key that is not this sandbox's", advice: "use the key that the sandbox was started with"}
		}
		keepCookies(req.Header, func(cookie string) bool {
			return isChallengeCookie(cookie) || slices.ContainsFunc(x.swaps(), func(s swap) bool { return strings.TrimSpace(cookie) == s.Placeholder })
		})
	}
	needed := len(x.apis) == 0 || slices.ContainsFunc(x.apis, func(a *apiEndpoint) bool { return a.covers(req) })
	// Some uploads need no key, only an address that was signed beforehand.
	userChoseHost := x.route.userAllowed || len(x.route.secrets) > 0
	if !needed && !userChoseHost && x.writes() != "" {
		return refuseOffPath()
	}
	return nil
}

func refuseOffPath() *refusal {
	return &refusal{reason: "the agent's key works only on the paths that the agent needs"}
}

func (x *exchange) hasForeignKey() bool {
	req := x.request
	swaps := x.swaps()
	for name, values := range req.Header {
		if !slices.Contains(keyHeaders(), http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))) {
			continue
		}
		for _, value := range values {
			if bareKey(value) != "" && !slices.ContainsFunc(swaps, func(s swap) bool { return s.isAllOf(value) }) {
				return true
			}
		}
	}
	// Browsers cannot set headers on a WebSocket, so OpenAI takes a key as a subprotocol.
	if strings.Contains(strings.ToLower(strings.Join(req.Header.Values("Sec-WebSocket-Protocol"), ",")), "api-key") {
		return true
	}
	return slices.ContainsFunc(queryNames(req.URL.RawQuery), func(name string) bool {
		return slices.Contains([]string{"key", "$key", "api_key", "api-key", "apikey", "access_token", "oauth_token", "bearer_token", "x-amz-credential"}, name)
	})
}

// isAllOf reports whether the placeholder is the only credential in a header's
// value. Beside an API key, a Basic user name could be a second key.
func (s swap) isAllOf(value string) bool {
	if pair, ok := decodeBasic(value); ok && s.api != nil {
		return strings.Trim(pair, ":") == s.Placeholder
	}
	return bareKey(value) == s.Placeholder
}

// bareKey returns a header's credential without its scheme or user name.
func bareKey(value string) string {
	if pair, ok := decodeBasic(value); ok {
		user, password, _ := strings.Cut(pair, ":")
		if password == "" {
			return user
		}
		return password
	}
	if scheme, key, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key)
	}
	return value
}

// A session cookie is a credential too. Only those of Cloudflare's bot check and
// load balancer, which front these APIs, are let through.
func isChallengeCookie(cookie string) bool {
	cookie = strings.TrimSpace(cookie)
	return strings.HasPrefix(cookie, "__cf") || strings.HasPrefix(cookie, "_cf") || strings.HasPrefix(cookie, "cf_")
}

func keepCookies(h http.Header, keep func(cookie string) bool) {
	cookies := strings.Split(strings.Join(h.Values("Cookie"), ";"), ";")
	h.Del("Cookie")
	if cookies = slices.DeleteFunc(cookies, func(c string) bool { return !keep(c) }); len(cookies) > 0 {
		h.Set("Cookie", strings.TrimSpace(strings.Join(cookies, ";")))
	}
}

func dropSessionCookies(h http.Header) {
	if cookies, ok := h["Set-Cookie"]; ok {
		h["Set-Cookie"] = slices.DeleteFunc(cookies, func(c string) bool { return !isChallengeCookie(c) })
	}
}
