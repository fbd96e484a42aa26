// Command generate writes the files that come from the commands and the table of settings:
//
//	go run ./cmd/internal/dev/generate completions completions
//	go run ./cmd/internal/dev/generate reference docs/reference
//	go run ./cmd/internal/dev/generate man bin/man
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"bromure/cmd/internal/cli"
)

func main() {
	writers := map[string]func(dir string) error{"completions": writeCompletions, "reference": writeReference, "man": writeManual}
	if len(os.Args) != 3 || writers[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: generate completions|reference|man DIR")
		os.Exit(2)
	}
	if err := errors.Join(os.MkdirAll(os.Args[2], 0o755), writers[os.Args[1]](os.Args[2])); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func writeCompletions(dir string) error {
	const described = true
	root := cli.Commands()
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(dir, "bromure.bash"), described),
		root.GenZshCompletionFile(filepath.Join(dir, "_bromure")),
		root.GenFishCompletionFile(filepath.Join(dir, "bromure.fish"), described),
	)
}

// writeManual dates the pages by SOURCE_DATE_EPOCH, if that is set.
func writeManual(dir string) error {
	root := cli.Commands()
	root.DisableAutoGenTag = true
	escapeMarkdown(root)
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "bromure", Manual: "Bromure Manual"}, dir)
}

// escapeMarkdown keeps help text as it is through cobra, which reads it as Markdown.
func escapeMarkdown(command *cobra.Command) {
	command.Long = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`).Replace(command.Long)
	for _, child := range command.Commands() {
		escapeMarkdown(child)
	}
}
