package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"bromure/cmd/internal/terminal"
	"bromure/cmd/internal/terminal/visible"
	"bromure/detect/project"
	"bromure/launcher"
)

func (a *app) confirm(ctx context.Context, question string) (bool, error) {
	a.endProgress()
	return terminal.Confirm(ctx, a.In, a.Err, "bromure: "+visible.String(question))
}

// asking calls start again after each question that stopped it and that the user has answered.
func (a *app) asking(ctx context.Context, p project.Project, start func() error) error {
	for {
		err := start()
		if changes, ok := errors.AsType[*launcher.CapabilityChanges](err); ok {
			err = a.askAboutCapabilities(ctx, p, changes)
		} else if sources, ok := errors.AsType[*launcher.UnaskedSources](err); ok {
			err = a.askAboutSources(ctx, p, sources)
		} else {
			return err
		}
		if err != nil {
			return err
		}
	}
}

// askAboutCapabilities shows the changes, and fails with them unless they are approved.
func (a *app) askAboutCapabilities(ctx context.Context, p project.Project, changes *launcher.CapabilityChanges) error {
	a.endProgress()
	if _, err := io.WriteString(a.Err, visible.Text(changes.Diff)); err != nil {
		return err
	}
	if !a.CanAsk() {
		return changes
	}
	switch approved, err := a.confirm(ctx, "give the agent this change to "+strings.Join(changes.Paths, ", ")+"?"); {
	case err != nil:
		return err
	case !approved:
		return changes
	}
	return a.ApproveCapabilities(p, *changes)
}

func (a *app) askAboutSources(ctx context.Context, p project.Project, sources *launcher.UnaskedSources) error {
	a.say("%v", sources)
	lend, err := a.confirm(ctx, "let sandboxes of this repository fetch from there? It is read-only, and the credentials stay on the host.")
	if err != nil {
		return err
	}
	return a.AnswerSources(p, sources, lend)
}
