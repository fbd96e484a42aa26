package delta

import "slices"

// Source returns the place that a change takes content from, if it does.
func (c *Change) Source() (Place, bool) {
	hadContent := c.Old.Type == File || c.Old.Type == Symlink
	if !hadContent || c.Never != "" || c.Ignored || c.From != "" || SameContent(c.Old, c.New) {
		return Place{}, false
	}
	return Place{Path: c.Path, Node: &c.Old, Standing: c.New.Type != Absent}, true
}

// Goal returns the place that a change brings content to, if it does.
func (c *Change) Goal() (Place, bool) {
	hasContent := c.New.Type == File || c.New.Type == Symlink
	if !hasContent || c.Never != "" || c.Withheld || c.From != "" || SameContent(c.Old, c.New) {
		return Place{}, false
	}
	return Place{Path: c.Path, Node: &c.New, Standing: c.Old.Type != Absent}, true
}

// Drained reports a change that leaves little of a file's content at its path.
func (c *Change) Drained() bool { return c.New.Type != File || c.New.Size*2 < c.Old.Size }

// places lists the rows' places of one sort, and the row of each.
func places(rows []Row, of func(*Change) (Place, bool), wanted func(*Row, Place) bool) (found []Place, rowOf []int) {
	for i := range rows {
		if row := &rows[i]; row.Change != nil && !row.Ignored {
			if place, ok := of(row.Change); ok && wanted(row, place) {
				found, rowOf = append(found, place), append(rowOf, i)
			}
		}
	}
	return found, rowOf
}

func vacated(_ *Row, place Place) bool { return !place.Standing }

// List returns the rows of changes, which are in ComparePaths order. A deleted
// file and the added file that it became are one row, and other rows that must
// land together are tied.
func (s *Set) List(changes []Change) []Row {
	rows := fold(changes)
	ties := ties{}
	s.tieDatabases(rows, ties)
	finder := s.NewMoveFinder()
	finder.joinRenames(rows, ties)
	finder.tieOtherMoves(rows, ties)
	ties.mark(rows)
	return slices.DeleteFunc(rows, func(row Row) bool { return row.Change == nil })
}

// joinRenames leaves no change in the row of each rename's source.
func (f *MoveFinder) joinRenames(rows []Row, ties ties) {
	to, toRow := places(rows, (*Change).Goal, vacated)
	if len(to) == 0 {
		return
	}
	from, fromRow := places(rows, (*Change).Source, vacated)
	for _, move := range f.Find(from, to) {
		source, goal := fromRow[move.From], toRow[move.To]
		// A host edit follows a rename, so where twins leave a doubt, none is claimed.
		if move.Twin || ties.has(source) || ties.has(goal) {
			ties.join(source, goal)
			continue
		}
		renamed := *rows[goal].Change
		renamed.From, renamed.Old = rows[source].Path, rows[source].Old
		rows[goal].Change, rows[source].Change = &renamed, nil
	}
}

// tieOtherMoves finds the moves onto a file, and those that leave another in their place.
func (f *MoveFinder) tieOtherMoves(rows []Row, ties ties) {
	drained := func(row *Row, _ Place) bool { return row.Drained() }
	if from, _ := places(rows, (*Change).Source, drained); len(from) == 0 && !anySwap(rows) {
		return
	}
	every := func(*Row, Place) bool { return true }
	to, toRow := places(rows, (*Change).Goal, every)
	if len(to) == 0 {
		return
	}
	arrived := map[Hash]bool{}
	for _, place := range to {
		arrived[place.Node.Hash] = true
	}
	from, fromRow := places(rows, (*Change).Source, func(row *Row, _ Place) bool { return row.Drained() || arrived[row.Old.Hash] })
	for _, move := range f.Find(from, to) {
		source, goal := rows[fromRow[move.From]], rows[toRow[move.To]]
		// A copy takes nothing away, and nor does a file that was alike all along.
		if !f.Holds(source.New, source.Old) && !f.Holds(goal.Old, source.Old) {
			ties.join(fromRow[move.From], toRow[move.To])
		}
	}
}

// anySwap reports whether a file's old content is some other file's new content.
func anySwap(rows []Row) bool {
	replaced := map[Hash]bool{}
	for _, row := range rows {
		if row.Change != nil && row.From == "" && row.Old.Size > 0 && row.Old.Hash != row.New.Hash {
			replaced[row.Old.Hash] = true
		}
	}
	return slices.ContainsFunc(rows, func(row Row) bool { return row.Change != nil && replaced[row.New.Hash] })
}

func (s *Set) tieDatabases(rows []Row, ties ties) {
	for i, row := range rows {
		database := DatabaseOf(row.Path)
		if database == "" || row.Never != "" || !s.IsDatabase(database) {
			continue
		}
		for _, path := range DatabaseFiles(database) {
			at, found := slices.BinarySearchFunc(rows, path, func(row Row, path string) int { return ComparePaths(row.Path, path) })
			if found && at != i && rows[at].Never == "" {
				ties.join(at, i)
			}
		}
	}
}

// IsDatabase reports whether base or result has a file at path that could be a database.
func (s *Set) IsDatabase(path string) bool {
	before, after := s.Sides(path)
	return before.Paged() || after.Paged()
}

// Sides returns base's state of a path, and the result's. Both are absent if neither names it.
func (s *Set) Sides(path string) (before, after Node) {
	accepted, _ := s.Base(path)
	if written, found := Find(s.Result.Entries, path); found {
		return accepted.Node, written.Node
	}
	return accepted.Node, accepted.Lower
}

// ties maps a tied row to another of its set, and the set's first to itself.
type ties map[int]int

func (t ties) has(row int) bool {
	_, tied := t[row]
	return tied
}

func (t ties) first(row int) int {
	for t.has(row) && t[row] != row {
		t[row] = t[t[row]]
		row = t[row]
	}
	return row
}

func (t ties) join(a, b int) {
	a, b = t.first(a), t.first(b)
	t[a], t[b] = min(a, b), min(a, b)
}

func (t ties) mark(rows []Row) {
	for row := range t {
		rows[row].Tie = rows[t.first(row)].Path
	}
}
