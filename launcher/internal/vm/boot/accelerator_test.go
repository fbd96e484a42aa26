package boot

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/launcher/internal/vm"
)

// A pretendHypervisor stands for a machine on which acceleration does what the test needs.
type pretendHypervisor struct {
	fingerprint string
	access      error
	boot        func(context.Context) error
	boots       int
}

func (h *pretendHypervisor) Describe(context.Context) (string, error) { return "pretend", nil }
func (h *pretendHypervisor) Fingerprint() string                      { return h.fingerprint }
func (h *pretendHypervisor) CanAccelerate(string) error               { return h.access }

func (h *pretendHypervisor) Boot(ctx context.Context, spec vm.Spec) (vm.Machine, error) {
	h.boots++
	if spec.Emulated {
		return nil, errors.New("the probe did not ask for acceleration")
	}
	return pretendMachine{}, h.boot(ctx)
}

type pretendMachine struct{}

func (pretendMachine) Lanes() (control, bulk net.Conn) { return nil, nil }
func (pretendMachine) Done() <-chan struct{}           { return nil }
func (pretendMachine) Err() error                      { return nil }
func (pretendMachine) Close() error                    { return nil }

func bootWorks(context.Context) error     { return nil }
func bootHangs(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) }

func pretendPreparer(t *testing.T, hypervisor vm.Hypervisor) *preparer {
	usual := probeLimit
	probeLimit = 20 * time.Millisecond
	t.Cleanup(func() { probeLimit = usual })
	return &preparer{hypervisor: hypervisor, Options: Options{Dirs: host.Dirs{Cache: t.TempDir()}, Progress: func(string, int64, int64) {}}}
}

func wantVerdict(t *testing.T, p *preparer, reason string) {
	t.Helper()
	got, err := p.chooseAccelerator(t.Context(), vm.Shape{})
	if err != nil || got.Emulated != (reason != "") || !strings.Contains(got.Reason, reason) {
		t.Fatalf("got %+v and %v, want the reason %q", got, err, reason)
	}
}

func TestTheProbesVerdictIsRemembered(t *testing.T) {
	for reason, boot := range map[string]func(context.Context) error{
		"":              bootWorks,
		"hangs":         bootHangs,
		"failed to ini": func(context.Context) error { return errors.New("failed to initialize kvm") },
	} {
		hypervisor := &pretendHypervisor{boot: boot}
		p := pretendPreparer(t, hypervisor)
		wantVerdict(t, p, reason)
		wantVerdict(t, p, reason)
		if hypervisor.boots != 1 {
			t.Errorf("%q took %d boots", reason, hypervisor.boots)
		}
	}
}

func TestTheProbeRunsAgainWhenAskedOrWhenTheHostChanges(t *testing.T) {
	hypervisor := &pretendHypervisor{boot: bootHangs}
	p := pretendPreparer(t, hypervisor)
	wantVerdict(t, p, "hangs")
	hypervisor.boot, p.ProbeAfresh = bootWorks, true
	wantVerdict(t, p, "")
	hypervisor.boot, hypervisor.fingerprint, p.ProbeAfresh = bootHangs, "upgraded", false
	wantVerdict(t, p, "hangs")
}

func TestALackOfAccessIsNotRemembered(t *testing.T) {
	hypervisor := &pretendHypervisor{boot: bootWorks, access: errors.New("join the kvm group")}
	p := pretendPreparer(t, hypervisor)
	wantVerdict(t, p, "kvm group")
	hypervisor.access = nil
	wantVerdict(t, p, "")
}

func TestAnInterruptedProbeLeavesNoVerdict(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	hypervisor := &pretendHypervisor{boot: func(ctx context.Context) error { interrupt(); return bootHangs(ctx) }}
	p := pretendPreparer(t, hypervisor)
	if _, err := p.chooseAccelerator(ctx, vm.Shape{}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	hypervisor.boot = bootWorks
	wantVerdict(t, p, "")
}

func TestAskingForKVMNeverFallsBack(t *testing.T) {
	p := pretendPreparer(t, &pretendHypervisor{boot: bootHangs})
	p.Accel = config.AccelKVM
	if got, err := p.chooseAccelerator(t.Context(), vm.Shape{}); err == nil || !strings.Contains(err.Error(), "--accel auto") {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestAskingForEmulationProbesNothing(t *testing.T) {
	hypervisor := &pretendHypervisor{boot: bootWorks}
	p := pretendPreparer(t, hypervisor)
	p.Accel = config.AccelTCG
	if got, err := p.chooseAccelerator(t.Context(), vm.Shape{}); err != nil || *got != (verdict{Emulated: true}) || hypervisor.boots != 0 {
		t.Errorf("got %+v and %v after %d boots", got, err, hypervisor.boots)
	}
}
