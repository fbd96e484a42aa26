package launcher

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"runtime"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/disk/agentpkg"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/provision"
	"bromure/launcher/internal/supervisor"
)

// A Service is what a Run needs when a remote client, and no command of its own,
// does the work. Nothing in it can widen the policy.
type Service struct {
	// Workspaces are more places at which the project appears.
	Workspaces []string
	// Capabilities show folders of the Config's, named by their paths on the
	// host, at more places.
	Capabilities []wire.Bind
	// Env is added to the variables of every command.
	Env []string
	// Narrowed refuses every host that Only does not cover.
	Narrowed bool
	Only     []config.Rule
	// Tool names an agent whose program is wanted, without its credentials or its hosts.
	Tool string
	// HostTool is the host's copy that it must work with, and so whose version it has.
	HostTool string
}

// bringsTool reports whether a resumed sandbox gets a new program in place of its
// own, since the host's may have changed.
func (s *Service) bringsTool() bool { return s != nil && s.Tool != "" }

// ToolPath is where a Service's Tool is in the guest.
func ToolPath(tool string) string { return path.Join(provision.AgentMount, "bin", tool) }

// equip runs once the kit has all its layers.
func (s *Service) equip(run Run, begin *supervisor.Begin) {
	if s == nil {
		return
	}
	begin.Command.Env = supervisor.MergeEnv(begin.Command.Env, s.Env)
	begin.Egress.Narrowed, begin.Egress.Only = s.Narrowed, s.Only
	for _, workspace := range s.Workspaces {
		if workspace != run.Project.Root {
			begin.Binds = append(begin.Binds, wire.Bind{From: run.Project.Root, To: workspace})
		}
	}
	copies := pinnedCopies(run, begin.Layers)
	for _, capability := range s.Capabilities {
		begin.Binds = append(begin.Binds, wire.Bind{From: copies[capability.From], To: capability.To})
	}
}

// pinnedCopies maps each capability folder to the guest's read-only copy of it.
func pinnedCopies(run Run, layers []wire.Layer) map[string]string {
	copies := map[string]string{}
	subjects, _ := capabilitySubjects(run, nil)
	for _, layer := range layers {
		for _, graft := range layer.Grafts {
			if path.Dir(graft.To) == personal.CapabilitiesDir && len(copies) < len(subjects) {
				copies[subjects[len(copies)].Path] = graft.To
			}
		}
	}
	return copies
}

func (l *Launcher) toolOptions(settings config.Config, projectRoot, tool string) (agentpkg.Options, error) {
	profile, found := agent.Find(agent.Profiles(), tool)
	if !found {
		return agentpkg.Options{}, fmt.Errorf("%s is not an agent that bromure can fetch", tool)
	}
	network, err := host.ReadNetwork(os.Getenv)
	return agentpkg.Options{
		Profile: profile, Pin: settings.Agents[profile.Name].Version, Arch: runtime.GOARCH, CacheDir: l.dirs.Cache,
		PathList: os.Getenv("PATH"), Project: projectRoot, Network: network, Progress: l.Progress,
	}, err
}

func (l *Launcher) fetchTool(ctx context.Context, run Run, kit *kit, arch string) error {
	if !run.Service.bringsTool() {
		return nil
	}
	options, err := l.toolOptions(run.Config, run.Project.Root, run.Service.Tool)
	if err != nil {
		return err
	}
	options.Arch, options.Program = cmp.Or(arch, options.Arch), run.Service.HostTool
	program, err := agentpkg.Ensure(ctx, options)
	if err == nil {
		l.notice(program.Notices...)
		kit.addLayer(program.Image, wire.Layer{FS: erofs.FS, Path: provision.AgentMount})
	}
	return err
}
