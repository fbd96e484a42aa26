package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"bromure/cmd/internal/terminal"
	"bromure/cmd/internal/terminal/visible"
	"bromure/launcher"
)

// mostCompared is how many paths the table shows.
const mostCompared = 40

type compareOptions struct {
	take string
	json bool
}

func (a *app) compareCommand() *cobra.Command {
	var options compareOptions
	command := &cobra.Command{
		Use:   "compare [SANDBOX...]",
		Short: "Show several attempts side by side, and take one",
		Long: `Show several sandboxes of one project side by side: how each ended, what it cost,
and what it did to each file. Without SANDBOX, they are this project's undecided ones.

On a terminal it then asks which to take, and opens that one's review. The others are kept.`,
		Example: "  bromure compare first second\n  bromure compare --take second",
		RunE: func(command *cobra.Command, args []string) error {
			if options.take != "" && options.json {
				return usageError("--take and --json exclude each other; `bromure apply --json SANDBOX` takes one")
			}
			sandboxes, err := a.rivals(command.Context(), args)
			if err != nil {
				return err
			}
			return a.compare(command.Context(), sandboxes, options)
		},
	}
	command.Flags().StringVar(&options.take, "take", "", "apply the changes of `SANDBOX`, without asking")
	command.Flags().BoolVar(&options.json, "json", false, "print a JSON array")
	return command
}

func (a *app) rivals(ctx context.Context, names []string) (sandboxes []*launcher.Sandbox, err error) {
	if len(names) == 0 {
		p, err := a.project()
		if err != nil {
			return nil, usageError("there is no project here; name sandboxes from `bromure ls`")
		}
		for _, sandbox := range slices.Backward(a.sandboxesOf(ctx, p)) {
			if undecided(sandbox) {
				names = append(names, sandbox.ID())
			}
		}
	}
	for _, name := range names {
		sandbox, err := a.sandbox(ctx, []string{name}, choice{})
		if err != nil {
			return nil, err
		}
		if len(sandboxes) > 0 && sandbox.Project().Root != sandboxes[0].Project().Root {
			return nil, usageError("%s and %s belong to different projects; compare sandboxes of one", sandboxes[0].Label(), sandbox.Label())
		}
		if !slices.ContainsFunc(sandboxes, func(other *launcher.Sandbox) bool { return other.ID() == sandbox.ID() }) {
			sandboxes = append(sandboxes, sandbox)
		}
	}
	if len(sandboxes) < 2 {
		return nil, usageError("it takes two sandboxes to compare; name them from `bromure ls`, or make another with `bromure fork`")
	}
	return sandboxes, nil
}

// An attempt is one column of the comparison.
type attempt struct {
	listedSandbox
	// Seconds is left out while it runs, and after a crash.
	Seconds *float64 `json:"run_seconds,omitempty"`
	Tokens  int64    `json:"tokens"`
	// Cost is left out unless every model's price is known.
	Cost  *float64       `json:"cost_usd,omitempty"`
	Files []listedChange `json:"files"`

	summary launcher.Summary
}

func (a *app) describeAttempt(ctx context.Context, sandbox *launcher.Sandbox) (at attempt, err error) {
	if err := sandbox.Refresh(ctx); err != nil {
		return at, err
	}
	log, err := sandbox.Log()
	at = attempt{listedSandbox: listSandbox(sandbox), Tokens: log.Tokens(), Files: []listedChange{}, summary: sandbox.Summary()}
	if ran := at.summary.Ran; ran != nil {
		at.Seconds = new(ran.Seconds())
	}
	if cost, complete := log.Cost(); complete {
		at.Cost = &cost
	}
	if err != nil || sandbox.LogOnly() {
		return at, err
	}
	work, err := sandbox.Work()
	for i := 0; i < len(work) && err == nil; i++ {
		var files []listedChange
		files, _, err = a.listChanges(ctx, work[i])
		at.Files = append(at.Files, files...)
	}
	return at, err
}

func (a *app) compare(ctx context.Context, sandboxes []*launcher.Sandbox, options compareOptions) error {
	var taken *launcher.Sandbox
	if options.take != "" {
		var err error
		if taken, err = named(sandboxes, nil, options.take); err != nil {
			return usageError("%s is not one of the sandboxes compared; name one of those", options.take)
		}
	}
	attempts, labels := make([]attempt, len(sandboxes)), make([]string, len(sandboxes))
	for i, sandbox := range sandboxes {
		var err error
		if attempts[i], err = a.describeAttempt(ctx, sandbox); err != nil {
			return err
		}
		if labels[i] = visible.String(sandbox.Label()); !sandbox.SameBase(sandboxes[0]) && !sandbox.LogOnly() && !sandboxes[0].LogOnly() {
			a.say("%s started from another state of the project than %s", sandbox.Label(), sandboxes[0].Label())
		}
	}
	a.endProgress()
	if options.json {
		return printJSON(a.Out, attempts)
	}
	if err := a.printAttempts(labels, attempts); err != nil {
		return err
	}
	if taken != nil {
		return a.apply(ctx, taken, applyOptions{})
	}
	if !a.CanAsk() || !a.WantsPTY() {
		return nil
	}
	chosen, err := terminal.Choose(ctx, a.In, a.Err, "bromure: review which one, to take it? (Enter for none)", labels)
	if errors.Is(err, terminal.ErrCancelled) {
		return nil
	} else if err != nil {
		return err
	}
	return a.review(ctx, sandboxes[chosen])
}

func (a *app) printAttempts(labels []string, attempts []attempt) error {
	table := a.newTable(append([]string{"SANDBOX"}, labels...)...)
	row := func(heading string, cell func(i int, at attempt) string) {
		cells := []string{heading}
		for i, at := range attempts {
			cells = append(cells, cell(i, at))
		}
		table.row(cells...)
	}
	row("COMMAND", func(_ int, at attempt) string { return briefCommand(at.summary) })
	row("EXIT", func(_ int, at attempt) string {
		if at.Status == nil {
			return string(at.State)
		}
		return strconv.Itoa(*at.Status)
	})
	row("TIME", func(_ int, at attempt) string {
		if at.summary.Ran == nil {
			return ""
		}
		return at.summary.Ran.Round(time.Second).String()
	})
	row("TOKENS", func(_ int, at attempt) string { return humanize.Comma(at.Tokens) })
	row("COST", func(_ int, at attempt) string {
		if at.Cost == nil {
			return "unknown"
		}
		return fmt.Sprintf("$%.2f", *at.Cost)
	})
	row("PENDING", func(_ int, at attempt) string { return describePending(at.summary) })

	byPath := map[string][]*listedChange{}
	for i, at := range attempts {
		for _, c := range at.Files {
			if byPath[c.Path] == nil {
				byPath[c.Path] = make([]*listedChange, len(attempts))
			}
			byPath[c.Path][i] = &c
		}
	}
	paths := slices.Sorted(maps.Keys(byPath))
	for _, path := range paths[:min(len(paths), mostCompared)] {
		row(path, func(i int, _ attempt) string { return describeRival(byPath[path], i, labels) })
	}
	if more := len(paths) - mostCompared; more > 0 {
		table.row(fmt.Sprintf("and %d more; --json lists them all", more))
	}
	return table.Flush()
}

func describeRival(changes []*listedChange, i int, labels []string) string {
	c := changes[i]
	if c == nil {
		return ""
	}
	if c.Ignored {
		return "ignored output"
	}
	if first := slices.IndexFunc(changes, func(other *listedChange) bool { return other != nil && other.content == c.content }); first < i {
		return "as in " + labels[first]
	}
	if c.Added+c.Removed == 0 {
		return string(c.Kind)
	}
	return fmt.Sprintf("%s +%d -%d", c.Kind, c.Added, c.Removed)
}
