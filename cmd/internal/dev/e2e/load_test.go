//go:build long

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"bromure/cmd/internal/dev/mockmodel"
	"bromure/launcher/netlog"
)

func TestGuestHoldsFiveHundredConnectionsAtOnce(t *testing.T) {
	w, all := newWorld(t), newGate(t)
	tunnelled, read := httptest.NewServer(all), httptest.NewServer(all)
	defer tunnelled.Close()
	defer read.Close()
	defer all.Open()
	// Plain HTTP, since an emulated curl takes minutes over this many TLS handshakes.
	run := w.Start(guestArgs(`for host in `+hostPort(tunnelled)+` `+hostPort(read)+`; do
			curl -sS --parallel --parallel-immediate --parallel-max 250 "http://$host/[1-250]" >~/reply-$host &
		done; wait; cat ~/reply-*`, "--allow", hostPort(tunnelled), "--allow-read", hostPort(read))...)

	defer func() { t.Logf("%d requests were open together", all.Holds()) }()
	w.Eventually("500 requests to be open together", func() bool {
		return all.Holds() >= 500 || run.Ended() || strings.Contains(run.stderr.String(), "curl:")
	})
	all.Open()
	run.Finish().OK().Prints(strings.Repeat("released\n", 500))
	for _, verdict := range []netlog.Verdict{netlog.Allowed, netlog.ReadOnly} {
		if logged := wantHost(t, w.Log(), "host.bromure.internal", verdict); logged.Count != 250 {
			t.Errorf("250 connections are logged as %+v", logged)
		}
	}
}

func TestGuestDownloadsAGigabyteInConstantMemory(t *testing.T) {
	const size, mostGrowth = 1 << 30, 32 << 20
	w := newWorld(t)
	w.Internet(mockmodel.Options{}).Sites.HandleFunc("/{size}", func(w http.ResponseWriter, r *http.Request) {
		left, _ := strconv.Atoi(r.PathValue("size"))
		for block := bytes.Repeat([]byte("0123456789abcdef"), 4096); left > 0; left -= len(block) {
			_, _ = w.Write(block[:min(left, len(block))])
		}
	})
	// Plain HTTP is read by the host all the same, and spares an emulated guest the decrypting.
	guest := w.GuestShell("--allow-read", "big.example.com")
	guest.Run(t, "true").OK()
	processes := w.Processes()
	vm := slices.IndexFunc(processes, func(p process) bool { return strings.Contains(p.Args[0], "qemu-system") })
	if vm < 0 {
		t.Skip("only Linux shows a process's peak memory")
	}
	// This forgets the peak of starting the VM, which would hide a smaller one.
	w.Write(fmt.Sprintf("/proc/%d/clear_refs", processes[vm].Parent), "5")
	download := func(size int) (supervisor, guestInit int) {
		guest.Run(t, fmt.Sprintf(`curl -sS -o /dev/null -w '%%{size_download}' http://big.example.com/%d`, size)).OK().Prints(strconv.Itoa(size))
		return peakMemory(t, procFile(processes[vm].Parent, "status")), peakMemory(t, guest.Run(t, `cat /proc/1/status`).OK().Stdout)
	}
	supervisorBefore, initBefore := download(1 << 20)
	supervisorAfter, initAfter := download(size)
	t.Logf("peak memory: supervisor %d, then %d; guest's init %d, then %d", supervisorBefore, supervisorAfter, initBefore, initAfter)
	if supervisorAfter-supervisorBefore > mostGrowth || initAfter-initBefore > mostGrowth {
		t.Error("memory grew with the download")
	}
	guest.Finish().OK()
	if logged := wantHost(t, w.Log(), "big.example.com", netlog.ReadOnly); logged.Received < size {
		t.Errorf("the download is logged as %+v", logged)
	}
}

// peakMemory reads the bytes from the text of /proc/PID/status.
func peakMemory(t *testing.T, status string) int {
	t.Helper()
	found := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(status)
	if found == nil {
		t.Fatalf("no peak in %q", status)
	}
	kilobytes, err := strconv.Atoi(found[1])
	must(t, err)
	return kilobytes << 10
}
