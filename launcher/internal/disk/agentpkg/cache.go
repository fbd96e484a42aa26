package agentpkg

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"bromure/detect/agent"
	"bromure/launcher/internal/disk/erofs"
)

// keptVersions is how many images of one agent stay in the cache. Each takes
// hundreds of megabytes, and a host's copy may update itself daily.
const keptVersions = 3

func (f *fetcher) image(version string) string {
	return filepath.Join(f.dir, version+"."+erofs.FS)
}

func (f *fetcher) has(version string) bool {
	info, err := os.Stat(f.image(version))
	return err == nil && info.Size() > 0
}

// versions returns the versions in the cache, lowest first.
func (f *fetcher) versions() []string {
	entries, _ := os.ReadDir(f.dir)
	var versions []string
	for _, entry := range entries {
		if version, ok := strings.CutSuffix(entry.Name(), "."+erofs.FS); ok && agent.IsVersion(version) && f.has(version) {
			versions = append(versions, version)
		}
	}
	slices.SortFunc(versions, func(a, b string) int { return semver.Compare("v"+a, "v"+b) })
	return versions
}

// newest returns the highest version in the cache, or "".
func (f *fetcher) newest() string {
	if versions := f.versions(); len(versions) > 0 {
		return versions[len(versions)-1]
	}
	return ""
}

func (f *fetcher) markUsed(version string) {
	f.note("used-"+version, "")
}

// prune removes the images that were used longest ago. A running VM keeps its own open.
func (f *fetcher) prune() {
	versions := f.versions()
	slices.SortStableFunc(versions, func(a, b string) int { return f.notedAt("used-" + a).Compare(f.notedAt("used-" + b)) })
	for _, version := range versions[:max(0, len(versions)-keptVersions)] {
		_ = os.Remove(f.image(version))
		_ = os.Remove(filepath.Join(f.dir, "used-"+version))
	}
}

// note remembers one line. Losing it costs only time, so errors are dropped.
func (f *fetcher) note(name, line string) {
	if os.MkdirAll(f.dir, 0o700) == nil {
		_ = os.WriteFile(filepath.Join(f.dir, name), []byte(line+"\n"), 0o600)
	}
}

// noted returns a note's line, or "" if it is missing or cut short.
func (f *fetcher) noted(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.dir, name))
	if line, whole := strings.CutSuffix(string(data), "\n"); whole {
		return line
	}
	return ""
}

func (f *fetcher) notedAt(name string) time.Time {
	info, err := os.Stat(filepath.Join(f.dir, name))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (f *fetcher) notedWithin(name string, age time.Duration) bool {
	return time.Since(f.notedAt(name)).Abs() < age
}
