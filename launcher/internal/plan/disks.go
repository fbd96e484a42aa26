package plan

import (
	"context"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/disk/layer"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/boot"
)

// disks are what a VM starts from.
type disks struct {
	template boot.Template
	layers   []boot.Layer
	// lasting are those of the layers that the sandbox keeps for life.
	lasting []state.Layer
}

func (in Input) disks(ctx context.Context, provided provision.Result, survey <-chan layer.Survey) (d disks, err error) {
	d.lasting, d.layers = in.earlierLayers()
	var programs []boot.Layer
	fetching, fetchCtx := errgroup.WithContext(ctx)
	fetching.Go(func() (err error) {
		programs, err = in.agentLayers(fetchCtx, provided, d.layers)
		return err
	})
	fetching.Go(func() (err error) {
		d.template, err = boot.Prepare(fetchCtx, in.Machine)
		return err
	})
	if err := fetching.Wait(); err != nil {
		return disks{}, err
	}
	var toolchain []boot.Layer
	if !in.resumed() {
		if why := d.template.WhyEmulated; why != "" {
			in.Notice("running under emulation, which is slower: " + why)
		}
		if toolchain, err = in.toolchainLayers(ctx, provided, d.template, <-survey); err != nil {
			return disks{}, err
		}
	}
	for _, added := range slices.Concat(programs, toolchain) {
		d.layers = append(d.layers, added)
		if !lasts(added) {
			continue
		}
		link, err := state.LinkLayer(in.Dirs.State, added.Disk)
		if err != nil {
			return disks{}, download.Explain(err, in.Dirs.State)
		}
		d.lasting = append(d.lasting, state.Layer{Link: link, Mount: state.MountOf(added.Mount)})
	}
	return d, nil
}

// lasts is true of the root's layers, and of the agent's program, since only that
// version is sure to read its conversation. The rest are made afresh for each run.
func lasts(l boot.Layer) bool { return l.Mount.Stack != nil || isAgent(l) }

func isAgent(l boot.Layer) bool { return l.Mount.Path == provision.AgentMount }

// earlierLayers are those that a resumed sandbox had. Its agent's disk stays out
// if another program is to take its place, or if it has been lost.
func (in Input) earlierLayers() (stored []state.Layer, layers []boot.Layer) {
	replaced := in.changesAgent() || in.Service.Tool != ""
	for _, earlier := range in.Sandbox.Layers {
		l := boot.Layer{Disk: state.LayerDisk(in.Dirs.State, earlier.Link), Mount: earlier.Mount.Wire()}
		if _, lost := os.Stat(l.Disk); isAgent(l) && (replaced || lost != nil) {
			continue
		}
		stored = append(stored, earlier)
		layers = append(layers, l)
	}
	return stored, layers
}
