package apply

import (
	"cmp"
	"slices"

	"bromure/sync/internal/codec"
	"bromure/sync/internal/delta"
)

// A database is a file and its journals, which are merged as one.
type database struct {
	files []databaseFile
}

type databaseFile struct {
	path                string
	before, after, mine delta.Node
}

// sidesFunc gives a path's state before and after the change that is landing.
type sidesFunc func(path string) (before, after delta.Node)

// findDatabase sets the job's database if its file is part of one, and either side has a journal.
func (p *planner) findDatabase(j *job, sides sidesFunc) {
	path := cmp.Or(j.from, j.path)
	paged := j.before.Paged() || j.after.Paged()
	if !paged || delta.DatabaseOf(path) != "" {
		if path = delta.DatabaseOf(path); path == "" {
			return
		}
		if before, after := sides(path); !before.Paged() && !after.Paged() {
			return
		}
	}
	paths := delta.DatabaseFiles(path)
	if j.from != "" {
		paths = append(paths, delta.DatabaseFiles(j.path)...)
	}
	db := &database{}
	for _, path := range paths {
		f := databaseFile{path: path}
		f.before, f.after = sides(path)
		f.mine, _, _ = p.find(path, p.tree.Stat) // Look, below, reports a failure
		db.files = append(db.files, f)
	}
	if !slices.ContainsFunc(db.files, databaseFile.isJournal) {
		return
	}
	for i := range db.files {
		var err error
		if db.files[i].mine, _, err = p.find(db.files[i].path, p.tree.Look); err != nil {
			j.held = "cannot be read on the host: " + plain(err)
		}
	}
	j.database, j.together = db, cmp.Or(j.together, path)
}

func (f databaseFile) isJournal() bool {
	exists := f.before.Type == delta.File || f.after.Type == delta.File || f.mine.Type == delta.File
	return exists && delta.DatabaseOf(f.path) != ""
}

func (db *database) identify(e *codec.Encoder) {
	for _, f := range db.files {
		delta.PutNode(e, f.mine)
		delta.PutNode(e, f.after)
	}
}

// hostIs reports whether the host's files hold the data of one side.
func (db *database) hostIs(side func(databaseFile) delta.Node) bool {
	return !slices.ContainsFunc(db.files, func(f databaseFile) bool { return !delta.SameData(f.path, f.mine, side(f)) })
}

// resolveDatabase is resolve for a job whose file is part of a database. The
// first of its jobs also returns those for the files that no change names.
func (p *planner) resolveDatabase(j *job) (more []*job) {
	db := j.database
	switch {
	case j.held != "":
		return nil
	case db.hostIs(func(f databaseFile) delta.Node { return f.after }) && !delta.SameContent(j.before, j.after):
		j.status.Done = true
		return nil
	case db.hostIs(func(f databaseFile) delta.Node { return f.before }):
	case j.clash("the database, or a journal of it, was changed on the host") != Theirs:
		return nil
	}
	after := j.after
	if j.mine.Type == delta.File && after.Type == delta.File && j.before.Mode == after.Mode {
		after.Mode = j.mine.Mode
	}
	j.write(j.path, j.mine, after)
	if j.from != "" {
		j.write(j.from, j.mineFrom, delta.Node{})
	}
	first := slices.IndexFunc(db.files, func(f databaseFile) bool { return f.before != f.after })
	if first < 0 || db.files[first].path != cmp.Or(j.from, j.path) {
		return nil
	}
	for _, f := range db.files {
		if f.before == f.after && !delta.SameContent(f.mine, f.after) {
			extra := &job{task: &task{path: f.path, together: j.together}, after: f.after, mine: f.mine}
			extra.write(f.path, f.mine, f.after)
			more = append(more, extra)
		}
	}
	return more
}
