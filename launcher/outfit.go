package launcher

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/host"
	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/agent/conversation"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/disk/agentpkg"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/provision"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/state/trust"
	"bromure/launcher/internal/supervisor"
	"bromure/launcher/internal/vm/boot"
)

// A kit is all that a guest is given beside its project.
type kit struct {
	begin      supervisor.Begin
	profile    *agent.Profile
	personal   *personal.Setup
	layerDisks []string
	// approved are the capabilities as they were checked against their pins.
	approved []*capability.Snapshot
	sandbox  *state.Sandbox
}

// outfit works out the command's variables, files and network policy.
func (l *Launcher) outfit(ctx context.Context, run Run, stored *state.Sandbox) (*kit, error) {
	network, err := host.ReadNetwork(os.Getenv)
	if err != nil {
		return nil, err
	}
	in := provision.Input{
		Args: run.Args, Config: run.Config, Project: run.Project, Sandbox: stored.Label(), Terminal: run.Terminal != nil,
		Dirs: l.dirs, System: companySettings(), Getenv: os.Getenv, Environ: os.Environ(), Network: network, Sources: host.PackageSources(),
	}
	if run.resumed {
		in.Config.Hide = l.wrap(stored).hiding(run.Config.Hide)
	}
	history := conversation.NewSandbox
	if profile, isAgent := agent.Find(agent.Configured(run.Config), run.Args[0]); isAgent {
		if run.resumed && stored.Agent == profile.Name {
			history = conversation.SameAgent
		} else if run.resumed {
			history = conversation.OtherAgent
		}
		in.Profile, stored.Agent = &profile, profile.Name
		known, err := trust.Load(l.dirs.State, run.Project.Repository())
		if err != nil {
			return nil, err
		}
		in.Redirects = known.Redirects
	}
	approved, err := l.checkCapabilities(run, in.Profile)
	if err != nil {
		return nil, err
	}
	in.Capabilities = byStore(approved)[1]
	if in.Shared, err = l.sharedSources(in, run.Lend); err != nil {
		return nil, err
	}
	plan, err := provision.Make(ctx, in)
	if err != nil {
		return nil, err
	}
	l.notice(plan.Notices...)
	files, err := hostFiles(run.Project)
	if err != nil {
		return nil, err
	}
	terminal := cmp.Or(run.Terminal, &Terminal{})
	return &kit{profile: in.Profile, personal: plan.Personal, approved: approved, sandbox: stored, begin: supervisor.Begin{
		Files: slices.Concat(files, terminal.Files, plan.Files),
		Command: wire.Exec{
			Args: plan.Args, Dir: run.Project.Cwd,
			Env: supervisor.MergeEnv(baseEnv(stored, plan), supervisor.CertificateEnv(), terminal.Env, plan.Env),
		},
		Timeout: run.Config.Timeout, Egress: plan.Egress, Kept: plan.Kept, Browser: plan.Browser, Agent: l.attendance(in, plan, history),
	}}, nil
}

// companySettings says where managed settings are. Tests move them, so as never to read the machine's own.
func companySettings() personal.System {
	return personal.System{Root: os.Getenv("BROMURE_MANAGED_ROOT"), Mac: runtime.GOOS == "darwin"}
}

func baseEnv(stored *state.Sandbox, plan provision.Plan) []string {
	home := stored.Project.Home
	path := slices.Concat(plan.Path, []string{home + "/.local/bin", boot.SystemPath, wire.BinDir})
	if plan.Personal != nil && slices.Contains(plan.Personal.Runtimes, agent.UV) {
		path = append(path, uvMount+"/bin") // last, so that the project's own toolchain wins
	}
	return []string{
		"PATH=" + strings.Join(path, ":"),
		"HOME=" + home, "PWD=" + stored.Project.Cwd,
		"USER=" + wire.UserName, "LOGNAME=" + wire.UserName, "SHELL=/bin/bash", "LANG=C.UTF-8",
		"BROWSER=" + wire.BinDir + "/open-url",
		"BROMURE_SANDBOX=" + stored.ID,
	}
}

// hostFiles carry over the user's git settings and time zone.
func hostFiles(p project.Project) ([]wire.File, error) {
	gitFiles, err := project.GuestGitFiles(p)
	if err != nil {
		return nil, err
	}
	var files []wire.File
	for _, file := range gitFiles {
		files = append(files, wire.File{Path: file.Path, Content: file.Content})
	}
	if zone, err := os.ReadFile("/etc/localtime"); err == nil {
		files = append(files, wire.File{Path: "/etc/localtime", Content: zone, Root: true})
	}
	return files, nil
}

// fetchAgent adds the agent's program and its user's set-up to the kit, as disks.
func (l *Launcher) fetchAgent(ctx context.Context, run Run, kit *kit, arch string) error {
	if err := l.fetchTool(ctx, run, kit, arch); err != nil {
		return err
	}
	if kit.personal == nil {
		return nil
	}
	options := agentpkg.Options{
		Arch: cmp.Or(arch, runtime.GOARCH), CacheDir: l.dirs.Cache, PathList: os.Getenv("PATH"), Project: run.Project.Root,
		Network: kit.begin.Egress.Network, Progress: l.Progress,
	}
	// A resumed sandbox has the program that it began with.
	if kit.profile != nil && kit.profile.Package.Name != "" && !kit.has(provision.AgentMount) {
		options.Profile, options.Pin = *kit.profile, run.Config.Agents[kit.profile.Name].Version
		program, err := agentpkg.Ensure(ctx, options)
		if err != nil {
			return err
		}
		l.notice(program.Notices...)
		kit.addLayer(program.Image, wire.Layer{FS: erofs.FS, Path: provision.AgentMount})
	}
	if err := l.addRuntimes(ctx, run, kit, options); err != nil {
		return err
	}
	return l.addOwnFolders(kit)
}

// Probing reports whether this process was started, through a wrapper that has
// an agent's name, only to learn that agent's version. It should then exit.
func Probing() bool { return agentpkg.Probing() }
