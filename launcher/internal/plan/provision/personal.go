package provision

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/launcher/internal/agent/personal"
)

func (p *provisioner) personalInput() personal.Input {
	return personal.Input{
		Profile: *p.Profile, Args: p.Args[1:], Project: p.Project, Home: p.Dirs.Home, System: p.System,
		HostPath: p.hostPath, GuestPath: p.guestPath, Placeholder: p.placeholder,
		Environ: p.Environ, Typed: p.Config.Env, Getenv: p.ownVariable,
		Offline: !readsSources(p.Config.Network.Preset), Bridge: p.Config.Bridge, Capabilities: p.Capabilities, Hide: p.Config.Hide,
	}
}

// addPersonal brings in the user's own set-up. It comes before the login,
// because that set-up may hold the key.
func (p *provisioner) addPersonal(provider string) *personal.Setup {
	in := p.personalInput()
	in.Provider = provider
	for _, credential := range p.secrets {
		in.Lent = append(in.Lent, credential.Secret)
	}
	for _, login := range slices.Concat(p.logins(agent.Key), p.logins(agent.Token)) {
		in.Hidden = append(in.Hidden, p.ownVariable(login.Variable))
	}
	own := personal.Read(in, p.choices)
	p.result.Personal = own
	p.result.Notices = append(p.result.Notices, own.Warnings...)
	p.result.Files = append(p.result.Files, own.Files...)
	return own
}

// addServices lets the agent reach the remote servers that its settings name.
func (p *provisioner) addServices(own *personal.Setup) {
	p.result.Egress.APIs = slices.Concat(p.result.Egress.APIs, own.APIs, own.Providers)
}

// hostPath makes one of the profile's paths absolute, for the host's own copy of the agent.
func (p *provisioner) hostPath(name string) string {
	if system := p.Profile.Personal.System; path.IsAbs(name) {
		if p.System.Mac {
			name = strings.Replace(name, system.Dir, system.MacDir, 1)
		}
		return filepath.Join(p.System.Root, name)
	}
	folder := p.Profile.Folder
	if dir := p.Getenv(folder.Variable); dir != "" && strings.HasPrefix(name, folder.Path) {
		if dir, err := filepath.Abs(dir); err == nil {
			if name == folder.Path {
				return dir
			}
			return filepath.Join(dir, strings.TrimPrefix(name, folder.Path+"/"))
		}
	}
	for _, base := range [][2]string{{".config/", "XDG_CONFIG_HOME"}, {".local/share/", "XDG_DATA_HOME"}} {
		if rest, ok := strings.CutPrefix(name, base[0]); ok && filepath.IsAbs(p.Getenv(base[1])) {
			return filepath.Join(p.Getenv(base[1]), rest)
		}
	}
	return filepath.Join(cmp.Or(p.Getenv(folder.Home), p.Dirs.Home), name)
}

func (p *provisioner) guestPath(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(p.Dirs.Home, p.agentFile(name))
}
