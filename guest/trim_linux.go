package guest

import (
	"os"
	"strconv"
	"strings"
	"time"

	"bromure/guest/wire"
)

// trimInterval is short because a search meets thousands of files in that time.
const trimInterval = 100 * time.Millisecond

// heldLooks is for how many intervals files are believed to be in use.
const heldLooks = 100

// trimCaches keeps the kernel from remembering more of the share's files than
// its server can afford. It drops names alone; other files' content stays cached.
// A trim that fails is tried again when the count has grown.
func trimCaches(share wire.Share) {
	if share.MostCached == 0 {
		return
	}
	const control, names, quietly = "/proc/sys/vm/drop_caches", "2", "4"
	_ = os.WriteFile(control, []byte(quietly), 0)
	policy := trimPolicy{most: share.MostCached}
	for range time.Tick(trimInterval) {
		if policy.due(cachedSharedFiles()) {
			_ = os.WriteFile(control, []byte(names), 0)
		}
	}
}

// A trimPolicy allows for files that are open or watched, which no trim frees:
// trimming again and again for them would only slow everything down.
type trimPolicy struct {
	most int
	// held is the lowest count in the looks since the last trim.
	held, looks int
}

func (p *trimPolicy) due(cached int) bool {
	if p.looks++; p.looks > heldLooks {
		p.held = 0
	}
	if p.held = min(p.held, cached); cached <= max(p.most, p.held+p.most/4) {
		return false
	}
	p.held, p.looks = cached, 0
	return true
}

func cachedSharedFiles() int {
	// The count comes first, and then its share on each memory node. Unreadable, it is zero.
	text, _ := os.ReadFile("/sys/kernel/slab/fuse_inode/objects")
	first, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	count, _ := strconv.Atoi(first)
	return count
}
