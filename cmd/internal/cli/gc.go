package cli

import (
	"cmp"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"bromure/detect/config"
	"bromure/detect/project"
	"bromure/launcher"
)

type gcOptions struct {
	limits       settingFlags
	dryRun, json bool
}

func (a *app) gcCommand() *cobra.Command {
	var options gcOptions
	command := &cobra.Command{
		Use:   "gc",
		Short: "Remove old decided sandboxes, and what no sandbox needs",
		Long: `Remove decided sandboxes past an age or a total size, and the mirrors, cached files and
conversations that have long been unused. Work that you have not decided on is never removed.

This also runs by itself, in the background, after a run.`,
		Example: "  bromure gc --dry-run\n  bromure gc --age 1s    # all that are decided",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.gc(options) },
	}
	options.limits.addWhere(command, config.Key.ForCleanUp)
	command.Flags().BoolVar(&options.dryRun, "dry-run", false, "name the sandboxes that would go, and remove nothing")
	command.Flags().BoolVar(&options.json, "json", false, "print what was done as a JSON object")
	return command
}

func (a *app) gc(options gcOptions) error {
	settings, err := a.Config(project.Project{})
	if err != nil {
		return err
	}
	if err := options.limits.applyTo(&settings); err != nil {
		return err
	}
	cleaned, err := a.Clean(settings, options.dryRun)
	if options.json {
		return cmp.Or(printJSON(a.Out, listCleaned(cleaned)), err)
	}
	removed, freed := "removed", "freed"
	if options.dryRun {
		removed, freed = "would remove", "would free"
	}
	for _, r := range cleaned.Removed[:min(len(cleaned.Removed), mostSkips)] {
		a.say("%s sandbox %s (%s, past the %s limit)", removed, cmp.Or(r.Name, r.ID), byteSize(r.Bytes), r.Reason)
	}
	if more := len(cleaned.Removed) - mostSkips; more > 0 {
		a.say("%s %d more; --json lists them all", removed, more)
	}
	a.say("%s %s, leaving %s in the state and the cache", freed, byteSize(cleaned.Freed), byteSize(cleaned.Left))
	return err
}

func byteSize(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

type listedCleaning struct {
	Removed []listedRemoval `json:"removed"`
	Freed   int64           `json:"freed_bytes"`
	Left    int64           `json:"left_bytes"`
}

type listedRemoval struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
	Bytes  int64  `json:"disk_bytes"`
}

func listCleaned(cleaned launcher.Cleaned) listedCleaning {
	listed := listedCleaning{Removed: []listedRemoval{}, Freed: cleaned.Freed, Left: cleaned.Left}
	for _, removal := range cleaned.Removed {
		listed.Removed = append(listed.Removed, listedRemoval(removal))
	}
	return listed
}
