// Package toolchain works out which languages a project uses, which versions it
// asks for, and how its dependencies are installed. It runs nothing.
package toolchain

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The search runs before every start, so it is bounded.
const (
	maxDepth   = 3
	maxFolders = 1000
)

// Manifests lists the files that say what a project needs, relative to root and
// shallow ones first. It looks three folders deep from root and from cwd, and in
// the folders between them. It follows no symlink.
func Manifests(root, cwd string) []string {
	type folder struct {
		name  string
		depth int
	}
	queue := []folder{{".", 0}}
	if inside, err := filepath.Rel(root, cwd); err == nil && filepath.IsLocal(inside) {
		for name, depth := inside, 0; name != "."; name, depth = path.Dir(name), maxDepth {
			queue = append(queue, folder{name, depth})
		}
	}
	var found []string
	for i := 0; i < min(len(queue), maxFolders); i++ {
		here := queue[i]
		entries, _ := os.ReadDir(filepath.Join(root, here.name)) // the mirror reports an unreadable folder
		for _, entry := range entries {
			switch name := entry.Name(); {
			case entry.Type().IsRegular() && isManifest(name):
				found = append(found, path.Join(here.name, name))
			case entry.IsDir() && here.depth < maxDepth && !isForeign(name):
				queue = append(queue, folder{path.Join(here.name, name), here.depth + 1})
			}
		}
	}
	slices.Sort(found)
	slices.SortStableFunc(found, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return slices.Compact(found)
}

func isManifest(name string) bool {
	switch name {
	case "go.mod", "go.sum", "go.work", "go.work.sum", ".go-version",
		"package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml",
		"yarn.lock", ".yarnrc.yml", ".npmrc", ".nvmrc", ".node-version",
		"pyproject.toml", "setup.py", "requirements.txt", "requirements-dev.txt", "Pipfile", "Pipfile.lock",
		"poetry.lock", "uv.lock", ".python-version",
		"Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml",
		".tool-versions":
		return true
	}
	return false
}

// isForeign reports whether a folder's manifests are likely to be samples, output or other people's.
func isForeign(name string) bool {
	switch name {
	case "node_modules", "bower_components", "vendor", "third_party", "venv", "site-packages", "target", "dist",
		"testdata", "fixtures", "example", "examples", "templates":
		return true
	}
	return name[0] == '.' || name[0] == '_'
}
