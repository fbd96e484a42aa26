package cli

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"bromure/launcher"
)

type checkpointOptions struct {
	name       string
	list, json bool
}

func (a *app) checkpointCommand() *cobra.Command {
	var options checkpointOptions
	command := &cobra.Command{
		Use:   "checkpoint [SANDBOX]",
		Short: "Save a sandbox's files and tools, to fork from later",
		Long: `Save a sandbox's files and installed tools, storing only what has changed since
its other checkpoints. It may be running; its writes wait meanwhile.

"bromure fork --from CHECKPOINT" goes back to one. "run --checkpoint 15m" saves them on a timer.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if options.list && options.name != "" {
				return usageError("--list saves nothing, so it takes no --name; give one of them")
			}
			sandbox, err := a.sandbox(command.Context(), args, choice{prefer: undecided, careful: !options.list, orElse: hasDisk})
			if err != nil {
				return err
			}
			if options.list {
				return a.listCheckpoints(sandbox, options.json)
			}
			return a.checkpoint(command.Context(), sandbox, options)
		},
	}
	command.Flags().StringVar(&options.name, "name", "", "call the checkpoint `NAME`")
	command.Flags().BoolVar(&options.list, "list", false, "list the sandbox's checkpoints instead")
	command.Flags().BoolVar(&options.json, "json", false, "print the checkpoint as a JSON object, or the list as an array")
	return command
}

type listedCheckpoint struct {
	Number    int       `json:"number"`
	Name      string    `json:"name"`
	Automatic bool      `json:"automatic"`
	Created   time.Time `json:"created"`
	Added     int64     `json:"added_bytes"`
}

func (a *app) checkpoint(ctx context.Context, sandbox *launcher.Sandbox, options checkpointOptions) error {
	point, err := sandbox.Checkpoint(ctx, options.name)
	if err != nil {
		return err
	}
	if options.json {
		return printJSON(a.Out, listedCheckpoint(point))
	}
	a.say("saved checkpoint %d in %s; `bromure fork %s --from %[1]d` starts from it", point.Number, byteSize(point.Added), sandbox.Label())
	return nil
}

func (a *app) listCheckpoints(sandbox *launcher.Sandbox, asJSON bool) error {
	points, err := sandbox.Checkpoints()
	if err != nil {
		return err
	}
	if asJSON {
		listed := []listedCheckpoint{}
		for _, point := range points {
			listed = append(listed, listedCheckpoint(point))
		}
		return printJSON(a.Out, listed)
	}
	if len(points) == 0 {
		a.say("sandbox %s has no checkpoint; `bromure checkpoint %[1]s` saves one", sandbox.Label())
		return nil
	}
	table := a.newTable("CHECKPOINT", "NAME", "SAVED", "ADDED")
	for _, point := range points {
		unnamed := ""
		if point.Automatic {
			unnamed = "(timer)"
		}
		table.row(strconv.Itoa(point.Number), cmp.Or(point.Name, unnamed), humanize.Time(point.Created), byteSize(point.Added))
	}
	return table.Flush()
}
