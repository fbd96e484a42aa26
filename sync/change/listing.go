package change

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"bromure/detect/risk"
	"bromure/sync/internal/delta"
)

// Ignored output is taken at once while it is small, so that most of it can be
// applied without starting the VM again and none of it slows the exit.
const (
	eagerItems, eagerTotalItems = 500, 5000
	eagerBytes, eagerTotalBytes = 8 << 20, 64 << 20

	listedPerItem    = 10  // items inside withheld folders are counted, not kept
	pathBytesPerItem = 256 // on average, to bound memory

	neverGit     = "nothing is written into a .git or the like; a nested repository's commits stay in the sandbox, where resume reaches them"
	neverDeep    = "this folder lies too deep for its content to be listed; move it up in the sandbox"
	neverSpecial = "devices, sockets and named pipes are never applied"
)

// entry is a listed path on its way into the result.
type entry struct {
	delta.Entry
	ordinal  int64
	replaced bool   // all that is below it is listed
	group    *group // that it heads or belongs to
	// ofDatabase keeps it in the result though it is unchanged, and unlisted is set if the guest never touched it.
	ofDatabase, unlisted bool
}

// group is a folder that is listed as one row: ignored output, or a .git.
type group struct {
	head    *entry
	members []*entry
	wanted  bool
	changes int64 // items that are not folders
}

// closed reports whether the group's content is only counted.
func (g *group) closed() bool { return g.head.Withheld || g.head.Never != "" }

// listing checks the guest's items and compares them with the mirror.
type listing struct {
	*export
	rules Lower

	byPath           map[string]*entry
	entries          []*entry // all but the members of groups
	count, pathBytes int64
}

func newListing(x *export) *listing {
	top := &entry{Entry: delta.Entry{Lower: Node{Type: Folder}, Node: Node{Type: Folder}}}
	return &listing{export: x, rules: x.store.lower, byPath: map[string]*entry{"": top}}
}

func (l *listing) add(item Item) error {
	if l.count++; l.count/listedPerItem > l.Items {
		return tooMuch(l.Items*listedPerItem, "listed paths")
	}
	above := delta.Parent(item.Path)
	for l.byPath[above] == nil {
		above = delta.Parent(above)
	}
	parent := l.byPath[above]
	if g := parent.group; g != nil {
		l.measure(g, item)
		const mostRepositories = 100
		if strings.HasSuffix(item.Path, "/.git/COMMIT_EDITMSG") && g.head.Ignored && len(l.committedIn) < mostRepositories {
			l.committedIn = append(l.committedIn, delta.Parent(item.Path))
		}
		if g.closed() {
			return nil
		}
	}
	if above != delta.Parent(item.Path) || parent.Node.Type != Folder {
		return malformed("%.80q is not inside a listed folder", item.Path)
	}
	if l.byPath[item.Path] != nil {
		return malformed("%.80q is listed twice", item.Path)
	}
	if int64(len(l.byPath)) > l.Items {
		return tooMuch(l.Items, "changed paths")
	}
	if l.pathBytes += int64(len(item.Path) + len(item.Target)); l.pathBytes/pathBytesPerItem > l.Items {
		return tooMuch(l.Items*pathBytesPerItem, "bytes of names")
	}

	e := &entry{ordinal: l.count - 1, replaced: item.Replaced || parent.replaced, group: parent.group}
	e.Path, e.Node, e.Stamp = item.Path, item.node(), item.Stamp
	e.Setuid = item.Type == File && item.Mode&fs.ModeSetuid != 0
	if parent.Lower.Type == Folder {
		if err := l.lookBelow(e); err != nil {
			return err
		}
	}
	l.byPath[e.Path] = e
	l.classify(e)
	if parent.group != nil {
		parent.group.members = append(parent.group.members, e)
	} else {
		l.entries = append(l.entries, e)
	}
	return nil
}

func (item Item) node() Node {
	switch item.Type {
	case File, Folder:
		return Node{Type: item.Type, Mode: item.Mode.Perm(), Size: item.Size}
	case Symlink:
		return Node{Type: Symlink, Target: item.Target}
	}
	return Node{Type: item.Type}
}

// measure counts an item towards its group, and withholds a group that grows large.
func (l *listing) measure(g *group, item Item) {
	if item.Type != Folder {
		g.changes++
	}
	if item.Type != Folder && item.Type != Absent {
		g.head.Files++
		g.head.Bytes += min(item.Size, math.MaxInt64-1-g.head.Bytes)
	}
	if !g.closed() && !g.wanted && (len(g.members) >= eagerItems || g.head.Bytes > eagerBytes) {
		l.withhold(g)
	}
}

func (l *listing) withhold(g *group) {
	for _, member := range g.members {
		delete(l.byPath, member.Path)
	}
	g.head.Withheld, g.members = true, nil
}

// lookBelow finds what the mirror has at e's path, under exactly that name.
func (l *listing) lookBelow(e *entry) error {
	if err := context.Cause(l.ctx); err != nil {
		return err
	}
	if known, ok := l.previous.Base(e.Path); ok {
		e.Lower = known.Lower
		return nil
	}
	lower, err := l.mirror.Look(e.Path)
	exact := false
	if err == nil && lower.Type != Absent {
		exact, err = l.mirror.Exact(e.Path)
	}
	if err != nil {
		return fmt.Errorf("read %q in the sandbox's copy of the project: %w", e.Path, err)
	}
	if exact {
		e.Lower = lower
	}
	return nil
}

func (l *listing) classify(e *entry) {
	folder := e.Node.Type == Folder || e.Node.Type == Absent && e.Lower.Type == Folder
	if e.group != nil {
		e.Ignored, e.LeftOut, e.Group = true, e.group.head.LeftOut, e.group.head.Path
	} else {
		e.Ignored, e.LeftOut = l.isOutput(e, folder), l.rules.LeftOut(e.Path)
	}
	switch {
	case e.Node.Type == Absent && e.Lower.Type == Absent:
	case risk.IsRepositoryName(delta.Name(e.Path)):
		e.Never, e.group = neverGit, &group{head: e}
	case e.Node.Type == Special && len(e.Path) > MaxFolderPath:
		e.Never = neverDeep
	case e.Node.Type == Special:
		e.Never = neverSpecial
	case e.Ignored && e.group == nil && e.Node.Type == Folder && e.Lower.Type != Folder:
		e.Group, e.group = e.Path, &group{head: e, wanted: l.isWanted(e.Path)}
	}
}

// isOutput reports what is new, and ignored by the mirror's rules and by the guest's. Anything else is work.
func (l *listing) isOutput(e *entry, folder bool) bool {
	if e.Lower.Type != Absent || l.work[e.Path] {
		return false
	}
	if accepted, _ := l.previous.Base(e.Path); accepted.Node.Type != Absent && !accepted.Ignored {
		return false
	}
	if database := delta.DatabaseOf(e.Path); database != "" && !folder {
		if listed := l.byPath[database]; listed != nil && listed.Node.Paged() {
			return listed.Ignored
		}
		if mirrored, _ := l.mirror.Stat(database); mirrored.Paged() { // lookBelow reports a mirror that cannot be read
			return false
		}
	}
	return l.rules.Ignored(e.Path, folder) && (l.guestIgnores == nil || l.guestIgnores(e.Path, folder))
}

// isWanted reports ignored output that the user asked for, or has applied before.
func (l *listing) isWanted(path string) bool {
	if accepted, _ := l.previous.Base(path); accepted.Node != accepted.Lower {
		return true
	}
	return slices.ContainsFunc(l.result.Wanted, func(w string) bool { return delta.Within(path, w) || delta.Within(w, path) })
}

// finish returns every entry, with the deletions that the items imply.
func (l *listing) finish() ([]*entry, error) {
	var all []*entry
	items, bytes := int64(eagerTotalItems), int64(eagerTotalBytes)
	fits := func(count, size int64) bool {
		if count > items || size > min(bytes, eagerBytes) {
			return false
		}
		items, bytes = items-count, bytes-size
		return true
	}
	// The list grows as deleted folders are opened up.
	for i := 0; i < len(l.entries); i++ {
		e := l.entries[i]
		switch g := e.group; {
		case e.Never == neverGit:
			if g.changes == 0 && e.Node.Type == Folder && e.Lower.Type == Folder {
				continue
			}
		case l.onlyLeadsToWorktree(e):
			continue
		case g != nil:
			if !g.closed() && !g.wanted && !fits(int64(len(g.members)), e.Bytes) {
				l.withhold(g)
			}
			all = append(all, g.members...)
		case e.Ignored && e.Node.Type == File && !l.isWanted(e.Path) && !fits(1, e.Node.Size):
			e.Withheld, e.Files, e.Bytes = true, 1, e.Node.Size
		}
		all = append(all, e)
		if e.Lower.Type == Folder && e.Never != neverGit && (e.replaced || e.Node.Type != Folder) {
			if err := l.deleteUnlisted(e.Path); err != nil {
				return nil, err
			}
		}
	}
	return l.withDatabases(all)
}

// onlyLeadsToWorktree reports a new folder that holds nothing but worktrees.
func (l *listing) onlyLeadsToWorktree(e *entry) bool {
	leads := func(path string) bool {
		return slices.ContainsFunc(l.Worktrees, func(worktree string) bool { return delta.Within(worktree, path) })
	}
	if e.Lower.Type != Absent || e.Node.Type != Folder || e.Withheld || !leads(e.Path) {
		return false
	}
	for path := range l.byPath {
		if delta.Within(path, e.Path) && !leads(path) {
			return false
		}
	}
	return true
}

// withDatabases adds the untouched files of each database that has a journal, since an apply must check them all.
func (l *listing) withDatabases(all []*entry) ([]*entry, error) {
	for _, e := range all {
		database := delta.DatabaseOf(e.Path)
		if database == "" && (e.Node.Paged() || e.Lower.Paged()) {
			database = e.Path
		}
		if database == "" || e.ofDatabase || e.Never != "" || e.Withheld {
			continue
		}
		var files []*entry
		for _, path := range delta.DatabaseFiles(database) {
			file := l.byPath[path]
			if file == nil {
				file = &entry{Entry: delta.Entry{Path: path}, unlisted: true}
				if err := l.lookBelow(file); err != nil {
					return nil, err
				}
				file.Node = file.Lower
			}
			if file.Lower.Type == File || file.Node.Type == File {
				files = append(files, file)
			}
		}
		if len(files) < 2 || files[0].Path != database {
			continue
		}
		if !files[0].Node.Paged() && !files[0].Lower.Paged() {
			continue
		}
		for _, file := range files {
			file.ofDatabase = true
			if file.unlisted {
				l.byPath[file.Path], all = file, append(all, file)
			}
		}
	}
	return all, nil
}

// deleteUnlisted adds a deletion for each name that the mirror has in folder and the guest did not list.
func (l *listing) deleteUnlisted(folder string) error {
	names, err := l.mirror.Names(folder)
	if err != nil {
		return fmt.Errorf("list %q in the sandbox's copy of the project: %w", folder, err)
	}
	for _, name := range names {
		e := &entry{Entry: delta.Entry{Path: folder + "/" + name}}
		if l.byPath[e.Path] != nil {
			continue
		}
		if err := l.lookBelow(e); err != nil {
			return err
		}
		l.byPath[e.Path] = e
		l.classify(e)
		l.entries = append(l.entries, e)
	}
	return nil
}
