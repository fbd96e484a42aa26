package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"bromure/launcher"
)

type discardOptions struct{ yes, json bool }

func (a *app) discardCommand() *cobra.Command {
	var options discardOptions
	command := &cobra.Command{
		Use:   "discard [SANDBOX]",
		Short: "Throw a sandbox away, with whatever is pending in it",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			sandbox, err := a.sandbox(command.Context(), args, choice{prefer: undecided, careful: true})
			if err != nil {
				return err
			}
			return a.discard(command.Context(), sandbox, options)
		},
	}
	command.Flags().BoolVar(&options.yes, "yes", false, "do not ask, even if work would be lost")
	command.Flags().BoolVar(&options.json, "json", false, "print the sandbox's id and name as a JSON object")
	return command
}

func (a *app) discard(ctx context.Context, sandbox *launcher.Sandbox, options discardOptions) error {
	if summary := sandbox.Summary(); summary.State != launcher.Decided && a.CanAsk() && !options.yes {
		loss := "holds " + describePending(summary)
		if summary.State != launcher.Pending {
			loss = fmt.Sprintf("is %s, and may hold work that you have not seen", summary.State)
		}
		agreed, err := a.confirm(ctx, fmt.Sprintf("sandbox %s %s; discard it for good?", sandbox.Label(), loss))
		if err != nil || !agreed {
			return errors.Join(err, errors.New("nothing was discarded"))
		}
	}
	if err := sandbox.Discard(ctx); err != nil {
		return err
	}
	if options.json {
		return printJSON(a.Out, struct {
			ID   string `json:"id"`
			Name string `json:"name"`
		}{sandbox.ID(), sandbox.Name()})
	}
	a.say("discarded sandbox %s", sandbox.Label())
	return nil
}
