package apply

import "bromure/sync/change"

// Shown describes the export that the session is of.
func (s *Session) Shown() change.Shown { return s.set.Shown() }

// Unseen lists the paths at which [Session.ApplyPaths], or with selected
// [Session.Apply], would not land what was shown: the guest has since written,
// or taken back, something there.
func (s *Session) Unseen(shown change.Shown, paths []string, selected bool) (unseen []string) {
	differing := s.set.Since(shown)
	if len(differing) == 0 {
		return nil
	}
	names, err := s.readNames(paths)
	if err != nil {
		return nil // a wrong path is for ApplyPaths to report
	}
	sel := s.chosen()
	if !selected {
		sel, _ = s.named(paths) // readNames has passed them
	}
	taken := map[string]bool{}
	for _, r := range sel.requests {
		for _, c := range s.changesOf(r.row) {
			if r.only == nil || r.only[c.Path] {
				taken[c.Path], taken[c.From] = true, true
			}
		}
	}
	for _, entry := range differing {
		landsByDefault := !entry.Ignored && entry.Never == "" && names.cover(entry.Path)
		if taken[entry.Path] || landsByDefault {
			unseen = append(unseen, entry.Path)
		}
	}
	return unseen
}
