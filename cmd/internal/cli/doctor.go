package cli

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"bromure/cmd/internal/selftest"
	"bromure/cmd/internal/terminal/visible"
	"bromure/detect/project"
	"bromure/launcher"
)

type doctorOptions struct {
	json, selfTest bool
	files          int
}

func (a *app) doctorCommand() *cobra.Command {
	var options doctorOptions
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine afresh, as far as booting a VM",
		Long: `Check the config, the hypervisor and hardware acceleration afresh, and boot a VM.
That builds the guest's image if there is none yet.

With --self-test, it goes on to put sandboxes of a made-up project through edits,
a large tree, a download, a wrong clock and a kill. That uses no network, and none
of your projects or sandboxes. The report is meant for pasting into a bug.

The exit status is 1 if a check failed. A warning is no failure.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.doctor(command.Context(), options) },
	}
	command.Flags().BoolVar(&options.selfTest, "self-test", false, "also test real sandboxes, and print a report for a bug")
	command.Flags().IntVar(&options.files, "files", 100_000, "give the self-test's large project `N` files")
	command.Flags().BoolVar(&options.json, "json", false, "print a JSON array")
	return command
}

func (a *app) doctor(ctx context.Context, options doctorOptions) error {
	if options.files < 1 {
		return usageError("the large project needs files; give --files a number above 0")
	}
	var findings []launcher.Finding
	status := 0
	report := func(finding launcher.Finding) {
		if options.selfTest {
			finding.Detail = strings.ReplaceAll(finding.Detail, a.Dirs().Home+"/", "~/")
		}
		findings = append(findings, finding)
		if finding.Health == launcher.Failing {
			status = statusFailed
		}
		if !options.json {
			a.endProgress()
			fmt.Fprintf(a.Out, "%-8s %-13s %s\n", finding.Health, finding.Check, visible.String(finding.Detail))
		}
	}
	var p project.Project
	if options.selfTest {
		report(launcher.Finding{Check: "version", Health: launcher.Healthy, Detail: versionLine() + ", built with " + runtime.Version()})
	} else {
		p, _ = a.project() // outside a project, only the user's config is checked
	}
	a.Diagnose(ctx, p, report)
	if options.selfTest && status == 0 {
		if err := a.selfTest(ctx, options.files, report); err != nil {
			return err
		}
	}
	if options.json {
		if err := printJSON(a.Out, findings); err != nil {
			return err
		}
	}
	return exitWith(status)
}

func (a *app) selfTest(ctx context.Context, files int, report func(launcher.Finding)) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	a.Notice = nil // the config's notices have been given
	settings, err := a.Config(project.Project{})
	if err != nil {
		return err
	}
	return selftest.Run(ctx, selftest.Options{
		Program: program, Cache: a.Dirs().Cache, Accel: settings.Accel, Files: files, Progress: a.Progress,
	}, report)
}
