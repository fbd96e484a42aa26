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

func (r reason) notice(list string) string {
	switch r {
	case omitIgnored:
		return "left out as ignored: " + list + " (--include shares them once, `bromure include` for good)"
	case omitDependency:
		return "left out as installed dependencies or caches: " + list + " (--include shares them)"
	case omitSecret:
		return "left out as likely secrets: " + list + " (--include shares them once, `bromure include` for good)"
	case omitSpecial:
		return "left out as sockets, pipes or devices: " + list
	case omitHidden:
		return "hidden: " + list
	case omitEncrypted:
		return "left out as files that git encrypts: " + list + " (--include shares them)"
	case omitSnapshots:
		return "left out as another version-control system's snapshots: " + list
	case omitForeign:
		return "left out of git's folder as other tools' files: " + list + " (--include shares them)"
	case omitCredentials:
		return "left out the credentials in " + list
	default:
		return "left out as bromure's own: " + list
	}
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
