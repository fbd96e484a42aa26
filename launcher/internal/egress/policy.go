package egress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"bromure/detect/config"
	"bromure/launcher/internal/egress/chatgpt"
)

type apiEndpoint struct {
	endpoint
	API
	login *chatgpt.Login // set with ChatGPT
	token endpoint       // where the host refreshes it
	// named is set if a server named this address, and not the user's settings.
	named bool
}

// A loginEndpoint is where the guest may try to refresh its placeholders.
type loginEndpoint struct {
	endpoint
	placeholders *ChatGPTLogin
}

type sourceEndpoint struct {
	endpoint
	secret Secret
	proxy  string
}

// A policy is a Config made ready for questions. It looks nothing up.
type policy struct {
	preset      config.Preset
	read, deny  []config.Rule
	narrowed    bool
	only        []config.Rule
	logins      []loginEndpoint
	sources     []sourceEndpoint // longest path first
	credentials []Credential

	mu    sync.RWMutex
	allow []config.Rule
	apis  []*apiEndpoint
}

func newPolicy(c Config) (*policy, error) {
	p := &policy{
		preset: cmp.Or(c.Preset, config.PresetNone),
		allow:  guestRules(c.Allow), read: guestRules(c.AllowRead), deny: guestRules(c.Deny),
		narrowed: c.Narrowed, only: guestRules(c.Only),
	}
	var secrets []Secret
	for _, api := range c.APIs {
		a := &apiEndpoint{API: api}
		var err error
		if a.endpoint, err = parseEndpoint(api.URL); err != nil {
			return nil, fmt.Errorf("the agent's base URL %w", err)
		}
		if api.ChatGPT != nil {
			if a.token, err = parseEndpoint(api.ChatGPT.tokenURL()); err != nil {
				return nil, fmt.Errorf("the ChatGPT login's refresh URL %w", err)
			}
			usual, _ := parseEndpoint(chatgpt.TokenURL) // a valid constant
			p.logins = append(p.logins, loginEndpoint{a.token, api.ChatGPT}, loginEndpoint{usual, api.ChatGPT})
			secrets = append(secrets, Secret{Name: chatGPTName, Placeholder: api.ChatGPT.AccessToken})
		}
		p.apis, secrets = append(p.apis, a), append(secrets, api.Keys...)
	}
	for _, source := range c.Sources {
		e, err := parseEndpoint(source.URL)
		if err != nil {
			return nil, fmt.Errorf("a package source %w", err)
		}
		e.authorization = cmp.Or(source.Authorization, e.authorization)
		p.sources = append(p.sources, sourceEndpoint{e, source.Secret, source.Proxy})
		if source.Secret != (Secret{}) {
			secrets = append(secrets, source.Secret)
		}
	}
	slices.SortStableFunc(p.sources, func(a, b sourceEndpoint) int { return len(b.path) - len(a.path) })
	for _, credential := range c.Credentials {
		p.credentials = append(p.credentials, Credential{credential.Secret, guestRules(credential.Hosts)})
		secrets = append(secrets, credential.Secret)
	}
	for _, secret := range secrets {
		if secret.Placeholder == "" {
			return nil, fmt.Errorf("the secret %s has no placeholder", secret.Name)
		}
		if strings.ContainsFunc(secret.Value, func(r rune) bool { return r < ' ' || r == 0x7f }) {
			return nil, fmt.Errorf("the secret %s holds a line break or control character, which a header cannot carry; correct its value", secret.Name)
		}
	}
	return p, nil
}

type access int

const (
	noAccess access = iota
	// toolAccess is to the paths of an MCP server alone. A wider access includes it.
	toolAccess
	readAccess
	fullAccess
)

// A naming is how a target came to be allowed. It decides which addresses the
// target may resolve to.
type naming int

const (
	byPattern  naming = iota // a wildcard or the open preset: the guest chose the name
	byPreset                 // a host of the default preset
	byName                   // a rule with the exact name
	byNamePort               // the same, with the port
	bySettings               // a base URL or a mirror
)

// A route is all that the policy says about one target.
type route struct {
	target
	access  access
	refusal *refusal // why, if there is no access
	naming  naming
	// readPaths, unless empty, limit reading to the paths below them.
	readPaths []string
	// userAllowed is set when a rule of the user's gives full access.
	userAllowed bool
	// openSource marks a Source under the open preset, which is fully allowed if public.
	openSource bool

	origin  string // the name that is dialled
	proxy   string // a Source's own
	unread  bool   // an API that must be tunnelled
	apis    []*apiEndpoint
	logins  []loginEndpoint
	sources []sourceEndpoint
	secrets []Secret // the user's
}

// intercepted reports whether the proxy has to read the traffic.
func (r *route) intercepted() bool {
	hasKeys := len(r.apis)+len(r.logins) > 0 || r.hasSecrets()
	return r.access != fullAccess || hasKeys && !r.unread
}

func (r *route) hasSecrets() bool {
	return len(r.secrets) > 0 || slices.ContainsFunc(r.sources, func(s sourceEndpoint) bool {
		return s.authorization != "" || s.secret != Secret{}
	})
}

func (r *route) grant(a access, n naming) { r.access, r.naming = max(r.access, a), max(r.naming, n) }

func (r *route) grantByRules(rules []config.Rule, a access) (granted bool) {
	for _, rule := range rules {
		if !r.matches(rule) {
			continue
		}
		granted = true
		switch {
		case !rule.Exact():
			r.grant(a, byPattern)
		case rule.Port == 0:
			r.grant(a, byName)
		default:
			r.grant(a, byNamePort)
		}
	}
	return granted
}

func (p *policy) route(t target) *route {
	r := &route{target: t, origin: t.name}
	if t.name == HostLoopback {
		r.origin = "localhost"
	}
	if isLoopbackName(t.name) {
		r.refusal = refuseLoopback(t)
		return r
	}
	for _, rule := range p.deny {
		if rule.Match(t.name, t.port) {
			r.refusal = refuseByRule(rule)
			return r
		}
	}
	if p.narrowed && !slices.ContainsFunc(p.only, func(rule config.Rule) bool { return rule.Match(t.name, t.port) }) {
		r.refusal = refuseNarrowed()
		return r
	}
	r.userAllowed = r.grantByRules(p.allowed(), fullAccess)
	readByRule := r.grantByRules(p.read, readAccess)
	p.addAPIs(r)
	p.addSources(r)
	if paths, ok := presetReads(t); ok && p.preset == config.PresetDefault {
		if r.access < readAccess {
			r.readPaths = paths
		}
		r.grant(readAccess, byPreset)
	}
	if p.preset == config.PresetOpen && t.name != HostLoopback {
		// Open widens only what is public, so a rule or a mirror that may be
		// private stays read-only until its address is known.
		if r.access == readAccess && (readByRule || len(r.sources) > 0) {
			r.openSource = true
		} else {
			r.grant(fullAccess, byPattern)
		}
	}
	p.addCredentials(r)
	if r.access == noAccess {
		r.refusal = refuseUnlisted(t, p.preset)
	}
	return r
}

func (p *policy) addAPIs(r *route) {
	for _, login := range p.logins {
		if login.target == r.target {
			r.logins = append(r.logins, login)
		}
	}
	for _, api := range p.allAPIs() {
		if api.target == r.target {
			r.apis, r.origin, r.unread = append(r.apis, api), api.origin, r.unread || api.Tunnel
		}
	}
	if p.preset == config.PresetNone {
		return
	}
	if len(r.logins) > 0 {
		r.grant(fullAccess, bySettings)
	}
	for _, api := range r.apis {
		switch {
		case api.Tool:
			r.grant(toolAccess, bySettings)
		case api.named:
			r.grant(fullAccess, byPreset)
		default:
			r.grant(fullAccess, bySettings)
		}
	}
}

func (p *policy) allAPIs() []*apiEndpoint {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.apis
}

func (p *policy) addSources(r *route) {
	for _, source := range p.sources {
		if source.target == r.target {
			r.sources, r.origin, r.proxy = append(r.sources, source), source.origin, cmp.Or(r.proxy, source.proxy)
		}
	}
	if len(r.sources) > 0 && (p.preset == config.PresetDefault || p.preset == config.PresetOpen) {
		r.grant(readAccess, bySettings)
	}
}

func (p *policy) addCredentials(r *route) {
	implied := fullAccess
	// What the default preset only reads stays read-only under a narrower one,
	// which a project's file may choose without being trusted.
	paths, listed := presetReads(r.target)
	readAlready := r.access == readAccess && r.readPaths == nil
	readByDefault := listed && paths == nil
	if readAlready || readByDefault || len(r.sources) > 0 {
		implied = readAccess
	}
	for _, credential := range p.credentials {
		if !slices.ContainsFunc(credential.Hosts, func(rule config.Rule) bool { return rule.Match(r.name, r.port) }) {
			continue
		}
		r.secrets = append(r.secrets, credential.Secret)
		if p.preset != config.PresetNone {
			r.grantByRules(credential.Hosts, implied)
		}
	}
}

func (p *policy) allowed() []config.Rule {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.allow
}

// ErrNarrowed means that a rule would allow more than the sandbox's client does.
var ErrNarrowed = errors.New("outside the network that the client asked for")

// covers reports whether outer matches all that inner does.
func covers(outer, inner config.Rule) bool {
	if inner.Net.IsValid() {
		return outer.Match(inner.Net.Addr().String(), inner.Port) && (outer.Name == "*" || outer.Net.Bits() <= inner.Net.Bits())
	}
	// A star in inner is matched only by a star in outer.
	return outer.Match(inner.Name, inner.Port)
}

func (p *policy) narrowedAdvice() string {
	const again = "have the client create a sandbox with other network options"
	if len(p.only) == 0 {
		return "which is none; " + again
	}
	var rules []string
	for _, rule := range p.only {
		rules = append(rules, rule.String())
	}
	return "which is " + strings.Join(rules, ", ") + "; allow a host within that, or " + again
}

func (p *policy) add(rule config.Rule) error {
	rule = guestRule(rule)
	if rule.Name == HostLoopback && rule.Port == 0 {
		return fmt.Errorf("the host's loopback opens one port at a time; name one, as in %s:8080", HostLoopback)
	}
	for _, deny := range p.deny {
		if covers(deny, rule) {
			return fmt.Errorf("%v is covered by the deny rule %v, which wins; remove that rule from the config and start again", rule, deny)
		}
	}
	if p.narrowed && !slices.ContainsFunc(p.only, func(only config.Rule) bool { return covers(only, rule) }) {
		return fmt.Errorf("%v is %w, %s", rule, ErrNarrowed, p.narrowedAdvice())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.allow, rule) {
		p.allow = append(slices.Clip(p.allow), rule)
	}
	return nil
}
