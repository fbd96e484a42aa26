package agentpkg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"bromure/detect/agent"
	"bromure/detect/host"
	"bromure/launcher/internal/cache/download"
)

// A release is one version of an npm package.
type release struct {
	Version string
	Dist    struct {
		Tarball   string
		Integrity string
	}
}

// client returns the client for the user's registry. Finding that may run npm, so it waits until needed.
func (f *fetcher) client(ctx context.Context) *http.Client {
	if f.Registry.URL == "" {
		f.Registry = host.NpmRegistry(ctx, f.Profile.Package.Name)
	}
	return f.Network.ClientFor(f.Registry)
}

// lookUp returns a package's release, by version or by tag.
func (f *fetcher) lookUp(ctx context.Context, name, version string) (release, error) {
	f.Progress("looking up "+f.Profile.Name, 0, 0)
	client := f.client(ctx)
	defer client.CloseIdleConnections()
	address := f.Registry.URL + "/" + strings.Replace(name, "/", "%2f", 1)

	var found release
	data, err := download.Bytes(ctx, client, address+"/"+version, nil, 4<<20)
	if err != nil && !unsupported(err) {
		return release{}, err
	}
	if err == nil && json.Unmarshal(data, &found) == nil && agent.IsVersion(found.Version) && (version == Latest || found.Version == version) {
		return found, nil
	}

	// Some mirrors serve only the list of all versions, which runs to megabytes.
	header := http.Header{"Accept": {"application/vnd.npm.install-v1+json, application/json"}}
	if data, err = download.Bytes(ctx, client, address, header, 256<<20); err != nil {
		return release{}, err
	}
	var all struct {
		Tags     map[string]string `json:"dist-tags"`
		Versions map[string]release
	}
	if json.Unmarshal(data, &all) != nil {
		return release{}, fmt.Errorf("%s does not answer like an npm registry; check `npm config get registry`", f.Registry.URL)
	}
	if tagged, ok := all.Tags[version]; ok {
		version = tagged
	}
	found, ok := all.Versions[version]
	if !ok || !agent.IsVersion(version) {
		return release{}, fmt.Errorf("%s@%s: %w", name, version, download.ErrNotFound)
	}
	found.Version = version
	return found, nil
}

// unsupported reports whether err may mean that the registry lacks that kind of address.
func unsupported(err error) bool {
	var status *download.StatusError
	return errors.As(err, &status) && slices.Contains(
		[]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, status.Code)
}

// tarballURL returns where to fetch a release. A mirror often leaves the public
// registry's address in its listings, and npm then asks the mirror, as this does.
func (f *fetcher) tarballURL(r release) string {
	_, rest, _ := strings.Cut(r.Dist.Tarball, "://")
	name, path, _ := strings.Cut(rest, "/")
	if strings.HasSuffix(name, ".npmjs.org") {
		return f.Registry.URL + "/" + path
	}
	return r.Dist.Tarball
}
