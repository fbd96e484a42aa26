package launcher

import (
	"fmt"
	"slices"
	"strings"
)

// checkHide refuses a run whose settings hide what the sandbox may already hold.
func (s *Sandbox) checkHide(request Request) error {
	before := s.stored.Hide
	added := hiddenBeyond(before, request.Config.Hide)
	for _, flag := range request.Flags {
		if flag.Name == "hide" && !slices.Contains(before, flag.Value) {
			added = append(added, flag.Value)
		}
	}
	if len(added) == 0 {
		return nil
	}
	return &UsageError{fmt.Sprintf("sandbox %s already has its copy of the project, so it is too late to hide %q; "+
		"apply or discard it and start a new run, or go on without that `hide`", s.Label(), added[0])}
}

// hiddenBeyond returns the patterns of now that may hide a path which before did
// not: those that are new, and those that have lost an exception.
func hiddenBeyond(before, now []string) (added []string) {
	for i, pattern := range now {
		// The last line that matches a path decides, so only what follows a pattern can undo it.
		last := len(before) - 1
		for last >= 0 && before[last] != pattern {
			last--
		}
		lost := func(later string) bool { return isException(later) && !slices.Contains(now[i:], later) }
		if !isException(pattern) && (last < 0 || slices.ContainsFunc(before[last:], lost)) {
			added = append(added, pattern)
		}
	}
	return added
}

func isException(pattern string) bool { return strings.HasPrefix(pattern, "!") }

// hiding is what to keep out of the host's edits: all that was hidden at the
// start, whatever the settings say by now, and all that they have added.
func (s *Sandbox) hiding(now []string) []string {
	return slices.Concat(s.stored.Hide, hiddenBeyond(s.stored.Hide, now))
}
