package debian

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pault.ag/go/debian/version"

	"bromure/launcher/internal/cache/download"
)

const (
	maxRelease = 8 << 20
	maxIndex   = 512 << 20
)

// A Suite is the main component of one release in one archive.
type Suite struct {
	URL          string
	Name         string // the release's codename
	Client       *http.Client
	Keys         Keys
	IgnoreExpiry bool
}

// A Package is an entry in a verified index.
type Package struct {
	Name string
	Stanza
	suite *Suite
}

// Packages fetches and verifies the suite's index, keeping the download in dir.
// If the archive lacks the suite, the error matches ErrNoSuite.
func (s *Suite) Packages(ctx context.Context, arch, dir string, progress func(done, total int64)) ([]Package, error) {
	inRelease, err := download.Bytes(ctx, s.Client, s.URL+"/dists/"+s.Name+"/InRelease", nil, maxRelease)
	if errors.Is(err, download.ErrNotFound) {
		return nil, fmt.Errorf("%s %w %s; name a mirror that does in BROMURE_DEBIAN_MIRROR", s.URL, ErrNoSuite, s.Name)
	} else if err != nil {
		return nil, err
	}
	release, err := s.verifyRelease(inRelease, time.Now())
	if err != nil {
		return nil, err
	}
	path, err := s.fetchIndex(ctx, release, arch, dir, progress)
	if err != nil {
		return nil, err
	}
	text, err := readIndex(path)
	if err != nil {
		return nil, fmt.Errorf("read the index of %s: %w", s.Name, err)
	}
	var packages []Package
	for stanza := range Stanzas(text) {
		packages = append(packages, Package{Name: stanza.Get("Package"), Stanza: stanza, suite: s})
	}
	return packages, nil
}

// ErrNoSuite means that an archive has no release of that name.
var ErrNoSuite = errors.New("does not carry the Debian release")

func (s *Suite) fetchIndex(ctx context.Context, release release, arch, dir string, progress func(done, total int64)) (string, error) {
	folder := "main/binary-" + arch
	err := fmt.Errorf("%s at %s has no packages for %s; name another mirror in BROMURE_DEBIAN_MIRROR", s.Name, s.URL, arch)
	for _, name := range []string{"Packages.xz", "Packages.gz"} {
		file, listed := release.file(folder + "/" + name)
		if !listed {
			continue
		}
		file.Progress = progress
		path := filepath.Join(dir, file.Digest.String()+"-"+name)
		// By hash, the index matches the release file even while a mirror updates.
		// Not every mirror that copies the field has that folder.
		places := []string{name}
		if release.Get("Acquire-By-Hash") == "yes" {
			places = []string{"by-hash/SHA256/" + file.Digest.String(), name}
		}
		for _, place := range places {
			file.URL = s.URL + "/dists/" + s.Name + "/" + folder + "/" + place
			if err = file.To(ctx, s.Client, path); !errors.Is(err, download.ErrNotFound) {
				return path, err
			}
		}
	}
	return "", err
}

func readIndex(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	stream, err := Decompress(file)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	var text strings.Builder
	if n, err := io.Copy(&text, io.LimitReader(stream, maxIndex)); err != nil {
		return "", err
	} else if n == maxIndex {
		return "", errors.New("it is too large")
	}
	return text.String(), nil
}

// Size is the size of the package's file.
func (p Package) Size() int64 {
	file, _ := describeFile(p.Get("SHA256"), p.Get("Size")) // Fetch reports a broken entry
	return file.Size
}

// Fetch downloads the package into dir, unless it is there, checks its hash and
// returns its path.
func (p Package) Fetch(ctx context.Context, dir string, progress func(done, total int64)) (string, error) {
	file, err := describeFile(p.Get("SHA256"), p.Get("Size"))
	if err != nil {
		return "", fmt.Errorf("the index entry of %s is broken: %w", p.Name, err)
	}
	// As apt does, since some object stores read a plus as a space.
	file.URL = p.suite.URL + "/" + strings.ReplaceAll(p.Get("Filename"), "+", "%2b")
	file.Progress = progress
	path := filepath.Join(dir, file.Digest.String()+".deb")
	return path, file.To(ctx, p.suite.Client, path)
}

func (p Package) version() version.Version {
	v, _ := version.Parse(p.Get("Version")) // a broken version counts as the oldest
	return v
}

// An Index holds the newest version of each package.
type Index struct{ byName map[string]Package }

// NewIndex merges the packages of several suites.
func NewIndex(suites ...[]Package) Index {
	index := Index{byName: map[string]Package{}}
	for _, p := range slices.Concat(suites...) {
		if known, ok := index.byName[p.Name]; !ok || version.Compare(p.version(), known.version()) > 0 {
			index.byName[p.Name] = p
		}
	}
	return index
}
