package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"bromure/cmd/internal/terminal/visible"
	"bromure/detect/config"
)

type trustOptions struct{ yes, revoke bool }

func (a *app) trustCommand() *cobra.Command {
	var options trustOptions
	command := &cobra.Command{
		Use:   "trust",
		Short: "Show and approve the project's " + config.ProjectFile + " and the agent's capabilities",
		Long: `Show the project's ` + config.ProjectFile + ` and approve its exact content. Until then,
and again after any change, that file can only tighten your settings.

Also show and approve what has changed, since it was pinned, in the project's
skills, hooks and MCP config, and in capability folders, and any provider or key
that the project's own settings choose for an agent.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.trust(command.Context(), options) },
	}
	command.Flags().BoolVar(&options.yes, "yes", false, "approve what is shown without asking")
	command.Flags().BoolVar(&options.revoke, "revoke", false, "forget this repository's approvals, pins, saved rules and answers")
	return command
}

func (a *app) trust(ctx context.Context, options trustOptions) error {
	p, err := a.project()
	if err != nil {
		return err
	}
	if options.revoke {
		if err := a.Distrust(p); err != nil {
			return err
		}
		a.say("nothing is approved or saved for this repository now")
		return nil
	}
	found, err := a.ProjectConfig(p)
	if err != nil {
		return err
	}
	changes, err := a.CapabilityChanges(p)
	if err != nil {
		return err
	}
	redirects, err := a.Redirects(p)
	if err != nil {
		return err
	}
	untrusted := found.Content != nil && !found.Trusted
	switch {
	case untrusted || len(changes.Paths) > 0 || redirects.Shown != "":
	case found.Trusted:
		a.say("%s is already trusted", config.ProjectFile)
	default:
		a.say("this project has no %s and no changed capability, so there is nothing to approve", config.ProjectFile)
	}
	if untrusted {
		shown := strings.TrimSuffix(config.Text(found.Content), "\n") + "\n"
		if found.Previous != nil {
			shown += "\n" + udiff.Unified("as last approved", "now", config.Text(found.Previous), config.Text(found.Content))
		}
		question := "trust this " + config.ProjectFile + "? It can widen the network, read secrets and run commands."
		if err := a.showAndAsk(ctx, options, shown, question); err != nil {
			return err
		}
		if err := a.Trust(p, found); err != nil {
			return err
		}
		a.say("%s is trusted until it changes", config.ProjectFile)
	}
	if redirects.Shown != "" {
		if err := a.showAndAsk(ctx, options, redirects.Shown, "let these decide where the agent sends your code and your key?"); err != nil {
			return err
		}
		if err := a.ApproveRedirects(p, redirects); err != nil {
			return err
		}
		a.say("they hold until they change")
	}
	if len(changes.Paths) == 0 {
		return nil
	}
	paths := strings.Join(changes.Paths, ", ")
	if err := a.showAndAsk(ctx, options, changes.Diff, "give the agent this change to "+paths+"?"); err != nil {
		return err
	}
	if err := a.ApproveCapabilities(p, changes); err != nil {
		return err
	}
	a.say("pinned %s as shown", paths)
	return nil
}

// showAndAsk fails unless the user approves.
func (a *app) showAndAsk(ctx context.Context, options trustOptions, shown, question string) error {
	if _, err := io.WriteString(a.Out, visible.Text(shown)); err != nil || options.yes {
		return err
	}
	if !a.CanAsk() {
		return usageError("there is no terminal to ask on; add --yes to approve what is shown")
	}
	if agreed, err := a.confirm(ctx, question); err != nil || !agreed {
		return errors.Join(err, errors.New("it was not approved"))
	}
	return nil
}
