// Package supervisor is the process that owns one sandbox's VM and its egress
// proxy, and the client that talks to it.
//
// The command that starts a sandbox holds a socket pair to its supervisor, over
// which the secrets travel; later commands connect to the socket in the
// sandbox's folder. Either holds a [wire.Session], and each stream opens with
// a request and its reply.
package supervisor

import (
	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/guest/wire"
	"bromure/launcher/internal/plan"
	"bromure/launcher/internal/state/checkpoint"
	"bromure/launcher/netlog"
)

// Role is the argument that makes bromure a supervisor.
const Role = "__supervise"

// The descriptors that a supervisor inherits.
const (
	parentFD = 3
	lockFD   = 4
	traceFD  = 5
)

// MainProcess is the id of the command that a sandbox was started for.
const MainProcess = 1

// launch is the first message from the starting command. The VM starts on it,
// while that command is still refreshing the mirror.
type launch struct {
	Dir    string
	Dirs   host.Dirs
	Plan   plan.Plan
	Traced bool
}

// Begin is the second message, sent once the sandbox's record names its mirror.
type Begin struct {
	// Intake is the folder of a newer mirror, whose changes are merged in first.
	Intake string
	// Size, unless nil, is the terminal's by now.
	Size *wire.Size
	// Capabilities are for the log.
	Capabilities []netlog.Capability
}

// A request opens every later stream. Exactly one field is set. A supervisor may
// outlive an upgrade, so the fields of requests and replies keep their names.
type request struct {
	// Attach connects the stream to a process, in the format of wire.Exec.
	Attach *processID `cbor:",omitempty"`
	// Detach lets a process outlive this client.
	Detach *processID `cbor:",omitempty"`
	// Exec starts a process, whose id is in the reply, and attaches to it.
	Exec *wire.Exec `cbor:",omitempty"`
	// Alive fails unless the process is still running.
	Alive  *processID   `cbor:",omitempty"`
	Write  *wire.Write  `cbor:",omitempty"`
	Signal *wire.Signal `cbor:",omitempty"`
	Resize *wire.Resize `cbor:",omitempty"`
	// TakeIn merges in the changes of the mirror in this folder.
	TakeIn     string            `cbor:",omitempty"`
	Checkpoint *checkpoint.Point `cbor:",omitempty"`
	// Watch turns the stream into one of events.
	Watch   *struct{}      `cbor:",omitempty"`
	Export  *exportRequest `cbor:",omitempty"`
	Allow   *config.Rule   `cbor:",omitempty"`
	Publish *Forward       `cbor:",omitempty"`
	Stop    *stopRequest   `cbor:",omitempty"`
}

type processID struct{ ID uint32 }

type stopRequest struct{ Keep, Discard, Pause bool }

type exportRequest struct{ Fetch []string }

// A Forward joins a port on the host's loopback to one on the guest's.
type Forward = config.Forward

type reply struct {
	Notice     string           `cbor:",omitempty"`
	Checkpoint checkpoint.Point `cbor:",omitzero"`
	// Error is empty on success, and Kind is a Failure's.
	Error, Kind string `cbor:",omitempty"`
	// Status is 126 or 127 when a command cannot run.
	Status   int    `cbor:",omitempty"`
	ID       uint32 `cbor:",omitempty"`
	Terminal bool   `cbor:",omitempty"`
	PID      int    `cbor:",omitempty"`
}

// An Event is news of a sandbox. Exactly one field is set.
type Event struct {
	// Notice is a line for the user.
	Notice string `cbor:",omitempty"`
	// Browse is a sign-in page, already checked, for the user's browser.
	Browse string `cbor:",omitempty"`
	// Ended is the last event. The sandbox's record says how it ended.
	Ended bool `cbor:",omitempty"`
}
