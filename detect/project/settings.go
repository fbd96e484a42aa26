package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bromure/detect/project/internal/gitconfig"
)

// Settings are the git settings that decide how a work tree is read.
type Settings struct {
	Excludes   []byte // the user's ignore rules, then those of info/exclude
	IgnoreCase bool
	SHA256     bool // object names are SHA-256, not SHA-1
	// Filters names those that the host has and a guest lacks: all but LFS's.
	Filters []string
	// Attributes are the user's, then those of info/attributes, if there are Filters.
	Attributes []byte
}

// Settings reads the project's git settings. A plain folder has none.
func (p Project) Settings() (Settings, error) {
	if p.GitDir == "" {
		return Settings{}, nil
	}
	config, err := p.loader().All()
	if err != nil {
		return Settings{}, err
	}
	local, _ := os.ReadFile(filepath.Join(p.CommonDir, "info", "exclude")) // optional, as in git
	settings := Settings{
		Excludes:   slices.Concat(p.userFile(config, "core.excludesfile", "ignore"), []byte("\n"), local),
		IgnoreCase: config.Get("core.ignorecase").True(),
		SHA256:     strings.EqualFold(config.Get("extensions.objectformat").Value, "sha256"),
	}
	for _, e := range config {
		cleans := e.Section == "filter" && (e.Name == "clean" || e.Name == "process") && e.Value != ""
		if cleans && e.Subsection != "lfs" && !slices.Contains(settings.Filters, e.Subsection) {
			settings.Filters = append(settings.Filters, e.Subsection)
		}
	}
	if len(settings.Filters) > 0 {
		local, _ := os.ReadFile(filepath.Join(p.CommonDir, "info", "attributes")) // optional, as in git
		settings.Attributes = slices.Concat(p.userFile(config, "core.attributesfile", "attributes"), local)
	}
	return settings, nil
}

func (p Project) loader() gitconfig.Loader {
	return gitconfig.Loader{Home: p.Home, GitDir: p.GitDir, CommonDir: p.CommonDir}
}

// userFile returns the content of the optional file that key names, or else of
// the one with the default name.
func (p Project) userFile(config gitconfig.Config, key, defaultName string) []byte {
	path := p.loader().UserFile(defaultName)
	if e := config.Get(key); e.Name != "" {
		path = p.loader().Path(e.Value, p.Root)
	}
	content, _ := os.ReadFile(path) // optional, as in git
	return content
}
