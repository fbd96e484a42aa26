package agent

import (
	"slices"
	"strings"
)

// CommandLine describes an agent's arguments, as far as bromure needs to know them.
// Its methods take the arguments after the command's name.
type CommandLine struct {
	Unattended []string // flags that turn the agent's prompts and inner sandbox off
	Overrides  []string // flags with which the user makes that choice instead
	Sessions   []string // subcommands that take the Unattended flags after their name
	Bare       []string // subcommands that must not get them: behind a flag, the name would be read as a prompt

	// Confined are management commands that run the project's own programs.
	Confined    []string
	Management  []string // subcommands that manage the installation and start no session
	Information []string // flags that print something and exit
	Headless    []string // flags of a run that nobody attends

	Profile  []string // flags whose value chooses a [Chosen] document
	Assign   []string // flags whose value is KEY=VALUE, as in a TOML file
	Settings []string // flags whose value is more settings: JSON, or a file
}

// Manages reports whether args manage or describe the installation rather
// than start a session. Such a command may run on the host, so in doubt it says no.
func (c CommandLine) Manages(args []string) bool {
	return len(args) > 0 && slices.Contains(c.Management, args[0]) || c.Informs(args)
}

// OnHost reports whether args are safe to give to the host's own copy.
func (c CommandLine) OnHost(args []string) bool {
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	line := strings.Join(words, " ") + " "
	return c.Manages(args) && !slices.ContainsFunc(c.Confined, func(command string) bool { return strings.HasPrefix(line, command+" ") })
}

// Informs reports whether args only ask for help or the version. Behind another
// flag, -h might be that flag's value, so it does not count.
func (c CommandLine) Informs(args []string) bool {
	i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") })
	return i >= 0 && slices.Contains(c.Information, args[i])
}

// WithUnattended returns args with the Unattended flags in their place, unless
// the user has chosen a mode or no session starts.
func (c CommandLine) WithUnattended(args []string) []string {
	if c.Manages(args) || HasFlag(args, c.Unattended) || HasFlag(args, c.Overrides) {
		return args
	}
	if len(args) > 0 && slices.Contains(c.Bare, args[0]) {
		return args
	}
	at := 0
	if len(args) > 0 && slices.Contains(c.Sessions, args[0]) {
		at = 1
	}
	return slices.Concat(args[:at], c.Unattended, args[at:])
}

// HasFlag reports whether one of flags comes before any "--" in args, alone,
// as --long=VALUE or as -sVALUE.
func HasFlag(args, flags []string) bool {
	for _, arg := range args {
		if arg == "--" {
			break
		}
		name, _, _ := strings.Cut(arg, "=")
		if len(name) > 2 && name[0] == '-' && name[1] != '-' && !strings.Contains(name, " ") {
			name = name[:2]
		}
		if slices.Contains(flags, name) {
			return true
		}
	}
	return false
}

// A FlagValue is one use of a flag that takes a value.
type FlagValue struct {
	Value string
	// From and To are the range of arguments that it takes up.
	From, To int
}

// FlagValues returns the uses of flags before any "--" in args: as --long VALUE, --long=VALUE, -s VALUE or -sVALUE.
func FlagValues(args []string, flags ...string) (uses []FlagValue) {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		for _, flag := range flags {
			rest, found := strings.CutPrefix(args[i], flag)
			isShort := len(flag) == 2
			if found && rest == "" && i+1 < len(args) {
				uses = append(uses, FlagValue{args[i+1], i, i + 2})
				i++
				break
			} else if found && rest != "" && (isShort || rest[0] == '=') {
				uses = append(uses, FlagValue{strings.TrimPrefix(rest, "="), i, i + 1})
			}
		}
	}
	return uses
}

// LastValue returns the value of the last use of one of flags, or "".
func LastValue(args []string, flags ...string) string {
	if uses := FlagValues(args, flags...); len(uses) > 0 {
		return uses[len(uses)-1].Value
	}
	return ""
}
