package host

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// fallbackNpm is a public mirror, for machines without npm.
const fallbackNpm = "https://registry.yarnpkg.com"

// NpmRegistry returns the registry for a package (or for unscoped packages,
// given ""): the one in the user's settings, else the one that npm reports,
// else a public mirror. It may run npm, which takes a moment.
func NpmRegistry(ctx context.Context, packageName string) Source {
	return thisMachine().npmRegistry(packageName, func() string {
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, "npm", "config", "get", "registry")
		cmd.Dir = "/" // away from a project's .npmrc
		cmd.WaitDelay = time.Second
		answer, _ := cmd.Output() // no answer means the fallback
		return string(answer)
	})
}

func (m machine) npmRegistry(packageName string, askNpm func() string) Source {
	settings := m.npmSettings()
	scope, _, _ := strings.Cut(packageName, "/")
	if source := cmp.Or(settings.source(settings[scope+":registry"]), settings.source(settings["registry"])); source.URL != "" {
		return source
	}
	if source := settings.source(askNpm()); source.URL != "" {
		return source
	}
	source := settings.source(fallbackNpm)
	source.Fallback = true
	return source
}

type npmSettings map[string]string

// npmSettings reads the global file, the user's and the environment; the last wins.
func (m machine) npmSettings() npmSettings {
	variable := func(name string) string {
		return m.env("npm_config_"+name, "NPM_CONFIG_"+strings.ToUpper(name))
	}
	settings := npmSettings{}
	for _, file := range []string{
		m.system("/etc/npmrc"),
		cmp.Or(variable("globalconfig"), under(cmp.Or(variable("prefix"), m.installPrefix("node")), "etc/npmrc")),
		cmp.Or(variable("userconfig"), m.inHome(".npmrc")),
	} {
		for key, value := range parseINI(readText(file), "=")[""] {
			settings[m.expand(key)] = m.expand(strings.Trim(value, `"'`))
		}
	}
	for _, key := range []string{"registry", "proxy", "https-proxy"} {
		if value := variable(strings.ReplaceAll(key, "-", "_")); value != "" {
			settings[key] = value
		}
	}
	return settings
}

// expand replaces ${NAME} and ${NAME?}. A bare $ is literal, as it is for npm.
func (m machine) expand(text string) string {
	before, rest, _ := strings.Cut(text, "${")
	name, after, found := strings.Cut(rest, "}")
	if !found {
		return text
	}
	return before + m.getenv(strings.TrimSuffix(name, "?")) + m.expand(after)
}

func (n npmSettings) fill(s *Sources) {
	s.Npm = n.source(n["registry"])
	for _, key := range slices.Sorted(maps.Keys(n)) {
		if scope, ok := strings.CutSuffix(key, ":registry"); ok && strings.HasPrefix(scope, "@") {
			if source := n.source(n[key]); source.URL != "" {
				if s.NpmScopes == nil {
					s.NpmScopes = map[string]Source{}
				}
				s.NpmScopes[scope] = source
			}
		} else if place, _, ok := strings.Cut(key, ":_"); ok && strings.HasPrefix(place, "//") {
			if source := n.source("https:" + place); source.Credential != (Credential{}) && !slices.Contains(s.NpmLogins, source) {
				s.NpmLogins = append(s.NpmLogins, source)
			}
		}
	}
}

// source finds a registry's credential under the longest prefix of its path.
func (n npmSettings) source(address string) Source {
	source := parseSource(address)
	if source.URL == "" {
		return source
	}
	if proxy := cmp.Or(n["https-proxy"], n["proxy"]); parseSource(proxy).URL != "" {
		source.Proxy = proxy
		for name := range strings.SplitSeq(n["noproxy"], ",") {
			if strings.HasSuffix("."+source.hostname(), "."+strings.Trim(name, " .")) {
				source.Proxy = Direct
			}
		}
	}
	parts := strings.Split(strings.TrimSuffix(source.location(), "/"), "/")
	for ; len(parts) > 0 && source.Credential == (Credential{}); parts = parts[:len(parts)-1] {
		place := "//" + strings.Join(parts, "/")
		source.Credential = cmp.Or(n.credential(place+"/:"), n.credential(place+":"))
	}
	return source
}

func (n npmSettings) credential(prefix string) Credential {
	decode := func(key string) string {
		data, _ := base64.StdEncoding.DecodeString(n[prefix+key]) // npm too uses what decodes
		return string(data)
	}
	if token := n[prefix+"_authToken"]; token != "" {
		return Credential{Token: token}
	}
	if user, password, ok := strings.Cut(decode("_auth"), ":"); ok {
		return Credential{Username: user, Password: password}
	}
	if password := decode("_password"); password != "" {
		return Credential{Username: n[prefix+"username"], Password: password}
	}
	return Credential{}
}
