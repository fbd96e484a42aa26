package apply

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"bromure/sync/internal/codec"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/diff"
	"bromure/sync/statefile"
)

const choicesFile = "choices"

var choicesFormat = codec.Format{Name: "choices", Version: 1}

// savedChoice is a choice that differs from the default, keyed by content.
type savedChoice struct {
	path          string
	key           delta.Hash // of the row's two sides
	content, mode bool
	spent         bool
	withheld      bool // the key will change when the content is fetched
	parts         []savedPart
	settlement    settlement
}

type savedPart struct {
	edits            []delta.Hash
	span             delta.Hash // of the old lines that an edited part replaces
	selected, edited bool
	text             string
}

func putChoice(e *codec.Encoder, c savedChoice) {
	e.String(c.path)
	e.Hash(c.key)
	e.Bool(c.content)
	e.Bool(c.mode)
	e.Bool(c.spent)
	e.Bool(c.withheld)
	codec.PutList(e, c.parts, func(e *codec.Encoder, p savedPart) {
		codec.PutList(e, p.edits, (*codec.Encoder).Hash)
		e.Hash(p.span)
		e.Bool(p.selected)
		e.Bool(p.edited)
		e.String(p.text)
	})
	e.Uint(uint64(c.settlement.how))
	e.Hash(c.settlement.sides)
	e.String(c.settlement.text)
}

func getChoice(d *codec.Decoder) savedChoice {
	return savedChoice{
		path: d.String(), key: d.Hash(), content: d.Bool(), mode: d.Bool(), spent: d.Bool(), withheld: d.Bool(),
		parts: codec.GetList(d, func(d *codec.Decoder) savedPart {
			return savedPart{codec.GetList(d, (*codec.Decoder).Hash), d.Hash(), d.Bool(), d.Bool(), d.String()}
		}),
		settlement: settlement{Resolution(d.Below(uint64(Edited) + 1)), d.Hash(), d.String()},
	}
}

func changeKey(changes ...delta.Change) delta.Hash {
	var e codec.Encoder
	for _, c := range changes {
		e.String(c.From)
		delta.PutStep(&e, delta.Step{Path: c.Path, Before: c.Old, After: c.New})
	}
	return sha256.Sum256(e.Bytes)
}

// changesOf returns the changes that a row stands for.
func (s *Session) changesOf(row int) []delta.Change {
	if members, ok := s.members[row]; ok {
		return members
	}
	return []delta.Change{*s.rows[row].Change}
}

func linesKey(groups ...[]string) delta.Hash {
	var e codec.Encoder
	for _, lines := range groups {
		codec.PutList(&e, lines, (*codec.Encoder).String)
	}
	return sha256.Sum256(e.Bytes)
}

// editKeys names each edit by what it removes and adds, and by the line on
// either side, so that it is known again after it has moved.
func editKeys(text *delta.Text) []delta.Hash {
	keys := make([]delta.Hash, len(text.Edits))
	for i, e := range text.Edits {
		keys[i] = linesKey(text.Old[max(e.A0-1, 0):min(e.A1+1, len(text.Old))], text.New[e.B0:e.B1])
	}
	return keys
}

func (p part) spanKey(text *delta.Text) delta.Hash {
	at := p.span(text)
	return linesKey(text.Old[at.A0:at.A1])
}

// Save stores the choices for the next session on this sandbox. A choice holds
// for the content that it was made on, whatever is exported meanwhile.
func (s *Session) Save() error { return s.save(nil) }

// save stores the choices as they stand now that base has these entries, which are in path order.
func (s *Session) save(moved []delta.Entry) error {
	s.mu.Lock()
	rows := slices.Sorted(maps.Keys(s.state))
	s.mu.Unlock()
	var saved []savedChoice
	for _, i := range rows {
		row, state := &s.rows[i], s.snapshot(i)
		entry, landed := delta.Find(moved, row.Path)
		base := entry.Node
		landedWhole := landed && base == row.New
		if landedWhole || state.untouched(row) {
			continue
		}
		c := savedChoice{
			path: row.Path, key: changeKey(s.changesOf(i)...), content: state.content == Selected, mode: state.mode,
			spent: state.spent, withheld: row.Withheld, parts: state.savedParts(), settlement: state.settlement,
		}
		if landed {
			// What remains of the row is what the user left.
			c.key = changeKey(delta.Change{Path: row.Path, Old: base, New: row.New})
			c.content, c.mode, c.settlement = false, false, settlement{}
			c.parts = slices.DeleteFunc(c.parts, func(p savedPart) bool { return p.selected })
		}
		saved = append(saved, c)
	}
	store := s.options.store()
	if !store.Exists() {
		return nil
	}
	return store.Locked(func() error {
		return choicesFormat.Save(filepath.Join(store.Dir, choicesFile), func(e *codec.Encoder) { codec.PutList(e, saved, putChoice) })
	})
}

func (r *rowState) untouched(row *Row) bool {
	return r.state(row) == whole(row.startsSelected()).content && r.settlement.how == Unresolved &&
		(r.text == nil || slices.Equal(r.parts, divide(r.text.Edits, row.startsSelected())))
}

func (r *rowState) savedParts() (saved []savedPart) {
	if r.text == nil {
		return nil
	}
	keys := editKeys(r.text)
	for _, p := range r.parts {
		saved = append(saved, savedPart{keys[p.first:p.end], p.spanKey(r.text), p.selected, p.edited, p.text})
	}
	return saved
}

func (s *Session) loadChoices() error {
	saved := map[string]savedChoice{}
	err := choicesFormat.Load(filepath.Join(s.options.Store.Dir(), choicesFile), func(d *codec.Decoder) {
		for _, c := range codec.GetList(d, getChoice) {
			saved[c.path] = c
		}
	})
	if errors.Is(err, statefile.ErrDamaged) {
		s.notices = append(s.notices, "the saved choices are damaged, so the review starts from the defaults")
		return nil
	}
	for i := range s.rows {
		if c, ok := saved[s.rows[i].Path]; ok && s.rows[i].Never == "" {
			s.restore(i, c)
		}
	}
	// An export can tie a row to one that was left out.
	for _, tied := range s.tied {
		if slices.ContainsFunc(tied, func(row int) bool { return s.State(row) != Selected }) {
			for _, row := range tied {
				s.stateOf(row).selectAll(false)
			}
		}
	}
	return err
}

func (s *Session) restore(i int, c savedChoice) {
	row, state := &s.rows[i], s.stateOf(i)
	s.restored = true
	same := c.key == changeKey(s.changesOf(i)...)
	if same || c.withheld && !row.Guarded {
		state.choice = choice{content: whole(c.content).content, mode: c.mode, settlement: c.settlement}
	}
	state.spent = c.spent
	if len(c.parts) == 0 || !row.divisible() {
		return
	}
	// A file that cannot be read keeps the choice for all of it, and its diff says why.
	_ = s.withText(i, func(*rowState) error {
		if parts, ok := replay(state.text, c.parts); ok && same {
			state.setParts(parts)
		} else if !same {
			parts, lost := reapply(state.text, c.parts, row.startsSelected())
			state.setParts(parts)
			if lost {
				s.notices = append(s.notices, fmt.Sprintf("%q changed in the sandbox where you had edited a hunk; edit it again", row.Path))
			}
		}
		return nil
	})
}

// replay restores the parts of a text that has the same edits as when they were saved.
func replay(text *delta.Text, saved []savedPart) (parts []part, ok bool) {
	keys, first := editKeys(text), 0
	for _, p := range saved {
		end := first + len(p.edits)
		if end == first || end > len(keys) || !slices.Equal(keys[first:end], p.edits) {
			return nil, false
		}
		parts, first = append(parts, part{first, end, p.selected, p.edited, p.text}), end
	}
	return parts, first == len(keys)
}

// reapply keeps, in a file that has changed, the rejections and the edits
// whose lines are still there. All else takes the default.
func reapply(text *delta.Text, saved []savedPart, selected bool) (parts []part, lostEdit bool) {
	rejected, edited := map[delta.Hash]bool{}, map[delta.Hash]savedPart{}
	for _, p := range saved {
		for i, key := range p.edits {
			rejected[key] = rejected[key] || !p.selected
			if p.edited && i == 0 {
				edited[key] = p
			}
		}
	}
	keys := editKeys(text)
	for i := 0; i < len(keys); {
		next := part{first: i, end: i + 1, selected: selected && !rejected[keys[i]]}
		if p, ok := edited[keys[i]]; ok && slices.Equal(keys[i:min(i+len(p.edits), len(keys))], p.edits) {
			if again := (part{i, i + len(p.edits), next.selected, true, p.text}); again.spanKey(text) == p.span {
				next = again
				delete(edited, keys[i])
			}
		}
		last := len(parts) - 1
		if last >= 0 && !next.edited && !parts[last].edited && parts[last].selected == next.selected &&
			len(diff.Group(text.Edits[i-1:i+1])) == 1 {
			parts[last].end = next.end
		} else {
			parts = append(parts, next)
		}
		i = next.end
	}
	return parts, len(edited) > 0
}
