package egress

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"bromure/launcher/internal/egress/chatgpt"
	"bromure/launcher/internal/egress/issuer"
)

const chatGPTName = "ChatGPT login"

func (l *ChatGPTLogin) tokenURL() string { return cmp.Or(l.TokenURL, chatgpt.TokenURL) }

func (p *Proxy) openLogins() {
	p.issued = map[string]*issuer.Cache{}
	byFile := map[string]*chatgpt.Login{}
	for _, api := range p.policy.apis {
		for _, key := range api.Keys {
			if key.Issuer != nil {
				p.issued[key.Placeholder] = issuer.NewCache(key.Issuer)
			}
		}
		if api.ChatGPT == nil {
			continue
		}
		if byFile[api.ChatGPT.File] == nil {
			byFile[api.ChatGPT.File] = chatgpt.New(api.ChatGPT.File, api.ChatGPT.tokenURL(), p.upstream.forHost(api.token))
		}
		api.login = byFile[api.ChatGPT.File]
	}
}

func (p *Proxy) closeLogins() {
	for _, api := range p.policy.allAPIs() {
		if api.login != nil {
			api.login.Close()
		}
	}
}

// answerLogin answers the guest's own attempts to refresh or revoke the login.
// Neither leaves the host. It reports whether the request has been answered.
func (x *exchange) answerLogin(w http.ResponseWriter) bool {
	for _, login := range x.route.logins {
		revoke := login.path[:strings.LastIndexByte(login.path, '/')+1] + "revoke"
		var reply chatgpt.Tokens
		switch x.request.URL.Path {
		case login.path:
			reply = chatgpt.Tokens{Access: login.placeholders.AccessToken, ID: login.placeholders.IDToken, Refresh: login.placeholders.RefreshToken}
		case revoke:
		default:
			continue
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // the client may have gone
		return true
	}
	return false
}

// checkLoginHost closes the rest of a host that is allowed only to refresh a login.
func (x *exchange) checkLoginHost() *refusal {
	if r := x.route; len(r.logins) > 0 && len(r.apis) == 0 && !r.userAllowed {
		return &refusal{reason: "the sandbox uses the host's ChatGPT login", advice: "the user can change it with `codex login` on the host"}
	}
	return nil
}

// peekLogin masks the login's tokens and returns the access token, refreshing nothing.
func (x *exchange) peekLogin(api *apiEndpoint) string {
	tokens := api.login.Stored()
	x.maskTokens(tokens)
	return tokens.Access
}

func (x *exchange) borrowLogin(s swap) *refusal {
	tokens, err := s.api.login.Current()
	if err != nil {
		return refuseLogin(err)
	}
	x.maskTokens(tokens)
	s.Value = tokens.Access
	s.apply(x.request.Header)
	x.borrow(loan{renew: func(req *http.Request) error {
		fresh, err := s.api.login.Replace(tokens)
		x.maskTokens(fresh)
		s.Placeholder, s.Value = tokens.Access, fresh.Access
		s.apply(req.Header)
		return err
	}})
	return nil
}

// refuseLogin avoids status 401, on which Codex would hide the reason and try to refresh.
func refuseLogin(err error) *refusal {
	return &refusal{reason: err.Error(), failed: true}
}

func (x *exchange) maskTokens(tokens chatgpt.Tokens) {
	for _, token := range []string{tokens.Access, tokens.ID, tokens.Refresh} {
		x.secrets.Add(chatGPTName, token)
	}
}

// followWorkspace lends the login at the address that ChatGPT's account check gives
// for a workspace, as it does for those that keep their data in one region.
func (x *exchange) followWorkspace(res *http.Response, body io.Reader) io.Reader {
	if res.StatusCode != http.StatusOK || !strings.HasSuffix(x.request.URL.Path, "/accounts/check") || !slices.Contains(x.used, chatGPTName) {
		return body
	}
	const largest = 4 << 20
	reply, _ := io.ReadAll(io.LimitReader(body, largest)) // the rest of body repeats an error
	for _, origin := range chatgpt.WorkspaceOrigins(reply) {
		x.proxy.policy.addWorkspace(x.apis, origin)
	}
	return io.MultiReader(bytes.NewReader(reply), body)
}

// addWorkspace repeats at origin those of apis that have the login.
func (p *policy) addWorkspace(apis []*apiEndpoint, origin string) {
	at, err := parseEndpoint(origin)
	if err != nil || at.plain || at.name == HostLoopback {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.ContainsFunc(p.apis, func(a *apiEndpoint) bool { return a.target == at.target && a.login != nil }) {
		return
	}
	for _, api := range apis {
		if api.login != nil {
			moved := *api
			moved.target, moved.origin, moved.authorization, moved.named = at.target, at.origin, "", true
			p.apis = append(slices.Clip(p.apis), &moved)
		}
	}
}
