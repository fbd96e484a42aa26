package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/terminal"
	"bromure/launcher"
)

// An ending says what happens to a run's changes in place of the review.
type ending struct {
	apply, keep, discard bool
}

func (e *ending) addFlags(command *cobra.Command) {
	command.Flags().BoolVar(&e.apply, "apply", false, "apply the changes without a review, if the command exits with 0")
	command.Flags().BoolVar(&e.keep, "keep", false, "keep the changes for later, without a review")
	command.Flags().BoolVar(&e.discard, "discard", false, "throw the changes away")
}

func (e ending) check() error {
	if e.apply && e.keep || e.apply && e.discard || e.keep && e.discard {
		return usageError("--apply, --keep and --discard exclude each other; give one of them")
	}
	return nil
}

// conclude deals with the changes of a command that has ended with status.
func (a *app) conclude(ctx context.Context, sandbox *launcher.Sandbox, how ending, status int) error {
	reviewing := a.WantsPTY() && a.CanAsk() && how == ending{}
	if how.discard || sandbox.LogOnly() || !reviewing {
		a.sayDenials(sandbox)
	}
	var err error
	switch {
	case how.discard:
		err = sandbox.Discard(ctx)
	case sandbox.LogOnly():
		if reviewing || how.apply {
			a.say("no changes")
		}
	case how.apply && status == 0:
		return a.apply(ctx, sandbox, applyOptions{unreviewed: true})
	case how.apply:
		a.say("the command exited with %d, so nothing was applied", status)
		a.sayKept(sandbox)
	case reviewing:
		terminal.Drain(a.In)
		err = a.review(ctx, sandbox)
	default:
		a.sayKept(sandbox)
	}
	if err != nil {
		return err
	}
	return exitWith(status)
}

func (a *app) sayKept(sandbox *launcher.Sandbox) {
	summary := sandbox.Summary()
	a.sayEach(summary.Problems)
	if pending := describePending(summary); pending != "" {
		a.say("sandbox %s keeps %s; run `bromure review %[1]s`, or diff, apply or discard", sandbox.Label(), pending)
	}
}

// sayDenials names what the policy refused, which a command may not have shown.
func (a *app) sayDenials(sandbox *launcher.Sandbox) {
	const mostNamed = 3
	log, _ := sandbox.Log() // "bromure log" reports a damaged one
	rules := deniedRules(log)
	if len(rules) == 0 {
		return
	}
	named := strings.Join(rules[:min(len(rules), mostNamed)], ", ")
	if len(rules) > mostNamed {
		named += " and " + count(len(rules)-mostNamed, "other")
	}
	a.say("the network policy refused %s; --allow HOST permits one", named)
}
