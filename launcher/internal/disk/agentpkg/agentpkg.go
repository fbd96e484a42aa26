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
	"path/filepath"
	"strings"
	"time"

	"bromure/detect/agent"
	"bromure/detect/host"
	"bromure/launcher/internal/cache/download"
)

// Latest, as a pin, follows the registry, which is asked once a day.
const Latest = "latest"

// Options say which build of which agent is wanted.
type Options struct {
	Profile agent.Profile
	Pin     string // an exact version, Latest, or empty to follow the host's copy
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
	Image   string // a diskimage.FS image
	Notices []string
}

// A fetcher works on one agent's folder in the cache.
type fetcher struct {
	Options
	build   agent.Build
	dir     string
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
	f := &fetcher{Options: o, build: build, dir: filepath.Join(o.CacheDir, "agents", "v1", o.Profile.Name+"-"+o.Arch)}
	version, err := f.choose(ctx)
	if err != nil {
		return Package{}, f.explain(err)
	}
	f.markUsed(version)
	return Package{Version: version, Image: f.image(version), Notices: f.notices}, nil
}

// choose returns a version whose image is in the cache.
func (f *fetcher) choose(ctx context.Context) (string, error) {
	wanted := strings.TrimPrefix(f.Pin, "v")
	switch {
	case agent.IsVersion(wanted):
		return wanted, f.fetch(ctx, wanted)
	case wanted == "":
		wanted = cmp.Or(f.hostVersion(ctx), Latest)
	case wanted != Latest:
		return "", fmt.Errorf("%q is not a version of %s; set agents.%[2]s.version to one like 1.2.3, or to %q", f.Pin, f.Profile.Name, Latest)
	}
	known := wanted
	if wanted == Latest && (f.Pin == "" || f.notedWithin(Latest, 24*time.Hour)) {
		known = f.noted(Latest)
	}
	if agent.IsVersion(known) && f.has(known) {
		return known, nil
	}

	// The host's copy updates itself, and a mirror may lag or the network be
	// down. Neither is a reason not to work, nor to wait again on every run.
	if missing := "missing-" + wanted; f.newest() == "" || !f.notedWithin(missing, time.Hour) {
		version, err := f.get(ctx, wanted)
		if !unavailable(err) {
			return version, err
		}
		if f.newest() == "" && wanted != Latest && errors.Is(err, download.ErrNotFound) {
			_, err = f.get(ctx, Latest)
		}
		if f.newest() == "" {
			return "", err
		}
		f.note(missing, "")
	}
	version := f.newest()
	f.notices = append(f.notices, fmt.Sprintf("could not fetch %s@%s; using %s", f.Profile.Name, wanted, version))
	return version, nil
}

// get fetches a version, or the one that Latest stands for now.
func (f *fetcher) get(ctx context.Context, version string) (string, error) {
	if version != Latest {
		return version, f.fetch(ctx, version)
	}
	release, err := f.lookUp(ctx, f.Profile.Package.Name, Latest)
	if err != nil {
		return "", err
	}
	if err := f.fetch(ctx, release.Version); err != nil {
		return "", err
	}
	f.note(Latest, release.Version)
	return release.Version, nil
}

// unavailable reports whether err is the registry's or the network's doing.
func unavailable(err error) bool {
	var network *download.NetworkError
	var status *download.StatusError
	return errors.As(err, &network) || errors.As(err, &status) || errors.Is(err, download.ErrNotFound)
}

func (f *fetcher) explain(err error) error {
	var network *download.NetworkError
	switch name := f.Profile.Name; {
	case errors.Is(err, context.Canceled):
		return err
	case errors.As(err, &network):
		return fmt.Errorf("%s is not in the cache yet: %w", name, err)
	case errors.Is(err, download.ErrNotFound) && f.Pin != "":
		return fmt.Errorf("your npm registry has no %s %s for Linux on %s; correct agents.%[1]s.version in the config (`npm view %[4]s versions` lists them)",
			name, f.Pin, f.Arch, f.Profile.Package.Name)
	case errors.Is(err, download.ErrNotFound):
		return fmt.Errorf("your npm registry has no %s for Linux on %s; check `npm config get registry`", f.Profile.Package.Name, f.Arch)
	}
	return download.Explain(err, f.CacheDir)
}
