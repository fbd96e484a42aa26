package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"bromure/cmd/internal/terminal/visible"
	"bromure/launcher"
)

type listedSandbox struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	State     launcher.State `json:"state"`
	Project   string         `json:"project"`
	Command   []string       `json:"command"`
	Served    string         `json:"served,omitempty"`
	Created   time.Time      `json:"created"`
	Ended     time.Time      `json:"ended,omitzero"`
	Status    *int           `json:"exit_status,omitempty"`
	StoppedBy string         `json:"stopped_by,omitempty"`
	Parent    string         `json:"forked_from,omitempty"`
	Disk      int64          `json:"disk_bytes"`
	Changes   int            `json:"changes"`
	Commits   int            `json:"commits"`
	Tags      int            `json:"tags,omitempty"`
	Ignored   int            `json:"ignored"`
	Problems  []string       `json:"problems,omitempty"`
}

func listSandbox(sandbox *launcher.Sandbox) listedSandbox {
	s := sandbox.Summary()
	return listedSandbox{
		ID: sandbox.ID(), Name: sandbox.Name(), State: s.State, Project: sandbox.Project().Root, Command: s.Command, Served: s.Served,
		Created: s.Created, Ended: s.Ended, Status: s.Status, StoppedBy: s.StoppedBy, Parent: s.Parent, Disk: sandbox.Usage(),
		Changes: s.Files, Commits: s.Commits, Tags: s.Tags, Ignored: s.Ignored, Problems: s.Problems,
	}
}

func (a *app) lsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the sandboxes of all projects, newest first",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.ls(asJSON) },
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return command
}

func (a *app) ls(asJSON bool) error {
	sandboxes, unreadable := a.Sandboxes()
	for _, err := range unreadable {
		a.say("%v", err)
	}
	if asJSON {
		listed := []listedSandbox{}
		for _, sandbox := range sandboxes {
			listed = append(listed, listSandbox(sandbox))
		}
		return printJSON(a.Out, listed)
	}
	if len(sandboxes) == 0 {
		a.say("there are no sandboxes; start one with `bromure run -- claude`")
		return nil
	}
	table := a.newTable("ID", "NAME", "STATE", "STARTED", "PENDING", "DISK", "PROJECT", "COMMAND")
	for _, sandbox := range sandboxes {
		s := sandbox.Summary()
		table.row(sandbox.ID(), sandbox.Name(), string(s.State), humanize.Time(s.Created), describePending(s), byteSize(sandbox.Usage()),
			a.tilde(sandbox.Project().Root), briefCommand(s))
	}
	return table.Flush()
}

func briefCommand(summary launcher.Summary) string {
	if summary.Served != "" {
		return "(" + summary.Served + " client)"
	}
	return ansi.Truncate(visible.String(shellWords(summary.Command)), 32, "…")
}

func (a *app) tilde(path string) string {
	if rest, ok := strings.CutPrefix(path, a.Dirs().Home+"/"); ok {
		return "~/" + rest
	}
	return path
}

// A table prints aligned columns of untrusted text on standard output.
type table struct{ *tabwriter.Writer }

func (a *app) newTable(headings ...string) table {
	t := table{tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)}
	t.row(headings...)
	return t
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = visible.String(cmp.Or(cell, "-"))
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}
