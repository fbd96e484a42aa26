package review

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"bromure/launcher/bounded"
	"bromure/sync/apply"
	"bromure/sync/history"
)

const longestPatch = 32 << 20

var errLongPatch = errors.New("the diff is over 32 MiB; import the commits to read the rest with git")

// A patch is a commit's diff, as far as it could be read.
type patch struct {
	files []patchFile
	err   error
}

type patchFile struct {
	path    string
	headers []string // modes, renames and the like, in git's words
	hunks   []apply.Hunk
}

func readPatch(ctx context.Context, h *history.History, commit history.Commit) *patch {
	buffer := bounded.Buffer{Limit: longestPatch}
	err := h.Diff(ctx, commit, &buffer)
	if buffer.Overflowed {
		err = errLongPatch
	}
	return &patch{parsePatch(string(buffer.Data)), err}
}

// parsePatch reads git's unified format. Whatever it does not know becomes a header, and so is shown.
func parsePatch(text string) (files []patchFile) {
	var hunk *apply.Hunk
	var before, after int
	for line := range strings.Lines(text) {
		if names, ok := strings.CutPrefix(line, "diff --git "); ok || len(files) == 0 {
			files, hunk = append(files, patchFile{path: samePath(strings.TrimSuffix(names, "\n"))}), nil
			continue
		}
		file := &files[len(files)-1]
		switch op := line[0]; {
		case strings.HasPrefix(line, "@@ "):
			file.hunks = append(file.hunks, parseRanges(line))
			hunk = &file.hunks[len(file.hunks)-1]
			before, after = hunk.OldStart, hunk.NewStart
		case hunk != nil && op == '\\' && len(hunk.Lines) > 0:
			last := &hunk.Lines[len(hunk.Lines)-1]
			last.Text = strings.TrimSuffix(last.Text, "\n")
		case hunk != nil && (op == ' ' || op == '-' || op == '+'):
			l := apply.Line{Op: op, Text: line[1:]}
			if op != '+' {
				l.Old, before = before, before+1
			}
			if op != '-' {
				l.New, after = after, after+1
			}
			hunk.Lines = append(hunk.Lines, l)
		case strings.HasPrefix(line, "rename to "):
			file.path = unquoted(strings.TrimSuffix(line[len("rename to "):], "\n"))
		case !strings.HasPrefix(line, "index ") && !strings.HasPrefix(line, "--- ") && !strings.HasPrefix(line, "+++ "):
			file.headers = append(file.headers, strings.TrimSuffix(line, "\n"))
		}
	}
	return files
}

// samePath takes the name from "a/NAME b/NAME", where NAME can hold anything.
func samePath(names string) string {
	if path, ok := strings.CutPrefix(unquoted(names[min(len(names)/2+1, len(names)):]), "b/"); ok {
		return path
	}
	return names
}

func unquoted(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}

func parseRanges(header string) (hunk apply.Hunk) {
	parse := func(text string) (start, lines int) {
		lines = 1
		// A range of one line leaves out its length.
		_, _ = fmt.Sscanf(text, "%d,%d", &start, &lines)
		if lines == 0 {
			start++
		}
		return start, lines
	}
	before, after, _ := strings.Cut(strings.TrimPrefix(header, "@@ -"), " +")
	hunk.OldStart, hunk.OldLines = parse(before)
	hunk.NewStart, hunk.NewLines = parse(after)
	return hunk
}
