package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/sdk/openaiworker"
	"bromure/detect/agent"
	"bromure/detect/host"
)

func (a *app) workerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "worker",
		Short: "Be the sandbox of an agent that OpenAI or Anthropic hosts",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError("name the vendor: `bromure worker openai` or `bromure worker anthropic`")
		},
	}
	command.AddCommand(a.openAICommand(), a.anthropicCommand())
	return command
}

type openAIOptions struct {
	session, codex, name string
	environment          openaiworker.Environment
	settings             settingFlags
}

func (a *app) openAICommand() *cobra.Command {
	var options openAIOptions
	command := &cobra.Command{
		Use:   "openai [flags] {SESSION | --remote URL --environment-id ID}",
		Short: "Attach a sandbox to a session of OpenAI's Agents API",
		Long: `Attach a sandbox as the self_hosted environment of a session of OpenAI's Agents API.

OPENAI_EXECUTOR_API_KEY (or CODEX_API_KEY) holds the environment key, which stays
on the host, with the host's own codex. Looking a SESSION up takes OPENAI_API_KEY.
When the worker ends, the sandbox's changes are kept for "bromure review".`,
		Example:               "  bromure worker openai sess_123",
		Args:                  cobra.MaximumNArgs(1),
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && options.session != "" {
				return usageError("name the session once")
			} else if len(args) > 0 {
				options.session = args[0]
			}
			return a.workForOpenAI(command.Context(), options)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.session, "session", "", "attach to the session with this `ID`")
	flags.StringVar(&options.environment.RemoteURL, "remote", "", "without a session: the environment's remote `URL`")
	flags.StringVar(&options.environment.ID, "environment-id", "", "without a session: the environment's `ID`")
	flags.StringVar(&options.environment.Workspace, "workspace-directory", "", "without a session: show the project at `DIR` (default /workspace)")
	flags.StringArrayVar(&options.environment.Capabilities, "capability-directory", nil, "without a session: pin `DIR` of the VM, and make it read-only")
	flags.StringVar(&options.codex, "codex", "", "forward with this `PROGRAM` (default: codex on the PATH)")
	flags.StringVar(&options.name, "name", "", "call the sandbox `NAME` (default: the environment's id)")
	options.settings.addFlags(command)
	return command
}

func (o openAIOptions) check(key string) error {
	e := o.environment
	switch {
	case o.session != "" && (e.RemoteURL+e.ID+e.Workspace != "" || len(e.Capabilities) > 0):
		return usageError("a session describes its own environment; give either the session or --remote and --environment-id")
	case o.session == "" && (e.RemoteURL == "" || e.ID == ""):
		return usageError("there is nothing to attach to; give a session's id, or --remote and --environment-id")
	case key == "":
		return errors.New("OPENAI_EXECUTOR_API_KEY is not set; make an environment key on the Agents tab of OpenAI's dashboard")
	case o.session != "" && os.Getenv("OPENAI_API_KEY") == "":
		return errors.New("looking a session up takes OPENAI_API_KEY; set it, or give --remote and --environment-id")
	}
	return nil
}

func (a *app) workForOpenAI(ctx context.Context, options openAIOptions) (err error) {
	worker := openaiworker.Options{
		Environment: options.environment, Name: options.name, Key: cmp.Or(os.Getenv("OPENAI_EXECUTOR_API_KEY"), os.Getenv("CODEX_API_KEY")),
	}
	if err := options.check(worker.Key); err != nil {
		return err
	}
	worker.Environment.Workspace = cmp.Or(worker.Environment.Workspace, openaiworker.DefaultWorkspace)
	if worker.Source, err = a.source("openai", options.settings); err != nil {
		return err
	}
	if worker.Codex, err = hostCodex(options.codex, worker.Source.Project.Root); err != nil {
		return err
	}
	if options.session != "" {
		network, err := host.ReadNetwork(os.Getenv)
		if err != nil {
			return err
		}
		worker.Session = &openaiworker.Session{ID: options.session, Client: network.Client(), Getenv: os.Getenv}
	}
	worker.CanAsk = a.CanAsk()
	return a.asking(ctx, worker.Source.Project, func() error { return openaiworker.Run(ctx, worker) })
}

// hostCodex passes over a codex inside the project, which an agent may have written.
func hostCodex(named, projectRoot string) (string, error) {
	if named != "" {
		found, err := exec.LookPath(named)
		if err != nil {
			return "", usageError("--codex: %s is not a program", named)
		}
		return filepath.Abs(found)
	}
	profile, _ := agent.Find(agent.Profiles(), "codex")
	if installed, found := profile.Installed(os.Getenv("PATH"), projectRoot); found {
		return installed.Program, nil
	}
	return "", errors.New("codex must run on this machine to keep the environment key out of the VM; `npm install -g @openai/codex` installs it")
}
