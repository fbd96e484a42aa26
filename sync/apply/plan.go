package apply

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"bromure/sync/internal/delta"
)

// plan is a set of tasks, checked against each other and the host's folders.
type plan struct {
	*planner
	folding folding
	tasks   []*task          // in path order
	byPath  map[string]*task // under both of a rename's paths
	// staying holds the folders in which base keeps something that no task moves.
	staying  map[string]bool
	listings map[string][]string
	access   map[string]error
	loosened []delta.Step // read-only folders that are opened for the apply
	notices  []string
	lastKept string // the folder that the latest notice covers
}

// arrange holds back each task that cannot land without one that is held back,
// or that has no place on the host. It writes nothing.
func (p *planner) arrange(tasks []*task, staying map[string]bool) *plan {
	pl := &plan{
		planner: p, folding: folding(p.tree.Folding()), tasks: tasks, staying: staying,
		byPath: make(map[string]*task, len(tasks)), listings: map[string][]string{}, access: map[string]error{},
	}
	for _, t := range tasks {
		pl.byPath[t.path] = t
		for _, step := range slices.Concat(t.moves[min(1, len(t.moves)):], t.writes[min(1, len(t.writes)):]) {
			pl.byPath[step.Path] = t
		}
	}
	pl.remakeFolders()
	slices.SortStableFunc(pl.tasks, func(a, b *task) int { return delta.ComparePaths(a.path, b.path) })
	// Each pass can only hold back more, so this ends.
	for changed := true; changed; {
		changed = pl.checkPlaces()
		changed = pl.checkRemovals() || changed
		changed = pl.checkNames() || changed
		changed = holdTogether(pl.tasks) || changed
	}
	pl.dropUnneededFolders()
	return pl
}

// holdTogether holds back each task that belongs with one that is held back.
func holdTogether(tasks []*task) (changed bool) {
	causes := map[string]*task{}
	for _, t := range tasks {
		if t.together != "" && t.held != "" && causes[t.together] == nil {
			causes[t.together] = t
		}
	}
	for _, t := range tasks {
		if cause := causes[t.together]; cause != nil && t.held == "" {
			t.held, changed = fmt.Sprintf("it belongs with %s: %s", cause.path, cause.held), true
		}
	}
	return changed
}

// remakeFolders brings back the folders that the host deleted and a new file needs.
func (pl *plan) remakeFolders() {
	for _, t := range pl.tasks {
		if len(t.writes) == 0 || t.writes[0].After.Type == delta.Absent {
			continue
		}
		for path := delta.Parent(t.path); pl.above(path).Type == delta.Absent; path = delta.Parent(path) {
			if pl.byPath[path] != nil {
				continue
			}
			folder := &job{task: &task{path: path, implied: true}, after: delta.Node{Type: delta.Folder, Mode: 0o755}}
			if seen := pl.seenByGuest(path); seen.Type == delta.Folder {
				folder.after = seen
			}
			pl.look(folder)
			pl.resolve(folder)
			pl.byPath[path], pl.tasks = folder.planned(), append(pl.tasks, folder.task)
		}
	}
}

// seenByGuest returns base's state of a folder.
func (pl *plan) seenByGuest(path string) delta.Node {
	if entry, ok := pl.set.Base(path); ok {
		return entry.Node
	}
	info, err := os.Lstat(filepath.Join(pl.set.Store.Tree, path))
	if err != nil || pl.set.Store.Tree == "" {
		return delta.Node{}
	}
	return delta.Node{Type: delta.TypeOf(info.Mode()), Mode: info.Mode().Perm()}
}

// writeAt returns the write that will happen at path.
func (pl *plan) writeAt(path string) (delta.Step, bool) {
	if t := pl.byPath[path]; t != nil && t.held == "" {
		for _, w := range t.writes {
			if w.Path == path {
				return w, true
			}
		}
	}
	return delta.Step{}, false
}

func makesFolder(s delta.Step) bool {
	return s.Before.Type != delta.Folder && s.After.Type == delta.Folder
}

func unmakesFolder(s delta.Step) bool {
	return s.Before.Type == delta.Folder && s.After.Type != delta.Folder
}

// modeOnly reports a write that is a chmod.
func modeOnly(s delta.Step) bool { return delta.SameContent(s.Before, s.After) }

// checkPlaces sees that each task has its folder, in base and on the host.
func (pl *plan) checkPlaces() (changed bool) {
	for _, t := range pl.tasks {
		if t.held == "" {
			t.held = pl.misplaced(t)
			changed = changed || t.held != ""
		}
	}
	return changed
}

func (pl *plan) misplaced(t *task) string {
	parent := delta.Parent(t.path)
	if above := pl.byPath[parent]; above != nil && above.held != "" && !t.deletes {
		needed := slices.ContainsFunc(above.moves, makesFolder) || pl.above(parent).Type != delta.Folder
		if needed && above.label == "" {
			return above.held
		}
		if needed {
			return fmt.Sprintf("it needs the folder %s, which was not applied", parent)
		}
	}
	for _, w := range t.writes {
		parent := delta.Parent(w.Path)
		folder := pl.above(parent)
		if planned, ok := pl.writeAt(parent); ok && w.After.Type != delta.Absent {
			folder = planned.After
		}
		if folder.Type != delta.Folder {
			return fmt.Sprintf("%s is not a folder on the host", parent)
		}
		if !modeOnly(w) && pl.above(parent).Type == delta.Folder {
			if err := pl.enter(parent); err != nil {
				return "its folder cannot be written to: " + plain(err)
			}
		}
	}
	return ""
}

// enter checks that a folder can be written to. A read-only folder is opened
// for the apply if the guest saw it so and wrote there all the same, but not
// if the user has locked it since.
func (pl *plan) enter(path string) error {
	err, known := pl.access[path]
	if known {
		return err
	}
	host := pl.above(path)
	err = pl.tree.Writable(path)
	readOnly := err != nil && path != "" && host.Mode&0o700 != 0o700
	if readOnly && sameButForUmask(pl.seenByGuest(path), host) {
		pl.loosened = append(pl.loosened, delta.Step{Path: path, Before: host, After: delta.Node{Type: delta.Folder, Mode: host.Mode | 0o700}})
		err = nil
	}
	pl.access[path] = err
	return err
}

func markAbove(folders map[string]bool, path string) {
	for path = delta.Parent(path); path != "" && !folders[path]; path = delta.Parent(path) {
		folders[path] = true
	}
}

// checkRemovals sees that a folder goes only when all that it holds goes.
func (pl *plan) checkRemovals() (changed bool) {
	for _, t := range pl.tasks {
		for _, move := range t.moves {
			if t.held != "" && move.Before.Type != delta.Absent {
				markAbove(pl.staying, move.Path)
			}
		}
	}
	for _, t := range slices.Backward(pl.tasks) {
		switch {
		case t.held != "":
		case pl.staying[t.path] && slices.ContainsFunc(t.moves, unmakesFolder):
			t.held, changed = "some of what the folder holds was not applied", true
			markAbove(pl.staying, t.path)
		case len(t.writes) == 0 || !unmakesFolder(t.writes[0]) || pl.emptied(t.path):
		case t.writes[0].After.Type == delta.Absent:
			t.writes, changed = nil, true
			if len(pl.notices) == 0 || !delta.Within(pl.lastKept, t.path) {
				pl.notices = append(pl.notices, fmt.Sprintf("kept the folder %q, which holds files that are only on the host", t.path))
			}
			pl.lastKept = t.path
		default:
			t.held, changed = "the folder holds files that are only on the host; move them away first", true
		}
	}
	return changed
}

func (pl *plan) emptied(folder string) bool {
	names, ok := pl.listings[folder]
	if !ok {
		var err error
		if names, err = pl.tree.Names(folder); err != nil {
			return false
		}
		pl.listings[folder] = names
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		w, ok := pl.writeAt(folder + "/" + name)
		return !ok || w.After.Type != delta.Absent
	})
}

// checkNames finds the names that the disk cannot tell apart.
func (pl *plan) checkNames() (changed bool) {
	if pl.folding == (folding{}) && !slices.ContainsFunc(pl.tasks, func(t *task) bool { return t.aliased }) {
		return false
	}
	created, removed, refused := map[string]int{}, map[string]bool{}, map[string]bool{}
	for _, t := range pl.tasks {
		if t.held != "" && t.vacant && !t.deletes {
			refused[pl.folding.fold(t.path)] = true
		}
		for _, w := range t.writes {
			if t.held == "" && w.Before.Type == delta.Absent {
				created[pl.folding.fold(w.Path)]++
			} else if t.held == "" && w.After.Type == delta.Absent {
				removed[pl.folding.fold(w.Path)] = true
			}
		}
	}
	for _, t := range pl.tasks {
		if t.held != "" || len(t.writes) == 0 {
			continue
		}
		key, creates := pl.folding.fold(t.path), t.writes[0].Before.Type == delta.Absent
		switch {
		case creates && pl.folding.refuses(t.path):
			t.held = invalidName
		case creates && created[key] > 1:
			t.held = collidesWithAnother
		case creates && t.aliased && !removed[key]:
			t.held = collidesWithHost
		case t.deletes && refused[key]:
			t.held = "the file that takes its place, in another spelling, was not applied"
		}
		changed = changed || t.held != ""
	}
	return changed
}

// dropUnneededFolders leaves out the implied folders in which nothing lands.
func (pl *plan) dropUnneededFolders() {
	needed := map[string]bool{}
	for _, t := range pl.tasks {
		if t.held == "" && !t.implied && !t.deletes {
			markAbove(needed, t.path)
		}
	}
	for _, t := range pl.tasks {
		if t.implied && t.held == "" && !needed[t.path] {
			t.held = "nothing lands in it"
		}
	}
}

// resultOf lists the tasks' outcomes. Tasks of one row come one after another.
func resultOf(tasks []*task, notices []string) Result {
	r := Result{Notices: notices}
	for _, t := range tasks {
		switch {
		case t.label == "":
		case t.held != "":
			r.HeldBack = append(r.HeldBack, Skip{t.path, t.held})
		case len(r.Applied) == 0 || r.Applied[len(r.Applied)-1] != t.label:
			r.Applied = append(r.Applied, t.label)
			if t.merged {
				r.Merged = append(r.Merged, t.label)
			}
		}
	}
	return r
}
