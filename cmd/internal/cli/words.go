package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/dustin/go-humanize/english"

	"bromure/cmd/internal/terminal/visible"
	"bromure/launcher"
)

func count(n int, noun string) string { return english.Plural(n, noun, "") }

// describePending gives a phrase such as "3 changes and 1 commit", or "".
func describePending(summary launcher.Summary) string {
	var parts []string
	for _, part := range []struct {
		n    int
		noun string
	}{{summary.Files, "change"}, {summary.Commits, "commit"}, {summary.Tags, "tag"}, {summary.Ignored, "ignored path"}, {summary.Never, "unappliable path"}} {
		if part.n > 0 {
			parts = append(parts, count(part.n, part.noun))
		}
	}
	return english.WordSeries(parts, "and")
}

// shellWords joins arguments so that a reader can tell them apart.
func shellWords(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = arg; arg == "" || strings.ContainsAny(arg, " \t\n\"'") {
			words[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(words, " ")
}

// printJSON writes one value on a line.
func printJSON[V any](out io.Writer, value V) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, escapeInvisible(string(text)))
	return err
}

// escapeInvisible writes, in JSON's own notation, the control and
// direction-changing characters that encoding/json leaves as they are.
func escapeInvisible(text string) string {
	var escaped strings.Builder
	for text != "" {
		r, size, escape := visible.Next(text)
		if escape == "" {
			escaped.WriteString(text[:size])
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&escaped, `\u%04x`, unit)
			}
		}
		text = text[size:]
	}
	return escaped.String()
}
