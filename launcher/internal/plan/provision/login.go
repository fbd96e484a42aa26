package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/launcher/internal/egress"
)

// addRoute opens the way to the agent's model, and returns what its login adds to the guest.
func (p *provisioner) addRoute(ctx context.Context, route agent.Route, fields agent.Fields) (setups []agent.Setup, err error) {
	if p.Profile.EveryLogin {
		return nil, p.addEveryKey(ctx, route.Logins)
	}
	base, err := parseAddress(cmp.Or(route.Gateway, p.Profile.BaseURL.Default), route.GatewayFrom)
	if err != nil {
		return nil, err
	}
	p.adapted = append(p.adapted, p.Profile.BaseURL.Variable)
	if base != nil {
		fields["base_url"] = egress.GuestURL(base.String())
		setups = append(setups, p.Profile.BaseURL.Setup)
	}
	login, err := p.addLogin(ctx, route.Logins, base, fields)
	if err != nil {
		return nil, err
	}
	keys, err := p.addHeaders(ctx, route)
	if err != nil {
		return nil, err
	}
	for _, also := range route.Also {
		key, err := p.issuedKey(ctx, also)
		if err != nil {
			return nil, err
		}
		keys, setups = append(keys, key), append(setups, also.Setup.WithKey(key.Placeholder))
	}
	if err := p.addKeys(append(keys, p.result.Personal.ProviderKeys...), base); err != nil {
		return nil, err
	}
	if p.manages() {
		return append(setups, login.Setup), nil
	}
	return append(setups, login.Setup), p.choices.Approval(p.Redirects)
}

// addKeys sends more keys along with the login's: to the gateway alone, if there is one.
func (p *provisioner) addKeys(keys []egress.Secret, base *url.URL) error {
	for i := range p.result.Egress.APIs {
		api := &p.result.Egress.APIs[i]
		if len(keys) == 0 || base != nil && api.URL != base.String() {
			continue
		}
		if api.Tunnel {
			return fmt.Errorf("%s holds a credential, and a subscription's traffic passes unread, so no placeholder can work; "+
				"`--env %s` puts it in the VM as it is", keys[0].Name, p.Profile.Headers)
		}
		api.Keys = slices.Concat(api.Keys, keys)
	}
	return nil
}

// addLogin sets up the first of logins that is available, and returns it. With
// none, it returns the zero Login if the run may work anyway.
func (p *provisioner) addLogin(ctx context.Context, logins []agent.Login, base *url.URL, fields agent.Fields) (agent.Login, error) {
	for _, login := range logins {
		apis, err := p.apis(login, base)
		if err != nil {
			return agent.Login{}, err
		}
		var used string
		switch login.Kind {
		case agent.Key:
			used, err = p.useKey(ctx, login, apis, fields)
		case agent.Keyless:
			used, p.result.Egress.APIs = "uses the "+login.Title, apis
		case agent.ChatGPT:
			used = p.useChatGPT(login, apis, fields)
		case agent.Token:
			used = p.useToken(login, apis)
		case agent.InGuest:
			used, err = p.useSignIn(login, apis, base != nil)
		}
		if err != nil {
			return agent.Login{}, err
		}
		if used != "" {
			p.announce(login, used, apis[0])
			return login, nil
		}
	}
	return agent.Login{}, p.goWithoutLogin(base)
}

// announce tells the guest the login's addresses, and the user which credential goes where.
func (p *provisioner) announce(login agent.Login, used string, api egress.API) {
	for _, endpoint := range login.Endpoints {
		if endpoint.Variable != "" {
			p.setAdapted(endpoint.Variable, egress.GuestURL(endpoint.URL))
		}
	}
	isUsual := slices.ContainsFunc(p.Profile.Logins, func(usual agent.Login) bool {
		return len(usual.Endpoints) > 0 && usual.Endpoints[0].URL == api.URL
	})
	if address, _ := url.Parse(api.URL); !isUsual { // parseAddress has parsed it
		used += ", through " + address.Host
	}
	if !p.Profile.CommandLine.Informs(p.Args[1:]) {
		p.notice("%s %s", p.Profile.Name, used)
	}
}

// addEveryKey is addLogin for an agent that can use several providers at once.
func (p *provisioner) addEveryKey(ctx context.Context, logins []agent.Login) error {
	found := false
	for _, login := range logins {
		base, err := parseAddress(p.lookup(login.BaseVariable), login.BaseVariable)
		if err != nil {
			return err
		}
		apis, err := p.apis(login, base)
		if err != nil {
			return err
		}
		fields := agent.Fields{}
		used, err := p.useKey(ctx, login, apis, fields)
		if err != nil {
			return err
		}
		if used == "" {
			continue
		}
		found = true
		p.setenv(login.Variable, fields["key"])
		if base != nil {
			p.setAdapted(login.BaseVariable, egress.GuestURL(base.String()))
		}
		p.announce(login, used, apis[0])
	}
	if found {
		return nil
	}
	return p.goWithoutLogin(nil)
}

func (p *provisioner) goWithoutLogin(base *url.URL) error {
	if base != nil {
		p.result.Egress.APIs = []egress.API{{URL: base.String()}}
	}
	if p.manages() || len(p.result.Personal.Providers) > 0 || len(p.Profile.Logins) == 0 {
		return nil
	}
	missing := fmt.Errorf("%s has no credential; %s", p.Profile.Name, p.Profile.LoginHint)
	if base == nil && !p.mayHaveOwnProvider() {
		return missing
	}
	p.notice("%v", missing)
	return nil
}

// mayHaveOwnProvider reports whether the user has passed in anything with
// which the agent could reach a model that the profile does not know of.
func (p *provisioner) mayHaveOwnProvider() bool { return len(p.Config.Env) > 0 || len(p.secrets) > 0 }

// apis returns what a login must reach. A gateway stands in for the makers' API,
// though not for their sign-in hosts.
func (p *provisioner) apis(login agent.Login, base *url.URL) (apis []egress.API, err error) {
	endpoints := login.Endpoints
	if base != nil {
		if login.Kind == agent.Key {
			endpoints = nil
		}
		gateway := agent.Endpoint{URL: base.String(), Paths: p.Profile.BaseURL.Paths, Reads: p.Profile.BaseURL.Reads}
		endpoints = slices.Concat([]agent.Endpoint{gateway}, endpoints)
	}
	for _, endpoint := range endpoints {
		address, err := parseAddress(endpoint.URL, cmp.Or(endpoint.Variable, "the address of the "+login.Title))
		if err != nil {
			return nil, err
		}
		apis = append(apis, egress.API{
			URL: address.String(), Paths: withAllBelow(endpoint.Paths), Reads: withAllBelow(endpoint.Reads), Unneeded: endpoint.Unneeded,
			Region: endpoint.Region, Service: endpoint.Service,
			Tunnel: login.Kind == agent.Token || login.Kind == agent.InGuest,
		})
	}
	return apis, nil
}

func withAllBelow(paths []string) (patterns []string) {
	for _, path := range paths {
		patterns = append(patterns, path, path+"/*")
	}
	return patterns
}

// The use functions return the rest of the line that says which credential is
// in use, or "" if theirs is not available.

func (p *provisioner) useKey(ctx context.Context, login agent.Login, apis []egress.API, fields agent.Fields) (string, error) {
	if login.Issuer != nil {
		key, err := p.issuedKey(ctx, login)
		p.lendKey(key, apis, fields)
		return fmt.Sprintf("uses the %s (kept on the host)", login.Title), err
	}
	key := egress.Secret{Name: login.Variable, Value: p.lookup(login.Variable)}
	origin := login.Variable
	if i := slices.IndexFunc(p.secrets, func(c egress.Credential) bool { return c.Secret.Name == login.Variable }); i >= 0 {
		// The user's secret of that name is the key, but only for the hosts that it names.
		secret := &p.secrets[i]
		if !reaches(secret.Hosts, apis[0]) {
			return "", nil
		}
		apis = slices.DeleteFunc(apis, func(api egress.API) bool { return !reaches(secret.Hosts, api) })
		secret.Hosts = slices.DeleteFunc(slices.Clone(secret.Hosts), func(rule config.Rule) bool {
			return slices.ContainsFunc(apis, func(api egress.API) bool { return reaches([]config.Rule{rule}, api) })
		})
		secret.Secret.Placeholder = login.Prefix + secret.Secret.Placeholder
		key, origin = secret.Secret, "the secret "+login.Variable
	} else if key.Value == "" && login.File != "" {
		origin = p.hostFile(login.File)
		var content json.RawMessage
		if !p.readJSON(origin, &content) {
			return "", nil
		}
		for name := range strings.SplitSeq(login.Field, ".") {
			var object map[string]json.RawMessage
			_ = json.Unmarshal(content, &object) // what is no object has no such field
			content = object[name]
		}
		if json.Unmarshal(content, &key.Value) != nil {
			return "", nil
		}
		key.Name = login.Field
	}
	if key.Value == "" {
		return "", nil
	}
	if err := p.checkSecret(key); err != nil {
		return "", err
	}
	key.Placeholder = login.Prefix + p.placeholder(key.Name)
	p.lendKey(key, apis, fields)
	return fmt.Sprintf("uses the %s from %s (kept on the host)", login.Title, origin), nil
}

func (p *provisioner) issuedKey(ctx context.Context, login agent.Login) (key egress.Secret, err error) {
	key = egress.Secret{Name: login.Title, Placeholder: p.placeholder(login.Title)}
	if p.manages() {
		return key, nil
	}
	if key.Issuer, err = p.issue(ctx, login.Title, *login.Issuer); err != nil {
		return key, err
	}
	key.Value = key.Issuer.First.Token
	return key, p.checkSecret(key)
}

func (p *provisioner) lendKey(key egress.Secret, apis []egress.API, fields agent.Fields) {
	fields["key"] = key.Placeholder
	fields["key_tail"] = key.Placeholder[len(key.Placeholder)-20:]
	for _, api := range apis {
		api.Keys = []egress.Secret{key}
		p.result.Egress.APIs = append(p.result.Egress.APIs, api)
	}
}

// reaches reports whether one of rules covers the API's host, by either of its names.
func reaches(rules []config.Rule, api egress.API) bool {
	for _, address := range []string{api.URL, egress.GuestURL(api.URL)} {
		u, err := url.Parse(address)
		if err != nil {
			continue
		}
		defaultPort := "443"
		if u.Scheme == "http" {
			defaultPort = "80"
		}
		port, _ := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16) // a port that is too large matches no rule for one port
		if slices.ContainsFunc(rules, func(r config.Rule) bool { return r.Match(u.Hostname(), uint16(port)) }) {
			return true
		}
	}
	return false
}

func (p *provisioner) useToken(login agent.Login, apis []egress.API) string {
	token := p.lookup(login.Variable)
	if token == "" {
		return ""
	}
	p.setenv(login.Variable, token)
	p.tunnel(apis)
	return fmt.Sprintf("uses your %s from %s: that real token is in the VM", login.Title, login.Variable)
}

func (p *provisioner) useSignIn(login agent.Login, apis []egress.API, gateway bool) (string, error) {
	name := p.agentFile(login.SignIn.File)
	kept := Kept{
		GuestPath: path.Join(p.Dirs.Home, name),
		HostPath:  keptPath(p.Dirs.State, p.Profile.Name, p.Project.Repository()),
	}
	var err error
	if !p.Profile.CommandLine.Informs(p.Args[1:]) {
		if err := kept.adopt(filepath.Join(p.Dirs.State, "logins", p.Profile.Name)); err != nil {
			return "", err
		}
	}
	if kept.Content, err = kept.load(); err != nil {
		return "", err
	}
	used := fmt.Sprintf("uses the %s that you signed in to inside the VM: its real token is in the VM", login.Title)
	if len(kept.Content) > 0 {
		p.write(name, kept.Content)
	} else {
		attended := p.Terminal && !agent.HasFlag(p.Args[1:], p.Profile.CommandLine.Headless)
		if !p.manages() && (!attended || gateway) {
			return "", nil
		}
		used = fmt.Sprintf("has no API key; if you sign in to a %s, its real token is in the VM, in this run and later ones in this repository", login.Title)
		if !p.manages() && !p.mayHaveOwnProvider() {
			p.result.Args = signInFirst(login.SignIn.Args, p.result.Args)
		}
	}
	p.result.Kept = append(p.result.Kept, kept)
	p.result.Browser = Browser{Pages: login.SignIn.Pages, PasteRedirect: login.SignIn.PasteRedirect}
	p.tunnel(apis)
	return used, nil
}

// signInFirst returns a command that runs the agent's own sign-in and then, if that worked, command.
func signInFirst(signIn, command []string) []string {
	script := `"$0"`
	for i := range signIn {
		script += fmt.Sprintf(` "${%d}"`, i+1)
	}
	script += fmt.Sprintf(` && shift %d && exec "$0" "$@"`, len(signIn))
	return slices.Concat([]string{"/bin/sh", "-c", script, command[0]}, signIn, command[1:])
}

func (p *provisioner) tunnel(apis []egress.API) {
	p.result.Egress.APIs = append(p.result.Egress.APIs, apis...)
	if p.Config.Budget != (config.Budget{}) {
		p.notice("the budget cannot count a subscription's traffic, which passes unread; use --timeout or an API key")
	}
}

// hostFile returns the path of a file of the host's own copy of the agent.
func (p *provisioner) hostFile(name string) string {
	return p.hostPath(path.Join(p.Profile.Folder.Path, name))
}

// readJSON reports whether it could read file. One that is there but of no use gets a notice.
func (p *provisioner) readJSON(file string, into any) bool {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	if err == nil && json.Unmarshal(data, into) == nil {
		return true
	}
	// The parser's own message may quote a token.
	line := fmt.Sprintf("%s is unreadable or malformed, so it is not used", file)
	if !slices.Contains(p.result.Notices, line) {
		p.notice("%s", line)
	}
	return false
}
