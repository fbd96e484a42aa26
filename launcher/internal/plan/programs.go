package plan

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"bromure/detect/agent"
	"bromure/detect/toolchain"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/disk/agentpkg"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/tools"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/vm/boot"
)

const uvMount = "/opt/bromure/uv"

func mountedAt(path, disk string) boot.Layer {
	return boot.Layer{Disk: disk, Mount: wire.Layer{FS: erofs.FS, Path: path}}
}

// agentLayers are the agent's program, its runtimes and its user's folders, less what the sandbox has.
func (in Input) agentLayers(ctx context.Context, provided provision.Result, earlier []boot.Layer) (layers []boot.Layer, err error) {
	fetch := agentpkg.Options{
		Arch: cmp.Or(in.Machine.Arch, runtime.GOARCH), CacheDir: in.Dirs.Cache, PathList: in.Getenv("PATH"), Project: in.Project.Root,
		Network: provided.Egress.Network, Progress: in.Progress,
	}
	if !slices.ContainsFunc(earlier, isAgent) {
		if layers, err = in.program(ctx, fetch); err != nil {
			return nil, err
		}
	}
	own := provided.Personal
	if own == nil {
		return layers, nil
	}
	for _, needed := range slices.Compact(slices.Sorted(slices.Values(own.Runtimes))) {
		added, err := in.runtime(ctx, needed, fetch, earlier)
		if err := in.judgeRuntime(ctx, needed, err); err != nil {
			return nil, err
		}
		layers = append(layers, added...)
	}
	if own.Disk.Empty() {
		return layers, nil
	}
	disk, err := own.Disk.Ensure(ctx, in.Dirs.Cache, in.user())
	folders := mountedAt(personal.Mount, disk)
	folders.Mount.Grafts = own.Disk.Grafts()
	return append(layers, folders), err
}

// program is the command's own agent, or a service's tool, or nothing.
func (in Input) program(ctx context.Context, fetch agentpkg.Options) ([]boot.Layer, error) {
	profile := in.Profile()
	if tool := in.Service.Tool; tool != "" {
		builtIn, found := agent.Find(agent.Profiles(), tool)
		if !found {
			return nil, fmt.Errorf("%s is not an agent that bromure can fetch", tool)
		}
		profile, fetch.Program = &builtIn, in.Service.HostTool
	}
	if profile == nil || profile.Package.Name == "" {
		return nil, nil
	}
	fetch.Profile, fetch.Version = *profile, in.Config.Agents[profile.Name].Version
	program, err := agentpkg.Ensure(ctx, fetch)
	if err != nil {
		return nil, err
	}
	in.Notice(program.Notices...)
	return []boot.Layer{mountedAt(provision.AgentMount, program.Image)}, nil
}

// runtime is an interpreter that the agent, its MCP servers or its hooks need.
func (in Input) runtime(ctx context.Context, needed agent.Runtime, fetch agentpkg.Options, earlier []boot.Layer) ([]boot.Layer, error) {
	switch {
	case needed == agent.UV:
		disk, err := agentpkg.EnsureUV(ctx, fetch, in.Sources.Pip)
		if err != nil {
			return nil, err
		}
		return []boot.Layer{mountedAt(uvMount, disk)}, nil
	case needed == agent.Node && in.takesDebianNode(earlier):
		disk, err := tools.Ensure(ctx, tools.Options{
			CacheDir: fetch.CacheDir, Arch: fetch.Arch, Progress: fetch.Progress,
			Tools: map[toolchain.Tool][]toolchain.Ask{toolchain.Node: nil}, NoCompiler: true,
		})
		if err != nil {
			return nil, err
		}
		// It lies under all else in the root, so that a project's own Node wins.
		return []boot.Layer{{Disk: disk.Path, Mount: wire.Layer{FS: erofs.FS, Stack: &wire.Stack{Lowest: true}}}}, nil
	}
	return nil, nil
}

// takesDebianNode is false if the root is an image, which could not run it, or has it already.
func (in Input) takesDebianNode(earlier []boot.Layer) bool {
	if !in.resumed() {
		return in.Config.Tools.Image == ""
	}
	return !slices.ContainsFunc(earlier, func(l boot.Layer) bool {
		return l.Mount.Stack != nil && (l.Mount.Stack.Base || l.Mount.Stack.Lowest)
	})
}

// judgeRuntime stops the run only for want of the agent's own runtime.
func (in Input) judgeRuntime(ctx context.Context, needed agent.Runtime, failure error) error {
	switch profile := in.Profile(); {
	case failure == nil || ctx.Err() != nil:
		return context.Cause(ctx)
	case profile != nil && needed == profile.Package.Runtime:
		return fmt.Errorf("%s needs %s, which could not be fetched: %w", profile.Name, needed, failure)
	}
	in.Notice(fmt.Sprintf("the MCP servers and hooks that need %s will fail, since it could not be fetched: %v", needed, failure))
	return nil
}
