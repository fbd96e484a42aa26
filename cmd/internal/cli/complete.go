package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/terminal/visible"
	"bromure/detect/agent"
	"bromure/launcher"
	"bromure/sync/change"
)

// addCompletions reads what each command takes from its usage line, so a new
// command needs no completion of its own. line is the whole command line, which
// cobra hands to a completion without its "--".
func (a *app) addCompletions(command *cobra.Command, line []string) {
	for _, child := range command.Commands() {
		a.addCompletions(child, line)
	}
	for flag, values := range map[string][]string{
		"net":   {"none", "agent", "default", "open"},
		"accel": {"auto", "kvm", "tcg"},
	} {
		if command.Flags().Lookup(flag) != nil {
			_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // fails for a command without the flag
		}
	}
	if command.HasSubCommands() || command.ValidArgsFunction != nil || command.ValidArgs != nil {
		return
	}
	command.ValidArgsFunction = func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		before, after, dashed := args, []string(nil), false
		if dash := slices.Index(line, "--"); dash >= 0 && dash < len(line)-1 {
			split := max(len(args)-(len(line)-dash-2), 0)
			before, after, dashed = args[:split], args[split:], true
		}
		takes := func(word string) bool { return strings.Contains(command.Use, word) }
		switch {
		case takes("SANDBOX") && !dashed && (len(before) == 0 || takes("SANDBOX...") || takes("SANDBOX…")):
			return a.sandboxNames(typed, before), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		case takes("SANDBOX") && !dashed && takes("-- "):
			return []string{"--"}, cobra.ShellCompDirectiveNoFileComp
		case takes("-- PATH") && dashed:
			return a.changedPaths(command, before, typed)
		case takes("-- COMMAND") && (dashed && len(after) == 0 || len(args) == 0):
			return withPrefix(a.agentNames(), typed), cobra.ShellCompDirectiveDefault
		case takes("-- COMMAND"):
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) agentNames() []string { return agent.Names(agent.Profiles()) }

func withPrefix(words []string, prefix string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
}

// sandboxNames offers this project's sandboxes, or the others if none of those fits.
func (a *app) sandboxNames(typed string, given []string) []string {
	all, _ := a.Sandboxes() // a completion has nowhere to report errors
	p, _ := a.project()     // nor this one
	offer := func(here bool) (names []string) {
		seen := slices.Clone(given)
		for _, sandbox := range all {
			name := sandbox.Label()
			if !strings.HasPrefix(name, typed) {
				name = sandbox.ID()
			}
			if (sandbox.Project().Root == p.Root) == here && strings.HasPrefix(name, typed) && !slices.Contains(seen, name) {
				seen, names = append(seen, name), append(names, name+"\t"+describeBriefly(sandbox.Summary()))
			}
		}
		return names
	}
	if names := offer(true); len(names) > 0 {
		return names
	}
	return offer(false)
}

func describeBriefly(summary launcher.Summary) string {
	if len(summary.Command) == 0 {
		return string(summary.State)
	}
	return string(summary.State) + ", " + visible.String(filepath.Base(summary.Command[0]))
}

// changedPaths completes from what was last stored, and so never starts a VM. After an error it offers nothing.
func (a *app) changedPaths(command *cobra.Command, named []string, typed string) ([]string, cobra.ShellCompDirective) {
	directive := cobra.ShellCompDirectiveNoFileComp
	sandbox, err := a.sandbox(command.Context(), named, choice{prefer: undecided})
	if err != nil {
		return nil, directive
	}
	work, _ := sandbox.Work()
	var changes []change.Change
	for _, source := range work {
		if pending, err := source.Changes.Store.Pending(); err == nil {
			changes = append(changes, pending.Changes()...)
			pending.Close()
		}
	}
	root := sandbox.Project().Root
	from := root
	if p, err := a.project(); err == nil && p.Root == root {
		from = p.Cwd
	}
	var paths []string
	for _, change := range changes {
		if path, err := filepath.Rel(from, filepath.Join(root, change.Path)); err == nil && change.Never == "" {
			paths = append(paths, path)
		}
	}
	steps := nextSteps(paths, typed)
	if slices.ContainsFunc(steps, func(step string) bool { return os.IsPathSeparator(step[len(step)-1]) }) {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return steps, directive
}

// nextSteps completes paths one folder at a time, as a shell does.
func nextSteps(paths []string, typed string) []string {
	var steps []string
	for _, path := range withPrefix(paths, typed) {
		if slash := strings.IndexByte(path[len(typed):], '/'); slash >= 0 {
			path = path[:len(typed)+slash+1]
		}
		// The guest chose these names, and completion scripts evaluate the line.
		if !strings.ContainsFunc(path, meansSomethingToAShell) {
			steps = append(steps, path)
		}
	}
	slices.Sort(steps)
	steps = slices.Compact(steps)
	// A new folder is a change of its own, beside those in it.
	return slices.DeleteFunc(slices.Clone(steps), func(step string) bool {
		_, found := slices.BinarySearch(steps, step+"/")
		return found
	})
}

func meansSomethingToAShell(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) && !strings.ContainsRune("/._-+@, ", r)
}
