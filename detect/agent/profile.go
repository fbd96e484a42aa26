// Package agent describes the coding agents that bromure knows.
//
// A [Profile] says where the program comes from, which hosts it needs, how it
// signs in and what makes it start without questions. Its [Route] follows the
// settings that send the agent elsewhere, and fails for one that it cannot. Nothing outside the
// profiles names an agent, so supporting another one means adding a profile.
//
// # Templates
//
// The keys and strings of a [Setting], and the values of [Setup.Env], may hold
// these fields:
//
//	{project}   the project's root
//	{cwd}       the folder that the command starts in
//	{key}       the placeholder that stands for the credential
//	{key_tail}  the placeholder's last 20 characters
//	{base_url}  the user's base URL, as the guest reaches it
//	{provider}  the model provider that the settings choose
//
// A [ChatGPT] login adds {id_token}, {refresh_token} and {account_id}.
package agent

import (
	"path"
	"slices"
	"strings"
)

// Profile is everything that bromure knows about one agent.
type Profile struct {
	Name    string // the command
	Package Package
	Folder  Folder

	Setup      Setup    // always applied
	Unattended Setup    // turns the agent's own prompts and inner sandbox off
	Attended   Setup    // applied instead of Unattended, where the agent would not ask by itself
	PassEnv    []string // patterns for the host variables that enter the guest, unless they hold a secret
	// HostSession are the patterns among those that describe the host, or serve other programs.
	HostSession []string

	Personal      Personal
	Conversations Conversations

	CommandLine CommandLine
	Resume      Resume
	BaseURL     BaseURL
	Logins      []Login // the first that is available is used
	EveryLogin  bool    // or else all are, each a Key that the agent reads from its Variable
	LoginHint   string  // the next step when none is

	// Reroute, unless nil, changes the usual route as the user's choices say.
	Reroute func(Choices, Route) (Route, error)
	// Provider, unless nil, names the table of [Document.Providers] that is in use.
	Provider func(Choices) string
	// HostEnv are more variables that hold a credential or an address. They serve on the host alone.
	HostEnv []string
	// Routing are patterns for the other variables that decide where the agent's requests go.
	Routing []string
	// Headers is the variable of extra headers for the model's API, and HeaderSeparator lies between them.
	Headers, HeaderSeparator string
}

// Package says where the agent's makers publish its Linux build on npm.
type Package struct {
	Name   string           // the package that users install; its versions are the agent's
	Builds map[string]Build // by GOARCH
	// Runtime, unless empty, is the interpreter of a program that is a script.
	Runtime Runtime
	// Command is for an agent with no package: what to run in the guest, if not its name.
	Command []string
}

// Build is the platform package for one architecture.
type Build struct {
	Name          string
	VersionSuffix string   // added to the agent's version
	Programs      []string // where the command may be in the package; the first that exists counts
}

// Folder is where an agent keeps its user's files.
type Folder struct {
	Path     string // relative to the home folder
	Variable string // moves it, along with any of the agent's files that lie beside it
	Home     string // or the variable that stands in for the home folder
}

// Setup is what a profile adds to the guest.
type Setup struct {
	Env      []string // NAME=VALUE
	Settings []Setting
}

// Setting is a JSON object that is merged into one of the agent's files.
type Setting struct {
	File string // absolute, or relative to the home folder; written as TOML if it ends in .toml
	JSON string
	// Unless names a top-level key. If the user's own file has it, the setting is passed over.
	Unless string
}

// BaseURL says how a user points the agent at a gateway.
type BaseURL struct {
	Variable string   // the host variable
	Default  string   // the address where that is not set, for a profile whose logins have no Endpoints
	Paths    []string // the paths below that URL which get the credential
	Reads    []string // more of them, for requests that only read
	Setup    Setup
}

// Endpoint is an address that the agent calls.
type Endpoint struct {
	URL string
	// Variable, unless empty, gives the guest the address.
	Variable string
	Paths    []string // the paths below URL that get the credential, each with all below it
	Reads    []string // more of them, for requests that only read
	// Region and Service are what a signature with AWS keys is for.
	Region, Service string
	// Unneeded paths are asked for on every start, but the agent does without
	// them. They are answered on the host, so that no run opens with a denial.
	Unneeded []string
}

// LoginKind says how a credential reaches the agent's API.
type LoginKind string

const (
	// Key is an API key. The guest gets a placeholder.
	Key LoginKind = "key"
	// Keyless is for a provider that needs no login, or has its key in its own settings.
	Keyless LoginKind = "keyless"
	// ChatGPT is the host's ChatGPT login. The guest gets placeholders, and the host refreshes it.
	ChatGPT LoginKind = "chatgpt"
	// Token is a subscription token that enters the guest as it is.
	Token LoginKind = "token"
	// InGuest is a sign-in that the agent does itself, inside the VM.
	InGuest LoginKind = "in-guest"
)

// Login is one way for the agent to authenticate.
type Login struct {
	Kind  LoginKind
	Title string // for the line that says which credential is in use

	Variable string // Key, Token: the host variable that holds it
	File     string // Key, ChatGPT: or the JSON file in the host's [Folder]
	Field    string // Key: the field of File, with a dot between nested keys
	Prefix   string // Key: how its placeholder starts. Token: how a real one does

	// Issuer, for a Key, gives it in place of Variable and File.
	Issuer *Issuer

	// BaseVariable, with [Profile.EveryLogin], is the host variable that names a gateway for this key.
	BaseVariable string
	// RefreshVariable is the host variable that overrides a ChatGPT login's refresh address.
	RefreshVariable string

	Endpoints []Endpoint
	Setup     Setup
	SignIn    SignIn // InGuest
}

// SignIn describes a sign-in inside the guest.
type SignIn struct {
	Args          []string // the arguments that start it
	File          string   // where the agent saves it, relative to the home folder
	Pages         []string // the addresses, without their query, that it may open in the host's browser
	PasteRedirect string   // the redirect_uri that shows a code to paste instead of calling back
}

// Profiles returns the built-in profiles.
func Profiles() []Profile {
	return []Profile{claude(), codex(), gemini(), opencode()}
}

// Names returns the profiles' names.
func Names(profiles []Profile) []string {
	var names []string
	for _, p := range profiles {
		names = append(names, p.Name)
	}
	return names
}

// Variables returns the variables that hold the profiles' credentials or say
// where those are sent.
func Variables(profiles []Profile) []string {
	var names []string
	for _, p := range profiles {
		names = append(append(names, p.BaseURL.Variable, p.Headers), p.HostEnv...)
		for _, login := range p.Logins {
			names = append(names, login.Variable, login.BaseVariable, login.RefreshVariable)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// Find returns the profile for a command, given by name or by absolute path.
// A relative path names a file in the project, which runs as it is.
func Find(profiles []Profile, command string) (Profile, bool) {
	if strings.HasPrefix(command, "/") {
		command = path.Base(command)
	}
	i := slices.IndexFunc(profiles, func(p Profile) bool { return p.Name == command })
	if i < 0 {
		return Profile{}, false
	}
	return profiles[i], true
}
