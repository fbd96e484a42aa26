package delta

import (
	"cmp"
	"io"
	"slices"
	"strings"
)

// Finding an edited move means reading both files before the review can open,
// so it has a budget. Past it, files are paired by their names and folders.
// An export, which decides what is ignored output, has a larger one.
const (
	comparedBytes = 256 << 10 // of each file, from its start
	totalBytes    = 8 << 20
	exportBytes   = 64 << 20
	comparedPairs = 900 // of files with unrelated names
)

// A Place is a path that content has left, or has come to.
type Place struct {
	Path string
	Node *Node
	// Standing is set if a file stands at the path both before and after. Only the
	// same content, or much of it under the same name, shows a move from there.
	Standing bool
	// Exact is set if only the same content shows a move here.
	Exact bool
}

// A Move joins two places, by their indexes.
type Move struct {
	From, To int
	// Twin is set if other places have the same content, so the pairing is arbitrary.
	Twin bool
}

// A MoveFinder works out where content has gone.
type MoveFinder struct {
	set *Set
	// chunks maps each piece of a file to the bytes that it takes up there.
	chunks map[Hash]map[string]int
	budget int64
	spent  bool // a file was not read for want of budget
}

// NewMoveFinder reads content from s.
func (s *Set) NewMoveFinder() *MoveFinder {
	return &MoveFinder{set: s, chunks: map[Hash]map[string]int{}, budget: totalBytes}
}

// Thorough gives f an export's budget.
func (f *MoveFinder) Thorough() *MoveFinder {
	f.budget = exportBytes
	return f
}

// Stem is a file's name less its extensions, which a move often changes.
func Stem(path string) string {
	stem, _, _ := strings.Cut(strings.TrimPrefix(Name(path), "."), ".")
	return stem
}

// pairing is the state of one search.
type pairing struct {
	*MoveFinder
	from, to       []Place
	sources, goals []int // the places that are not paired yet
	left, reached  map[int]bool
	moves          []Move
}

// Find pairs each place in from with at most one in to.
func (f *MoveFinder) Find(from, to []Place) []Move {
	if len(from) == 0 || len(to) == 0 {
		return nil
	}
	p := pairing{MoveFinder: f, from: from, to: to, sources: indexes(len(from)), goals: indexes(len(to))}
	p.left, p.reached = map[int]bool{}, map[int]bool{}
	for elements := range 3 {
		p.joinAll(p.unique(func(place Place) matchKey { return contentKey(place, elements) }))
	}
	p.joinAll(p.similar())
	p.joinAll(p.inMovedFolders())
	p.joinAll(p.twins())
	p.joinAll(p.packed())
	p.joinAll(p.uncompared())
	return p.moves
}

func indexes(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

func (p *pairing) joinAll(moves []Move) {
	for _, move := range moves {
		if !p.left[move.From] && (!p.reached[move.To] || move.Twin) {
			p.left[move.From], p.reached[move.To] = true, true
			p.moves = append(p.moves, move)
		}
	}
	p.sources = slices.DeleteFunc(p.sources, func(i int) bool { return p.left[i] })
	p.goals = slices.DeleteFunc(p.goals, func(i int) bool { return p.reached[i] })
}

// The zero matchKey matches nothing.
type matchKey struct {
	hash         Hash
	target, tail string
}

// contentKey is a place's content, with the last elements of its path. Empty files have none.
func contentKey(place Place, elements int) matchKey {
	if place.Node.Size == 0 && place.Node.Target == "" {
		return matchKey{}
	}
	rest := place.Path
	for range elements {
		rest = Parent(rest)
	}
	return matchKey{place.Node.Hash, place.Node.Target, strings.TrimPrefix(place.Path[len(rest):], "/")}
}

func group(places []Place, among []int, key func(Place) matchKey) map[matchKey][]int {
	groups := map[matchKey][]int{}
	for _, i := range among {
		if k := key(places[i]); k != (matchKey{}) {
			groups[k] = append(groups[k], i)
		}
	}
	return groups
}

// unique pairs the places whose key only they have.
func (p *pairing) unique(key func(Place) matchKey) (moves []Move) {
	if len(p.sources) == 0 || len(p.goals) == 0 {
		return nil
	}
	sources, goals := group(p.from, p.sources, key), group(p.to, p.goals, key)
	for _, to := range p.goals {
		if k := key(p.to[to]); len(goals[k]) == 1 && len(sources[k]) == 1 {
			moves = append(moves, Move{From: sources[k][0], To: to})
		}
	}
	return moves
}

// twins pairs the places that equal content leaves in doubt.
func (p *pairing) twins() (moves []Move) {
	key := func(place Place) matchKey { return contentKey(place, 0) }
	goals, used := group(p.to, p.goals, key), map[matchKey]int{}
	for _, from := range p.sources {
		if k := key(p.from[from]); len(goals[k]) > 0 {
			moves = append(moves, Move{From: from, To: goals[k][used[k]%len(goals[k])], Twin: true})
			used[k]++
		}
	}
	return moves
}

// packed ties a file that is gone to a new one that has its name and a compressor's suffix.
func (p *pairing) packed() (moves []Move) {
	goals := group(p.to, p.goals, func(place Place) matchKey {
		for _, suffix := range [...]string{".gz", ".bz2", ".xz", ".zst", ".br", ".lz4", ".zip", ".7z", ".gpg", ".age", ".enc"} {
			if name, ok := strings.CutSuffix(Name(place.Path), suffix); ok && !place.Standing && !place.Exact {
				return matchKey{tail: name}
			}
		}
		return matchKey{}
	})
	for i := 0; i < len(p.sources) && len(goals) > 0; i++ {
		if source := p.from[p.sources[i]]; !source.Standing && len(goals[matchKey{tail: Name(source.Path)}]) > 0 {
			nearest := slices.MaxFunc(goals[matchKey{tail: Name(source.Path)}], func(a, b int) int {
				return SharedTail(Parent(source.Path), Parent(p.to[a].Path)) - SharedTail(Parent(source.Path), Parent(p.to[b].Path))
			})
			moves = append(moves, Move{From: p.sources[i], To: nearest, Twin: true})
		}
	}
	return moves
}

// uncompared ties files by their stems alone once the budget is spent, since a doubt must not part them.
func (p *pairing) uncompared() (moves []Move) {
	if !p.spent {
		return nil
	}
	for _, move := range p.unique(stemKey) {
		from, to := p.from[move.From], p.to[move.To]
		if !from.Standing && !to.Standing && !to.Exact && (p.chunks[from.Node.Hash] == nil || p.chunks[to.Node.Hash] == nil) {
			moves = append(moves, Move{From: move.From, To: move.To, Twin: true})
		}
	}
	return moves
}

func stemKey(place Place) matchKey { return matchKey{tail: Stem(place.Path)} }

// inMovedFolders pairs the files that went along with another, however much they were edited.
func (p *pairing) inMovedFolders() (moves []Move) {
	moved := map[string]string{}
	for _, move := range p.moves {
		from, to := p.from[move.From].Path, p.to[move.To].Path
		for Name(from) == Name(to) && from != to && from != "" {
			from, to = Parent(from), Parent(to)
			moved[from] = to
		}
	}
	goals := map[string]int{}
	for _, to := range p.goals {
		if !p.to[to].Standing {
			goals[p.to[to].Path] = to
		}
	}
	for _, from := range p.sources {
		source := p.from[from]
		for folder := source.Path; folder != "" && !source.Standing; {
			folder = Parent(folder)
			goal, hasMoved := moved[folder]
			below := strings.TrimPrefix(source.Path[len(folder):], "/")
			to, found := goals[strings.TrimPrefix(goal+"/"+below, "/")]
			if hasMoved && found && p.to[to].Node.Type == source.Node.Type {
				moves = append(moves, Move{From: from, To: to})
				break
			}
		}
	}
	return moves
}

// candidates lists the pairs to compare, those with one stem first.
func (p *pairing) candidates() (pairs []Move) {
	const mostNamesakes, mostSorted = 4, 200_000
	namesakes, sorted := group(p.to, p.goals, stemKey), 0
	for _, from := range p.sources {
		goals := namesakes[stemKey(p.from[from])]
		if sorted += len(goals); sorted > mostSorted {
			return pairs
		}
		slices.SortStableFunc(goals, func(a, b int) int {
			return cmp.Or(
				SharedTail(p.from[from].Path, p.to[b].Path)-SharedTail(p.from[from].Path, p.to[a].Path),
				cmp.Compare(p.sizeGap(from, a), p.sizeGap(from, b)))
		})
		for _, to := range goals[:min(len(goals), mostNamesakes)] {
			pairs = append(pairs, Move{From: from, To: to})
		}
	}
	// The others share the rest of the budget, the nearest in size first.
	others := slices.Clone(p.goals)
	for _, from := range p.sources[:min(len(p.sources), comparedPairs)] {
		if p.from[from].Standing {
			continue
		}
		share := min(len(others), max(comparedPairs/len(p.sources), 1))
		if share < len(others) && len(others)*len(p.sources) <= mostSorted {
			slices.SortFunc(others, func(a, b int) int { return cmp.Compare(p.sizeGap(from, a), p.sizeGap(from, b)) })
		}
		for _, to := range others[:share] {
			pairs = append(pairs, Move{From: from, To: to})
		}
	}
	return pairs
}

func (p *pairing) sizeGap(from, to int) int64 {
	gap := p.from[from].Node.Size - p.to[to].Node.Size
	return max(gap, -gap)
}

// SharedTail counts the bytes that two paths have in common at their ends.
func SharedTail(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// similar pairs the places of which one holds much of the other, the best first.
func (p *pairing) similar() (moves []Move) {
	score := map[Move]int64{}
	for _, pair := range p.candidates() {
		from, to := p.from[pair.From], p.to[pair.To]
		if to.Exact || from.Path == to.Path || from.Node.Type != File || to.Node.Type != File || from.Node.Hash == to.Node.Hash {
			continue
		}
		sameName := Stem(from.Path) == Stem(to.Path)
		if !sameName && !AlikeInSize(from.Node.Size, to.Node.Size) {
			continue
		}
		common, before, after := p.compare(*from.Node, *to.Node)
		switch {
		case common == 0:
		case sameName && !from.Standing && !to.Standing && common*5 >= before, common*2 >= before && common*4 >= after:
			score[pair], moves = common*1000/max(before, after), append(moves, pair)
		}
	}
	slices.SortStableFunc(moves, func(a, b Move) int { return cmp.Compare(score[b], score[a]) })
	return moves
}

// AlikeInSize reports whether a file could be another, edited.
func AlikeInSize(before, after int64) bool { return after*2 >= before && after <= before*4 }

// Holds reports whether a file has at least half of another's content.
func (f *MoveFinder) Holds(holder, held Node) bool {
	common, size, _ := f.compare(held, holder)
	return common > 0 && common*2 >= size
}

// compare returns the bytes that two files share, and how many of each it read.
func (f *MoveFinder) compare(a, b Node) (common, sizeA, sizeB int64) {
	inB := f.chunksOf(b)
	for chunk, size := range f.chunksOf(a) {
		common += int64(min(size, inB[chunk]))
	}
	return common, min(a.Size, comparedBytes), min(b.Size, comparedBytes)
}

// chunksOf cuts at line ends, and every so often between them, so that it suits
// binary files too. Indentation and the kind of line end do not count.
func (f *MoveFinder) chunksOf(n Node) map[string]int {
	const longestChunk = 128
	size := min(n.Size, comparedBytes)
	if chunks, known := f.chunks[n.Hash]; known || size > f.budget {
		f.spent = f.spent || !known
		return chunks
	}
	f.budget -= size
	chunks := map[string]int{}
	f.chunks[n.Hash] = chunks
	// An unreadable file matches nothing here, and is reported when its diff is asked for.
	content, err := f.set.Open(n)
	if err != nil {
		return chunks
	}
	defer content.Close()
	start, _ := io.ReadAll(io.LimitReader(content, size))
	for line := range strings.Lines(string(start)) {
		for line != "" {
			chunk := line[:min(len(line), longestChunk)]
			chunks[strings.TrimSpace(chunk)] += len(chunk)
			line = line[len(chunk):]
		}
	}
	return chunks
}
