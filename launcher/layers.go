package launcher

import (
	"context"
	"os"
	"slices"

	"bromure/guest/wire"
	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/provision"
	"bromure/launcher/internal/state"
)

// addLayer attaches a disk, and returns its mount with the disk's position.
func (kit *kit) addLayer(disk string, mount wire.Layer) wire.Layer {
	mount.Disk = wire.FirstLayerDisk + len(kit.layerDisks)
	kit.begin.Layers, kit.layerDisks = append(kit.begin.Layers, mount), append(kit.layerDisks, disk)
	return mount
}

func (kit *kit) has(mountPoint string) bool {
	return slices.ContainsFunc(kit.begin.Layers, func(layer wire.Layer) bool { return layer.Path == mountPoint })
}

// mountPinned gives a resumed sandbox the disks that it had. Its agent's disk
// stays out if another agent is to run, or if it has been lost.
func (l *Launcher) mountPinned(kit *kit, stored *state.Sandbox, sameAgent bool) {
	pinned := stored.Layers
	stored.Layers = nil
	for _, layer := range pinned {
		disk := state.LayerDisk(l.dirs.State, layer.Pin)
		if _, err := os.Stat(disk); layer.Mount.Path == provision.AgentMount && (err != nil || !sameAgent) {
			continue
		}
		layer.Mount = kit.addLayer(disk, layer.Mount)
		stored.Layers = append(stored.Layers, layer)
	}
}

// fetchAndPinAgent keeps the agent's program with the sandbox, since only that
// version is sure to read its conversation.
func (l *Launcher) fetchAndPinAgent(ctx context.Context, run Run, kit *kit, stored *state.Sandbox, arch string) error {
	if err := l.fetchAgent(ctx, run, kit, arch); err != nil {
		return err
	}
	return l.pinLayers(kit, stored)
}

// pinLayers records the agent's disk and the root's layers as the sandbox's for life.
func (l *Launcher) pinLayers(kit *kit, stored *state.Sandbox) error {
	for i, layer := range kit.begin.Layers {
		pinned := slices.ContainsFunc(stored.Layers, func(old state.Layer) bool { return old.Mount.Disk == layer.Disk })
		if pinned || layer.Path != provision.AgentMount && layer.Stack == nil {
			continue
		}
		pin, err := state.PinLayer(l.dirs.State, kit.layerDisks[i])
		if err != nil {
			return download.Explain(err, l.dirs.State)
		}
		stored.Layers = append(stored.Layers, state.Layer{Pin: pin, Mount: layer})
	}
	return nil
}
