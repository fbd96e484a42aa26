package launcher

import (
	"context"
	"fmt"
	"slices"

	"bromure/detect/agent"
	"bromure/detect/host"
	"bromure/detect/toolchain"
	"bromure/guest/wire"
	"bromure/launcher/internal/disk/agentpkg"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/tools"
)

const uvMount = "/opt/bromure/uv"

// addRuntimes adds the interpreters that the agent, its MCP servers and its hooks need.
// Only the agent's own is a reason not to run.
func (l *Launcher) addRuntimes(ctx context.Context, run Run, kit *kit, options agentpkg.Options) error {
	for _, runtime := range slices.Compact(slices.Sorted(slices.Values(kit.personal.Runtimes))) {
		var err error
		switch runtime {
		case agent.Node:
			err = addNode(ctx, run, kit, options)
		case agent.UV:
			var image string
			if image, err = agentpkg.EnsureUV(ctx, options, host.PackageSources().Pip); err == nil {
				kit.addLayer(image, wire.Layer{FS: erofs.FS, Path: uvMount})
			}
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && kit.profile != nil && runtime == kit.profile.Package.Runtime:
			return fmt.Errorf("%s needs %s, which could not be fetched: %w", kit.profile.Name, runtime, err)
		case err != nil:
			l.notice(fmt.Sprintf("the MCP servers and hooks that need %s will fail, since it could not be fetched: %v", runtime, err))
		}
	}
	return nil
}

// addNode puts Debian's Node under all else in the root, so that a project's own wins.
// Another root could not run it, and a resumed sandbox may have it already.
func addNode(ctx context.Context, run Run, kit *kit, options agentpkg.Options) error {
	settled := func(layer wire.Layer) bool { return layer.Stack != nil && (layer.Stack.Base || layer.Stack.Lowest) }
	if run.Config.Tools.Image != "" && !run.resumed || slices.ContainsFunc(kit.begin.Layers, settled) {
		return nil
	}
	disk, err := tools.Ensure(ctx, tools.Options{
		CacheDir: options.CacheDir, Arch: options.Arch, Progress: options.Progress,
		Tools: map[toolchain.Tool][]toolchain.Ask{toolchain.Node: nil}, NoCompiler: true,
	})
	if err == nil {
		kit.addLayer(disk.Disk, wire.Layer{FS: erofs.FS, Stack: &wire.Stack{Lowest: true}})
	}
	return err
}
