//go:build long

package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestHungGuestIsStoppedAndItsWorkRecovered(t *testing.T) {
	breakGuest(t, `sudo sh -ec 'cd /sys/fs/cgroup; mkdir frozen; echo 1 > frozen/cgroup.procs; echo 1 > frozen/cgroup.freeze'`, "the guest did not answer")
}

func TestWalkingAHugeProjectKeepsHostDescriptorsBounded(t *testing.T) {
	const folders, filesEach, mostDescriptors = 500, 300, 200
	w := newWorld(t)
	w.Patience = firstRunPatience
	for folder := range folders {
		must(t, os.Mkdir(w.Path(fmt.Sprint(folder)), 0o755))
		for file := range filesEach {
			must(t, os.WriteFile(w.Path(fmt.Sprint(folder, "/", file)), []byte("x"), 0o644))
		}
	}
	run := w.Start(guestArgs(`echo ready; find . -type f -size 1c | wc -l; cat */1? | wc -c`)...)
	run.Await("ready")
	most := 0
	for ; !run.Ended(); time.Sleep(100 * time.Millisecond) {
		open := 0
		for _, p := range w.Processes() {
			descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID))
			open += len(descriptors)
		}
		most = max(most, open)
	}
	run.Wait().OK().Prints(fmt.Sprintf("ready\n%d\n%d\n", folders*filesEach, folders*10))
	if most == 0 || most > mostDescriptors {
		t.Errorf("the sandbox's processes held %d descriptors at once", most)
	}
	w.WantChanges(map[string]string{})
}
