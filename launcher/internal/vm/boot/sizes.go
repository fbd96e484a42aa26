package boot

import (
	"cmp"
	"fmt"

	"bromure/detect/config"
	"bromure/detect/host"
)

// settleSizes fills in the defaults, and fits them to the host. Package config has checked the rest.
func (p *preparer) settleSizes() error {
	const step, least = int64(256 * config.MiB), int64(config.LeastMemory)
	cpus, memory := host.Resources()
	half := max(memory/2/step*step, least)
	p.CPUs = cmp.Or(p.CPUs, min(cpus, config.DefaultCPUs))
	p.Memory = cmp.Or(p.Memory, min(int64(config.DefaultMemory), half)) >> 21 << 21
	p.Disk = cmp.Or(p.Disk, int64(config.DefaultDisk)) >> 20 << 20
	if p.Memory > max(memory, least) {
		return fmt.Errorf("this machine has only %s of memory; lower --memory", config.Size(memory>>20<<20))
	}
	return nil
}
