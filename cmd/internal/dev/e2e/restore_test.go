package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestRestoredVMsShareNothing(t *testing.T) {
	w := newWorld(t)
	if unusable, _ := filepath.Glob(sharedCache + "/bromure/saved/*/unusable"); len(unusable) > 0 {
		t.Fatalf("runs boot cold, for the reason in %s", unusable[0])
	}
	seen := map[string]bool{}
	for range 2 {
		// The clock may be set back by what a message takes, and is read in whole seconds.
		earliest := time.Now().Add(-time.Minute / 4).Unix()
		r := w.Guest(`
			printf '%(%s)T\n'
			od -An -N16 -tx8 /dev/urandom | tr -d ' '
			cat /etc/machine-id /proc/sys/kernel/random/{boot_id,uuid}
			for left in {/tmp,/var/tmp,/dev/shm,/run/lock,~,.}/left-behind; do test ! -e $left; echo > $left; done`).OK()
		values := strings.Fields(r.Stdout)
		if len(values) != 5 {
			t.Fatalf("want five values from %s", r)
		}
		if clock, _ := strconv.ParseInt(values[0], 10, 64); clock < earliest || clock > time.Now().Unix()+1 {
			t.Errorf("the guest's clock says %s", time.Unix(clock, 0))
		}
		for _, value := range values[1:] {
			if seen[value] {
				t.Errorf("two VMs both have %s", value)
			}
			seen[value] = true
		}
	}
}

func TestEditThatKeepsSizeAndTimeArrives(t *testing.T) {
	w := newWorld(t)
	old := time.Now().Add(-time.Hour)
	write := func(content string) {
		w.Write("file", content)
		must(t, os.Chtimes(w.Path("file"), old, old))
	}
	write("one\n")
	w.Commit("Start")
	w.Guest(`cat file`).OK().Prints("one\n")
	write("two\n")
	w.Guest(`cat file; git status --short; touch -r file /tmp/then; echo six > file; touch -r /tmp/then file`, "--apply").OK().Prints("two\n M file\n")
	w.WantFile("file", "six\n")
}

func TestEightSandboxesAtOnce(t *testing.T) {
	w := newWorld(t)
	w.Write("shared", "shared\n")
	var runs []*job
	for n := range 8 {
		runs = append(runs, w.Start(guestArgs(fmt.Sprintf(`cat shared; echo %d > own%[1]d; echo ready; read; echo own*`, n), "--apply")...))
	}
	for _, run := range runs {
		run.Await("ready")
	}
	for _, run := range runs {
		run.Send("\n")
	}
	for n, run := range runs {
		run.Finish().OK().Prints(fmt.Sprintf("shared\nready\nown%d\n", n))
		w.WantFile(fmt.Sprint("own", n), fmt.Sprintln(n))
	}
}

// Under emulation, a kernel that rewrites its code can panic if it has a second processor.
func TestUsingTheNetworkRewritesNoKernelCode(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("VMs boot cold here")
	}
	newWorld(t).Guest(`
		sudo mount -t tracefs -o uid=$UID tracefs /sys/kernel/tracing
		cd /sys/kernel/tracing
		echo 'p:rewrite jump_label_update' | sudo tee kprobe_events >/dev/null
		echo 1 | sudo tee events/kprobes/enable >/dev/null
		rewrites() { sleep 0.5; sudo grep -c rewrite: trace || true; sudo tee trace </dev/null; }
		rewrites >/dev/null
		for host in denied.example.com 127.0.0.1 ::1; do
			for protocol in tcp udp; do (echo >/dev/$protocol/$host/80) 2>/dev/null || true; done
		done
		rewrites
		echo 1 | sudo tee /proc/sys/kernel/sched_schedstats >/dev/null
		rewrites`, "--cpus", "1", "--net", "none").OK().Prints("0\n1\n")
}
