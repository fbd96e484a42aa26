package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"bromure/cmd/internal/terminal"
	"bromure/cmd/internal/terminal/visible"
	"bromure/detect/project"
	"bromure/launcher"
)

func (a *app) project() (project.Project, error) {
	// Not $PWD: on a disk that ignores case, that is spelt as the user typed it.
	cwd, err := syscall.Getwd()
	if err != nil {
		return project.Project{}, fmt.Errorf("the current folder cannot be found (%w); change to your project", err)
	}
	return project.Find(cwd, a.Dirs().Home)
}

// A choice says which sandbox a command means when none is named.
type choice struct {
	// prefer picks out the likely ones. If there are none, the newest of all is
	// meant, unless none gives the error for that.
	prefer func(*launcher.Sandbox) bool
	none   error
	// orElse, if any suits it, picks the newest that does in place of the newest of all.
	orElse func(*launcher.Sandbox) bool
	// careful commands change something, and so never guess among several.
	careful bool
	// lands is set for a command that needs the project, so that a sandbox stays with one that it has followed.
	lands bool
}

func undecided(sandbox *launcher.Sandbox) bool { return sandbox.Summary().State != launcher.Decided }
func running(sandbox *launcher.Sandbox) bool   { return sandbox.Summary().State == launcher.Running }

// sandbox finds the one that args names, or else the one that is meant, and
// keeps it from being cleaned up.
func (a *app) sandbox(ctx context.Context, args []string, how choice) (*launcher.Sandbox, error) {
	sandbox, err := a.find(ctx, args, how)
	if err != nil {
		return nil, err
	}
	if err := sandbox.Hold(); err != nil || !how.lands {
		return sandbox, err
	}
	return sandbox, sandbox.Settle()
}

// sandboxesOf lists a project's sandboxes, newest first, with those that it had under another name.
func (a *app) sandboxesOf(ctx context.Context, p project.Project) []*launcher.Sandbox {
	all, _ := a.Sandboxes() // "bromure ls" reports the unreadable
	return slices.DeleteFunc(all, func(s *launcher.Sandbox) bool { return s.Project().Root != p.Root && !s.Follow(ctx, p) })
}

func (a *app) find(ctx context.Context, args []string, how choice) (*launcher.Sandbox, error) {
	p, noProject := a.project()
	if len(args) > 0 {
		all, unreadable := a.Sandboxes()
		sandbox, err := named(all, unreadable, args[0])
		if err == nil && noProject == nil {
			sandbox.Follow(ctx, p)
		}
		return sandbox, err
	}
	if noProject != nil {
		return nil, usageError("there is no project here; name a sandbox from `bromure ls`")
	}
	ours := a.sandboxesOf(ctx, p)
	var likely []*launcher.Sandbox
	for _, sandbox := range ours {
		if how.prefer != nil && how.prefer(sandbox) {
			likely = append(likely, sandbox)
		}
	}
	switch {
	case len(likely) > 1 && how.careful:
		return a.ask(ctx, likely)
	case len(likely) > 1:
		a.say("showing %s, the newest of %d; name another from `bromure ls`", likely[0].Label(), len(likely))
		return likely[0], nil
	case len(likely) == 1:
		return likely[0], nil
	case how.none != nil:
		return nil, how.none
	case how.orElse != nil && slices.ContainsFunc(ours, how.orElse):
		return ours[slices.IndexFunc(ours, how.orElse)], nil
	case len(ours) > 0:
		return ours[0], nil
	}
	return nil, fmt.Errorf("%s has no sandbox; start one with `bromure run`, or name one from `bromure ls`", p.Root)
}

func named(all []*launcher.Sandbox, unreadable []error, name string) (*launcher.Sandbox, error) {
	var matches []*launcher.Sandbox
	for _, sandbox := range all {
		if name != "" && (sandbox.Name() == name || sandbox.ID() == name) {
			return sandbox, nil
		}
		if name != "" && strings.HasPrefix(sandbox.ID(), name) {
			matches = append(matches, sandbox)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return nil, usageError("%s begins the ids of %d sandboxes; give more of one from `bromure ls`", name, len(matches))
	case len(unreadable) > 0:
		return nil, fmt.Errorf("no readable sandbox is called %s: %w", name, unreadable[0])
	}
	return nil, usageError("no sandbox is called %s; `bromure ls` lists them", name)
}

func (a *app) ask(ctx context.Context, sandboxes []*launcher.Sandbox) (*launcher.Sandbox, error) {
	lines := make([]string, len(sandboxes))
	for i, sandbox := range sandboxes {
		summary := sandbox.Summary()
		fields := []string{sandbox.Label(), string(summary.State), humanize.Time(summary.Created), describePending(summary), briefCommand(summary)}
		lines[i] = visible.String(strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), "  "))
	}
	if !a.CanAsk() {
		a.say("this project has %d sandboxes that you could mean; name one:", len(sandboxes))
		for _, line := range lines {
			a.screen().Println("  " + line)
		}
		return nil, exitWith(statusUsage)
	}
	a.endProgress()
	chosen, err := terminal.Choose(ctx, a.In, a.Err, "bromure: which sandbox?", lines)
	if err != nil {
		return nil, err
	}
	return sandboxes[chosen], nil
}
