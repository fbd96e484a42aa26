package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"bromure/launcher"
)

func (a *app) includeCommand() *cobra.Command {
	var remove bool
	command := &cobra.Command{
		Use:   "include [--remove] [PATH...]",
		Short: "Share what would be left out, in every run in this repository",
		RunE: func(command *cobra.Command, args []string) error {
			if remove && len(args) == 0 {
				return usageError("--remove needs a path; `bromure include` lists them")
			}
			return a.include(command, args, remove)
		},
		DisableFlagsInUseLine: true,
	}
	command.Flags().BoolVar(&remove, "remove", false, "stop including it")
	return command
}

// include prints all that is saved, one pattern a line.
func (a *app) include(command *cobra.Command, typed []string, remove bool) error {
	p, err := a.project()
	if err != nil {
		return err
	}
	var add, drop []string
	for _, path := range typed {
		pattern, err := launcher.IncludePattern(p, path)
		if err != nil {
			return err
		}
		if remove {
			drop = append(drop, pattern, path, "/"+path)
		} else {
			add = append(add, pattern)
		}
	}
	all, err := a.SaveIncludes(p, add, drop)
	for _, pattern := range all {
		fmt.Fprintln(command.OutOrStdout(), pattern)
	}
	if err == nil && len(add) > 0 {
		a.say("the VM can read these in every later run in this repository; `bromure include --remove PATH` ends that")
	}
	return err
}
