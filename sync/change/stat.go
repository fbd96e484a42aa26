package change

import "bromure/sync/internal/diff"

// Stat is a change with its line counts.
type Stat struct {
	Change
	Added, Removed int
	Binary         bool // not text, or too large to compare by line
}

// Stats is [Set.Changes] with line counts, for which it reads every file.
func (s *Set) Stats() ([]Stat, error) {
	stats := make([]Stat, len(s.rows()))
	for i, row := range s.rows() {
		text, err := s.set.Compare(*row.Change)
		if err != nil {
			return nil, err
		}
		added, removed := diff.Count(text.Edits)
		stats[i] = Stat{*row.Change, added, removed, text.Binary() || text.TooLarge}
	}
	return stats, nil
}
