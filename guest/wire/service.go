package wire

import "time"

// HoldCommand is a command that PID 1 plays itself: it does nothing until it is
// signalled. It keeps a sandbox alive for a remote client, costs no process, and
// cannot be killed from inside. On a terminal it is a shell.
const HoldCommand = "bromure-hold"

// The guest program serves files when it is run as HelperPath with the one
// argument HelperRole. Its standard streams then carry a [Session], in which each
// stream opens with a [Job] and a [Result]. Being an ordinary process, it has
// exactly the view and the rights of the user that it runs as.
const (
	HelperPath = "/proc/self/exe"
	HelperRole = "bromure-files"
)

// A Bind shows the guest's folder From, with all that is mounted below it, at To too.
type Bind struct{ From, To string }

// An Op is a kind of Job.
type Op int

// The kinds of job.
const (
	// OpStat does not follow a final symlink, but tells where it leads.
	OpStat Op = iota + 1
	// OpList goes Depth levels down, and follows no symlink below Path.
	OpList
	// OpRead's Result is followed by frames of content, and then an exit frame.
	OpRead
	// OpWrite's Job is followed by the content. Missing folders are made.
	OpWrite
	OpMakeDir
	// OpMove renames Path as To, making missing folders.
	OpMove
	// OpRemove deletes Path with all below it, if it exists.
	OpRemove
	// OpWatch's Result is followed by a Change for each event.
	OpWatch
	// OpFreeze stops every other process, and OpThaw continues them.
	OpFreeze
	OpThaw
	// OpDial joins the stream, after the Result, to Port on the loopback.
	OpDial
	// OpMount shows the folder Path, read-only, at To. OpUnmount undoes that at Path.
	OpMount
	OpUnmount
	// OpMakeRunnable sets a file's executable bits.
	OpMakeRunnable
)

// A Job is one request to the helper.
type Job struct {
	Op    Op
	Path  string
	To    string `cbor:",omitempty"`
	Depth int    `cbor:",omitempty"`
	Port  uint16 `cbor:",omitempty"`
	// Recursive makes a watch cover the folders below Path.
	Recursive bool `cbor:",omitempty"`
}

// A Fault is the kind of a failure.
type Fault int

// The faults that clients tell apart.
const (
	FaultOther Fault = iota
	FaultMissing
	FaultExists
	FaultDenied
	// FaultInvalid is a folder where a file is needed, or the reverse.
	FaultInvalid
	FaultFull
)

// The bounds of a Result.
const (
	MaxResult  = 64 << 20
	MaxEntries = 100_000
)

// A Result answers a Job.
type Result struct {
	// Error is empty on success.
	Error   string  `cbor:",omitempty"`
	Fault   Fault   `cbor:",omitempty"`
	Entries []Entry `cbor:",omitempty"`
}

// An Entry describes one path.
type Entry struct {
	Path string
	// Mode is an fs.FileMode.
	Mode         uint32
	Size         int64
	Modified     time.Time
	Owner, Group string
	// Target is a symlink's, and ToFolder tells whether that is a folder.
	Target   string `cbor:",omitempty"`
	ToFolder bool   `cbor:",omitempty"`
}

// A ChangeKind is what happened to a watched path.
type ChangeKind int

// The kinds of change.
const (
	Created ChangeKind = iota + 1
	Written
	Removed
	Renamed
	ModeChanged
)

// A Change is one event of a watch. Name is relative to the watched folder.
type Change struct {
	Name string
	Kind ChangeKind
}
