package agent

import "slices"

// Personal lists the files that make an agent its user's own. Paths are
// relative to the home folder, and need not exist.
type Personal struct {
	// Instructions are the files of standing instructions, of which the agent
	// reads the first that exists. bromure's own lines are added to that one.
	Instructions []string
	Documents    []Document
	// Copied files and folders enter as they are, less any credentials.
	Copied []string
	// Skills is the one of Copied that takes the skills of a capability folder.
	Skills string
	// PluginVariable takes the plugins of a capability folder, as a list of paths.
	// Without it the agent is given only their skills.
	PluginVariable string

	// Pinned lists, from the project's root, the files and folders through
	// which a project gives the agent skills, hooks and MCP servers.
	Pinned []string
	// Local lists the other files that a project has for the agent, and that git often ignores.
	Local []string
	// Unpinned are top-level keys of the Pinned JSON files that run nothing, and
	// that the agent rewrites in daily use.
	Unpinned []string
}

// A Document is a settings file: TOML if its name says so, else JSON, which may
// have comments. Its other fields are key paths, written with dots, in which *
// stands for any key or item, and {project} and {cwd} for those folders.
type Document struct {
	File string // its last element may hold a *
	// Keep, unless empty, is all that enters the guest. Drop never does.
	Keep, Drop []string
	// Env is a table of variables that the agent sets for itself.
	Env string
	// Commands are shell commands that the agent runs, such as hooks.
	Commands []string
	// Paths name more of the user's files and folders that the agent needs.
	Paths []string
	// Servers are tables of MCP servers, by name.
	Servers []string
	// LocalDefaults is a JSON object that fills in each server that runs in the guest.
	LocalDefaults string
	// Provider is the key that names one of Providers, a table of model providers.
	Provider, Providers string
	// Endpoints are the tables, each below a provider's name, that hold its baseURL and apiKey.
	Endpoints string
}

// A Runtime is an interpreter that bromure can put in the guest.
type Runtime string

// The runtimes.
const (
	Node Runtime = "node" // with npm and npx
	UV   Runtime = "uv"   // with uvx
)

// RuntimeOf returns the runtime that has the named program, or "".
func RuntimeOf(program string) Runtime {
	switch program {
	case "node", "npm", "npx":
		return Node
	case "uv", "uvx":
		return UV
	}
	return ""
}

// ProjectFiles returns the files and folders that projects have for the agents.
func ProjectFiles(profiles []Profile) (names []string) {
	for _, p := range profiles {
		names = slices.Concat(names, p.Personal.Pinned, p.Personal.Local)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
