package personal

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/secret"
	"bromure/launcher/internal/agent/bridge"
	"bromure/launcher/internal/egress"
)

// The agents spell a server's fields differently, but none uses another's
// spelling for something else, so one reader serves them all.

func (c *reader) adaptServers(servers agent.Table, document agent.Document) {
	for _, name := range sortedKeys(servers) {
		server := tableAt(servers, name)
		usable := true
		switch {
		case server["enabled"] == false || server["disabled"] == true:
			usable = len(server) == 1 // which turns off a server that is defined elsewhere
		case server["command"] != nil && slices.Contains(c.Bridge, name):
			c.bridge(name, server)
			fillIn(server, document.LocalDefaults)
		case server["command"] != nil:
			usable = c.adaptLocal(name, server)
			fillIn(server, document.LocalDefaults)
		case server["url"] != nil || server["httpUrl"] != nil:
			usable = c.adaptRemote(name, server)
		}
		if !usable {
			c.scrub(server, false) // its credentials may be repeated elsewhere
			delete(servers, name)
		}
	}
}

// fillIn adds the keys that a server lacks, and the items of lists.
func fillIn(server agent.Table, defaults string) {
	var table agent.Table
	decoder := json.NewDecoder(strings.NewReader(defaults))
	decoder.UseNumber()
	_ = decoder.Decode(&table) // a profile without any has ""
	for key, value := range table {
		own, _ := server[key].([]any)
		if items, isList := value.([]any); isList {
			server[key] = append(own, items...)
		} else if server[key] == nil {
			server[key] = value
		}
	}
}

func commandOf(server agent.Table) []string {
	return append(stringsAt(server, "command"), stringsAt(server, "args")...)
}

func setCommand(server agent.Table, args []string) {
	if _, isList := server["command"].([]any); isList {
		server["command"] = listOf(args)
	} else {
		server["command"], server["args"] = args[0], listOf(args[1:])
	}
}

func envOf(server agent.Table) agent.Table {
	if env := tableAt(server, "env"); env != nil {
		return env
	}
	return tableAt(server, "environment")
}

func (c *reader) adaptLocal(name string, server agent.Table) (usable bool) {
	args := commandOf(server)
	if len(args) == 0 {
		return false
	}
	var needs []string
	for _, argument := range secret.Arguments(args) {
		c.hide(argument.Value)
		stand, lent := c.standIn("", argument.Value)
		if args[argument.At] = argument.ReplacedIn(args, stand); !lent {
			needs = addOnce(needs, "a credential on its command line")
		}
	}
	env := envOf(server)
	maps.DeleteFunc(env, func(variable string, _ any) bool { return describesHost(variable) })
	for _, variable := range sortedKeys(env) {
		if value := c.expand(stringAt(env, variable)); secret.Variable(variable, value) {
			c.hide(value)
			var lent bool
			if env[variable], lent = c.standIn(variable, value); !lent {
				needs = append(needs, variable)
			}
		} else if value != "" {
			env[variable] = value
		}
	}

	program, usable := c.program(args[0])
	lacking := c.bringScripts(args)
	if !usable {
		lacking = program
	}
	if lacking != "" {
		c.remark("the MCP server %s needs %s, which the VM does not come with; --bridge %[1]s runs it on the host", name, c.short(lacking))
		// A bare name may yet come with the project's toolchain.
		if filepath.IsAbs(lacking) {
			return false
		}
	} else if len(needs) > 0 {
		c.remark("the MCP server %s starts without %s; lend it with --secret NAME@HOST, or run it on the host with --bridge %[1]s", name, strings.Join(needs, " and "))
	}
	args[0] = program
	setCommand(server, args)
	if dir := stringAt(server, "cwd"); filepath.IsAbs(dir) && !c.has(dir) {
		delete(server, "cwd")
	}
	return true
}

// standIn returns what a local server gets for a credential. It works only if
// the user has said which hosts may have it.
func (c *reader) standIn(variable, value string) (stand string, lent bool) {
	scheme, token := secret.SplitScheme(value)
	for _, own := range c.Lent {
		if own.Name == variable || own.Value == token {
			return scheme + own.Placeholder, true
		}
	}
	return secret.Withheld, false
}

func (c *reader) bridge(name string, server agent.Table) {
	// Not in the project, where npx would prefer a program that the agent wrote.
	hosted := bridge.Server{Name: name, Env: os.Environ(), Dir: c.absolute(c.expand(stringAt(server, "cwd")), c.Home)}
	for _, arg := range commandOf(server) {
		hosted.Args = append(hosted.Args, c.expand(arg))
	}
	env := envOf(server)
	for _, variable := range sortedKeys(env) {
		value := c.expand(stringAt(env, variable))
		if hosted.Env = append(hosted.Env, variable+"="+value); secret.Variable(variable, value) {
			c.hide(value)
		}
	}
	for _, argument := range secret.Arguments(hosted.Args) {
		c.hide(argument.Value)
	}
	for _, key := range []string{"env", "environment", "env_vars", "cwd"} {
		delete(server, key)
	}
	setCommand(server, bridge.GuestCommand(len(c.Bridges)))
	c.Bridges = append(c.Bridges, hosted)
}

func (c *reader) adaptRemote(name string, server agent.Table) (usable bool) {
	key := "url"
	if server["httpUrl"] != nil {
		key = "httpUrl"
	}
	address := c.expand(stringAt(server, key))
	u, err := url.Parse(address)
	keys := secret.URLKeys(address)
	c.hidden.Add(append(keys, secret.URLPassword(address))...)
	switch {
	case c.Offline:
		c.remark("the MCP server %s is remote, so it is left out under --net none and --net agent", name)
		return false
	case err != nil || !isWebAddress(u):
		c.remark("the MCP server %s is left out: its address is not an http:// or https:// one", name)
		return false
	case len(keys) > 0:
		c.remark("the MCP server %s is left out: its address holds a credential, and only one in a header can stay on the host", name)
		return false
	case server["headersHelper"] != nil:
		c.remark("the MCP server %s starts without its headersHelper, which would run on the host", name)
		delete(server, "headersHelper")
	}
	server[key] = egress.GuestURL(address)
	own := path.Join("/", u.Path)
	paths := []string{own}
	// The older transport posts to a path beside the one that it reads, or at the top.
	if path.Base(own) == "sse" || server["type"] == "sse" {
		paths = append(paths, path.Join(own, "../message"), path.Join(own, "../messages"), "/message", "/messages")
	}
	api := egress.API{
		URL: (&url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}).String(), Tool: true, Keys: c.lend("MCP server "+name, server),
		Unneeded: []string{"/.well-known/oauth-*", "/.well-known/openid-*"},
	}
	for _, allowed := range paths {
		api.Paths = append(api.Paths, allowed, strings.TrimSuffix(allowed, "/")+"/*")
	}
	c.APIs = append(c.APIs, api)
	return true
}

func isWebAddress(u *url.URL) bool {
	rule, err := config.ParseRule(u.Host)
	return (u.Scheme == "http" || u.Scheme == "https") && err == nil && rule.Exact()
}

// adaptProvider leaves to the route what only the host can do: running a command, and signing.
func (c *reader) adaptProvider(name string, provider agent.Table) {
	delete(provider, "auth")
	maps.DeleteFunc(tableAt(provider, "aws"), func(key string, _ any) bool { return key != "region" })
	address := stringAt(provider, "base_url")
	if address != "" {
		provider["base_url"] = egress.GuestURL(address)
	}
	c.hidden.Add(secret.URLPassword(address))
	c.ProviderKeys = c.lend("model provider "+name, provider)
}

// adaptEndpoint is adaptProvider for a provider whose key is a field of its own.
func (c *reader) adaptEndpoint(name string, options agent.Table) {
	u, err := url.Parse(c.expand(stringAt(options, "baseURL")))
	key := c.expand(stringAt(options, "apiKey"))
	variable := strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_API_KEY"
	if err != nil || !isWebAddress(u) {
		// It is a provider that the profile knows, or none that can be reached.
		if slices.Contains(agent.Variables([]agent.Profile{c.Profile}), variable) && !secret.Inert(key) {
			c.Variables[variable] = key
			c.hide(key)
			delete(options, "apiKey")
		}
		return
	}
	c.hidden.Add(secret.URLPassword(u.String()))
	options["baseURL"] = egress.GuestURL(u.String())
	title := "model provider " + name
	api := egress.API{URL: u.String(), Keys: c.lend(title, options)}
	if key = cmp.Or(key, c.Getenv(variable)); !secret.Inert(key) {
		c.hide(key)
		api.Keys = append(api.Keys, egress.Secret{Name: title, Placeholder: c.Placeholder(title), Value: key})
		options["apiKey"] = c.Placeholder(title)
	}
	c.Providers = append(c.Providers, api)
}

// lend replaces the credentials in a service's headers with placeholders, and returns them.
func (c *reader) lend(title string, service agent.Table) (keys []egress.Secret) {
	key, headers := "headers", agent.Table{}
	maps.Copy(headers, tableAt(service, "headers"))
	if service["headers"] == nil {
		key = "http_headers"
		maps.Copy(headers, tableAt(service, key))
	}
	fromHost := func(variable string) string {
		value := cmp.Or(c.Getenv(variable), c.lentValue(variable))
		if value == "" && variable != "" {
			c.warn("the %s needs %s, which is not set", title, variable)
		}
		return value
	}
	named := tableAt(service, "env_http_headers")
	for _, header := range sortedKeys(named) {
		if value := c.Getenv(stringAt(named, header)); value != "" {
			headers[header] = value
		}
	}
	if token := cmp.Or(fromHost(stringAt(service, "bearer_token_env_var")), fromHost(stringAt(service, "env_key")),
		stringAt(service, "bearer_token"), stringAt(service, "experimental_bearer_token")); token != "" {
		headers["Authorization"] = "Bearer " + token
	}
	for _, spent := range []string{"env_http_headers", "bearer_token_env_var", "env_key", "bearer_token", "experimental_bearer_token"} {
		delete(service, spent)
	}

	for _, header := range sortedKeys(headers) {
		value := strings.TrimSpace(c.expand(stringAt(headers, header)))
		scheme, token := secret.SplitScheme(value)
		if variable := secret.ReferencedVariable(token); variable != "" {
			token = fromHost(variable)
		}
		var key *egress.Secret
		if headers[header], key = LendHeader(title, header, scheme+token, c.Placeholder); key != nil {
			c.hide(key.Value)
			keys = append(keys, *key)
		}
	}
	if len(headers) > 0 {
		service[key] = headers
	}
	return keys
}

// LendHeader returns a header's value for the guest, and the secret that it stands for, if any.
func LendHeader(title, header, value string, placeholder func(name string) string) (string, *egress.Secret) {
	scheme, token := secret.SplitScheme(value)
	isOpaque := len(token) >= 16 && !strings.ContainsAny(token, " ,/")
	if token == "" || !isOpaque && !secret.Variable(header, token) {
		return value, nil
	}
	if scheme != "Bearer " { // the proxy knows no other from a second key
		scheme, token = "", value
	}
	key := &egress.Secret{Name: title, Placeholder: placeholder(title + " " + header), Value: token, Header: header}
	return scheme + key.Placeholder, key
}

func (c *reader) lentValue(name string) string {
	if i := slices.IndexFunc(c.Lent, func(s egress.Secret) bool { return s.Name == name }); i >= 0 {
		return c.Lent[i].Value
	}
	return ""
}

// expand fills in ${NAME}, ${NAME:-DEFAULT}, $NAME, {env:NAME} and {file:PATH}
// as the host's agent would. A variable that is not set stays a reference.
func (c *reader) expand(text string) string {
	text = strings.ReplaceAll(c.inlineFiles(text), "{env:", "${")
	// Elsewhere a bare dollar sign may be part of a password, or of a shell script.
	if scheme, token := secret.SplitScheme(text); secret.ReferencedVariable(token) != "" {
		text = scheme + "${" + secret.ReferencedVariable(token) + "}"
	}
	var expanded strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		reference, after, closed := strings.Cut(rest, "}")
		if !closed {
			return expanded.String() + text
		}
		name, fallback, hasFallback := strings.Cut(reference, ":-")
		value := cmp.Or(c.Getenv(name), fallback)
		if value == "" && !hasFallback {
			value = "${" + reference + "}"
		}
		expanded.WriteString(before + value)
		text = after
	}
}
