package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) imageCommand() *cobra.Command {
	var rebuild bool
	command := &cobra.Command{
		Use:   "image",
		Short: "Build the guest's image ahead of the first run, and print its id",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			id, err := a.BuildImage(command.Context(), rebuild)
			if err != nil {
				return err
			}
			a.endProgress()
			_, err = fmt.Fprintln(a.Out, id)
			return err
		},
	}
	command.Flags().BoolVar(&rebuild, "rebuild", false, "build it again from Debian's current packages")
	return command
}
