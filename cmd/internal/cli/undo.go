package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"bromure/launcher"
	"bromure/sync/apply"
	"bromure/sync/land"
)

type undoOptions struct{ force, json bool }

func (a *app) undoCommand() *cobra.Command {
	var options undoOptions
	command := &cobra.Command{
		Use:   "undo [SANDBOX]",
		Short: "Take the last apply back, keeping your edits since",
		Long: `Take an apply back, and make its changes pending again. Edits that you have made
since are kept. Without SANDBOX, it is this project's latest apply.

A file in which your edits clash with the undo is held back, and the exit status
is 1. The next undo tries it again, and then goes on to the apply before.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			sandbox, err := a.sandbox(command.Context(), args, choice{lands: len(args) > 0})
			if err != nil {
				return err
			}
			return a.undo(command.Context(), sandbox, len(args) > 0, options)
		},
	}
	command.Flags().BoolVar(&options.force, "force", false, "take a file back though your edits clash, and keep your version beside it")
	command.Flags().BoolVar(&options.json, "json", false, "print what was done as a JSON object")
	return command
}

// undo takes back the latest apply in the sandbox's project, or if it was named, its own.
func (a *app) undo(ctx context.Context, sandbox *launcher.Sandbox, named bool, options undoOptions) error {
	if err := a.FinishApply(ctx, sandbox.Project()); err != nil {
		return err
	}
	request := land.UndoRequest{Force: options.force}
	for _, other := range a.sandboxesOf(ctx, sandbox.Project()) {
		work, err := other.Work()
		switch isIt := other.ID() == sandbox.ID(); {
		case other.LogOnly():
		case err != nil && isIt && named:
			return err
		case err != nil, other.Hold() != nil:
		case isIt || !named:
			request.Among = append(request.Among, work)
		default:
			request.Others = append(request.Others, work)
		}
	}
	undone, err := land.Undo(ctx, request)
	if errors.Is(err, apply.ErrNothingToUndo) {
		return fmt.Errorf("sandbox %s has no apply to take back", sandbox.Label())
	}
	speaker(a.say).branches("moved back", undone.Moved)
	speaker(a.say).result(undone.Result)
	if err != nil {
		return err
	}
	if len(undone.Applied) > 0 {
		a.say("took back %s, pending again in sandbox %s", count(len(undone.Applied), "change"), undone.Sandbox)
	}
	return a.finishWith(undone.Result, undone.Moved, options.json)
}
