package cli

import (
	"fmt"

	"bromure/launcher"
	"bromure/sync/apply"
	"bromure/sync/history"
)

// mostSkips is how many paths that were left out get a line of their own.
const mostSkips = 20

// A speaker tells the user a line, now or later.
type speaker func(format string, args ...any)

func (say speaker) applied(sandbox *launcher.Sandbox, result apply.Result) {
	say.result(result)
	if len(result.Applied) == 0 {
		return
	}
	merged := ""
	if len(result.Merged) > 0 {
		merged = fmt.Sprintf(" (%d merged with your edits)", len(result.Merged))
	}
	say("applied %s%s; `bromure undo %s` takes that back", count(len(result.Applied), "change"), merged, sandbox.Label())
}

func (say speaker) result(result apply.Result) {
	for _, notice := range result.Notices {
		say("%s", notice)
	}
	say.skips("skipped", result.Skipped)
	say.skips("held back", result.HeldBack)
}

func (say speaker) skips(verb string, skips []apply.Skip) {
	for i, skip := range skips {
		if i == mostSkips {
			say("%s %d more; --json lists them all", verb, len(skips)-i)
			return
		}
		say("%s %s: %s", verb, skip.Path, skip.Reason)
	}
}

func (say speaker) branches(verb string, branches []history.Branch) {
	for _, branch := range branches {
		place := ""
		if branch.Repo != "" {
			place = " in " + branch.Repo
		}
		if branch.Tag {
			say("made the tag %s%s, on %.8s", branch.Name, place, branch.Tip)
			continue
		}
		say("%s %s%s (%s)", verb, branch.Name, place, count(branch.Commits, "commit"))
	}
}

type listedResult struct {
	Applied  []string       `json:"applied"`
	Merged   []string       `json:"merged"`
	HeldBack []listedSkip   `json:"held_back"`
	Skipped  []listedSkip   `json:"skipped"`
	Branches []listedBranch `json:"branches"`
	Tags     []listedBranch `json:"tags,omitempty"`
}

type listedSkip struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

type listedBranch struct {
	Name      string `json:"name"`
	Tip       string `json:"tip"`
	Submodule string `json:"submodule,omitempty"`
}

// finishWith ends an apply or an undo with its JSON, if wanted, and its status.
func (a *app) finishWith(result apply.Result, branches []history.Branch, asJSON bool) error {
	if asJSON {
		listed := listedResult{
			Applied: append([]string{}, result.Applied...), Merged: append([]string{}, result.Merged...),
			HeldBack: listSkips(result.HeldBack), Skipped: listSkips(result.Skipped), Branches: []listedBranch{},
		}
		for _, branch := range branches {
			list := &listed.Branches
			if branch.Tag {
				list = &listed.Tags
			}
			*list = append(*list, listedBranch{branch.Name, branch.Tip, branch.Repo})
		}
		if err := printJSON(a.Out, listed); err != nil {
			return err
		}
	}
	if len(result.HeldBack) > 0 {
		return exitWith(statusFailed)
	}
	return nil
}

func listSkips(skips []apply.Skip) []listedSkip {
	listed := []listedSkip{}
	for _, skip := range skips {
		listed = append(listed, listedSkip(skip))
	}
	return listed
}
