package provision

import (
	"maps"
	"slices"
	"strings"

	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/detect/project"
	"bromure/launcher/internal/egress"
)

// Private lists the registries and git hosts that the host has credentials for
// and could lend to this run, such as "npm https://npm.example.com". Ask the
// user about those that are new, and pass what they agree to as [Input.Shared].
// It starts no process.
func Private(h Host, p project.Project, preset config.Preset) []string {
	if !readsSources(preset) {
		return nil
	}
	var names []string
	add := func(tool string, sources []host.Source) {
		for _, source := range sources {
			if source.Credential != (host.Credential{}) {
				names = append(names, privateName(tool, source.URL))
			}
		}
	}
	add("npm", npmRegistries(h.Sources))
	add("pip", h.Sources.PipExtra)
	add("cargo", slices.Collect(maps.Values(h.Sources.CargoRegistries)))
	if hosts := gitHosts(h, p); len(hosts) > 0 {
		logins := readGitLogins(h, p)
		for _, address := range hosts {
			if logins.mayHave(address) {
				names = append(names, privateName("git", address))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func readsSources(preset config.Preset) bool {
	return preset != config.PresetNone && preset != config.PresetAgent
}

func privateName(tool, address string) string {
	return tool + " " + address
}

// npmRegistries returns each npm registry whose credential needs the user's consent.
func npmRegistries(s host.Sources) []host.Source {
	all := slices.Clone(s.NpmLogins)
	for _, scope := range slices.Sorted(maps.Keys(s.NpmScopes)) {
		registry := s.NpmScopes[scope]
		if !slices.ContainsFunc(all, func(login host.Source) bool {
			return login.Credential == registry.Credential && strings.HasPrefix(registry.URL+"/", login.URL+"/")
		}) {
			all = append(all, registry)
		}
	}
	return all
}

func (p *provisioner) shares(tool, address string) bool {
	return readsSources(p.Config.Network.Preset) && slices.Contains(p.Shared, privateName(tool, address))
}

// lend lets the guest read from source with the host's credential, if the user
// has agreed, and returns that credential with a placeholder for its secret part.
func (p *provisioner) lend(tool string, source host.Source) (host.Credential, bool) {
	if source.Credential == (host.Credential{}) || !p.shares(tool, source.URL) {
		return host.Credential{}, false
	}
	credential := source.Credential
	part := &credential.Password
	switch {
	case credential.Token != "":
		credential.Username, credential.Password = "", ""
		part = &credential.Token
	case credential.Password == "" || credential.Password == "x-oauth-basic":
		part = &credential.Username // code hosts take a token in the name's place
	}
	name := privateName(tool, source.URL)
	secret := egress.Secret{Name: name, Placeholder: p.placeholder(name), Value: *part}
	*part = secret.Placeholder
	p.allowSource(source, egress.Source{Secret: secret})
	return credential, true
}
