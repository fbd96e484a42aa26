package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/terminal"
	"bromure/cmd/internal/terminal/visible"
	"bromure/launcher"
	"bromure/sync/apply"
	"bromure/sync/change"
	"bromure/sync/land"
)

type diffOptions struct {
	stat, json bool
	worktree   string
}

func (a *app) diffCommand() *cobra.Command {
	var options diffOptions
	command := &cobra.Command{
		Use:   "diff [SANDBOX]",
		Short: "Print the pending changes as a patch that git apply takes",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			sandbox, err := a.sandbox(command.Context(), args, choice{prefer: undecided})
			if err != nil {
				return err
			}
			return a.diff(command.Context(), sandbox, options)
		},
	}
	command.Flags().BoolVar(&options.stat, "stat", false, "list each path with its count of lines instead")
	command.Flags().BoolVar(&options.json, "json", false, "print a JSON array of the paths instead")
	command.Flags().StringVar(&options.worktree, "worktree", "", "show only what is not committed in the agent's worktree `NAME`")
	return command
}

func (a *app) diff(ctx context.Context, sandbox *launcher.Sandbox, options diffOptions) error {
	if err := errors.Join(sandbox.Refresh(ctx), a.FinishApply(ctx, sandbox.Project())); err != nil {
		return err
	}
	a.endProgress()
	if sandbox.LogOnly() {
		if options.json {
			return printJSON(a.Out, []listedChange{})
		}
		return nil
	}
	work, err := sandbox.Work()
	if err == nil {
		work, err = work.Only(options.worktree)
	}
	if err != nil {
		return err
	}
	if !options.json && !options.stat {
		return a.printPatch(sandbox, work)
	}
	listed := []listedChange{}
	for _, source := range work {
		more, shown, err := a.listChanges(ctx, source)
		if err != nil {
			return err
		}
		a.noteDiff(source, shown)
		listed = append(listed, more...)
	}
	if options.json {
		return printJSON(a.Out, listed)
	}
	return terminal.Pager(a.Out, func(w io.Writer) error { return printStat(w, listed) })
}

// noteDiff only warns, since a full disk is no reason to withhold a patch.
func (a *app) noteDiff(source land.Source, shown change.Shown) {
	if err := source.Show(shown); err != nil {
		a.say("%v", err)
	}
}

func (a *app) printPatch(sandbox *launcher.Sandbox, work land.Work) error {
	git, _ := sandbox.Project().Settings() // then git's defaults hold
	var sets []*change.Set
	for _, source := range work {
		pending, err := source.Changes.Store.Pending()
		if err != nil {
			return err
		}
		defer pending.Close()
		a.noteDiff(source, pending.Shown())
		sets = append(sets, pending)
	}
	var notices []string
	err := terminal.Pager(a.Out, func(w io.Writer) error {
		// Only a terminal gets escapes and colours: a patch must be exact.
		if terminal.IsTerminal(a.Out) {
			shown := visible.Writer(colourPatch(w))
			defer shown.Close()
			w = shown
		}
		for i, pending := range sets {
			// git passes over a line between two files' patches.
			if name := work[i].Worktree; name != "" && len(pending.Changes()) > 0 {
				fmt.Fprintf(w, "# in the worktree %q, against its HEAD\n", name)
			}
			more, err := pending.WritePatch(w, change.PatchOptions{SHA256: git.SHA256})
			if notices = append(notices, more...); err != nil {
				return err
			}
		}
		return nil
	})
	a.sayEach(notices)
	return err
}

type listedChange struct {
	Path string `json:"path"`
	// PathBytes is given, in base64, only for a path that JSON's text cannot hold.
	PathBytes []byte      `json:"path_bytes,omitempty"`
	Kind      change.Kind `json:"kind"`
	From      string      `json:"from,omitempty"`
	Added     int         `json:"added"`
	Removed   int         `json:"removed"`
	Binary    bool        `json:"binary,omitempty"`
	Folder    bool        `json:"folder,omitempty"`
	Files     int64       `json:"files,omitempty"`
	Ignored   bool        `json:"ignored,omitempty"`
	Guarded   bool        `json:"guarded,omitempty"`
	Note      string      `json:"note,omitempty"`
	Worktree  string      `json:"worktree,omitempty"`
	// With is the first path of those that land together.
	With string `json:"with,omitempty"`

	content change.Node
}

func (a *app) listChanges(ctx context.Context, source land.Source) ([]listedChange, change.Shown, error) {
	session, err := apply.Open(ctx, source.Changes)
	if err != nil {
		return nil, change.Shown{}, err
	}
	defer session.Close()
	listed := []listedChange{}
	for i, row := range session.Rows() {
		stat, err := session.Stat(i)
		if err != nil {
			row.Label = err.Error()
		}
		entry := listedChange{
			Path: row.Path, Kind: row.Kind(), From: row.From, Added: stat.Added, Removed: stat.Removed, Binary: stat.Binary,
			Folder: cmp.Or(row.New.Type, row.Old.Type) == change.Folder, Files: row.Files,
			Ignored: row.Ignored, Guarded: row.Guarded, Note: cmp.Or(row.Never, row.Label), content: row.New,
			Worktree: source.Worktree, With: row.Tie,
		}
		if !utf8.ValidString(row.Path) {
			entry.PathBytes = []byte(row.Path)
		}
		listed = append(listed, entry)
	}
	a.sayEach(session.Notices())
	return listed, session.Shown(), nil
}

func printStat(w io.Writer, listed []listedChange) error {
	buffered := bufio.NewWriter(w)
	columns := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	var added, removed int
	for _, c := range listed {
		path, size := c.Path, fmt.Sprintf("+%d -%d", c.Added, c.Removed)
		if c.From != "" {
			path = c.From + " => " + path
		}
		if c.Binary {
			size = "binary"
		} else if c.Folder {
			path, size = path+"/", count(int(c.Files), "file")
		}
		note := c.Note
		if c.Ignored {
			note = "ignored"
		} else if c.Guarded {
			note = "guarded: " + note
		}
		if c.With != "" && c.With != c.Path && note == "" {
			note = "lands with " + c.With
		}
		if c.Worktree != "" {
			note = strings.TrimSuffix("in the worktree "+c.Worktree+"; "+note, "; ")
		}
		fmt.Fprintln(columns, strings.TrimSuffix(strings.Join([]string{string(c.Kind), visible.String(path), size, visible.String(note)}, "\t"), "\t"))
		added, removed = added+c.Added, removed+c.Removed
	}
	err := columns.Flush()
	fmt.Fprintf(buffered, "%s, +%d -%d\n", count(len(listed), "path"), added, removed)
	return errors.Join(err, buffered.Flush())
}
