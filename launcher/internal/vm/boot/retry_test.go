package boot

import (
	"context"
	"io"
	"strings"
	"testing"

	"bromure/launcher/bounded"
	"bromure/launcher/internal/vm"
)

func TestOnlyABootThatPanicsIsTriedAgain(t *testing.T) {
	const crash = "[3.0] Oops: int3: 0000 [#1]\n[3.1] Kernel panic - not syncing: Fatal exception in interrupt\n[3.1] Kernel Offset: disabled\n"
	for name, c := range map[string]struct {
		console         string
		failures, boots int
		says            string
	}{
		"once":          {crash, 1, 2, ""},
		"in silence":    {"", 1, 2, ""},
		"every time":    {crash, 9, bootAttempts, "Fatal exception in interrupt, after [3.0] Oops: int3"},
		"another fault": {"bromure-guest: /dev/vda did not appear\n", 9, 1, "did not appear"},
	} {
		t.Run(name, func(t *testing.T) {
			var console bounded.Tail
			_, _ = io.WriteString(&console, c.console)
			boots := 0
			hypervisor := &pretendHypervisor{boot: func(context.Context) error {
				if boots++; boots <= c.failures {
					return vm.ShutDown(&console)
				}
				return nil
			}}
			_, err := startMachine(t.Context(), hypervisor, vm.Spec{}, "")
			if boots != c.boots || (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
				t.Errorf("%d boots ended in %v, want %d and %q", boots, err, c.boots, c.says)
			}
		})
	}
}
