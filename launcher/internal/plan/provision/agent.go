package provision

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/egress"
)

// addAgent sets up the profile's command, settings and login.
func (p *provisioner) addAgent(ctx context.Context) error {
	route, provider, err := p.choose(ctx)
	if err != nil {
		return err
	}
	own := p.addPersonal(provider)
	if own.Unmet != nil && !p.manages() {
		return own.Unmet
	}
	profile := p.Profile
	setups := []agent.Setup{profile.Setup, profile.Attended, route.Setup}
	args := own.Args
	if !p.Config.Agents[profile.Name].Prompts {
		args, setups[1] = profile.CommandLine.WithUnattended(args), profile.Unattended
	}
	p.setCommand(args, own)

	if err := p.passEnv(); err != nil && !p.manages() {
		return err
	}
	fields := agent.Fields{"project": p.Project.Root, "cwd": p.Project.Cwd, "provider": provider}
	loginSetups, err := p.addRoute(ctx, route, fields)
	if err != nil {
		return err
	}
	p.addServices(own)
	if err := p.addSetups(own, fields, append(setups, loginSetups...)); err != nil {
		return err
	}
	if file := &own.Instructions; file.Path == "" || p.inProject(file.Path) {
		*file = wire.File{}
	} else {
		file.Content = bytes.TrimLeft(append(bytes.TrimSpace(file.Content), "\n\n"+p.brief(own)...), "\n")
	}
	if p.Config.Network.Preset == config.PresetNone && !p.manages() {
		p.notice("with --net none, %s cannot reach its API; --net agent allows that alone", profile.Name)
	}
	return nil
}

func (p *provisioner) setCommand(args []string, own *personal.Setup) {
	profile := p.Profile
	program := profile.Package.Command
	if profile.Package.Name != "" {
		bin := path.Join(AgentMount, "bin")
		p.result.Path, program = []string{bin}, []string{path.Join(bin, profile.Name)}
	} else if len(program) == 0 {
		program = []string{profile.Name}
	}
	p.result.Args = slices.Concat(program, args)
	if runtime := profile.Package.Runtime; runtime != "" {
		interpreter := string(runtime)
		if p.Config.Tools.Image == "" {
			interpreter = "/usr/bin/" + interpreter // Debian's, since the project's own may be too old
		}
		p.result.Args = slices.Insert(p.result.Args, 0, interpreter)
		own.Runtimes = append(own.Runtimes, runtime)
	} else if runtime := agent.RuntimeOf(program[0]); runtime != "" {
		own.Runtimes = append(own.Runtimes, runtime)
	}
}

// addSetups gives the guest the variables and files of setups, on top of the user's own.
func (p *provisioner) addSetups(own *personal.Setup, fields agent.Fields, setups []agent.Setup) error {
	env, _, err := agent.Render(fields, setups...)
	if err != nil {
		return err
	}
	for _, variable := range append(env, own.Env...) {
		name, value, _ := strings.Cut(variable, "=")
		p.setenv(name, value)
	}
	if folder, moved := p.movedFolder(); moved {
		p.setenv(p.Profile.Folder.Variable, path.Join(p.Dirs.Home, folder))
	}
	_, files, err := agent.RenderOver(own.Documents, fields, append(setups, p.overrule())...)
	for _, file := range files {
		p.write(p.agentFile(file.Path), file.Content)
	}
	return err
}

func (p *provisioner) manages() bool {
	return p.Profile.CommandLine.Manages(p.Args[1:])
}

// movedFolder returns another place for the agent's folder when the usual one
// is in the project, as it does for someone who edits their own skills.
func (p *provisioner) movedFolder() (folder string, moved bool) {
	usual := p.Profile.Folder
	if usual.Variable == "" || !p.inProject(path.Join(p.Dirs.Home, usual.Path)) {
		return "", false
	}
	return path.Join(".bromure", p.Profile.Name), true
}

func (p *provisioner) agentFile(name string) string {
	if folder, moved := p.movedFolder(); moved && strings.HasPrefix(name, p.Profile.Folder.Path) {
		return path.Join(folder, strings.TrimPrefix(name, p.Profile.Folder.Path+"/"))
	}
	return name
}

// parseAddress reads a base URL that the setting of that name holds. An empty one gives nil.
func parseAddress(text, setting string) (*url.URL, error) {
	if text = strings.TrimRight(text, "/"); text == "" {
		return nil, nil
	}
	base, err := url.Parse(text)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" {
		// The value is left out, since it may hold a password.
		return nil, fmt.Errorf("%s is not an http:// or https:// address; correct it or unset it", setting)
	}
	base.Host = strings.Replace(strings.ToLower(base.Host), egress.HostLoopback, "localhost", 1)
	return base, nil
}
