package wire

// A Request opens a stream from the host. Exactly one field is set.
type Request struct {
	Setup  *Setup  `cbor:",omitempty"`
	Write  *Write  `cbor:",omitempty"`
	Read   *Read   `cbor:",omitempty"`
	Exec   *Exec   `cbor:",omitempty"`
	Signal *Signal `cbor:",omitempty"`
	Resize *Resize `cbor:",omitempty"`
	Clock  *Clock  `cbor:",omitempty"`
	Export *Export `cbor:",omitempty"`
	Sync   *Sync   `cbor:",omitempty"`
	Dial   *Dial   `cbor:",omitempty"`
	Update *Update `cbor:",omitempty"`
	Freeze *Freeze `cbor:",omitempty"`
	Listen *Listen `cbor:",omitempty"`
	Seal   *Seal   `cbor:",omitempty"`
}

// A Reply answers a Request.
type Reply struct {
	// Error is empty on success.
	Error string `cbor:",omitempty"`
	// Fault is FaultFull, or FaultMissing for an Exec's folder.
	Fault Fault `cbor:",omitempty"`
	// Status is 126 or 127 when an Exec's command cannot run.
	Status int `cbor:",omitempty"`
	// Content answers a Read, unless the file is Missing.
	Content []byte `cbor:",omitempty"`
	Missing bool   `cbor:",omitempty"`
	// PID answers an Exec.
	PID int `cbor:",omitempty"`
	// RefsTouched tells, for an Export, whether any git ref was written.
	RefsTouched bool `cbor:",omitempty"`
	// Worktrees, for an Export, are those that were made in the guest. Its list leaves their files out.
	Worktrees []Worktree `cbor:",omitempty"`
}

// MaxWorktrees keeps their list within one reply.
const MaxWorktrees = 64

// A Worktree is a linked work tree of git's.
type Worktree struct {
	GitDir, Path string
	// View is where a Pristine command finds its files, unless there is a Problem.
	View, Problem string
}

// Setup turns a VM that has just booted, or been restored, into one sandbox.
type Setup struct {
	Clock Clock
	// Seed is fresh randomness: restored VMs all begin with the same.
	Seed     []byte
	Hostname string
	User     User
	// Scratch keeps changes in memory and leaves the sandbox's disk unmounted.
	Scratch bool
	// Rescue mounts only what an export needs, and writes nothing.
	Rescue bool
	Share  Share
	Roots  []Root
	Layers []Layer
	// Binds are made last.
	Binds []Bind `cbor:",omitempty"`
	Files []File
	// Stores are the folders that a disk copied from a sealed one takes over from it.
	Stores []string `cbor:",omitempty"`
}

// User is who commands run as.
type User struct {
	UID, GID uint32
	Home     string
}

// A Root is a folder of the share that appears, writable, at Path. The first
// root is the project.
type Root struct {
	Name, Path string
}

// A Layer is a read-only disk that is mounted at Path.
type Layer struct {
	Disk     int
	FS, Path string
	// Grafts show parts of the layer in other places too.
	Grafts []Graft `cbor:",omitempty"`
	// Stack, if set, stands in for Path and Grafts.
	Stack *Stack `cbor:",omitempty"`
}

// Write puts files into a running guest.
type Write struct {
	Files []File
}

// Read asks for a regular file of at most Limit bytes.
type Read struct {
	Path  string
	Limit int64
}

// Exec starts a process. After the Reply, the stream carries its input as plain
// bytes one way and frames the other, ending with an exit frame.
type Exec struct {
	// ID is the host's name for the process in Signal and Resize.
	ID        uint32
	Args, Env []string
	Dir       string
	// Terminal gives the process a PTY instead of three pipes.
	Terminal *Size `cbor:",omitempty"`
	Root     bool
	// Pristine runs it on the base image and the project alone, out of reach
	// of whatever else was written to the sandbox's disk.
	Pristine bool
}

// Size is a terminal's size in cells and pixels.
type Size struct {
	Rows, Columns, Width, Height uint16
}

// Signal sends a signal, by its Linux number, to a process's group.
type Signal struct {
	ID     uint32
	Number int
}

// The Linux numbers of the signals that the host sends.
const (
	SignalHangUp    = 1
	SignalKill      = 9
	SignalPipe      = 13
	SignalTerminate = 15
	SignalContinue  = 18
)

// Resize changes the size of a process's terminal.
type Resize struct {
	ID   uint32
	Size Size
}

// Clock tells the guest the time. It is also the host's heartbeat.
type Clock struct {
	UnixNano int64
}

// Export asks for the project's changes, which follow the Reply in the format
// of package change.
type Export struct {
	// Final ends every process first.
	Final bool
}

// Sync flushes the sandbox's disk.
type Sync struct {
	// Trim also gives the disk's free space back to the host.
	Trim bool `cbor:",omitempty"`
}

// Dial connects the stream, after the Reply, to a port on the guest's loopback.
type Dial struct {
	Port uint16
}

// A Call opens a stream from the guest. Exactly one field is set, and there is
// no reply.
type Call struct {
	Connect *Connect `cbor:",omitempty"`
	Browse  *Browse  `cbor:",omitempty"`
}

// Connect makes the stream a TCP connection to a name or an address.
type Connect struct {
	Name string
	Port uint16
}

// Browse asks the host to open an address in the user's browser.
type Browse struct {
	URL string
}
