package launcher

import (
	"fmt"
	"os"
	"path"

	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/launcher/internal/disk/agentpkg"
	"bromure/launcher/internal/egress/issuer"
	"bromure/launcher/internal/plan/provision"
	"bromure/launcher/internal/supervisor"
	"bromure/launcher/internal/vm/boot"
)

// A Program supplies the guest's PID 1.
type Program = boot.Program

// A Launcher works on the current user's sandboxes.
type Launcher struct {
	Program Program
	// Progress is told how slow work is going, and may be nil.
	Progress func(step string, done, total int64)
	// Notice is given lines for the user, and may be nil. They can hold guest text.
	Notice func(line string)

	dirs host.Dirs
}

// New returns a Launcher for the user's folders. It changes nothing.
func New(program Program) (*Launcher, error) {
	dirs, err := host.UserDirs()
	if err != nil {
		return nil, err
	}
	return &Launcher{Program: program, dirs: dirs}, nil
}

// Dirs returns the user's folders.
func (l *Launcher) Dirs() host.Dirs { return l.dirs }

func (l *Launcher) notice(lines ...string) {
	for _, line := range lines {
		if l.Notice != nil {
			l.Notice(line)
		}
	}
}

func (l *Launcher) progress(step string, done, total int64) {
	if l.Progress != nil {
		l.Progress(step, done, total)
	}
}

// step shows a step of unknown length until finish is called.
func (l *Launcher) step(name string) (finish func()) {
	l.progress(name, 0, 0)
	return func() { l.progress(name, 1, 1) }
}

// ToolPath is where a Service's Tool is in the guest.
func ToolPath(tool string) string { return path.Join(provision.AgentMount, "bin", tool) }

// Probing reports whether this process was started, through a wrapper that has
// an agent's name, only to learn that agent's version. It should then exit.
func Probing() bool { return agentpkg.Probing() }

func (l *Launcher) bootOptions(settings config.Config) boot.Options {
	return boot.Options{
		Dirs: l.dirs, Program: l.Program, Progress: l.Progress,
		CPUs: settings.CPUs, Memory: int64(settings.Memory), Disk: int64(settings.Disk), Accel: settings.Accel,
		Arch: os.Getenv("BROMURE_ARCH"),
		Cold: os.Getenv("BROMURE_COLD_BOOT") != "",
	}
}

// RunHelper exits when done if this process was started as one of a sandbox's
// helpers, and otherwise returns at once.
func RunHelper() {
	if len(os.Args) != 2 {
		return
	}
	known, err := boot.RunHelper(os.Args[1])
	switch os.Args[1] {
	case supervisor.Role:
		known, err = true, supervisor.Main(cleanAfterRun)
	case issuer.Role:
		known, err = true, issuer.Main()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bromure:", err)
		os.Exit(1)
	}
	if known {
		os.Exit(0)
	}
}

// A UsageError is a mistake in what was asked for.
type UsageError struct{ Reason string }

func (e *UsageError) Error() string { return e.Reason }
