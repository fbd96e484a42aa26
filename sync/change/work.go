package change

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"

	"bromure/detect/risk"
	"bromure/sync/internal/delta"
)

// findWork looks among the ignored output for what is work after all, and
// reads the list again if it finds any.
func (x *export) findWork() error {
	x.work, x.fetched = map[string]bool{}, map[string]Node{}
	for _, find := range []func(output []*delta.Entry) (bool, error){x.findRepositories, x.askGit, x.findEarlierWork, x.findMoves} {
		var output []*delta.Entry
		for i := range x.result.Entries {
			if e := &x.result.Entries[i]; e.Ignored && e.Never == "" && (e.Group == "" || e.Group == e.Path) {
				output = append(output, e)
			}
		}
		if len(output) == 0 {
			return nil
		}
		found, err := find(output)
		if found && err == nil {
			err = x.readList(x.askList())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *export) markWork(path string) {
	for ; path != "" && !x.work[path]; path = delta.Parent(path) {
		x.work[path] = true
	}
}

// findRepositories finds the repositories in ignored folders in which something was committed.
func (x *export) findRepositories([]*delta.Entry) (found bool, err error) {
	for _, gitDir := range x.committedIn {
		if !x.store.lower.Installed(gitDir) {
			x.markWork(gitDir)
			found = true
		}
	}
	return found, nil
}

// maxRules bounds one file of ignore rules. A larger one counts as empty, which only makes more work.
const maxRules = 1 << 20

// askGit finds the output that the guest's git tracks, or no longer ignores.
func (x *export) askGit(output []*delta.Entry) (found bool, err error) {
	x.out.uint(askGit)
	x.out.uint(uint64(len(output)))
	for _, e := range output {
		x.out.string(e.Path)
	}
	x.in.fail(x.out.Flush())
	var excludes [2]string
	for i := range excludes {
		text, err := io.ReadAll(&content{in: x.in, room: 16 * maxRules, limit: 16 * maxRules})
		if err != nil {
			return false, err
		}
		excludes[i] = string(text)
	}
	for count, bytes := int64(0), int64(0); x.in.tag(tagData) == tagData; count++ {
		path := x.in.string("a path's length", maxPath)
		bytes += int64(len(path))
		if count >= x.Items || int64(len(x.work)) > 2*x.Items || bytes/pathBytesPerItem > x.Items {
			return false, tooMuch(x.Items, "changed paths")
		}
		x.markWork(path)
	}
	if x.in.err != nil {
		return false, x.in.err
	}
	if edited := x.editedRules(); x.store.lower.IgnoredAfter != nil && (len(edited) > 0 || excludes[0] != excludes[1]) {
		x.guestIgnores = x.store.lower.IgnoredAfter(edited, excludes[0], excludes[1])
	}
	return slices.ContainsFunc(output, func(e *delta.Entry) bool {
		return x.work[e.Path] || x.guestIgnores != nil && !x.guestIgnores(e.Path, e.Node.Type == Folder)
	}), nil
}

// editedRules returns the .gitignore of each folder in which the guest has changed it.
func (x *export) editedRules() map[string]string {
	edited, set, room := map[string]string{}, x.previous.With(x.result), int64(16*maxRules)
	for _, e := range x.result.Entries {
		if delta.Name(e.Path) != ".gitignore" || e.Group != "" {
			continue
		}
		var rules string
		if e.Node.Type == File && e.Node.Size <= min(maxRules, room) {
			rules, _ = set.Read(e.Node) // unreadable rules count as none, which only makes more work
			room -= e.Node.Size
		}
		edited[delta.Parent(e.Path)] = rules
	}
	return edited
}

// earlierWork returns the files that the previous export had as new work, and this one does not.
func (x *export) earlierWork() (places []delta.Place) {
	var still map[string]bool
	for i := range x.previous.Result.Entries {
		e := &x.previous.Result.Entries[i]
		isWork := !e.Ignored && e.Never == "" && !e.Withheld
		isNewFile := e.Node.Type == File && e.Lower.Type == Absent
		if !isWork || !isNewFile || x.store.lower.Installed(e.Path) {
			continue
		}
		if still == nil {
			still = map[string]bool{}
			for _, now := range x.result.Entries {
				still[now.Path] = !now.Ignored
			}
		}
		if accepted, _ := x.previous.Base(e.Path); !still[e.Path] && accepted.Node.Type == Absent {
			places = append(places, delta.Place{Path: e.Path, Node: &e.Node})
		}
	}
	return places
}

// findEarlierWork keeps as work what has been pending under a name that the mirror's rules ignore.
func (x *export) findEarlierWork([]*delta.Entry) (found bool, err error) {
	for _, place := range x.earlierWork() {
		if x.store.lower.Ignored(place.Path, false) {
			x.markWork(place.Path)
			found = true
		}
	}
	return found, nil
}

// findMoves finds the output that is content of the project, or pending work, under a new name.
func (x *export) findMoves(output []*delta.Entry) (found bool, err error) {
	set := x.previous.With(x.result)
	changes := set.Changes()
	var elsewhere, ignored []delta.Place
	arrived := map[delta.Hash]bool{}
	for i := range changes {
		if place, ok := changes[i].Goal(); ok && changes[i].Ignored {
			// An install is full of files that are much like the project's.
			place.Exact = x.store.lower.Installed(place.Path)
			ignored, arrived[place.Node.Hash] = append(ignored, place), true
		} else if ok && !place.Standing {
			elsewhere = append(elsewhere, place)
		}
	}
	left := x.earlierWork()
	finder := set.NewMoveFinder().Thorough()
	for i := range changes {
		c := &changes[i]
		if place, ok := c.Source(); ok && (c.Drained() || arrived[c.Old.Hash] && !finder.Holds(c.New, c.Old)) {
			left = append(left, place)
		}
	}
	for _, move := range finder.Find(left, elsewhere) {
		left[move.From].Node = nil
	}
	if left = slices.DeleteFunc(left, func(place delta.Place) bool { return place.Node == nil }); len(left) == 0 {
		return false, nil
	}
	suspects, err := x.fetchSuspects(left, output)
	if err != nil {
		return false, err
	}
	ignored = append(ignored, suspects...)
	for _, move := range set.NewMoveFinder().Thorough().Find(left, ignored) {
		x.markWork(ignored[move.To].Path)
		found = true
	}
	return found, nil
}

// A suspect is a withheld file that could be one which has left its place.
type suspect struct {
	Item
	ordinal int64
}

// Bounds on the search among withheld files.
const (
	mostSuspects    = 1_000_000
	suspectsPerFile = 4
	mostComparisons = 20_000_000
)

// fetchSuspects receives the withheld files that are most like those which have left, by name and size.
func (x *export) fetchSuspects(left []delta.Place, output []*delta.Entry) (places []delta.Place, err error) {
	withheld := map[string]bool{}
	for _, e := range output {
		if e.Withheld {
			withheld[e.Path] = true
		}
	}
	if len(withheld) == 0 {
		return nil, nil
	}
	suspects, err := x.listSuspects(left, withheld)
	if err != nil {
		return nil, err
	}
	var entries []*entry
	for _, s := range x.likeliest(left, suspects, withheld) {
		entries = append(entries, &entry{Entry: delta.Entry{Path: s.Path, Node: s.node()}, ordinal: s.ordinal})
	}
	if err := x.receiveContent(entries); err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.Node.Type != Absent {
			x.fetched[e.Path] = e.Node
			places = append(places, delta.Place{Path: e.Path, Node: &e.Node, Exact: x.store.lower.Installed(e.Path)})
		}
	}
	return places, nil
}

// listSuspects reads the list again for the withheld files that share a stem or a size with one that has left.
func (x *export) listSuspects(left []delta.Place, withheld map[string]bool) (suspects []suspect, err error) {
	names, sizes := map[string]bool{}, map[int64]bool{}
	for _, place := range left {
		names[delta.Stem(place.Path)], sizes[place.Node.Size] = true, place.Node.Size > 0
	}
	var count, bytes int64
	err = x.eachItem(x.askList(), func(item Item) error {
		if count++; count/listedPerItem > x.Items {
			return tooMuch(x.Items*listedPerItem, "listed paths")
		}
		alike := names[delta.Stem(item.Path)] || sizes[item.Size] || withheld[item.Path]
		hasContent := item.Type == File || item.Type == Symlink
		full := len(suspects) == mostSuspects || bytes/pathBytesPerItem > mostSuspects
		if !alike || !hasContent || full {
			return nil
		}
		for above := item.Path; above != "" && !risk.IsRepositoryName(delta.Name(above)); above = delta.Parent(above) {
			if withheld[above] {
				suspects, bytes = append(suspects, suspect{item, count - 1}), bytes+int64(len(item.Path)+len(item.Target))
				break
			}
		}
		return nil
	})
	return suspects, err
}

func (x *export) likeliest(left []delta.Place, suspects []suspect, withheld map[string]bool) (chosen []*suspect) {
	byName, bySize := map[string][]*suspect{}, map[int64][]*suspect{}
	var large []*suspect
	for i := range suspects {
		s := &suspects[i]
		byName[delta.Stem(s.Path)], bySize[s.Size] = append(byName[delta.Stem(s.Path)], s), append(bySize[s.Size], s)
		if withheld[s.Path] {
			large = append(large, s)
		}
	}
	budget, taken := mostComparisons, map[*suspect]bool{}
	for _, place := range left {
		lists := [][]*suspect{byName[delta.Stem(place.Path)]}
		if place.Node.Size > 0 {
			lists = append(lists, bySize[place.Node.Size], large)
		}
		for _, list := range lists {
			if budget -= len(list); budget < 0 {
				list = list[:min(len(list), suspectsPerFile)]
			}
			for _, s := range x.nearest(place, list) {
				if !taken[s] {
					taken[s], chosen = true, append(chosen, s)
				}
			}
		}
	}
	return chosen
}

// nearest picks the few of list that are closest to place.
func (x *export) nearest(place delta.Place, list []*suspect) (best []*suspect) {
	var modTime int64
	if info, err := os.Lstat(filepath.Join(x.store.lower.Tree, place.Path)); err == nil && len(list) > 0 {
		modTime = info.ModTime().UnixNano()
	}
	gap := func(s *suspect) int64 { return max(s.Size-place.Node.Size, place.Node.Size-s.Size) }
	closer := func(a, b *suspect) int {
		return cmp.Or(delta.SharedTail(place.Path, b.Path)-delta.SharedTail(place.Path, a.Path), cmp.Compare(gap(a), gap(b)))
	}
	for _, s := range list {
		if !delta.AlikeInSize(place.Node.Size, s.Size) && (delta.Stem(s.Path) != delta.Stem(place.Path) || s.Size > eagerBytes) {
			continue
		}
		// In a whole install, an equal file is a package's own unless it has the old one's time.
		if s.ModTime != modTime && x.store.lower.Installed(s.Path) {
			continue
		}
		at, _ := slices.BinarySearchFunc(best, s, closer)
		best = slices.Insert(best, at, s)
		best = best[:min(len(best), suspectsPerFile)]
	}
	return best
}
