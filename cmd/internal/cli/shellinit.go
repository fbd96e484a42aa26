package cli

import (
	"embed"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"bromure/detect/agent"
)

//go:embed shells
var shellScripts embed.FS

// wrapRole is the first argument that a wrapper passes, before its own name.
const wrapRole = "__wrap"

func shells() []string { return []string{"bash", "zsh", "fish"} }

func (a *app) shellInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "shell-init SHELL [COMMAND...]",
		Short: "Print shell code that runs agents through bromure, and sets up completion",
		Long: `Print code for bash, zsh or fish that makes each COMMAND run in a sandbox, and
that sets up completion. With no COMMAND, it wraps every agent that bromure knows.

An agent's management commands, such as "claude mcp add", "codex login" and
"--version", run on this machine's own copy if there is one. "command claude"
always runs that copy.`,
		Example: `  eval "$(bromure shell-init bash)"    # in ~/.bashrc
  eval "$(bromure shell-init zsh)"     # in ~/.zshrc
  bromure shell-init fish | source     # in ~/.config/fish/config.fish`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction: func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return withPrefix(shells(), typed), cobra.ShellCompDirectiveNoFileComp
			}
			return withPrefix(a.agentNames(), typed), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || !slices.Contains(shells(), args[0]) {
				return usageError("name your shell, as in `bromure shell-init zsh`; it can be bash, zsh or fish")
			}
			commands := args[1:]
			if len(commands) == 0 {
				commands = a.agentNames()
			}
			script, err := shellInit(args[0], commands)
			if err == nil {
				_, err = a.Out.WriteString(script)
			}
			return err
		},
	}
}

func shellInit(shell string, commands []string) (string, error) {
	completion, err := shellScripts.ReadFile("shells/init." + shell)
	if err != nil {
		return "", err
	}
	// An alias would win over the function, and run the agent outside the sandbox.
	wrapper := "unalias %[1]s 2>/dev/null || true\nfunction %[1]s { command bromure %[2]s %[1]s \"$@\"; }\n"
	if shell == "fish" {
		wrapper = "function %[1]s --description '%[1]s in a bromure sandbox'\n    command bromure %[2]s %[1]s $argv\nend\n"
	}
	var script strings.Builder
	for _, name := range commands {
		if !canWrap(name) {
			return "", usageError("%q cannot be wrapped; give a command's plain name", name)
		}
		fmt.Fprintf(&script, wrapper, name, wrapRole)
	}
	return script.String() + "\n" + string(completion), nil
}

func canWrap(name string) bool {
	odd := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	}
	return name != "" && name[0] != '-' && !strings.ContainsFunc(name, odd) && !slices.Contains([]string{"bromure", "command", "builtin", "function"}, name)
}

// unwrap turns a wrapper's call into a run, and leaves other arguments alone. It
// does not return if the call is one for the host's own copy of an agent.
func (a *app) unwrap(args []string) ([]string, error) {
	if len(args) < 2 || args[0] != wrapRole {
		return args, nil
	}
	run := append([]string{"run", "--"}, args[1:]...)
	profile, isAgent := agent.Find(agent.Profiles(), args[1])
	if !isAgent || !profile.CommandLine.OnHost(args[2:]) {
		return run, nil
	}
	if err := a.open(); err != nil {
		return nil, err
	}
	p, _ := a.project() // a program inside the project is not the user's own
	installed, found := profile.Installed(os.Getenv("PATH"), p.Root)
	if !found {
		a.Launcher = nil // as Main expects until a command has begun
		return run, nil
	}
	a.say("running this machine's own %s, outside the sandbox, since this starts no session", a.tilde(installed.Program))
	a.endProgress()
	err := syscall.Exec(installed.Program, args[1:], os.Environ())
	return nil, &exit{126, fmt.Errorf("%s does not run (%w); install it again", installed.Program, err)}
}
