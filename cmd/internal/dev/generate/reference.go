package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"bromure/cmd/internal/cli"
	"bromure/detect/config"
)

const generated = "<!-- Written by `make generate`. Edit the code instead. -->\n\n"

func writeReference(dir string) error {
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "commands.md"), []byte(generated+commandsPage()), 0o644),
		os.WriteFile(filepath.Join(dir, "settings.md"), []byte(generated+settingsPage()), 0o644),
	)
}

func commandsPage() string {
	root := cli.Commands()
	page := "# Commands\n\n" + root.Long + "\n\nEvery command takes `--help`, and:\n\n" + flagList(root.PersistentFlags())
	for _, group := range root.Groups() {
		page += "\n## " + group.ID + "\n"
		for _, command := range root.Commands() {
			if command.GroupID == group.ID {
				page += commandSection(command)
			}
		}
	}
	return page
}

func commandSection(command *cobra.Command) (section string) {
	if command.HasSubCommands() {
		for _, child := range command.Commands() {
			section += commandSection(child)
		}
		return section
	}
	section = fmt.Sprintf("\n### `%s %s`\n\n%s.\n", command.Parent().CommandPath(), command.Use, command.Short)
	if command.Flags().Lookup("net") != nil {
		section += "It also takes the flags in [Settings](settings.md).\n"
	}
	if flags := flagList(command.LocalNonPersistentFlags()); flags != "" {
		section += "\n" + flags
	}
	return section
}

// flagList leaves out the flags that are settings of a run.
func flagList(flags *pflag.FlagSet) (list string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if key, isSetting := config.KeyOf(flag.Name); isSetting && !key.ForCleanUp() || flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		names := "`" + strings.TrimSpace("--"+flag.Name+" "+value) + "`"
		if flag.Shorthand != "" {
			names += ", `-" + flag.Shorthand + "`"
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		list += "- " + names + ": " + usage + "\n"
	})
	return list
}

func settingsPage() string {
	page := `# Settings

A key goes in a [config file](config.md), and a flag on a command that starts a sandbox.
One marked † can be made stricter by a project that you have not trusted. One marked ‡ is fixed when the sandbox is made.

| Key | Flag | Does |
| --- | --- | --- |
`
	for _, key := range config.Keys() {
		var example, flag, marks string
		if key.Path != "" {
			example = "`" + strings.Replace(key.Path, "*", "NAME", 1) + " = " + key.Example + "`"
		}
		if key.ForCleanUp() {
			flag = "`gc --" + key.Flag + "`"
		} else if key.Flag != "" {
			flag = "`--" + key.Flag + "`"
		}
		if key.CanTighten() {
			marks += " †"
		}
		if key.Lifelong {
			marks += " ‡"
		}
		page += fmt.Sprintf("| %s | %s | %s%s |\n", example, flag, key.Help, marks)
	}
	return page
}
