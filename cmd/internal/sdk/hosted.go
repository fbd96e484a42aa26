// Package sdk runs sandboxes that a remote client drives. It is all that the
// API front ends know of the launcher.
package sdk

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher"
)

// A Source makes the sandboxes of one project.
type Source struct {
	Launcher *launcher.Launcher
	Project  project.Project
	// Flags are the user's, which override the config.
	Flags []launcher.Flag
	// Protocol is what "bromure ls" shows in place of a command.
	Protocol string
	// Lend and Approve are as in launcher.Run.
	Lend    func(sources []string) (bool, error)
	Approve func(launcher.CapabilityChanges) (bool, error)
	// Say is given lines for the user, and Ended each sandbox that has stopped.
	Say   func(format string, args ...any)
	Ended func(*launcher.Sandbox)
}

// A Spec is what a client asked for.
type Spec struct {
	Name string
	launcher.Service
	Deny []config.Rule
	// Pinned are more capability folders: the host's paths of folders in the project.
	Pinned []string
	// Spent is how much of the user's time limit its earlier VMs have used.
	Spent time.Duration
}

// Settings reads the config again, so that a long-lived server follows the user's edits.
func (s *Source) Settings() (config.Config, error) {
	settings, err := s.Launcher.Config(s.Project)
	for _, flag := range s.Flags {
		if err == nil {
			err = settings.Set(flag.Name, flag.Value)
		}
	}
	return settings, err
}

// CheckWorkspace tells whether the project can be shown at dir.
func (s *Source) CheckWorkspace(dir string) error {
	switch {
	case !path.IsAbs(dir) || path.Clean(dir) != dir:
		return fmt.Errorf("%q is not a plain absolute path", dir)
	case dir == s.Project.Root:
		return nil
	case Within(s.Project.Root, dir):
		return fmt.Errorf("%s lies inside the project", dir)
	}
	for _, needed := range []string{s.Project.Root, s.Project.CommonDir, s.Project.Home, "/opt/bromure", "/tmp", "/var/lib"} {
		if Within(dir, needed) {
			return fmt.Errorf("%s would hide %s", dir, needed)
		}
	}
	top, _, _ := strings.Cut(dir[1:], "/")
	if slices.Contains([]string{"bin", "sbin", "lib", "lib64", "etc", "proc", "sys", "dev", "run"}, top) || top == "usr" && !Within("/usr/src", dir) {
		return fmt.Errorf("%s belongs to the VM's system", dir)
	}
	return nil
}

// Within reports whether the clean path name is dir, or lies below it.
func Within(dir, name string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// ErrOutOfTime means that a sandbox has used up the user's time limit.
var ErrOutOfTime = errors.New("the time limit has passed")

func (s *Source) describe(spec Spec) (launcher.Run, error) {
	settings, err := s.Settings()
	if err == nil && settings.Timeout > 0 {
		if settings.Timeout -= spec.Spent; settings.Timeout <= 0 {
			err = ErrOutOfTime
		}
	}
	settings.Network.Deny = append(settings.Network.Deny, spec.Deny...)
	settings.Capabilities = append(settings.Capabilities, spec.Pinned...)
	return launcher.Run{
		Project: s.Project, Config: settings, Flags: s.Flags, Name: spec.Name, Lend: s.Lend, Approve: s.Approve,
		Args: []string{wire.HoldCommand, s.Protocol}, Service: &spec.Service,
	}, err
}

// Prepare starts one sandbox and discards it. That builds the image and the
// project's toolchain, which would outlast a client's patience, and shows a
// mistake in the settings at once. It is the last time that the user is asked anything.
func (s *Source) Prepare(ctx context.Context) error {
	box, err := s.Start(ctx, Spec{})
	if err != nil {
		return err
	}
	box.End()
	s.Approve, s.Lend = nil, nil
	return box.Discard(ctx)
}

// Start makes a new sandbox. It stops, and keeps its changes, if this process dies.
func (s *Source) Start(ctx context.Context, spec Spec) (*Box, error) {
	run, err := s.describe(spec)
	if err != nil {
		return nil, err
	}
	if err := s.Launcher.CheckMirrored(ctx, s.Project, run.Config, spec.Pinned); err != nil {
		return nil, err
	}
	ports := takePorts(&run)
	sandbox, client, err := s.Launcher.Start(ctx, run)
	if err != nil {
		return nil, err
	}
	return s.attend(sandbox, client, ports)
}

// Resume starts a stopped sandbox again, on its files as it left them.
func (s *Source) Resume(ctx context.Context, sandbox *launcher.Sandbox, spec Spec) (*Box, error) {
	run, err := s.describe(spec)
	if err != nil {
		return nil, err
	}
	if err := sandbox.CheckMirrored(ctx, run.Config, spec.Pinned); err != nil {
		return nil, err
	}
	ports := takePorts(&run)
	client, err := sandbox.Resume(ctx, launcher.Resumption{Run: run, AsIs: true})
	if err != nil {
		return nil, err
	}
	return s.attend(sandbox, client, ports)
}

// takePorts leaves the publishing until the sandbox runs. A port of the host's can
// go to only one of them, and that must not keep the others from starting.
func takePorts(run *launcher.Run) (ports []config.Forward) {
	ports, run.Config.Life.Publish = run.Config.Life.Publish, nil
	return ports
}

// ErrBusy means that another process has the sandbox running.
var ErrBusy = errors.New("already serving a client")

// Open resumes the project's sandbox that has the spec's name, or else starts one.
func (s *Source) Open(ctx context.Context, spec Spec) (*Box, error) {
	sandboxes, _ := s.Launcher.Sandboxes()
	for _, sandbox := range sandboxes {
		if sandbox.Name() != spec.Name || sandbox.Project().Root != s.Project.Root || sandbox.LogOnly() {
			continue
		}
		if sandbox.Summary().State == launcher.Running {
			return nil, fmt.Errorf("sandbox %s is %w; `bromure stop %[1]s` ends it", spec.Name, ErrBusy)
		}
		return s.Resume(ctx, sandbox, spec)
	}
	return s.Start(ctx, spec)
}

// A Box is a running sandbox.
type Box struct {
	*launcher.Sandbox
	Size launcher.Size

	id     string
	client *launcher.Client
	done   chan struct{}
	writes writes
	// held keeps the clean-up away, which would take a parked sandbox with no changes.
	held io.Closer
	ran  time.Duration

	mu      sync.Mutex
	helpers map[bool]*Files // by whether it is root's
}

func (s *Source) attend(sandbox *launcher.Sandbox, client *launcher.Client, ports []config.Forward) (*Box, error) {
	held, err := sandbox.Retain()
	if err != nil {
		client.Close()
		return nil, err
	}
	events, err := client.Watch()
	if err != nil {
		held.Close()
		client.Close()
		return nil, err
	}
	b := &Box{Sandbox: sandbox, Size: sandbox.Size(), id: sandbox.ID(), client: client, held: held, done: make(chan struct{}), helpers: map[bool]*Files{}}
	label, began := sandbox.Label(), time.Now()
	for _, port := range ports {
		if err := client.Publish(port); err != nil {
			s.Say("sandbox %s runs without a published port: %v, to `bromure publish --sandbox %[1]s`", label, err)
		}
	}
	go func() {
		defer close(b.done)
		for event := range events {
			if event.Notice != "" {
				s.Say("sandbox %s: %s", label, event.Notice)
			}
		}
		b.ran = time.Since(began)
		client.Close()
		if !sandbox.Paused() {
			b.Release()
		}
		s.Ended(sandbox)
	}()
	return b, nil
}

// ID is the sandbox's, and is safe to read while it ends.
func (b *Box) ID() string { return b.id }

// Done is closed once the sandbox has stopped, for any reason, and its changes are stored.
func (b *Box) Done() <-chan struct{} { return b.done }

// Stopped does not wait.
func (b *Box) Stopped() bool { return closed(b.done) }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// End stops the sandbox. Its changes are kept; if it has none, only its log is.
func (b *Box) End() {
	b.writes.finish()
	_ = b.client.Stop()
	<-b.done
	b.Release()
}

// Park stops the sandbox, and keeps all of it for a Resume until End or Release.
func (b *Box) Park() {
	b.writes.finish()
	_ = b.client.Pause()
	<-b.done
}

// Release leaves a parked sandbox to the clean-up, as any other.
func (b *Box) Release() { b.held.Close() }

// Ran waits for the VM to stop, and returns its time in whole seconds, rounded up.
func (b *Box) Ran() time.Duration {
	<-b.done
	return b.ran.Truncate(time.Second) + time.Second
}

// RootHome is the home folder of a process that runs as root.
const RootHome = "/root"

// Exec starts a process. The caller must close it.
func (b *Box) Exec(exec wire.Exec) (*launcher.Process, error) {
	if exec.Root {
		exec.Env = append([]string{"HOME=" + RootHome, "USER=root", "LOGNAME=root"}, exec.Env...)
	}
	if exec.Dir != "" {
		exec.Env = append([]string{"PWD=" + exec.Dir}, exec.Env...)
	}
	return b.client.Exec(exec)
}

// Command starts a process in dir. Closing the connection kills it.
func (b *Box) Command(dir string, args ...string) (io.ReadWriteCloser, error) {
	process, err := b.Exec(wire.Exec{Args: args, Dir: dir})
	if err != nil {
		return nil, err
	}
	return NewPipe(process), nil
}

// Files returns the file calls of the sandbox's user, or of root.
func (b *Box) Files(root bool) (*Files, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if files := b.helpers[root]; files != nil && !closed(files.session.Done()) {
		return files, nil
	}
	helper, err := b.Exec(wire.Exec{Args: []string{wire.HelperPath, wire.HelperRole}, Dir: "/", Root: root})
	if err != nil {
		return nil, err
	}
	files, err := NewFiles(NewPipe(helper))
	if err != nil {
		return nil, err
	}
	files.writes, b.helpers[root] = &b.writes, files
	return files, nil
}

// AwaitWrites lets the writes that have begun end, as they could not once frozen.
func (b *Box) AwaitWrites() { b.writes.await() }

// ErrStopped means that the sandbox ended before a call did.
var ErrStopped = errors.New("the sandbox has stopped")

// NameFor makes a sandbox's name of a vendor's id. Different ids get different names.
func NameFor(id string) string {
	const longest, alphanumeric = 63, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	plain := strings.Map(func(r rune) rune {
		if strings.ContainsRune(alphanumeric+"._-", r) {
			return r
		}
		return -1
	}, strings.TrimLeft(id, "._-"))
	if plain == id && id != "" && len(id) <= longest {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return strings.TrimLeft(fmt.Sprintf("%.24s-%x", plain, sum[:8]), "._-")
}
