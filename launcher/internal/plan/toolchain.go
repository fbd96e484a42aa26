package plan

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/disk/layer"
	"bromure/launcher/internal/disk/tools"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/boot"
	"bromure/sync/mirror"
)

// surveyProject looks for a new sandbox's manifests beside the rest of the planning.
func (in Input) surveyProject() <-chan layer.Survey {
	found := make(chan layer.Survey, 1)
	if !in.resumed() {
		go func() { found <- layer.Look(in.Project.Root, in.Project.Cwd, in.Config.Tools) }()
	}
	return found
}

// toolchainLayers hold the project's languages and dependencies.
func (in Input) toolchainLayers(ctx context.Context, provided provision.Result, template boot.Template, survey layer.Survey) ([]boot.Layer, error) {
	if survey.Empty() && in.Config.Tools.Image == "" {
		return nil, nil
	}
	return layer.Ensure(ctx, layer.Options{
		Project: in.Project, Config: in.Config, Survey: survey, Template: template, User: in.user(),
		Notice: in.Notice, LogDir: in.Sandbox.Dir,
		Fetch: tools.Options{
			CacheDir: in.Dirs.Cache, Arch: template.Shape.Arch, Network: provided.Egress.Network, Sources: in.Sources,
			NodeMirror: cmp.Or(in.Getenv("NODEJS_ORG_MIRROR"), in.Getenv("NVM_NODEJS_ORG_MIRROR")), Progress: in.Progress,
		},
		Freeze: func(ctx context.Context) (*mirror.Mirror, func(), error) {
			lease := fmt.Sprintf("%s-%d", in.Sandbox.ID, os.Getpid())
			m, err := mirror.Refresh(ctx, state.MirrorsDir(in.Dirs.State), in.Project, lease, MirrorOptions(in.Project, in.Config, in.Progress))
			return m, func() { m.Release(lease) }, err
		},
		Environment: func(ctx context.Context) (layer.Environment, error) { return in.builderEnvironment(ctx, provided) },
	})
}

// builderEnvironment is what a plain shell would get from the run's network policy and
// package sources. What the builder makes is cached, so it gets no variable and no secret.
func (in Input) builderEnvironment(ctx context.Context, run provision.Result) (layer.Environment, error) {
	builder := in
	builder.Request = Request{Project: in.Project, Config: config.Config{Network: in.Config.Network}, Args: []string{"sh"}}
	builder.Approved = Approvals{Sources: in.Approved.Sources}
	builder.Network = run.Egress.Network
	provided, err := provision.Make(ctx, builder.provisioning())
	if err != nil {
		return layer.Environment{}, err
	}
	files, err := builder.files(provided)
	env := slices.Concat(builder.command(provided).Env, []string{"CI=true"})
	return layer.Environment{Env: env, Files: files, Egress: provided.Egress}, err
}

// MirrorOptions say what of a project a guest may see.
func MirrorOptions(p project.Project, settings config.Config, progress func(step string, done, total int64)) mirror.Options {
	profiles := agent.Configured(settings)
	return mirror.Options{
		Include: settings.Include, Hide: settings.Hide, Progress: progress,
		Personal: append(agent.ProjectFiles(profiles), personal.HookScripts(profiles, p.Root)...),
		Redact:   personal.WithoutCredentials,
	}
}
