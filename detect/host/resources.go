package host

import (
	"math"
	"path"
	"runtime"
	"strconv"
	"strings"
)

// Resources returns the CPUs and the bytes of memory that this process may use,
// which in a container are fewer than the machine has.
func Resources() (cpus int, memory int64) {
	return thisMachine().withinCgroups(runtime.NumCPU(), physicalMemory())
}

// withinCgroups applies the limits of the process's cgroups and of their
// ancestors, in either version of the hierarchy.
func (m machine) withinCgroups(cpus int, memory int64) (int, int64) {
	for line := range strings.Lines(readText(m.system("/proc/self/cgroup"))) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 {
			continue
		}
		controllers := parts[1]
		if controllers != "" && controllers != "memory" && !strings.Contains(","+controllers+",", ",cpu,") {
			continue
		}
		for group := path.Join("/", parts[2]); ; group = path.Dir(group) {
			read := func(name string) string {
				return strings.TrimSpace(readText(m.system(path.Join("/sys/fs/cgroup", controllers, group, name))))
			}
			var quota, period, limit string
			if controllers == "" {
				quota, period, _ = strings.Cut(read("cpu.max"), " ")
				limit = read("memory.max")
			} else {
				quota, period, limit = read("cpu.cfs_quota_us"), read("cpu.cfs_period_us"), read("memory.limit_in_bytes")
			}
			if q, p := positive(quota), positive(period); q > 0 && p > 0 {
				cpus = min(cpus, int(math.Ceil(float64(q)/float64(p))))
			}
			if bytes := positive(limit); bytes > 0 {
				memory = min(memory, bytes)
			}
			if group == "/" {
				break
			}
		}
	}
	return cpus, memory
}

// positive is zero for "max", -1 and whatever else means no limit.
func positive(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // what is no number is zero
	return max(n, 0)
}
