package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/detect/project"
	"bromure/detect/secret"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/egress"
	"bromure/launcher/internal/egress/issuer"
)

// Redirects returns what the project's files choose for the profile.
func Redirects(h Host, p project.Project, profile agent.Profile) personal.Redirects {
	choices, _ := personal.Choose(forAgent(h, p, profile).personalInput()) // a run reports what cannot be read
	return choices.Project
}

// choose works out where the agent's requests go. A command that sends none never fails here.
func (p *provisioner) choose(ctx context.Context) (route agent.Route, provider string, err error) {
	p.choices, err = personal.Choose(p.personalInput())
	choices := agent.Choices{
		Settings: p.choices.Settings, Args: p.Args[1:], Folders: []string{p.Project.Root, p.Project.Cwd},
		Variable: func(name string) string {
			if name == agent.ProfileRegion {
				file := cmp.Or(p.lookup("AWS_CONFIG_FILE"), filepath.Join(p.Dirs.Home, ".aws/config"))
				return issuer.AWSRegion(ctx, file, cmp.Or(p.lookup("AWS_PROFILE"), "default"))
			}
			return p.lookup(name)
		},
		Matching: func(pattern string) (values []string) {
			for _, name := range p.choices.Names() {
				if personal.Matches([]string{pattern}, name) && p.lookup(name) != "" {
					values = append(values, p.lookup(name))
				}
			}
			return values
		},
	}
	if p.Profile.Provider != nil {
		provider = p.Profile.Provider(choices)
	}
	if err == nil {
		route, err = p.Profile.Route(choices)
	}
	if err == nil {
		p.result.Egress.Network, err = p.agentNetwork()
	}
	// The project's say comes first: its values may be what failed.
	if err = cmp.Or(p.choices.Approval(p.Redirects), err); err != nil && p.manages() {
		p.result.Egress.Network = p.Network
		return agent.Route{}, provider, nil
	}
	return route, provider, err
}

// agentNetwork honours a proxy or a CA that only the agent's settings name.
func (p *provisioner) agentNetwork() (host.Network, error) {
	differs := false
	network, err := host.ReadNetwork(func(name string) string {
		value := p.choices.Own(name)
		if p.isForGuest(name) {
			value = strings.TrimSpace(p.Getenv(name))
		}
		differs = differs || value != strings.TrimSpace(p.Getenv(name))
		return value
	})
	if !differs {
		return p.Network, nil
	}
	return network, err
}

// isForGuest reports whether --env names a variable, and the company's settings do not.
func (p *provisioner) isForGuest(name string) bool {
	return !p.choices.IsManaged(name) && slices.ContainsFunc(p.Config.Env, func(v config.EnvVar) bool { return v.Name == name })
}

// issue runs an issuer for the first time, while the user is there to answer it.
func (p *provisioner) issue(ctx context.Context, title string, how agent.Issuer) (*issuer.Issuer, error) {
	// Not in the project, whose files could redirect a tool such as npx or make.
	i := &issuer.Issuer{Issuer: how, Dir: p.Dirs.Home}
	for _, name := range p.choices.Names() {
		value := p.choices.Own(name)
		if p.isForGuest(name) {
			value = p.Getenv(name)
		} else if personal.Matches(p.Profile.Routing, name) {
			value = p.lookup(name)
		}
		if value != "" {
			i.Env = append(i.Env, name+"="+value)
		}
	}
	i.Env = append(i.Env, how.Overrides...)
	err := p.choices.Approval(p.Redirects)
	if err != nil {
		return nil, err
	}
	if i.First, err = i.Issue(ctx, os.Stderr); err != nil {
		return nil, fmt.Errorf("cannot get the %s for %s: %w; make `%[2]s` work on this machine first", title, p.Profile.Name, err)
	}
	return i, nil
}

// addHeaders gives the guest the user's extra headers, and returns the credentials that they held.
func (p *provisioner) addHeaders(ctx context.Context, route agent.Route) (keys []egress.Secret, err error) {
	name, separator := p.Profile.Headers, p.Profile.HeaderSeparator
	if name == "" || p.manages() {
		return nil, nil
	}
	if p.isForGuest(name) {
		return nil, nil // the user has chosen to pass it as it is
	}
	var lines []string
	for line := range strings.SplitSeq(p.lookup(name), separator) {
		if header, value, ok := strings.Cut(line, ":"); ok {
			stand, key := personal.LendHeader(name, strings.TrimSpace(header), strings.TrimSpace(value), p.placeholder)
			if line = header + ": " + stand; key != nil {
				keys = append(keys, *key)
			}
		}
		lines = append(lines, line)
	}
	if route.HeadersHelper != nil {
		const title = "headers of your helper"
		helper, err := p.issue(ctx, title, agent.Issuer{Kind: agent.Headers, Command: route.HeadersHelper})
		if err != nil {
			return nil, err
		}
		for _, header := range slices.Sorted(maps.Keys(helper.First.Headers)) {
			key := egress.Secret{Name: title, Placeholder: p.placeholder(title + " " + header), Header: header, Issuer: helper}
			lines, keys = append(lines, header+": "+key.Placeholder), append(keys, key)
		}
	}
	if value := strings.Trim(strings.Join(lines, separator), separator); value != "" {
		p.setAdapted(name, value)
	}
	return keys, nil
}

// passEnv passes on the agent's own variables.
func (p *provisioner) passEnv() error {
	onHost := agent.Variables([]agent.Profile{*p.Profile})
	for _, name := range p.choices.Names() {
		if !personal.Matches(p.Profile.PassEnv, name) || personal.Matches(p.Profile.HostSession, name) || slices.Contains(onHost, name) {
			continue
		}
		switch value := p.choices.Own(name); {
		case value == "" || p.isForGuest(name):
		case secret.Value(value) && secret.Variable(name, value):
			return fmt.Errorf("%s looks as if it held a credential; `--env %[1]s` passes it to the agent, and `--env %[1]s=` runs without it", name)
		default:
			p.setenv(name, value)
		}
	}
	return nil
}

// overrule returns the setting that keeps the project's files from replacing the variables that the guest is given.
func (p *provisioner) overrule() agent.Setup {
	file, values := p.Profile.Personal.Overruling, map[string]string{}
	for _, name := range p.choices.Project.Names() {
		if slices.Contains(agent.Variables([]agent.Profile{*p.Profile}), name) {
			values[name] = p.guestValue(name)
		} else if value, typed := p.choices.Typed(name); typed {
			values[name] = value
		}
	}
	if file == "" || len(values) == 0 {
		return agent.Setup{}
	}
	text, _ := json.Marshal(map[string]map[string]string{p.Profile.Personal.Documents[0].Env: values}) // strings always marshal
	return agent.Setup{Settings: []agent.Setting{{File: file, JSON: string(text)}}}
}

func (p *provisioner) guestValue(name string) string {
	for _, variable := range p.result.Env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

func (p *provisioner) setAdapted(name, value string) {
	p.setenv(name, value)
	p.adapted = append(p.adapted, name)
}
