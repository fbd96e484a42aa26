package agent

import "slices"

// Personal lists the files that make an agent its user's own. Paths are
// relative to the home folder, or absolute and below [System.Dir]. They need not exist.
type Personal struct {
	System System
	DotEnv DotEnv
	// ProjectSettings are the project's files that can set variables, as the first of Documents does.
	ProjectSettings []string
	// Helpers are the keys of commands that print a credential. A project's must be the user's own too.
	Helpers []string
	// Overruling is the one of Documents whose variables outrank those.
	Overruling string

	// Instructions are the files of standing instructions, of which the agent
	// reads the first that exists. bromure's own lines are added to that one.
	Instructions []string
	// Documents start with the user's main file.
	Documents []Document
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

// System is the folder in which a company keeps its settings for the agent.
type System struct{ Dir, MacDir string }

// DotEnv lists files of variables that the agent reads.
type DotEnv struct {
	// Overriding outranks the environment.
	Overriding string
	// Searched are looked for from the current folder up and then in the home folder. They fill in what is not set.
	Searched []string
}

// A Rank is a document's place among those that decide where the agent's requests
// go. A higher one wins. A document that has one must be readable, or the run stops.
type Rank int

// The ranks.
const (
	Defaults Rank = iota + 1
	Own
	Chosen // counts only if a flag names what its * stands for
	Flags
	Managed
)

// Preferences are the settings that a Mac's device management installs.
type Preferences struct {
	Domain string
	// Key holds the document in base64. With none, the preferences are the document.
	Key string
}

// A Document is a settings file: TOML if its name says so, else JSON, which may
// have comments. Its other fields are key paths, written with dots, in which *
// stands for any key or item, and {project} and {cwd} for those folders.
type Document struct {
	File string // its last element may hold a *
	Rank Rank
	// Variable moves the file on the host.
	Variable string
	// Preferences are merged over the file.
	Preferences Preferences
	// Keep, unless empty, is all that enters the guest.
	Keep []string
	// OnHost keys are honoured on the host, or describe it. They do not enter.
	OnHost []string
	// Drop keys cannot work in the guest, and the user is told. None may redirect or restrict the agent.
	Drop []string
	// Addresses are top-level keys that hold a base URL.
	Addresses []string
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
	// Providers is a table of model providers, of which [Profile.Provider] names one.
	Providers string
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
