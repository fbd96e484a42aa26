// Package layer gives a sandbox its project's toolchain and dependencies.
//
// There are up to two disks. The lower holds the languages (package tools) or
// an image (package oci). The higher is the disk of a VM of its own that ran the
// installs and the config's commands on a mirror of the host's project. Nothing
// that a sandbox writes can reach either, and the host never reads the higher.
package layer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/detect/toolchain"
	"bromure/guest/wire"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/oci"
	"bromure/launcher/internal/disk/tools"
	"bromure/launcher/internal/vm/boot"
	"bromure/sync/mirror"
)

// retryAfter is how long a layer in which an install failed is used as it is.
const retryAfter = time.Hour

// Options say what a run needs, and how to get what the cache lacks.
type Options struct {
	Project project.Project
	Config  config.Config
	// Survey is of the project itself.
	Survey   Survey
	Template boot.Template
	User     wire.User
	// Fetch says where things come from. Its Tools, Offline and Rebuild are not used.
	Fetch tools.Options
	// Freeze makes a mirror of the project.
	Freeze func(context.Context) (m *mirror.Mirror, release func(), err error)
	// LogDir is the folder of the sandbox whose log takes a build's traffic.
	LogDir string
	// Environment is called only for a build.
	Environment func(context.Context) (Environment, error)
	Notice      func(lines ...string)
}

// A note says how a build went.
type note struct {
	// Kept are the project's folders that are in the layer.
	Kept    []string
	Notices []string
	// Failed is when an install failed, if one did, and Policy a key of the rules that it had.
	Failed int64
	Policy string
	// Disk is the setting of that name, which the disk's size followed.
	Disk config.Size
}

// recent spares a run whose manifests are those of the last a mirror to read them from.
type recent struct {
	Key   string
	Needs toolchain.Needs
	// Inputs is of the mirror, which may lack some of the project's manifests.
	Inputs string
	Kept   []string
}

type provider struct {
	Options
	disks cache.Disks[note]
	// lower is what the project's own layer lies on, and lowerKey names it.
	lower    []boot.Layer
	lowerKey string

	mirror  *mirror.Mirror
	release func()
}

// Ensure returns the disks for a run, lowest first. It fails only for what the
// user asked for by name; whatever was merely detected becomes a notice.
func Ensure(ctx context.Context, o Options) ([]boot.Layer, error) {
	p := &provider{Options: o, release: func() {}}
	p.disks.Store = cache.Layers.Group(o.Fetch.CacheDir, cache.Key(o.Project.Repository()))
	defer func() { p.release() }()
	if err := p.addImage(ctx); err != nil || o.Survey.Empty() {
		return p.lower, err
	}
	recentName := "recent-" + cache.Key(o.Project.Root)
	key := cache.Key(o.Survey, p.detects(), o.Config.Include, o.Config.Hide)
	known, _ := cache.Recall[recent](p.disks.Store, recentName, 0)
	if known.Key != key {
		if err := p.freeze(ctx); err != nil {
			return nil, err
		}
		known = p.detect()
	}
	disks, err := p.provide(ctx, &known)
	// After an edit during the freeze, the mirror may not be what was surveyed.
	if err == nil && p.mirror != nil && Look(o.Project.Root, o.Project.Cwd, o.Config.Tools).inputs == o.Survey.inputs {
		known.Key = key
		cache.Remember(p.disks.Store, recentName, known)
	}
	return disks, err
}

func (p *provider) detects() bool {
	return p.Config.Tools.Toolchain != config.ToolchainOff && p.Config.Tools.Image == ""
}

func (p *provider) rebuilds() bool { return p.Config.Tools.Toolchain == config.ToolchainRebuild }

func (p *provider) freeze(ctx context.Context) error {
	if p.mirror != nil {
		return nil
	}
	m, release, err := p.Freeze(ctx)
	if err == nil {
		p.mirror, p.release = m, release
	}
	return err
}

func (p *provider) detect() recent {
	tree := p.mirror.Tree()
	survey := Look(tree, tree+strings.TrimPrefix(p.Project.Cwd, p.Project.Root), p.Config.Tools)
	found := recent{Inputs: survey.inputs}
	if p.detects() {
		found.Needs = toolchain.Detect(os.DirFS(tree), survey.manifests)
	}
	return found
}

func (p *provider) addImage(ctx context.Context) error {
	if p.Config.Tools.Image == "" {
		return nil
	}
	image, err := oci.Ensure(ctx, oci.Options{
		Reference: p.Config.Tools.Image, Folders: []string{p.Project.Cwd, p.Project.Root}, Home: p.Project.Home,
		CacheDir: p.Fetch.CacheDir, Arch: p.Fetch.Arch, Rebuild: p.rebuilds(), Network: p.Fetch.Network, Progress: p.Fetch.Progress,
	})
	p.lower = []boot.Layer{{Disk: image.Path, Mount: wire.Layer{FS: erofs.FS, Stack: &wire.Stack{Base: true, Env: image.Note.Env}}}}
	p.lowerKey = image.Note.Digest
	return err
}

// addTools reports whether the detected languages are there.
func (p *provider) addTools(ctx context.Context, needs toolchain.Needs) bool {
	fetch := p.Fetch
	fetch.Tools, fetch.Rebuild, fetch.Offline = needs.Tools, p.rebuilds(), p.Config.Network.Preset == config.PresetNone
	disk, err := tools.Ensure(ctx, fetch)
	if err != nil && ctx.Err() == nil {
		p.Notice(fmt.Sprintf("running without the project's toolchain and setup, which are not in the cache: %v", err))
	}
	if disk.Key != "" {
		p.Notice(disk.Note.Notices(needs.Tools)...)
		p.Notice(namedNotices(needs, disk.Note.Versions)...)
		p.lower = []boot.Layer{{Disk: disk.Path, Mount: wire.Layer{FS: erofs.FS, Stack: &wire.Stack{}}}}
		p.lowerKey = cache.Key(disk.Key, disk.Note.Versions)
	}
	return err == nil
}

func (p *provider) provide(ctx context.Context, known *recent) ([]boot.Layer, error) {
	if !p.addTools(ctx, known.Needs) {
		return nil, context.Cause(ctx)
	}
	steps := stepsFor(known.Needs, p.Config.Tools)
	if len(steps) == 0 {
		return p.lower, nil
	}
	key := func() string {
		return cache.Key(steps, known.Inputs, p.lowerKey, p.Template.ImageID, p.Project.Root, p.User, p.Config.Include, p.Config.Hide)
	}
	entry, ok := p.cached(key(), known)
	if !ok {
		if !p.mayDownload() {
			p.Notice("running without the project's dependencies and setup, which are not in the cache; run once with `--net default`")
			return p.lower, nil
		}
		if p.mirror == nil {
			// The build must be keyed by the very files that it sees.
			if err := p.freeze(ctx); err != nil {
				return nil, err
			}
			if now := p.detect(); now.Inputs != known.Inputs {
				*known = now
				return p.provide(ctx, known)
			}
		}
		unlock, err := p.disks.Lock(ctx, func() { p.Fetch.Progress("waiting for another bromure to set up the project", 0, 0) })
		if err != nil {
			return nil, err
		}
		defer unlock()
		if entry, ok = p.cached(key(), known); !ok {
			if entry, err = p.disks.Put(key(), func(disk string) (note, error) { return p.build(ctx, steps, disk) }); err != nil {
				return p.giveUp(ctx, steps, err)
			}
		}
	}
	known.Kept = entry.Note.Kept
	p.Notice(entry.Note.Notices...)
	return append(p.lower, boot.Layer{Disk: entry.Path, Mount: wire.Layer{FS: "ext4", Stack: &wire.Stack{Sealed: true}}}), nil
}

func (p *provider) giveUp(ctx context.Context, steps []step, err error) ([]boot.Layer, error) {
	if ctx.Err() != nil || slices.ContainsFunc(steps, func(s step) bool { return s.Required }) {
		return nil, err
	}
	p.Notice("running without the project's dependencies: " + err.Error())
	return p.lower, nil
}

func (p *provider) mayDownload() bool {
	network := p.Config.Network
	return network.Preset != config.PresetNone && (network.Preset != config.PresetAgent || len(network.Allow)+len(network.AllowRead) > 0)
}

func (p *provider) policy() string { return cache.Key(fmt.Sprint(p.Config.Network)) }

// cached returns a layer that is still right for the project.
func (p *provider) cached(key string, known *recent) (cache.Disk[note], bool) {
	entry, ok := p.disks.Get(key)
	n := entry.Note
	policyChanged := n.Policy != p.policy()
	waited := time.Since(time.Unix(n.Failed, 0)).Abs() > retryAfter
	retry := n.Failed != 0 && (policyChanged || waited)
	outdated := retry || p.rebuilds()
	if !ok || outdated && p.mayDownload() {
		return entry, false
	}
	if p.mirror != nil {
		return entry, !slices.ContainsFunc(n.Kept, func(folder string) bool { return !p.mayKeep(folder) })
	}
	// A kept folder would bring back a parent that the host has deleted.
	return entry, slices.Equal(n.Kept, known.Kept) && !slices.ContainsFunc(n.Kept, func(folder string) bool {
		return !isFolder(filepath.Join(p.Project.Root, path.Dir(folder)))
	})
}

// mayKeep reports whether the mirror leaves a folder out, or would if the host had it.
func (p *provider) mayKeep(folder string) bool {
	if !filepath.IsLocal(folder) || path.Clean(folder) != folder || folder == "." {
		return false
	}
	_, err := os.Lstat(filepath.Join(p.mirror.Tree(), folder))
	return errors.Is(err, os.ErrNotExist) && isFolder(filepath.Join(p.mirror.Tree(), path.Dir(folder))) && p.mirror.Ignored(folder, true)
}

func isFolder(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

// Adopt fits a command's variables and files to an image, if the root is one.
func Adopt(layers []boot.Layer, env []string, files []wire.File) ([]string, []wire.File) {
	i := slices.IndexFunc(layers, func(l boot.Layer) bool { return l.Mount.Stack != nil && l.Mount.Stack.Base })
	if i < 0 {
		return env, files
	}
	env = slices.Clone(env)
	for _, variable := range layers[i].Mount.Stack.Env {
		name, value, _ := strings.Cut(variable, "=")
		switch at := slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, name+"=") }); {
		case at < 0:
			env = append(env, variable)
		case name == "PATH":
			env[at] = strings.Replace(env[at], boot.SystemPath, value+":"+boot.SystemPath, 1)
		case env[at] == "SHELL=/bin/bash":
			env[at] = variable
		}
	}
	// Debian 13's package sources are wrong for any other system.
	return env, slices.DeleteFunc(slices.Clone(files), func(f wire.File) bool { return strings.HasPrefix(f.Path, "/etc/apt/") })
}
