package personal

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bromure/launcher/internal/agent/capability"
	"bromure/launcher/internal/agent/folder"
)

// capabilitiesDir holds each capability folder in the guest, under its own name.
const capabilitiesDir = "/opt/bromure/capabilities"

// ReadCapabilities is [Read] for a command that is no agent.
func ReadCapabilities(in Input) *Setup {
	c := newReader(in)
	c.addCapabilities()
	return c.finish()
}

// Place returns where the guest has its read-only copy of a capability folder.
func (s *Setup) Place(hostPath string) string {
	for _, p := range s.Disk.parts {
		if p.capability == hostPath {
			return p.places[0]
		}
	}
	return ""
}

func (c *reader) addCapabilities() {
	var plugins []string
	for i, snapshot := range c.Capabilities {
		place := path.Join(capabilitiesDir, filepath.Base(snapshot.Path))
		if c.has(place) {
			place += fmt.Sprintf("-%d", i+1)
		}
		shared := part{capability: snapshot.Path, files: c.admit(snapshot.Path, slices.Clone(snapshot.Files)), places: []string{place}, hashes: snapshot.Hashes()}
		// Any other command knows the folder only by the path that the user gave.
		if c.Profile.Name == "" && !folder.Holds(c.Project.Root, snapshot.Path) && !folder.Holds(snapshot.Path, c.Project.Root) {
			shared.places = append(shared.places, snapshot.Path)
		}
		own := pluginsIn(shared.files)
		if c.Profile.Personal.PluginVariable == "" {
			own = nil
		}
		for _, dir := range own {
			plugins = append(plugins, path.Join(place, dir))
		}
		shared.extras = c.placeSkills(snapshot, shared.files, own)
		if len(own)+len(shared.extras) == 0 && c.Profile.Name != "" {
			c.warn("%s has no skill or plugin that %s can load, so it is only mounted, at %s", c.short(snapshot.Path), c.Profile.Name, place)
		}
		c.Disk.parts = append(c.Disk.parts, shared)
	}
	if len(plugins) > 0 {
		c.Env = append(c.Env, c.Profile.Personal.PluginVariable+"="+strings.Join(plugins, ":"))
	}
}

func pluginsIn(files []folder.File) (dirs []string) {
	for _, file := range files {
		if dir, ok := strings.CutSuffix("/"+file.Path, "/.claude-plugin/plugin.json"); ok && !strings.Contains(dir, "/node_modules/") {
			dirs = append(dirs, path.Join(".", dir))
		}
	}
	return dirs
}

// placeSkills shows each skill that no plugin brings among the user's own.
func (c *reader) placeSkills(snapshot *capability.Snapshot, files []folder.File, plugins []string) (extras []extra) {
	if c.Profile.Personal.Skills == "" {
		return nil
	}
	skills := c.GuestPath(c.Profile.Personal.Skills)
	for _, file := range files {
		dir := path.Dir(file.Path)
		inPlugin := slices.ContainsFunc(plugins, func(plugin string) bool { return plugin == "." || folder.Holds(plugin, dir) })
		if path.Base(file.Path) == "SKILL.md" && !inPlugin && !strings.Contains(file.Path, "node_modules/") && !folder.Holds(c.Project.Root, skills) {
			extras = append(extras, extra{dir: dir, place: path.Join(skills, filepath.Base(filepath.Join(snapshot.Path, dir)))})
		}
	}
	return extras
}
