package state

import (
	"bytes"
	"fmt"
	"path/filepath"
	"time"

	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/sync/statefile"
)

// recordVersion is the format of the record and of the folder around it.
const recordVersion = 2

const maxRecord = 16 << 20

// A Record is what is known about a sandbox. It holds no secret, and no variable of the host's.
// It is stored as CBOR, since paths and arguments need not be UTF-8; the field
// names are part of the format.
type Record struct {
	Version int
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
	// Problem says why a run or its export failed.
	Problem string
}

// StoppedIdle is the StoppedBy of a sandbox that passed its idle limit.
const StoppedIdle = "idle"

// A Flag is one setting from a command line, named without its dashes.
type Flag struct{ Name, Value string }

// A Layer is a read-only disk that the sandbox keeps for life.
type Layer struct {
	// Pin names its folder among the state's layers.
	Pin   string
	Mount wire.Layer
}

// Machine is what it takes to start the sandbox's VM again.
type Machine struct {
	Arch, ImageID string
	CPUs          int
	Memory, Disk  int64
	Emulated      bool
	UID, GID      uint32
}

func readRecord(dir string) (_ Record, fromSpare bool, _ error) {
	path := filepath.Join(dir, recordFile)
	stored, err := statefile.Read(path)
	if err != nil {
		return Record{}, false, err
	}
	content := stored.Bytes
	header, err := wire.ReadMessage[struct{ Version int }](bytes.NewReader(content), maxRecord)
	if err == nil && header.Version > recordVersion {
		return Record{}, false, fmt.Errorf("sandbox %s was made by a newer bromure; upgrade to open it", filepath.Base(dir))
	}
	record, err := wire.ReadMessage[Record](bytes.NewReader(content), maxRecord)
	// Version 1 had no checksum.
	if err != nil || record.Version != 1 && !stored.Sealed {
		return Record{}, false, fmt.Errorf("%s is damaged; the folder around it is left as it is", path)
	}
	return record, stored.FromSpare, nil
}

// Save stores the record. The caller must hold the sandbox's lock.
func (s *Sandbox) Save() error {
	s.Version = recordVersion
	var content bytes.Buffer
	if err := wire.WriteMessage(&content, s.Record); err != nil {
		return err
	}
	s.fromSpare = false
	return statefile.Write(s.path(recordFile), content.Bytes())
}
