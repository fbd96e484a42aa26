package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/sdk"
	"bromure/cmd/internal/sdk/anthropicworker"
	"bromure/detect/host"
)

const anthropicWorkdir = "/workspace"

type anthropicOptions struct {
	worker   anthropicworker.Options
	workdir  string
	settings settingFlags
}

func (a *app) anthropicCommand() *cobra.Command {
	var options anthropicOptions
	command := &cobra.Command{
		Use:   "anthropic",
		Short: "Serve a self-hosted environment of Anthropic's Managed Agents",
		Long: `Poll a self-hosted environment of Anthropic's Managed Agents, and run its sessions'
tools in sandboxes of this project, one for each session.

ANTHROPIC_ENVIRONMENT_KEY holds the environment key, which stays on the host. A
session's changes are kept for "bromure review", under the session's id.`,
		Example: "  bromure worker anthropic --environment-id env_123",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.workForAnthropic(command.Context(), options) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.worker.EnvironmentID, "environment-id", "", "serve the environment with this `ID` (default $ANTHROPIC_ENVIRONMENT_ID)")
	flags.IntVar(&options.worker.Limit, "max-sandboxes", 4, "serve `N` work items at once, and leave the rest to other workers")
	flags.DurationVar(&options.worker.MaxIdle, "max-idle", time.Minute, "hand an item back `DURATION` after its session's turn has ended")
	flags.StringVar(&options.workdir, "workdir", anthropicWorkdir, "show the project at `DIR` too, and run tools there")
	options.settings.addFlags(command)
	return command
}

func (a *app) workForAnthropic(ctx context.Context, options anthropicOptions) error {
	worker := options.worker
	worker.EnvironmentID = cmp.Or(worker.EnvironmentID, os.Getenv("ANTHROPIC_ENVIRONMENT_ID"))
	worker.Key, worker.BaseURL = os.Getenv("ANTHROPIC_ENVIRONMENT_KEY"), os.Getenv("ANTHROPIC_BASE_URL")
	switch {
	case worker.EnvironmentID == "":
		return usageError("there is no environment to serve; give --environment-id, or set ANTHROPIC_ENVIRONMENT_ID")
	case worker.Limit < 1 || worker.MaxIdle <= 0:
		return usageError("--max-sandboxes and --max-idle must be above zero")
	case worker.Key == "":
		return errors.New("ANTHROPIC_ENVIRONMENT_KEY is not set; make a key on the environment's page of Anthropic's Console")
	}
	source, err := a.source("anthropic", options.settings)
	if err != nil {
		return err
	}
	if err := source.CheckWorkspace(options.workdir); err != nil && options.workdir != anthropicWorkdir {
		return usageError("--workdir: %w; choose another folder", err)
	} else if err != nil {
		a.say("%v, so tools run at the project's own path instead", err)
		options.workdir = source.Project.Root
	}
	network, err := host.ReadNetwork(os.Getenv)
	if err != nil {
		return err
	}
	if err := a.prepare(ctx, source); err != nil {
		return err
	}
	worker.Client, worker.Say, worker.Workdirs = network.Client(), a.say, []string{options.workdir, source.Project.Root}
	worker.Open = func(ctx context.Context, session string) (anthropicworker.Sandbox, error) {
		spec := sdk.Spec{Name: sdk.NameFor(session)}
		spec.Workspaces = []string{options.workdir}
		box, err := source.Open(ctx, spec)
		if err != nil {
			return nil, err
		}
		a.say("sandbox %s is serving its session", spec.Name)
		return box, nil
	}
	// The SDK reports on skills through the default logger.
	slog.SetDefault(anthropicworker.Logger(a.say))
	a.say("polling environment %s for %s; Ctrl-C hands the work back and keeps its changes", worker.EnvironmentID, source.Project.Root)
	return anthropicworker.Run(ctx, worker)
}
