package change

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"bromure/detect/risk"
	"bromure/sync/internal/blob"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/diff"
	"bromure/sync/internal/hostfs"
)

// An intakePlanner merges the host's tree with the guest's, path by path.
type intakePlanner struct {
	set          *delta.Set
	mirror, host *hostfs.Tree
	pack         *blob.Writer
	// planned is what the guest will have at the paths that have been merged.
	planned map[string]Node
	// hidden has the paths that the guest has moved to an ignored name.
	hidden func() map[string]bool
}

// planIntake also stores the content that base and the guest are about to get.
func (s *Store) planIntake(ctx context.Context, set *delta.Set, now Lower) (arrivals []*arrival, err error) {
	var paths []string
	for _, entry := range set.Accepted() {
		paths = append(paths, entry.Path)
	}
	if now.Tree != s.lower.Tree {
		if paths, err = appendDifferences(ctx, paths, s.lower.Tree, now.Tree, ""); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(paths, delta.ComparePaths)
	p := &intakePlanner{set: set, planned: map[string]Node{}}
	p.hidden = sync.OnceValue(func() map[string]bool { return s.movedIntoIgnored(set) })
	if p.mirror, err = hostfs.Open(s.lower.Tree, s.simulation); err != nil {
		return nil, err
	}
	defer p.mirror.Close()
	if p.host, err = hostfs.Open(now.Tree, s.simulation); err != nil {
		return nil, err
	}
	defer p.host.Close()
	packs, err := set.Packs()
	if err != nil {
		return nil, err
	}
	p.pack = packs.NewWriter()
	defer p.pack.Close()
	for _, path := range slices.Compact(paths) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		// What a mirror leaves out has not been deleted.
		if now.LeftOut != nil && now.LeftOut(path) {
			continue
		}
		if a, err := p.plan(path); err != nil {
			return nil, err
		} else if a != nil {
			arrivals = append(arrivals, a)
		}
	}
	return arrivals, p.pack.Commit()
}

func (s *Store) movedIntoIgnored(set *delta.Set) map[string]bool {
	moved := map[string]bool{}
	for _, row := range set.List(set.Changes()) {
		if row.From != "" && s.lower.Ignored(row.Path, false) {
			moved[row.From] = true
		}
	}
	return moved
}

// appendDifferences lists the paths below dir that may differ between two
// mirrors. Those share their unchanged files, so it reads no content.
func appendDifferences(ctx context.Context, paths []string, old, now, dir string) ([]string, error) {
	var names []string
	sides := map[string]*[2]os.FileInfo{}
	for side, top := range []string{old, now} {
		if top == "" {
			continue
		}
		if info, err := os.Lstat(filepath.Join(top, dir)); err != nil || !info.IsDir() {
			continue
		}
		entries, err := os.ReadDir(filepath.Join(top, dir))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if sides[entry.Name()] == nil {
				sides[entry.Name()], names = new([2]os.FileInfo), append(names, entry.Name())
			}
			if sides[entry.Name()][side], err = entry.Info(); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range slices.DeleteFunc(names, risk.IsRepositoryName) {
		was, is, child := sides[name][0], sides[name][1], path.Join(dir, name)
		if was == nil || is == nil || was.Mode() != is.Mode() || !is.IsDir() && !os.SameFile(was, is) {
			paths = append(paths, child)
		}
		// A side that has a link here must not be looked into.
		var tops [2]string
		for side, top := range []string{old, now} {
			if info := sides[name][side]; info != nil && info.IsDir() {
				tops[side] = top
			}
		}
		if tops != [2]string{} {
			var err error
			if paths, err = appendDifferences(ctx, paths, tops[0], tops[1], child); err != nil {
				return nil, err
			}
		}
	}
	return paths, context.Cause(ctx)
}

// plan returns nil if the host has nothing new at path.
func (p *intakePlanner) plan(path string) (_ *arrival, err error) {
	a := &arrival{}
	if a.host, err = p.host.Look(path); err != nil {
		return nil, err
	}
	var known bool
	if a.base, known = p.set.Base(path); !known {
		lower, err := p.mirror.Look(path)
		if err != nil {
			return nil, err
		}
		a.base = delta.Entry{Path: path, Lower: lower, Node: lower}
	}
	if a.host == a.base.Node || landedUnderUmask(a) {
		return nil, nil
	}
	a.guest = a.base.Lower
	if written, found := delta.Find(p.set.Result.Entries, path); found {
		a.guest, a.refused = written.Node, written.Withheld || written.Never != ""
	}
	// Only its old name in base makes such a file work, and not ignored output.
	goneOnBoth := a.host.Type == Absent && a.guest.Type == Absent
	a.refused = a.refused || p.bothChangedDatabase(path) || goneOnBoth && p.hidden()[path]
	if !a.refused && a.host != a.guest {
		if a.refused, err = p.lacksFolder(delta.Parent(path), a.host.Type == Absent); err != nil {
			return nil, err
		}
	}
	if !a.refused {
		if a.merged, a.refused, err = p.merge(a); err != nil {
			return nil, err
		}
	}
	if a.refused {
		return a, nil
	}
	p.planned[path] = a.merged
	if a.host.Type == File {
		file, _, err := p.host.OpenFile(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		_, _, err = p.pack.Put(file, blob.Hash{})
		return a, err
	}
	return a, nil
}

// landedUnderUmask reports a new path of the guest's that differs on the host only as the host's defaults made it.
func landedUnderUmask(a *arrival) bool {
	return a.base.Lower.Type == Absent && delta.SameContent(a.host, a.base.Node) && (a.host.Mode^a.base.Node.Mode)&0o700 == 0
}

// bothChangedDatabase reports a file of a database to which the guest has written something that the host lacks.
func (p *intakePlanner) bothChangedDatabase(path string) bool {
	database := cmp.Or(delta.DatabaseOf(path), path)
	if !p.set.IsDatabase(database) {
		return false
	}
	var guestWrote, differs, journaled bool
	for _, file := range delta.DatabaseFiles(database) {
		before, after := p.set.Sides(file)
		host, _ := p.host.Look(file) // what cannot be read counts as absent, and so as differing
		guestWrote = guestWrote || !delta.SameData(file, before, after)
		differs = differs || !delta.SameData(file, host, after)
		journaled = journaled || file != database && (before.Type == File || after.Type == File || host.Type == File)
	}
	return guestWrote && differs && journaled
}

// lacksFolder reports whether the guest has no folder at dir whose content is
// known: when removals are made, or else when writes are.
func (p *intakePlanner) lacksFolder(dir string, removing bool) (bool, error) {
	for ; dir != ""; dir = delta.Parent(dir) {
		written, found := delta.Find(p.set.Result.Entries, dir)
		node, planned := p.planned[dir]
		switch {
		case written.Withheld:
			return true, nil
		case planned && !removing:
		case found:
			node = written.Node
		default:
			var err error
			if node, err = p.mirror.Stat(dir); err != nil {
				return false, err
			}
		}
		if node.Type != Folder {
			return true, nil
		}
	}
	return false, nil
}

func (p *intakePlanner) merge(a *arrival) (merged Node, conflict bool, err error) {
	base, host, guest := a.base.Node, a.host, a.guest
	switch {
	case guest == base, guest == host:
		return host, false, nil
	case host.Type != guest.Type || host.Type == Symlink:
		return guest, true, nil
	case delta.SameContent(host, guest), delta.SameContent(host, base):
		merged = guest
	case delta.SameContent(guest, base):
		merged = host
	case base.Type != File:
		return guest, true, nil
	default:
		if merged, conflict, err = p.mergeLines(a); conflict || err != nil {
			return guest, true, err
		}
	}
	newAlike := base.Type != host.Type && (host.Mode^guest.Mode)&0o100 == 0
	switch {
	case base.Type == host.Type && base.Mode == host.Mode:
		merged.Mode = guest.Mode
	case base.Type == guest.Type && base.Mode == guest.Mode, newAlike, host.Mode == guest.Mode:
		merged.Mode = host.Mode
	default:
		return guest, true, nil
	}
	return merged, false, nil
}

func (p *intakePlanner) mergeLines(a *arrival) (merged Node, conflict bool, err error) {
	if max(a.base.Node.Size, a.host.Size, a.guest.Size) > diff.MaxSize {
		return merged, true, nil
	}
	base, err := p.set.Read(a.base.Node)
	if err != nil {
		return merged, true, err
	}
	guest, err := p.set.Read(a.guest)
	if err != nil {
		return merged, true, err
	}
	var host strings.Builder
	if _, err := p.host.Copy(&host, a.base.Path); err != nil {
		return merged, true, err
	}
	encoding := diff.Detect(base, host.String(), guest)
	if encoding == diff.Binary || diff.TooLong(base, host.String(), guest) {
		return merged, true, nil
	}
	text, clashes := diff.Merge(encoding.Lines(base), encoding.Lines(host.String()), encoding.Lines(guest), diff.Theirs)
	if clashes > 0 {
		return merged, true, nil
	}
	merged.Type = File
	merged.Hash, merged.Size, err = p.pack.Put(strings.NewReader(text), blob.Hash{})
	return merged, false, err
}
