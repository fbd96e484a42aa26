package provision

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/launcher/internal/egress"
)

// shortestSecret is the length below which a value could turn up in other text by chance.
const shortestSecret = 12

// placeholder returns what the guest holds for a secret. It is not derived from
// the value, so it reveals nothing, and a resumed conversation finds it unchanged.
func (p *provisioner) placeholder(name string) string {
	sum := sha256.Sum256([]byte(p.Project.Repository() + "\x00" + name))
	return "bromure-placeholder-" + hex.EncodeToString(sum[:16])
}

// logins returns every login of the given kind, of every agent and not only the one that runs.
func (p *provisioner) logins(kind agent.LoginKind) []agent.Login {
	profiles := agent.Configured(p.Config)
	if p.Profile != nil {
		profiles = append(profiles, *p.Profile)
	}
	var logins []agent.Login
	for _, profile := range profiles {
		for _, login := range profile.Logins {
			if login.Kind == kind && login.Variable != "" {
				logins = append(logins, login)
			}
		}
	}
	return logins
}

// lookup returns a variable as the host's own copy of the agent would see it, with --env on top.
func (p *provisioner) lookup(name string) string {
	if p.choices == nil || name == "" {
		return p.ownVariable(name)
	}
	if own := p.result.Personal; own != nil && own.Variables[name] != "" {
		return own.Variables[name]
	}
	return p.choices.Variable(name)
}

// ownVariable is lookup without what the project's files set.
func (p *provisioner) ownVariable(name string) string {
	if name == "" {
		return ""
	}
	if p.choices != nil {
		return p.choices.Own(name)
	}
	return strings.TrimSpace(p.Getenv(name))
}

// checkEnv refuses the variables whose names say that they must stay out of the guest.
func (p *provisioner) checkEnv() error {
	for _, v := range p.Config.Env {
		for _, login := range p.logins(agent.Key) {
			if login.Variable == v.Name {
				host := "HOST"
				if len(login.Endpoints) > 0 {
					host = strings.TrimPrefix(login.Endpoints[0].URL, "https://")
				}
				return fmt.Errorf("--env %s would put an API key in the VM; drop it (the agent gets a placeholder), or use --secret %[1]s@%s",
					v.Name, host)
			}
		}
		// A typed value is stored with the sandbox, for a resume.
		isToken := slices.ContainsFunc(p.logins(agent.Token), func(login agent.Login) bool { return login.Variable == v.Name })
		address, err := url.Parse(v.Value)
		isAgents := p.Profile != nil && slices.Contains(agent.Variables([]agent.Profile{*p.Profile}), v.Name)
		holdsLogin := isAgents && err == nil && address.User != nil
		holdsToken := isToken && v.Value != ""
		if holdsToken || holdsLogin {
			return fmt.Errorf("--env %s=... would store that credential with the sandbox; export the variable instead", v.Name)
		}
		if slices.ContainsFunc(p.Config.Secrets, func(s config.Secret) bool { return s.Name == v.Name }) {
			return fmt.Errorf("%s is both a secret and an --env variable; drop one of the two", v.Name)
		}
	}
	return nil
}

// addEnv adds the user's variables. It comes last, so that they win and so
// that every secret is known.
func (p *provisioner) addEnv() error {
	for _, v := range p.Config.Env {
		if slices.Contains(p.adapted, v.Name) {
			continue
		}
		value := v.Value
		if v.FromHost {
			if value = p.Getenv(v.Name); value == "" {
				continue
			}
		}
		if name := p.secretIn(value); name != "" {
			return fmt.Errorf("--env %s would put the value of %s in the VM; use --secret %[1]s@HOST instead", v.Name, name)
		}
		p.setenv(v.Name, value)
	}
	return nil
}

// secretIn returns the name of a secret whose value is in text, or "".
func (p *provisioner) secretIn(text string) string {
	var known []egress.Secret
	for _, login := range p.logins(agent.Key) {
		known = append(known, egress.Secret{Name: login.Variable, Value: p.ownVariable(login.Variable)})
	}
	for _, api := range p.result.Egress.APIs {
		known = append(known, api.Keys...)
	}
	for _, credential := range p.secrets {
		known = append(known, credential.Secret)
	}
	for _, secret := range known {
		if len(secret.Value) >= shortestSecret && strings.Contains(text, secret.Value) {
			return secret.Name
		}
	}
	return ""
}

func (p *provisioner) readSecrets(ctx context.Context) error {
	for _, s := range p.Config.Secrets {
		value, err := s.Value(ctx, p.Getenv)
		if err != nil {
			return err
		}
		secret := egress.Secret{Name: s.Name, Placeholder: p.placeholder(s.Name), Value: value}
		if err := p.checkSecret(secret); err != nil {
			return err
		}
		p.secrets = append(p.secrets, egress.Credential{Secret: secret, Hosts: s.Hosts})
	}
	return nil
}

// checkSecret refuses what cannot be swapped into a header, and what may not be.
func (p *provisioner) checkSecret(secret egress.Secret) error {
	if strings.ContainsFunc(secret.Value, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return fmt.Errorf("%s holds a line break or control character, so it cannot go in a header; give the key alone", secret.Name)
	}
	for _, login := range p.logins(agent.Token) {
		if secret.Name == login.Variable || login.Prefix != "" && strings.HasPrefix(secret.Value, login.Prefix) {
			return fmt.Errorf("%s holds a %s token, which bromure does not swap; set it as %s alone, which enters the VM as it is",
				secret.Name, login.Title, login.Variable)
		}
	}
	return nil
}

func (p *provisioner) addSecrets() {
	for _, credential := range p.secrets {
		p.setenv(credential.Secret.Name, credential.Secret.Placeholder)
		if len(credential.Hosts) > 0 {
			p.result.Egress.Credentials = append(p.result.Egress.Credentials, credential)
		}
	}
}
