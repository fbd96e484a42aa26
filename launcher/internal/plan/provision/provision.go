// Package provision turns a run's settings and the host's situation into what
// the guest is given (arguments, variables and files) and the egress policy
// that goes with it.
//
// The two halves are made together because they must agree: each placeholder
// in the guest has its real value in the policy, and nowhere else.
package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/config"
	"bromure/detect/host"
	"bromure/detect/project"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/agent/folder"
	"bromure/launcher/internal/agent/mask"
	"bromure/launcher/internal/agent/personal"
	"bromure/launcher/internal/egress"
)

// AgentMount is where the guest must mount the agent's disk image.
const AgentMount = "/opt/bromure/agent"

// Host is this machine, as far as it decides what a guest is given.
type Host struct {
	Dirs    host.Dirs
	System  personal.System
	Getenv  func(string) string
	Environ []string
	Network host.Network
	Sources host.Sources
}

// LocalHost is enough to find an agent's own files. It reads nothing.
func LocalHost(dirs host.Dirs) Host {
	// Tests move the company's settings, so as never to read the machine's own.
	system := personal.System{Root: os.Getenv("BROMURE_MANAGED_ROOT"), Mac: runtime.GOOS == "darwin"}
	return Host{Dirs: dirs, System: system, Getenv: os.Getenv, Environ: os.Environ()}
}

// ReadHost adds the machine's proxy, CAs and package sources.
func ReadHost(dirs host.Dirs) (h Host, err error) {
	h = LocalHost(dirs)
	h.Sources = host.PackageSources()
	h.Network, err = host.ReadNetwork(os.Getenv)
	return h, err
}

// Input is all that a guest is provisioned from.
type Input struct {
	Host
	Args    []string       // the command, as typed
	Profile *agent.Profile // the command's, or nil if it is no agent
	Config  config.Config  // with the flags applied

	Project  project.Project
	Sandbox  string // the id or name that denials suggest commands for
	Terminal bool   // whether someone is there to sign in

	// Shared lists the private sources that the user has agreed to lend
	// credentials to, as [Private] named them.
	Shared []string

	// Capabilities are the folders to share, as they were approved.
	Capabilities []*capability.Snapshot

	// Redirects are the digests of the project's [personal.Redirects] that the user has approved.
	Redirects []string
}

// Result is what one guest is given, and the policy that goes with it.
type Result struct {
	Args  []string
	Env   []string // NAME=VALUE, one a name; these override the guest's defaults
	Path  []string // folders for the front of PATH
	Files []wire.File

	Egress  egress.Config // holds real secrets
	Notices []string
	// Withheld are the credentials that are taken out of the user's files on their way in.
	Withheld mask.Values

	Kept    []Kept
	Browser Browser

	// Personal is the user's own set-up of the agent, and nil for another command
	// that has no capability folders. Its files, variables and policy are already
	// in the fields above, all but its instructions.
	Personal *personal.Setup
}

// A provisioner builds a Result step by step.
type provisioner struct {
	Input
	result  Result
	secrets []egress.Credential // the user's own, until the agent's login has had its pick
	choices *personal.Choices   // set for an agent
	// adapted are the variables that the guest already has, in a form that works there.
	adapted []string
}

// forAgent returns the provisioner of a plain run of an agent.
func forAgent(h Host, p project.Project, profile agent.Profile) *provisioner {
	return &provisioner{Input: Input{Host: h, Project: p, Profile: &profile, Args: []string{profile.Name}, Config: config.Default()}}
}

// Make builds the result. It starts no process, except a secret's command, the
// issuer of the agent's key, and git's credential helper for a shared git host.
func Make(ctx context.Context, in Input) (Result, error) {
	if len(in.Args) == 0 {
		return Result{}, errors.New("no command to run; try `bromure run -- claude`")
	}
	network := in.Config.Network
	p := &provisioner{Input: in, result: Result{
		Args: in.Args,
		Egress: egress.Config{
			Sandbox:   in.Sandbox,
			Preset:    network.Preset,
			Allow:     network.Allow,
			AllowRead: network.AllowRead,
			Deny:      network.Deny,
			Network:   in.Network,
			Budget:    in.Config.Budget,
			Prices:    in.Config.Prices,
		},
	}}
	if err := p.checkEnv(); err != nil {
		return Result{}, err
	}
	if err := p.readSecrets(ctx); err != nil {
		return Result{}, err
	}
	if err := p.addSources(ctx); err != nil {
		return Result{}, err
	}
	if p.Profile != nil {
		if err := p.addAgent(ctx); err != nil {
			return Result{}, err
		}
	} else if len(in.Capabilities) > 0 {
		p.result.Personal = personal.ReadCapabilities(personal.Input{Project: in.Project, Home: in.Dirs.Home, Capabilities: in.Capabilities, Hide: in.Config.Hide})
	}
	p.addSecrets()
	if err := p.addEnv(); err != nil {
		return Result{}, err
	}
	if own := p.result.Personal; own != nil {
		p.result.Withheld = own.Withhold(p.result.Egress.SecretValues()...)
	}
	return p.result, nil
}

func (p *provisioner) notice(format string, args ...any) {
	p.result.Notices = append(p.result.Notices, fmt.Sprintf(format, args...))
}

// setenv sets a guest variable, replacing an earlier value.
func (p *provisioner) setenv(name, value string) {
	p.result.Env = slices.DeleteFunc(p.result.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
	p.result.Env = append(p.result.Env, name+"="+value)
}

// write adds a guest file: root's if name is absolute, else the user's, in the home folder.
func (p *provisioner) write(name string, content []byte) {
	file := wire.File{Path: name, Content: content, Root: true}
	if !path.IsAbs(name) {
		file = wire.File{Path: path.Join(p.Dirs.Home, name), Content: content, Mode: 0o600}
	}
	if p.inProject(file.Path) {
		// It would show up in the review as the agent's work.
		p.notice("%s is part of the project, so bromure's own settings are not written to it", file.Path)
		return
	}
	p.result.Files = append(p.result.Files, file)
}

func (p *provisioner) inProject(name string) bool { return folder.Holds(p.Project.Root, name) }
