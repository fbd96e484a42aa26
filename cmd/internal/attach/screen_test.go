package attach

import (
	"io"
	"testing"
)

func TestOnlyTheUsersOwnKeyLetsAGuestSuspendTheJob(t *testing.T) {
	for keys, want := range map[string]bool{
		"a\x1a": true, "\x1b[122;5u": true, "\x1b[27;5;122~": true,
		"z": false, "\x1b[122;5R": false, "\x1b[122u": false, "\x1b[200~\x1a\x1b[201~": false,
	} {
		relay := &screenRelay{Relay: Relay{Keys: io.Discard}}
		_, _ = relay.Write([]byte(keys))
		if first, second := relay.suspensionAsked(), relay.suspensionAsked(); first != want || second {
			t.Errorf("after %q a suspension is allowed: %t, and again: %t", keys, first, second)
		}
	}
}
