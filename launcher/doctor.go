package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/detect/project"
	"bromure/launcher/internal/vm/boot"
)

// A Health is the outcome of one check.
type Health string

// The outcomes. With a warning, bromure works, but less well than it could.
const (
	Healthy Health = "ok"
	Warning Health = "warning"
	Failing Health = "failed"
)

// A Finding is one check of the machine.
type Finding struct {
	Check  string `json:"check"`
	Health Health `json:"status"`
	// Detail says what was found and, where something is wrong, how to mend it.
	Detail string `json:"detail"`
}

// lowSpace is a little more than a first run takes.
const lowSpace = 2 * config.GiB

// Diagnose checks the machine afresh, as far as booting a VM, and reports each
// finding as it is made. p may be the zero Project.
func (l *Launcher) Diagnose(ctx context.Context, p project.Project, report func(Finding)) {
	check := func(name string, onError Health, detail string, err error) bool {
		if err != nil {
			report(Finding{name, onError, err.Error()})
		} else {
			report(Finding{name, Healthy, detail})
		}
		return err == nil
	}
	settings, err := l.Config(p)
	if !check("config", Failing, "no faults", err) {
		settings = config.Default()
	}
	git, err := exec.LookPath("git")
	if err != nil {
		err = errors.New("not installed, and a project that is a git repository needs it; install git")
	}
	check("git", Warning, git, err)
	_, err = host.ReadNetwork(os.Getenv)
	check("network", Failing, "the proxy and CA settings can be read", err)

	options := l.bootOptions(settings)
	options.ProbeAfresh = true
	hypervisor, err := boot.Describe(ctx, options.Arch)
	if !check("hypervisor", Failing, hypervisor, err) {
		return
	}
	template, err := boot.Prepare(ctx, options)
	if !check("image", Failing, template.ImageID, err) {
		return
	}
	switch {
	case template.WhyEmulated != "":
		report(Finding{"acceleration", Warning, "VMs are emulated, which is slower: " + template.WhyEmulated})
	case template.Shape.Emulated:
		report(Finding{"acceleration", Healthy, "emulation, as the config asks"})
	default:
		report(Finding{"acceleration", Healthy, "a guest boots with the processor's help"})
	}
	began := time.Now()
	err = boot.Try(ctx, options, template)
	check("vm", Failing, fmt.Sprintf("%d CPUs and %s ran a command in %s", template.Shape.CPUs, config.Size(template.Shape.Memory), time.Since(began).Round(10*time.Millisecond)), err)
	for _, dir := range [][2]string{{"cache", l.dirs.Cache}, {"state", l.dirs.State}} {
		detail, err := describeSpace(dir[1])
		check(dir[0], Warning, detail, err)
	}
	if _, unreadable := l.Sandboxes(); len(unreadable) > 0 {
		check("sandboxes", Warning, "", unreadable[0])
	}
}

func describeSpace(dir string) (string, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return "", fmt.Errorf("%s: %w", dir, err)
	}
	free := config.Size(disk.Bavail) * config.Size(disk.Bsize)
	if free < lowSpace {
		return "", fmt.Errorf("%s has only %d MiB free; free some space", dir, free/config.MiB)
	}
	return fmt.Sprintf("%s has %d GiB free", dir, free/config.GiB), nil
}

// PrepareHost does what a Mac needs before it starts a VM: it keeps bromure's
// folders out of Time Machine, and signs the program if that lacks the
// entitlement. Signing starts the program again, so call this first.
func (l *Launcher) PrepareHost() error { return boot.PrepareHost(l.dirs) }

// BuildImage makes the guest's image and all else that a first run would, and
// returns the image's id. With rebuild, it takes the archive's current packages.
func (l *Launcher) BuildImage(ctx context.Context, rebuild bool) (string, error) {
	settings, err := l.Config(project.Project{})
	if err != nil {
		return "", err
	}
	options := l.bootOptions(settings)
	options.RebuildImage = rebuild
	template, err := boot.Prepare(ctx, options)
	return template.ImageID, err
}
