package provision

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"bromure/detect/host"
	"bromure/launcher/internal/egress"
)

// addSources points the guest's package tools at the machine's own sources.
func (p *provisioner) addSources(ctx context.Context) error {
	s := p.Sources
	for _, mirror := range mirrors(s) {
		p.allowSource(mirror, egress.Source{Authorization: mirror.Credential.Header()})
	}
	p.addApt()
	p.addNpm()
	p.addGo()
	p.addPip()
	p.addGit(ctx)
	return p.addCargo()
}

// mirrors returns the sources that stand in for public ones. The host adds
// their credentials by itself, and without asking.
func mirrors(s host.Sources) []host.Source {
	all := slices.Concat([]host.Source{s.Debian, s.DebianSecurity, s.Pip, s.Cargo}, s.GoProxies)
	if !slices.ContainsFunc(s.NpmLogins, func(login host.Source) bool { return login.Credential == s.Npm.Credential }) {
		all = append(all, s.Npm)
	}
	return slices.DeleteFunc(all, func(source host.Source) bool { return source.URL == "" })
}

// allowSource lets the guest read from source, with the credential that is in lent.
func (p *provisioner) allowSource(source host.Source, lent egress.Source) {
	lent.URL, lent.Proxy = source.URL, source.Proxy
	sources := &p.result.Egress.Sources
	i := slices.IndexFunc(*sources, func(s egress.Source) bool { return s.URL == source.URL })
	if i < 0 {
		*sources = append(*sources, lent)
	} else if lent.Secret.Value != "" {
		(*sources)[i].Secret = lent.Secret
	}
}

func (p *provisioner) addApt() {
	var stanzas []string
	add := func(source host.Source, suite string) {
		if source.URL == "" {
			return
		}
		stanza := fmt.Sprintf("Types: deb\nURIs: %s\nSuites: %s\nComponents: main\n"+
			"Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg\n", egress.GuestURL(source.URL), suite)
		if source.IgnoreExpiry {
			stanza += "Check-Valid-Until: no\n"
		}
		stanzas = append(stanzas, stanza)
	}
	add(p.Sources.Debian, "trixie trixie-updates")
	add(p.Sources.DebianSecurity, "trixie-security")
	if len(stanzas) > 0 {
		p.write("/etc/apt/sources.list.d/debian.sources", []byte(strings.Join(stanzas, "\n")))
	}
}

func (p *provisioner) addNpm() {
	s := p.Sources
	var npmrc strings.Builder
	if s.Npm.URL != "" {
		registry := egress.GuestURL(s.Npm.URL)
		fmt.Fprintf(&npmrc, "registry=%s/\n", registry)
		// Corepack and Yarn 2 and later do not read .npmrc.
		p.setenv("COREPACK_NPM_REGISTRY", registry)
		p.setenv("YARN_NPM_REGISTRY_SERVER", registry)
		p.allowSource(s.Npm, egress.Source{})
	}
	for _, scope := range slices.Sorted(maps.Keys(s.NpmScopes)) {
		fmt.Fprintf(&npmrc, "%s:registry=%s/\n", scope, egress.GuestURL(s.NpmScopes[scope].URL))
		p.allowSource(s.NpmScopes[scope], egress.Source{})
	}
	for _, registry := range npmRegistries(s) {
		credential, ok := p.lend("npm", registry)
		if !ok {
			continue
		}
		_, address, _ := strings.Cut(egress.GuestURL(registry.URL), ":")
		if credential.Token != "" {
			fmt.Fprintf(&npmrc, "%s/:_authToken=%s\n", address, credential.Token)
		} else {
			fmt.Fprintf(&npmrc, "%s/:_auth=%s\n", address, strings.TrimPrefix(credential.Header(), "Basic "))
		}
	}
	if npmrc.Len() > 0 {
		p.write(".npmrc", []byte(npmrc.String()))
	}
}

func (p *provisioner) addGo() {
	s := p.Sources
	proxies := s.GoProxy
	for _, proxy := range s.GoProxies {
		proxies = strings.ReplaceAll(proxies, proxy.URL, egress.GuestURL(proxy.URL))
	}
	// GOSUMDB may end in the database's address.
	sumDB := s.GoSumDB
	if name, address, ok := strings.Cut(sumDB, " "); ok {
		sumDB = name + " " + egress.GuestURL(address)
		p.allowSource(host.Source{URL: address}, egress.Source{})
	}
	for _, v := range [][2]string{
		{"GOPROXY", proxies},
		{"GOSUMDB", sumDB},
		{"GOPRIVATE", s.GoPrivate},
		{"GONOPROXY", s.GoNoProxy},
		{"GONOSUMDB", s.GoNoSumDB},
	} {
		if v[1] != "" {
			p.setenv(v[0], v[1])
		}
	}
}

func (p *provisioner) addPip() {
	var conf strings.Builder
	var extra, plain []string
	guestURL := func(source host.Source, credential host.Credential) string {
		u, err := url.Parse(egress.GuestURL(source.URL))
		if err != nil {
			return ""
		}
		if u.Scheme == "http" { // pip ignores a plain index that it is not told to trust
			plain = append(plain, u.Host)
		}
		if credential != (host.Credential{}) {
			u.User = url.UserPassword(credential.Username, credential.Password)
		}
		return u.String()
	}
	if p.Sources.Pip.URL != "" {
		index := guestURL(p.Sources.Pip, host.Credential{})
		fmt.Fprintf(&conf, "index-url = %s\n", index)
		p.setenv("UV_DEFAULT_INDEX", index)
	}
	for _, index := range p.Sources.PipExtra {
		p.allowSource(index, egress.Source{})
		credential, _ := p.lend("pip", index)
		extra = append(extra, guestURL(index, credential))
	}
	if len(extra) > 0 {
		fmt.Fprintf(&conf, "extra-index-url = %s\n", strings.Join(extra, " "))
	}
	if len(plain) > 0 {
		fmt.Fprintf(&conf, "trusted-host = %s\n", strings.Join(plain, " "))
	}
	if conf.Len() > 0 {
		p.write("/etc/pip.conf", []byte("[global]\n"+conf.String()))
	}
}

type cargoSource struct {
	ReplaceWith string `toml:"replace-with,omitempty"`
	Registry    string `toml:"registry,omitempty"`
}

type cargoRegistry struct {
	Index    string `toml:"index"`
	Token    string `toml:"token,omitempty"`
	Provider string `toml:"credential-provider,omitempty"`
}

func (p *provisioner) addCargo() error {
	index := func(source host.Source) string { return "sparse+" + egress.GuestURL(source.URL) + "/" }
	var conf struct {
		Source     map[string]cargoSource   `toml:"source,omitempty"`
		Registries map[string]cargoRegistry `toml:"registries,omitempty"`
	}
	conf.Registries = map[string]cargoRegistry{}
	if mirror := p.Sources.Cargo; mirror.URL != "" {
		const name = "bromure-mirror"
		conf.Source = map[string]cargoSource{"crates-io": {ReplaceWith: name}, name: {Registry: index(mirror)}}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Sources.CargoRegistries)) {
		source := p.Sources.CargoRegistries[name]
		p.allowSource(source, egress.Source{})
		registry := cargoRegistry{Index: index(source)}
		if credential, ok := p.lend("cargo", source); ok {
			registry.Token, registry.Provider = credential.Header(), "cargo:token"
		}
		conf.Registries[name] = registry
	}
	if len(conf.Source)+len(conf.Registries) == 0 {
		return nil
	}
	content, err := toml.Marshal(conf)
	if err != nil {
		return err
	}
	p.write(".cargo/config.toml", content)
	return nil
}
