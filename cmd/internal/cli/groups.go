package cli

import "github.com/spf13/cobra"

// A group is a heading of the help, with its commands.
type group struct {
	title    string
	commands []*cobra.Command
}

func (a *app) groups() []group {
	return []group{
		{"Run", []*cobra.Command{a.runCommand(), a.lsCommand(), a.logCommand()}},
		{"Decide", []*cobra.Command{a.reviewCommand(), a.diffCommand(), a.applyCommand(), a.undoCommand(), a.discardCommand()}},
		{"Come and go", []*cobra.Command{a.attachCommand(), a.execCommand(), a.stopCommand(), a.resumeCommand()}},
		{"Try again", []*cobra.Command{a.checkpointCommand(), a.forkCommand(), a.compareCommand()}},
		{"Permit", []*cobra.Command{a.allowCommand(), a.includeCommand(), a.publishCommand(), a.trustCommand()}},
		{"Serve", []*cobra.Command{a.serveCommand(), a.workerCommand()}},
		{"Upkeep", []*cobra.Command{a.doctorCommand(), a.imageCommand(), a.gcCommand(), a.shellInitCommand(), a.versionCommand()}},
	}
}
