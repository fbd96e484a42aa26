package plan

import (
	"cmp"
	"os"

	"github.com/creack/pty"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/vm/boot"
)

// A Request is what a user or a program asks to run.
type Request struct {
	Project project.Project
	Config  config.Config
	// Flags are the typed settings that Config includes, kept for a resume.
	Flags []state.Flag
	Args  []string
	Name  string
	// Terminal gives the command a PTY instead of pipes.
	Terminal *Terminal
	Service  Service

	// CanAsk is set if there is a user to ask about private package sources.
	CanAsk bool
	// Detach starts the command with nobody attached, and so with no input.
	Detach bool
	// Keep keeps the sandbox's disk even if the project is unchanged.
	Keep bool
	// Discard says that the caller will discard the sandbox, which is then not
	// exported if the caller is still attached when the command ends.
	Discard bool
}

// Profile is that of the command, or nil if it is no agent.
func (r Request) Profile() *agent.Profile {
	if len(r.Args) == 0 {
		return nil
	}
	if profile, isAgent := agent.Find(agent.Configured(r.Config), r.Args[0]); isAgent {
		return &profile
	}
	return nil
}

// A Terminal describes the user's terminal to the guest.
type Terminal struct {
	// Device is asked for its size again just before the command starts.
	Device *os.File
	Size   wire.Size
	Env    []string
	Files  []wire.File
}

// SizeNow returns nil if there is no terminal, or it has no size.
func (t *Terminal) SizeNow() *wire.Size {
	if t == nil {
		return nil
	}
	size, err := pty.GetsizeFull(t.Device)
	if err != nil || size.Rows == 0 || size.Cols == 0 {
		return nil
	}
	return &wire.Size{Rows: size.Rows, Columns: size.Cols, Width: size.X, Height: size.Y}
}

// A Service is what a remote client needs, when it does the work and the sandbox
// has no command of its own. Nothing in it can widen the policy.
type Service struct {
	// Workspaces are more places at which the project appears.
	Workspaces []string
	// Capabilities show folders of the Config's, named by their paths on the
	// host, at more places.
	Capabilities []wire.Bind
	// Env is added to the variables of every command.
	Env []string
	// Narrowed refuses every host that Only does not cover.
	Narrowed bool
	Only     []config.Rule
	// Tool names an agent whose program is wanted, without its credentials or its hosts.
	Tool string
	// HostTool is the host's copy that it must work with, and so whose version it has.
	HostTool string
}

// Approvals are what the user has agreed to, of all that a request would use.
type Approvals struct {
	// Sources are the private package sources whose credentials are lent.
	Sources []string
	// Redirects are the digests of the providers that the project's files may choose.
	Redirects []string
	// Files are the project's own skills, hooks and MCP config, and Folders the capability folders.
	Files, Folders []*capability.Snapshot
}

// Input is all that a plan is made from.
type Input struct {
	Request
	provision.Host
	Approved Approvals
	// Sandbox is locked by the caller. A new one has no mirror yet.
	Sandbox state.Sandbox
	Machine boot.Options

	Notice   func(lines ...string)
	Progress func(step string, done, total int64)
}

func (in Input) resumed() bool { return !in.Sandbox.LogOnly() }

// user is the host's, unless that is root, which agents refuse to run as.
func (in Input) user() wire.User {
	switch {
	case in.resumed():
		return in.Sandbox.User()
	case os.Getuid() == 0:
		return wire.User{UID: 1000, GID: 1000, Home: in.Project.Home}
	}
	return wire.User{UID: uint32(os.Getuid()), GID: uint32(cmp.Or(os.Getgid(), 1000)), Home: in.Project.Home}
}
