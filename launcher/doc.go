// Package launcher starts sandboxes, and finds and opens them again.
//
// A sandbox is one run with its state on disk. While it runs, a supervisor
// process owns its VM. That process is this same program, so main must begin by
// calling [RunHelper].
//
// # The order of a start
//
// [Launcher.Start], [Sandbox.Resume] and [Sandbox.Fork] each check a [Request] and
// lock a sandbox's folder. From there, all take the path in start.go:
//
//  1. plan.Build decides all that the guest is given, and fetches what the cache lacks.
//  2. supervisor.Spawn hands the plan to a new process, which starts the VM.
//  3. Meanwhile the project is mirrored. A new sandbox exists from this moment.
//  4. The mirror's skills and hooks are checked against what the user approved.
//  5. The supervisor is told of the mirror. It sets the guest up and starts the command.
//
// When the command ends, the supervisor stores the guest's changes. [Sandbox.Work]
// then gives them to package land, which shows and applies them.
//
// The launcher never asks the user anything. A start that needs an answer fails, before
// it has made a sandbox, with [*CapabilityChanges] or [*UnaskedSources].
package launcher
