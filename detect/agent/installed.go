package agent

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"
)

// Installed is the host's own copy of an agent.
type Installed struct {
	Program string // as found on PATH
	Version string // empty if only running it would tell
}

// Installed looks for the agent in the folders of pathList, without running
// it. It passes over relative folders and anything inside project, whose
// programs are not the user's own.
func (p Profile) Installed(pathList, project string) (Installed, bool) {
	if resolved, err := filepath.EvalSymlinks(project); err == nil && project != "" {
		project = resolved
	}
	for _, dir := range filepath.SplitList(pathList) {
		if !filepath.IsAbs(dir) {
			continue
		}
		program := filepath.Join(dir, p.Name)
		if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		target, err := filepath.EvalSymlinks(program)
		inProject := project != "" && strings.HasPrefix(strings.ToLower(target), strings.ToLower(project)+"/")
		if err != nil || inProject {
			continue
		}
		return Installed{Program: program, Version: p.versionAt(target)}, true
	}
	return Installed{}, false
}

// versionAt reads the version from the layout that an installer left: an npm
// package, or NAME/VERSION with at most one folder between (the makers'
// installers, Homebrew, version managers).
func (p Profile) versionAt(program string) string {
	const deepest = 5 // PACKAGE/vendor/TARGET/bin/PROGRAM
	at := program
	for range deepest {
		if version := p.packageVersion(filepath.Join(at, "package.json")); version != "" {
			return version
		}
		parent := filepath.Dir(at)
		if version := filepath.Base(at); IsVersion(version) && !strings.Contains(version, "-") && p.ownsFolder(parent) {
			return version
		}
		at = parent
	}
	return ""
}

func (p Profile) ownsFolder(dir string) bool {
	if filepath.Base(dir) == "versions" {
		dir = filepath.Dir(dir)
	}
	name := filepath.Base(dir)
	return name == p.Name || name == filepath.Base(p.Package.Name)
}

func (p Profile) packageVersion(file string) string {
	data, err := os.ReadFile(file)
	if err != nil {
		return ""
	}
	var manifest struct{ Name, Version string }
	if json.Unmarshal(data, &manifest) != nil || manifest.Name != p.Package.Name || !IsVersion(manifest.Version) {
		return ""
	}
	for _, platform := range []string{"-linux-", "-darwin-"} {
		manifest.Version, _, _ = strings.Cut(manifest.Version, platform)
	}
	return manifest.Version
}

// IsVersion reports whether s is an exact version such as 1.2.3 or 1.2.3-beta.1.
func IsVersion(s string) bool {
	return semver.Canonical("v"+s) == "v"+s
}
