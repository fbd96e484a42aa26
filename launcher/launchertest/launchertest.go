// Package launchertest lets the commands be tested without a VM.
package launchertest

import (
	"bromure/launcher/internal/vm/boot"
	"bromure/launcher/internal/vm/fake"
)

// UseFakeHypervisor makes this process run its sandboxes' commands on the host, with
// no isolation. Call it before launcher.RunHelper, so that supervisors have it too.
func UseFakeHypervisor() { boot.StandIn = fake.Hypervisor{} }
