package state

import (
	"slices"
	"time"

	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/sync/statefile"
)

// recordFormat's version is that of the folder around the record too.
var recordFormat = statefile.Format{Version: 2, Encoding: statefile.SizedCBOR, SealedFrom: 2}

// A Record is what is known about a sandbox. It holds no secret, and no variable of the host's.
type Record struct {
	statefile.Header
	ID      string
	Name    string
	Project project.Project
	// Command is as the user typed it, and Agent names its profile, if it has one.
	Command []string
	Agent   string
	// Aside is set if the latest run is of something other than Command, such as a shell.
	Aside   bool
	Created time.Time
	// Flags are the settings that were typed, which hold again on a resume.
	Flags []Flag
	// Hide is the patterns, typed or configured, that its copy of the project was made with.
	Hide []string
	// Parent is the id of the sandbox that this one was forked from.
	Parent string

	// Mirror is the mirror's folder, relative to the state folder. It is empty
	// once the sandbox has been reduced to its log.
	Mirror  string
	Machine Machine
	Layers  []Layer

	// Ended is zero while the command runs, and after a crash.
	Ended time.Time
	// Ran is the time that its commands have run in all. It is nil while one runs,
	// and for good once a crash has cut one short.
	Ran *time.Duration
	// Status is the command's exit status, if it was seen.
	Status *int
	// StoppedBy is "stop", "pause", "timeout" or "idle" if the command did not end by itself.
	StoppedBy string
	// Exported is set once all that the disk holds is stored on the host.
	Exported bool
	// Problem says why a run or its export failed, and ProblemKind names the kind of that error.
	Problem, ProblemKind string
}

// Reopen makes it the record of a new run, with more flags.
func (r *Record) Reopen(flags []Flag) {
	earlier := slices.DeleteFunc(slices.Clone(r.Flags), func(f Flag) bool { return slices.Contains(flags, f) })
	r.Flags = append(earlier, flags...)
	r.Ended, r.Ran, r.Status = time.Time{}, nil, nil
	r.StoppedBy, r.Exported = "", false
	r.Problem, r.ProblemKind = "", ""
}

// User is who its commands run as.
func (r *Record) User() wire.User {
	return wire.User{UID: r.Machine.UID, GID: r.Machine.GID, Home: r.Project.Home}
}

// StoppedIdle is the StoppedBy of a sandbox that passed its idle limit.
const StoppedIdle = "idle"

// A Flag is one setting from a command line, named without its dashes.
type Flag struct{ Name, Value string }

// Machine is what it takes to start the sandbox's VM again.
type Machine struct {
	Arch, ImageID string
	CPUs          int
	Memory, Disk  int64
	Emulated      bool
	UID, GID      uint32
}

// Save stores the record. The caller must hold the sandbox's lock.
func (s *Sandbox) Save() error {
	s.fromSpare = false
	return recordFormat.Write(s.path(recordFile), &s.Record)
}
