// Package sdk runs sandboxes that a remote client drives. It is all that the
// API front ends know of the launcher.
package sdk

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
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
	// CanAsk is as in launcher.Request.
	CanAsk bool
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
	isSystem := slices.Contains([]string{"bin", "sbin", "lib", "lib64", "etc", "proc", "sys", "dev", "run", "usr"}, top)
	if isSystem && !Within("/usr/src", dir) {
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

func (s *Source) describe(spec Spec) (launcher.Request, error) {
	settings, err := s.Settings()
	if err == nil && settings.Timeout > 0 {
		if settings.Timeout -= spec.Spent; settings.Timeout <= 0 {
			err = ErrOutOfTime
		}
	}
	settings.Network.Deny = append(settings.Network.Deny, spec.Deny...)
	settings.Capabilities = append(settings.Capabilities, spec.Pinned...)
	return launcher.Request{
		Project: s.Project, Config: settings, Flags: s.Flags, Name: spec.Name, CanAsk: spec.CanAsk,
		Args: []string{wire.HoldCommand, s.Protocol}, Service: spec.Service,
	}, err
}

// Prepare starts one sandbox and discards it. That builds the image and the
// project's toolchain, which would outlast a client's patience, and shows a
// mistake in the settings at once. It is the last time that the user can be asked anything.
func (s *Source) Prepare(ctx context.Context, canAsk bool) error {
	box, err := s.Start(ctx, Spec{CanAsk: canAsk})
	if err != nil {
		return err
	}
	box.End()
	return box.Discard(ctx)
}

// Start makes a new sandbox. It stops, and keeps its changes, if this process dies.
func (s *Source) Start(ctx context.Context, spec Spec) (*Box, error) {
	request, err := s.describe(spec)
	if err != nil {
		return nil, err
	}
	if err := s.Launcher.CheckMirrored(ctx, s.Project, request.Config, spec.Pinned); err != nil {
		return nil, err
	}
	ports := takePorts(&request)
	sandbox, client, err := s.Launcher.Start(ctx, request)
	if err != nil {
		return nil, err
	}
	return s.watch(sandbox, client, ports)
}

// Resume starts a stopped sandbox again, on its files as it left them.
func (s *Source) Resume(ctx context.Context, sandbox *launcher.Sandbox, spec Spec) (*Box, error) {
	request, err := s.describe(spec)
	if err != nil {
		return nil, err
	}
	if err := sandbox.CheckMirrored(ctx, request.Config, spec.Pinned); err != nil {
		return nil, err
	}
	ports := takePorts(&request)
	client, err := sandbox.Resume(ctx, launcher.Resumption{Request: request, AsIs: true})
	if err != nil {
		return nil, err
	}
	return s.watch(sandbox, client, ports)
}

// takePorts leaves the publishing until the sandbox runs. A port of the host's can
// go to only one of them, and that must not keep the others from starting.
func takePorts(request *launcher.Request) (ports []config.Forward) {
	ports, request.Config.Life.Publish = request.Config.Life.Publish, nil
	return ports
}

// ErrBusy means that another process has the sandbox running.
var ErrBusy = errors.New("already serving a client")

// Open resumes the project's sandbox that has the spec's name, or else starts one.
func (s *Source) Open(ctx context.Context, spec Spec) (*Box, error) {
	sandboxes, _ := s.Launcher.Sandboxes() // one that cannot be read cannot be resumed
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
