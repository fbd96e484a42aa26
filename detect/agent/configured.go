package agent

import (
	"maps"
	"path"
	"slices"
	"strings"

	"bromure/detect/config"
)

// Configured returns the built-in profiles, and then those that the user's config defines.
func Configured(c config.Config) []Profile {
	profiles := Profiles()
	for _, name := range slices.Sorted(maps.Keys(c.Definitions)) {
		profiles = append(profiles, defined(name, c.Definitions[name]))
	}
	return profiles
}

func defined(name string, d config.Definition) Profile {
	p := Profile{
		Name:    name,
		Package: Package{Command: d.Command},
		Setup:   Setup{Env: d.Env},
		Personal: Personal{
			Instructions: d.Instructions,
			Copied:       slices.Clone(d.Files),
			Skills:       d.Skills,
			Pinned:       d.Pinned,
		},
		CommandLine:   CommandLine{Unattended: d.Flags, Information: []string{"--version", "--help", "-h"}},
		Conversations: Conversations{Latest: d.Continue},
		LoginHint:     "set " + d.Key,
	}
	if d.Skills != "" && !slices.Contains(d.Files, d.Skills) {
		p.Personal.Copied = append(p.Personal.Copied, d.Skills)
	}
	if d.Package != "" {
		p.Package.Builds = map[string]Build{}
		for _, arch := range [][2]string{{"arm64", "arm64"}, {"amd64", "x64"}} {
			p.Package.Name = strings.ReplaceAll(d.Package, "{arch}", arch[1])
			programs := []string{"bin/" + name, name}
			if d.Program != "" {
				programs = []string{d.Program}
			}
			p.Package.Builds[arch[0]] = Build{Name: p.Package.Name, Programs: programs}
		}
		if slices.Contains([]string{".js", ".mjs", ".cjs"}, path.Ext(d.Program)) {
			p.Package.Runtime = Node
		}
	}
	for _, file := range d.Settings {
		p.Personal.Documents = append(p.Personal.Documents, Document{File: file, Servers: []string{"mcpServers", "mcp_servers", "mcp"}})
	}
	for _, dir := range d.Conversations {
		// Nothing says which of the host's own are this project's.
		p.Conversations.Folders = append(p.Conversations.Folders, ConversationFolder{Kind: Transcripts, Dir: dir, Files: []string{"**"}, Private: true})
	}
	p.BaseURL.Default = d.API
	if d.Key != "" {
		p.Logins = []Login{{Kind: Key, Title: "API key", Variable: d.Key, Setup: Setup{Env: []string{d.Key + "={key}"}}}}
	}
	return p
}
