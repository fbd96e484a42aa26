package boot

import (
	"cmp"
	"fmt"

	"bromure/detect/config"
	"bromure/detect/host"
)

const (
	mostDefaultCPUs = 8
	mostCPUs        = 128
	defaultMemory   = int64(4 * config.GiB)
	leastMemory     = int64(256 * config.MiB)
	defaultDisk     = int64(32 * config.GiB)
	leastDisk       = int64(64 * config.MiB)
	mostDisk        = int64(4 * config.TiB)
)

// settleSizes fills in the defaults and checks the rest.
func (p *preparer) settleSizes() error {
	cpus, memory := host.Resources()
	const step = int64(256 * config.MiB)
	p.CPUs = cmp.Or(p.CPUs, min(cpus, mostDefaultCPUs))
	p.Memory = cmp.Or(p.Memory, max(min(defaultMemory, memory/2/step*step), leastMemory)) >> 21 << 21
	p.Disk = cmp.Or(p.Disk, defaultDisk) >> 20 << 20
	switch {
	case p.CPUs < 1 || p.CPUs > mostCPUs:
		return fmt.Errorf("a VM takes from 1 to %d CPUs; change --cpus", mostCPUs)
	case p.Memory < leastMemory:
		return fmt.Errorf("a VM needs at least %s of memory; raise --memory", config.Size(leastMemory))
	case p.Memory > max(memory, leastMemory):
		return fmt.Errorf("this machine has only %s of memory; lower --memory", config.Size(memory>>20<<20))
	case p.Disk < leastDisk || p.Disk > mostDisk:
		return fmt.Errorf("a sandbox's disk takes from %s to %s; change --disk", config.Size(leastDisk), config.Size(mostDisk))
	}
	return nil
}
