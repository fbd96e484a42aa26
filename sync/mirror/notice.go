package mirror

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A reason says why something is not in the mirror.
type reason uint8

const (
	kept reason = iota
	omitIgnored
	omitDependency
	omitSecret
	omitSpecial
	omitHidden
	omitEncrypted
	omitSnapshots
	omitForeign
	omitCredentials // from a file that is itself mirrored
	omitStore
)

// notices has the line for each reason, with %s for the paths.
var notices = [...]string{
	omitIgnored:     "left out as ignored: %s (--include shares them once, `bromure include` for good)",
	omitDependency:  "left out as installed dependencies or caches: %s (--include shares them)",
	omitSecret:      "left out as likely secrets: %s (--include shares them once, `bromure include` for good)",
	omitSpecial:     "left out as sockets, pipes or devices: %s",
	omitHidden:      "hidden: %s",
	omitEncrypted:   "left out as files that git encrypts: %s (--include shares them)",
	omitSnapshots:   "left out as another version-control system's snapshots: %s",
	omitForeign:     "left out of git's folder as other tools' files: %s (--include shares them)",
	omitCredentials: "left out the credentials in %s",
	omitStore:       "left out as bromure's own: %s",
}

// An omission is something that the host has and the mirror has not.
type omission struct {
	path   string // within the project; absolute in other roots
	folder bool
	reason reason
}

func (o omission) name() string {
	if o.folder {
		return o.path + "/"
	}
	return o.path
}

// listNames names the first few of paths on one line, shallow ones first.
func listNames(paths []string) string {
	const shown = 4
	depth := func(path string) int { return strings.Count(strings.TrimSuffix(path, "/"), "/") }
	slices.Sort(paths)
	slices.SortStableFunc(paths, func(a, b string) int { return depth(a) - depth(b) })
	var names []string
	for _, path := range paths[:min(shown, len(paths))] {
		if quoted := strconv.Quote(path); len(quoted) != len(path)+2 || strings.ContainsAny(path, ", ") {
			path = quoted
		}
		names = append(names, path)
	}
	if len(paths) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-shown)
	}
	return strings.Join(names, ", ")
}
