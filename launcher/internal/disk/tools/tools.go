// Package tools makes the disk that holds a project's languages and a C compiler.
//
// Everything on it is checked against its makers' hash or signature, and is
// unpacked on the host without running. Projects that ask for the same share one.
package tools

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bromure/detect/host"
	"bromure/detect/toolchain"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/image"
)

// revision must rise with any change to what a disk holds.
const revision = 1

// What Debian 13 has. A project that these satisfy needs no other source.
const (
	debianGo   = "1.24.0"
	debianNode = "20.19.0"
)

const compiler = "gcc g++ libc6-dev make pkgconf"

// debianPackages starts with the one whose version is the language's.
func debianPackages(tool toolchain.Tool) []string {
	return strings.Fields(map[toolchain.Tool]string{
		toolchain.Go:     "golang-1.24-go golang-go",
		toolchain.Node:   "nodejs npm",
		toolchain.Python: "python3 python3-dev python3-pip python3-venv python-is-python3",
		toolchain.Rust:   "rustc cargo",
	}[tool])
}

// Options say which disk is wanted.
type Options struct {
	CacheDir, Arch string
	Tools          map[toolchain.Tool][]toolchain.Ask
	// NoCompiler leaves out the C compiler.
	NoCompiler bool
	// Offline takes only what is cached, and Rebuild nothing that is.
	Offline, Rebuild bool

	Network host.Network
	Sources host.Sources
	// NodeMirror stands in for Node's own download site.
	NodeMirror string
	Progress   func(step string, done, total int64)
}

// A Note says what is on a disk.
type Note struct {
	Versions map[toolchain.Tool]string
	// Problems say why a version could not be fetched.
	Problems map[toolchain.Tool]string
}

// ErrOffline means that the disk is not cached, and may not be fetched.
var ErrOffline = errors.New("this run has no network")

// wanted gives each language the release to fetch from its makers, or "" for Debian's.
func (o Options) wanted() map[toolchain.Tool]string {
	wanted := map[toolchain.Tool]string{}
	for tool, asks := range o.Tools {
		if len(debianPackages(tool)) == 0 {
			continue
		}
		wanted[tool] = ""
		if len(asks) == 0 {
			continue
		}
		switch ask := asks[0]; {
		case tool == toolchain.Go && !ask.Accepts(debianGo):
			wanted[tool] = ask.Version
		case tool == toolchain.Node && !ask.Accepts(debianNode) && ask.OrNewer:
			wanted[tool], _, _ = strings.Cut(ask.Version, ".")
		case tool == toolchain.Node && !ask.Accepts(debianNode):
			wanted[tool] = ask.Version
		}
		// A patch release of Debian's line is not known to be met until it is fetched.
		if ask := asks[0]; !ask.OrNewer && strings.Count(ask.Version, ".") == 2 && (tool == toolchain.Go || tool == toolchain.Node) {
			wanted[tool] = ask.Version
		}
	}
	return wanted
}

// Ensure returns the disk. Its Key is empty if no language is wanted.
func Ensure(ctx context.Context, o Options) (cache.Disk[Note], error) {
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	wanted := o.wanted()
	if len(wanted) == 0 {
		return cache.Disk[Note]{}, nil
	}
	disks := cache.Disks[Note]{Store: cache.Toolchains.In(o.CacheDir)}
	key := cache.Key(revision, o.Arch, wanted, o.NoCompiler)
	if o.Offline {
		if disk, ok := disks.Get(key); ok {
			return disk, nil
		}
		return cache.Disk[Note]{}, ErrOffline
	}
	return disks.Ensure(ctx, key, cache.Build[Note]{
		Again:   o.Rebuild,
		Waiting: func() { o.Progress("waiting for another bromure to fetch a toolchain", 0, 0) },
		Write: func(path string) (Note, error) {
			// Waiting for a source that is down would hold up every run.
			if last, ok := cache.Recall[outage](disks.Store, "outage", outageRest); ok && last.Key == key && !o.Rebuild {
				return Note{}, errors.New(last.Reason)
			}
			note, err := o.write(ctx, wanted, path, filepath.Join(disks.Dir, ".fetched"))
			if errors.As(err, new(*download.NetworkError)) && ctx.Err() == nil {
				cache.Remember(disks.Store, "outage", outage{key, err.Error()})
			}
			return note, err
		},
	})
}

// An outage is the latest failure to reach a source, which is not tried again for outageRest.
type outage struct{ Key, Reason string }

const outageRest = 2 * time.Minute

func (o Options) write(ctx context.Context, wanted map[toolchain.Tool]string, path, downloads string) (Note, error) {
	root, err := erofs.New(filepath.Dir(path))
	if err != nil {
		return Note{}, err
	}
	defer root.Close()
	b := &builder{Options: o, root: root, dir: downloads}
	defer b.dropOldDownloads()
	note, err := b.fill(ctx, wanted)
	if err != nil {
		return note, err
	}
	const writing = "writing the toolchain's disk"
	o.Progress(writing, 0, 0)
	defer o.Progress(writing, 1, 1)
	return note, root.Write(path)
}

type builder struct {
	Options
	root *erofs.Builder
	dir  string
}

func (b *builder) downloads() string { return filepath.Join(b.dir, "downloads") }

// dropOldDownloads leaves what it cannot remove for the next build.
func (b *builder) dropOldDownloads() {
	entries, _ := os.ReadDir(b.downloads())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > cache.UnusedAge {
			_ = os.Remove(filepath.Join(b.downloads(), entry.Name()))
		}
	}
}

func (b *builder) fill(ctx context.Context, wanted map[toolchain.Tool]string) (Note, error) {
	note := Note{map[toolchain.Tool]string{}, map[toolchain.Tool]string{}}
	if err := os.MkdirAll(b.downloads(), 0o700); err != nil {
		return note, err
	}
	var packages []string
	if !b.NoCompiler {
		packages = strings.Fields(compiler)
	}
	for _, tool := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[tool] != "" {
			fetch, unpack := b.fetchGo, b.unpackGo
			if tool == toolchain.Node {
				fetch, unpack = b.fetchNode, b.unpackNode
				packages = append(packages, "libatomic1", "python3") // for Node itself, and for node-gyp
			}
			archive, version, err := fetch(ctx, wanted[tool])
			if err == nil {
				if err := unpack(archive); err != nil {
					return note, fmt.Errorf("unpack %s %s: %w", tool, version, err)
				}
				note.Versions[tool] = version
				continue
			} else if ctx.Err() != nil {
				return note, context.Cause(ctx)
			}
			note.Problems[tool], _, _ = strings.Cut(err.Error(), "; ")
		}
		packages = append(packages, debianPackages(tool)...)
	}
	slices.Sort(packages)
	versions, err := image.Extras{Arch: b.Arch, Packages: slices.Compact(packages), Dir: b.dir, Progress: b.Progress}.AddTo(ctx, b.root)
	if err != nil {
		return note, err
	}
	for tool := range wanted {
		note.Versions[tool] = cmp.Or(note.Versions[tool], upstream(versions[debianPackages(tool)[0]]))
	}
	return note, b.configure()
}

// upstream turns a version such as 1:20.19.2+dfsg-1 into 20.19.2.
func upstream(version string) string {
	version = version[strings.IndexByte(version, ':')+1:]
	return version[:len(version)-len(strings.TrimLeft(version, "0123456789."))]
}

// configure does what matters of the packages' own scripts.
func (b *builder) configure() error {
	links := [][2]string{{"cc", "gcc"}, {"c++", "g++"}, {"c89", "c89-gcc"}, {"c99", "c99-gcc"}, {"nodejs", "node"}}
	for _, link := range links {
		if _, err := fs.Stat(b.root.Files(), "usr/bin/"+link[1]); err == nil {
			if err := b.root.AddSymlink("usr/bin/"+link[0], link[1]); err != nil {
				return err
			}
		}
	}
	// Python's library is not compiled yet. Whoever imports a module first does that.
	caches := map[string]bool{}
	libraries, _ := fs.Glob(b.root.Files(), "usr/lib/python3*") // the pattern is valid
	for _, library := range libraries {
		if err := fs.WalkDir(b.root.Files(), library, func(name string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(name, ".py") {
				caches[path.Dir(name)+"/__pycache__"] = true
			}
			return err
		}); err != nil {
			return err
		}
	}
	for cache := range caches {
		if err := b.root.Add(&tar.Header{Typeflag: tar.TypeDir, Name: cache, Mode: 0o777}, nil); err != nil {
			return err
		}
	}
	return nil
}

// Notices says, for each language that is not as a file asked, what is used instead.
func (n Note) Notices(tools map[toolchain.Tool][]toolchain.Ask) (lines []string) {
	for _, tool := range slices.Sorted(maps.Keys(n.Versions)) {
		asks, used := tools[tool], n.Versions[tool]
		i := slices.IndexFunc(asks, func(ask toolchain.Ask) bool { return !ask.Accepts(used) })
		if i < 0 {
			continue
		}
		asked := asks[i].Version
		if asks[i].OrNewer {
			asked += " or newer"
		}
		line := fmt.Sprintf("using %s %s, though %s asks for %s", tool, used, asks[i].File, asked)
		if problem := n.Problems[tool]; problem != "" {
			line += fmt.Sprintf(" (%s); `--toolchain rebuild` tries again", problem)
		}
		lines = append(lines, line)
	}
	return lines
}
