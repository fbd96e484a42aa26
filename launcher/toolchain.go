package launcher

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/guest/wire"
	"bromure/launcher/internal/disk/layer"
	"bromure/launcher/internal/disk/tools"
	"bromure/launcher/internal/provision"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/state/trust"
	"bromure/launcher/internal/supervisor"
	"bromure/launcher/internal/vm/boot"
	"bromure/sync/mirror"
)

// surveyProject looks for the project's manifests beside the rest of the start.
func surveyProject(run Run) <-chan layer.Survey {
	found := make(chan layer.Survey, 1)
	go func() { found <- layer.Look(run.Project.Root, run.Project.Cwd, run.Config.Tools) }()
	return found
}

// addToolchain gives a new sandbox its project's layers, for life.
func (l *Launcher) addToolchain(ctx context.Context, run Run, kit *kit, stored *state.Sandbox, plan boot.Plan, survey layer.Survey) error {
	if survey.Empty() && run.Config.Tools.Image == "" {
		return nil
	}
	fetch := tools.Options{
		CacheDir: l.dirs.Cache, Arch: plan.Shape.Arch, Network: kit.begin.Egress.Network, Sources: host.PackageSources(),
		NodeMirror: cmp.Or(os.Getenv("NODEJS_ORG_MIRROR"), os.Getenv("NVM_NODEJS_ORG_MIRROR")), Progress: l.Progress,
	}
	if fetch.Progress == nil {
		fetch.Progress = func(string, int64, int64) {}
	}
	disks, err := layer.Ensure(ctx, layer.Options{
		Project: run.Project, Config: run.Config, Survey: survey, Plan: plan, Fetch: fetch, Notice: l.notice, LogDir: stored.Dir,
		User: wire.User{UID: stored.Machine.UID, GID: stored.Machine.GID, Home: run.Project.Home},
		Freeze: func(ctx context.Context) (*mirror.Mirror, func(), error) {
			pin := fmt.Sprintf("%s-%d", stored.ID, os.Getpid())
			m, err := l.refreshMirror(ctx, run.Project, run.Config, pin)
			return m, func() { _ = mirror.Release(m.Dir, pin) }, err
		},
		Outfit: func(ctx context.Context) (layer.Outfit, error) { return l.outfitBuilder(ctx, run, stored, fetch) },
	})
	if err != nil {
		return err
	}
	for _, disk := range disks {
		kit.addLayer(disk.Path, disk.Mount)
	}
	return l.pinLayers(kit, stored)
}

// outfitBuilder gives the VM that makes a layer the run's network policy and
// package sources. What it makes is cached, so it gets no variable and no secret.
func (l *Launcher) outfitBuilder(ctx context.Context, run Run, stored *state.Sandbox, fetch tools.Options) (layer.Outfit, error) {
	known, err := trust.Load(l.dirs.State, run.Project.Repository())
	if err != nil {
		return layer.Outfit{}, err
	}
	plan, err := provision.Make(ctx, provision.Input{
		Args: []string{"sh"}, Config: config.Config{Network: run.Config.Network}, Project: run.Project, Sandbox: stored.Label(),
		Shared: known.PrivateShared, Dirs: l.dirs, Getenv: os.Getenv, Network: fetch.Network, Sources: fetch.Sources,
	})
	if err != nil {
		return layer.Outfit{}, err
	}
	files, err := hostFiles(run.Project)
	return layer.Outfit{
		Env:   supervisor.MergeEnv(baseEnv(stored, plan), supervisor.CertificateEnv(), plan.Env, []string{"CI=true"}),
		Files: slices.Concat(files, plan.Files), Egress: plan.Egress, Certificates: supervisor.CertificateFiles,
	}, err
}

// adoptImage fits the command to an image, if the root is one.
func (kit *kit) adoptImage() {
	begin := &kit.begin
	begin.Command.Env, begin.Files = layer.Adopt(begin.Layers, begin.Command.Env, begin.Files)
}
