package e2e

import (
	"fmt"
	"testing"
)

// garbageOn writes noise to a lane, through a copy of the descriptor that PID 1 holds.
func garbageOn(lane string) string {
	return fmt.Sprintf(`sudo bash -ec '
		port=$(basename $(dirname $(grep -lx %s /sys/class/virtio-ports/*/name)))
		fd=$(basename $(find /proc/1/fd -lname /dev/$port))
		perl -e "open my \$lane, q(>&=), syscall(438, syscall(434, 1, 0), $fd, 0) or die; syswrite \$lane, qq(\\xff\\e[2J) x 999"
	'`, lane)
}

func TestBrokenGuestIsStoppedAndItsWorkRecovered(t *testing.T) {
	for name, test := range map[string]struct{ script, reason string }{
		"powers off":             {`echo o | sudo tee /proc/sysrq-trigger >/dev/null`, "the VM shut down"},
		"panics":                 {`echo c | sudo tee /proc/sysrq-trigger >/dev/null`, "Kernel panic"},
		"garbage on the control": {garbageOn("bromure.control"), "the guest broke the protocol"},
		"garbage on the bulk":    {garbageOn("bromure.bulk"), "the guest broke the protocol"},
	} {
		t.Run(name, func(t *testing.T) { breakGuest(t, test.script, test.reason) })
	}
}

func breakGuest(t *testing.T, script, reason string) {
	w := newWorld(t)
	w.Commit("Start")
	// Recovery must find the commit without the git on the guest's disk.
	w.Guest(`echo work > work.txt; git add .; git commit -qm Work; sudo ln -sf /dev/null /usr/bin/git; sync; `+script+`; sleep 9999`).Refuses(125, reason, "bromure review")
	w.Settle()
	if got := w.Sandboxes()[0]; got.State != "interrupted" {
		t.Errorf("the sandbox is listed as %+v", got)
	}
	w.WantAbsent("work.txt")
	w.Bromure("apply").OK().Says("1 commit")
	w.WantFile("work.txt", "work\n")
}
