// Package agentpkg keeps the agents' programs in the cache, as read-only disk
// images made from their makers' npm platform packages.
//
// An image holds the package under /package, and /bin/NAME, a link to the
// command in it.
package agentpkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"bromure/detect/agent"
	"bromure/detect/host"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/cache/download"
)

// Latest, as a pin, follows the registry, which is asked once a day.
const Latest = "latest"

// Options say which build of which agent is wanted.
type Options struct {
	Profile agent.Profile
	Version string // an exact version, Latest, or empty to follow the host's copy
	Arch    string // as in GOARCH

	CacheDir string
	PathList string // the host's PATH
	Project  string // the project's root, in which no host copy is looked for
	Program  string // the host's copy, if the user named one

	Network  host.Network
	Registry host.Source // the user's own if unset
	Progress func(step string, done, total int64)
}

// Package is an agent that is ready to mount.
type Package struct {
	Version string
	Image   string // an EROFS image
	Notices []string
}

// A fetcher works on one agent's folder in the cache.
type fetcher struct {
	Options
	build agent.Build
	// disks are by version.
	disks   cache.Disks[struct{}]
	notices []string
}

// Ensure returns the agent's image, fetching it if the cache lacks it. The
// version is the pinned one, else that of the host's own copy, else the latest
// at the time of the first run. With the image cached it uses no network.
func Ensure(ctx context.Context, o Options) (Package, error) {
	build, ok := o.Profile.Package.Builds[o.Arch]
	if !ok {
		return Package{}, fmt.Errorf("%s has no Linux build for %s", o.Profile.Name, o.Arch)
	}
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	f := &fetcher{Options: o, build: build}
	f.disks.Store = cache.Agents.Group(o.CacheDir, o.Profile.Name+"-"+o.Arch)
	disk, err := f.choose(ctx)
	if err != nil {
		return Package{}, f.explain(err)
	}
	return Package{Version: disk.Key, Image: disk.Path, Notices: f.notices}, nil
}

type disk = cache.Disk[struct{}]

func (f *fetcher) choose(ctx context.Context) (disk, error) {
	wanted := strings.TrimPrefix(f.Version, "v")
	switch {
	case agent.IsVersion(wanted):
		return f.fetch(ctx, wanted)
	case wanted == "":
		wanted = cmp.Or(f.hostVersion(ctx), Latest)
	case wanted != Latest:
		return disk{}, fmt.Errorf("%q is not a version of %s; set agents.%[2]s.version to one like 1.2.3, or to %q", f.Version, f.Profile.Name, Latest)
	}
	if cached, ok := f.disks.Get(f.resolve(wanted)); ok {
		return cached, nil
	}

	// The host's copy updates itself, and a mirror may lag or the network be
	// down. Neither is a reason not to work, nor to wait again on every run.
	missing := "missing-" + wanted
	_, missedLately := cache.Recall[bool](f.disks.Store, missing, time.Hour)
	fallback, hasFallback := f.newest()
	if !hasFallback || !missedLately {
		fetched, err := f.fetch(ctx, wanted)
		if !unavailable(err) {
			return fetched, err
		}
		if !hasFallback && wanted != Latest && errors.Is(err, download.ErrNotFound) {
			fallback, err = f.fetch(ctx, Latest)
			hasFallback = err == nil
		}
		if !hasFallback {
			return disk{}, err
		}
		cache.Remember(f.disks.Store, missing, true)
	}
	f.notices = append(f.notices, fmt.Sprintf("could not fetch %s@%s; using %s", f.Profile.Name, wanted, fallback.Key))
	return fallback, nil
}

// resolve turns Latest into the version that it stood for: within a day if it is the pin, and else ever.
func (f *fetcher) resolve(wanted string) string {
	if wanted != Latest {
		return wanted
	}
	within := time.Duration(0)
	if f.Version != "" {
		within = 24 * time.Hour
	}
	version, _ := cache.Recall[string](f.disks.Store, Latest, within)
	return cmp.Or(version, Latest)
}

// newest returns the highest version in the cache.
func (f *fetcher) newest() (disk, bool) {
	versions := f.disks.Keys()
	slices.SortFunc(versions, func(a, b string) int { return semver.Compare("v"+b, "v"+a) })
	for _, version := range versions {
		if cached, ok := f.disks.Get(version); ok {
			return cached, true
		}
	}
	return disk{}, false
}

// unavailable reports whether err is the registry's or the network's doing.
func unavailable(err error) bool {
	return errors.As(err, new(*download.NetworkError)) || errors.As(err, new(*download.StatusError)) || errors.Is(err, download.ErrNotFound)
}

func (f *fetcher) explain(err error) error {
	switch name := f.Profile.Name; {
	case errors.Is(err, context.Canceled):
		return err
	case errors.As(err, new(*download.NetworkError)):
		return fmt.Errorf("%s is not in the cache yet: %w", name, err)
	case errors.Is(err, download.ErrNotFound) && f.Version != "":
		return fmt.Errorf("your npm registry has no %s %s for Linux on %s; correct agents.%[1]s.version in the config (`npm view %[4]s versions` lists them)",
			name, f.Version, f.Arch, f.Profile.Package.Name)
	case errors.Is(err, download.ErrNotFound):
		return fmt.Errorf("your npm registry has no %s for Linux on %s; check `npm config get registry`", f.Profile.Package.Name, f.Arch)
	}
	return download.Explain(err, f.CacheDir)
}
