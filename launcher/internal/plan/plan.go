// Package plan decides all that one run's guest is given.
//
// [Build] turns an [Input] into a [Plan], which is plain data that nothing changes
// afterwards. Package provision makes the variables, the files and the network policy
// that must agree with each other. This package adds the disks and the machine.
package plan

import (
	"context"
	"slices"
	"strings"
	"time"

	"bromure/detect/config"
	"bromure/detect/secret"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/mask"
	"bromure/launcher/internal/disk/layer"
	"bromure/launcher/internal/egress"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/boot"
	"bromure/launcher/trace"
)

// A Plan is one run. It holds real secrets, and so is never stored.
type Plan struct {
	// Record is the sandbox's, as it is to be once the command runs.
	Record   state.Record
	Template boot.Template
	Layers   []boot.Layer
	Files    []wire.File
	Binds    []wire.Bind
	// Command is the main process. Later ones start with its variables and folder.
	Command wire.Exec
	Egress  egress.Config
	// Private are values that the guest has, and that a trace must not show.
	Private mask.Values

	// Agent is nil for a command that is no agent and has no capability folders.
	Agent   *Agent
	Kept    []provision.Kept
	Browser provision.Browser

	Timeout time.Duration
	Life    config.Life
	// Resumed is set if the sandbox's disk has been used before.
	Resumed           bool
	Detached, Discard bool
}

// Build makes the plan, and fetches or builds what it needs and the cache lacks.
func Build(ctx context.Context, in Input) (Plan, error) {
	defer trace.From(ctx).Step("planning the run")()
	survey := in.surveyProject()
	provided, err := provision.Make(ctx, in.provisioning())
	if err != nil {
		return Plan{}, err
	}
	in.Notice(provided.Notices...)
	disks, err := in.disks(ctx, provided, survey)
	if err != nil {
		return Plan{}, err
	}
	files, err := in.files(provided)
	if err != nil {
		return Plan{}, err
	}
	command := in.command(provided)
	command.Env, files = layer.Adopt(disks.layers, command.Env, files)
	return Plan{
		Record:   in.record(disks),
		Template: disks.template,
		Layers:   disks.layers,
		Files:    files,
		Binds:    in.binds(provided),
		Command:  command,
		Egress:   in.policy(provided),
		Agent:    in.agent(provided),
		Private:  in.private(command),
		Kept:     provided.Kept,
		Browser:  provided.Browser,
		Timeout:  in.Config.Timeout,
		Life:     in.Config.Life,
		Resumed:  in.resumed(),
		Detached: in.Detach,
		Discard:  in.Discard,
	}, nil
}

func (in Input) provisioning() provision.Input {
	return provision.Input{
		Host:         in.Host,
		Args:         in.Args,
		Profile:      in.Profile(),
		Config:       in.Config,
		Project:      in.Project,
		Sandbox:      in.Sandbox.Label(),
		Terminal:     in.Terminal != nil,
		Shared:       in.Approved.Sources,
		Capabilities: in.Approved.Folders,
		Redirects:    in.Approved.Redirects,
	}
}

func (in Input) record(disks disks) state.Record {
	record, shape, user := in.Sandbox.Record, disks.template.Shape, in.user()
	if profile := in.Profile(); profile != nil {
		record.Agent = profile.Name
	}
	record.Layers = disks.lasting
	record.Machine = state.Machine{
		Arch: shape.Arch, ImageID: disks.template.ImageID, Emulated: shape.Emulated,
		CPUs: shape.CPUs, Memory: shape.Memory, Disk: in.Machine.Disk,
		UID: user.UID, GID: user.GID,
	}
	return record
}

func (in Input) command(provided provision.Result) wire.Exec {
	command := wire.Exec{Args: provided.Args, Dir: in.Project.Cwd}
	var terminalEnv []string
	if in.Terminal != nil {
		command.Terminal, terminalEnv = &in.Terminal.Size, in.Terminal.Env
	}
	command.Env = MergeEnv(in.baseEnv(provided), terminalEnv, provided.Env, in.Service.Env)
	return command
}

func (in Input) private(command wire.Exec) (values mask.Values) {
	for _, variable := range command.Env {
		name, value, _ := strings.Cut(variable, "=")
		typed := slices.ContainsFunc(in.Config.Env, func(v config.EnvVar) bool { return v.Name == name })
		if typed || secret.Variable(name, value) {
			values.Add(value)
		}
	}
	return values
}

func (in Input) files(provided provision.Result) ([]wire.File, error) {
	files, err := hostFiles(in.Project)
	if in.Terminal != nil {
		files = append(files, in.Terminal.Files...)
	}
	return slices.Concat(files, provided.Files), err
}

func (in Input) policy(provided provision.Result) egress.Config {
	policy := provided.Egress
	policy.Narrowed, policy.Only = in.Service.Narrowed, in.Service.Only
	return policy
}

func (in Input) binds(provided provision.Result) (binds []wire.Bind) {
	for _, workspace := range in.Service.Workspaces {
		if workspace != in.Project.Root {
			binds = append(binds, wire.Bind{From: in.Project.Root, To: workspace})
		}
	}
	for _, folder := range in.Service.Capabilities {
		binds = append(binds, wire.Bind{From: provided.Personal.Place(folder.From), To: folder.To})
	}
	return binds
}
