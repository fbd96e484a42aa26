package apply

import (
	"context"
	"slices"
	"sort"
	"sync"

	"bromure/detect/risk"
	"bromure/sync/change"
	"bromure/sync/internal/delta"
	"bromure/sync/internal/diff"
)

// Session is what was pending at one moment, and the user's choices about it.
// A later export does not alter it, so it applies exactly what it showed.
type Session struct {
	options  Options
	set      *delta.Set
	changes  []delta.Change // path by path, in order
	rows     []Row
	members  map[int][]delta.Change // of each ignored folder's row
	tied     map[string][]int       // the rows that land together, by their Tie
	guarded  map[string]string      // the reason, by path
	risk     *risk.Classifier
	notices  []string
	restored bool // there were saved choices
	names    func() nameIndex

	mu    sync.Mutex        // guards state, and is never held across a read of content
	state map[int]*rowState // of the rows that have been read or chosen
}

type rowState struct {
	choice
	version int // counts changes of choice
	text    *delta.Text
	hunks   []Hunk // of the choice's parts, without their selection
	flags   *[]Flag
	status  *Status
	// What the project held when the status, and the markers, were last made.
	shown, marked delta.Hash
}

// Open finishes any interrupted apply in the project, then loads what is
// pending with the saved choices. It reads next to no content, and nothing of
// the project but what risk needs. The caller must close the session.
func Open(ctx context.Context, options Options) (*Session, error) {
	notices, err := options.recoverIfNeeded(ctx)
	if err != nil {
		return nil, err
	}
	set, err := options.store().Open()
	if err != nil {
		return nil, err
	}
	s := &Session{options: options, set: set, changes: set.Changes(), notices: notices}
	s.members, s.tied, s.state = map[int][]delta.Change{}, map[string][]int{}, map[int]*rowState{}
	s.names = sync.OnceValue(s.indexNames)
	if len(s.changes) == 0 {
		return s, nil
	}
	s.listRows()
	if err := s.loadChoices(); err != nil {
		set.Close()
		return nil, err
	}
	return s, nil
}

func (o Options) store() delta.Store {
	lower := o.Store.Lower()
	return delta.Store{Dir: o.Store.Dir(), Tree: lower.Tree, Project: o.Project, MirrorDamaged: lower.Damaged}
}

func (o Options) progress(step string, done, total int64) {
	if o.Progress != nil {
		o.Progress(step, done, total)
	}
}

func (s *Session) listRows() {
	verdicts := s.classify()
	rows := s.set.List(s.changes)
	s.rows = make([]Row, len(rows))
	for i, listed := range rows {
		row, worst := Row{Change: listed.Change, Tie: listed.Tie}, verdicts[listed.Path]
		if from := verdicts[row.From]; from.Level > worst.Level {
			worst = from
		}
		if worst.Level == risk.Never && row.Never == "" {
			row.Never = worst.Reason
		}
		for _, member := range listed.Members {
			if v := verdicts[member.Path]; v.Level == risk.Guarded && worst.Level < risk.Guarded {
				worst = risk.Verdict{Level: risk.Guarded, Reason: "holds " + member.Path + ": " + v.Reason}
			}
		}
		if listed.Members != nil {
			s.members[i] = listed.Members
		}
		row.Guarded, row.Label = worst.Level == risk.Guarded, worst.Reason
		if s.rows[i] = row; row.Tie != "" {
			s.tied[row.Tie] = append(s.tied[row.Tie], i)
		}
	}
	s.guardPossibleMoves()
	for _, tied := range s.tied {
		s.shareGuard(tied)
	}
}

// guardPossibleMoves guards the deletion of a file's only copy while there is ignored
// output. The file may be in that, renamed and rewritten past recognition.
func (s *Session) guardPossibleMoves() {
	lower := s.options.Store.Lower()
	at := slices.IndexFunc(s.rows, func(r Row) bool { return r.Ignored && r.New.Type != delta.Absent && !lower.Installed(r.Path) })
	if at < 0 || lower.Tracked == nil {
		return
	}
	for i := range s.rows {
		r := &s.rows[i]
		vanishes := r.Old.Type == delta.File && r.Old.Size > 0 && r.New.Type == delta.Absent
		if vanishes && r.startsSelected() && r.Tie == "" && !lower.Tracked(r.Path) {
			r.Guarded, r.Label = true, "git has no copy, and it may have moved into ignored output such as "+s.rows[at].Path
			s.guarded[r.Path] = r.Label
		}
	}
}

// shareGuard guards all of the rows that land together, if it guards one.
func (s *Session) shareGuard(tied []int) {
	first := slices.IndexFunc(tied, func(row int) bool { return s.rows[row].Guarded })
	if first < 0 {
		return
	}
	guarded := s.rows[tied[first]]
	for _, row := range tied {
		if r := &s.rows[row]; !r.Guarded {
			r.Guarded, r.Label = true, "lands with "+guarded.Path+": "+guarded.Label
		}
	}
}

// Tied lists the rows that share one box with row, itself included.
func (s *Session) Tied(row int) []int {
	if tie := s.rows[row].Tie; tie != "" {
		return s.tied[tie]
	}
	return []int{row}
}

// classify returns the verdicts that are not risk.None.
func (s *Session) classify() map[string]risk.Verdict {
	asked := make([]risk.Change, len(s.changes))
	for i := range s.changes {
		c := &s.changes[i]
		asked[i] = risk.Change{Path: c.Path, Link: c.New.Target, Deleted: c.New.Type == delta.Absent}
		const largestManifest = 1 << 20
		if delta.Name(c.Path) == "package.json" && c.New.Type == delta.File && c.New.Size <= largestManifest {
			asked[i].Read = func() string {
				content, _ := s.set.Read(c.New) // what cannot be read counts as changed
				return content
			}
		}
	}
	s.risk, s.guarded = risk.NewClassifier(s.options.Project), map[string]string{}
	verdicts := map[string]risk.Verdict{}
	for i, verdict := range s.risk.Classify(asked) {
		if verdict.Level != risk.None {
			verdicts[asked[i].Path] = verdict
		}
		if verdict.Level == risk.Guarded {
			s.guarded[asked[i].Path] = verdict.Reason
		}
		if verdict.Level == risk.Never && s.changes[i].Never == "" {
			s.changes[i].Never = verdict.Reason
		}
	}
	return verdicts
}

func (r Row) startsSelected() bool { return r.Never == "" && !r.Guarded && !r.Ignored }

// indexOf finds the change at exactly path.
func (s *Session) indexOf(path string) (int, bool) {
	i := sort.Search(len(s.changes), func(i int) bool { return delta.ComparePaths(s.changes[i].Path, path) >= 0 })
	return i, i < len(s.changes) && s.changes[i].Path == path
}

// Close releases the session. It does not save the choices.
func (s *Session) Close() error { return s.set.Close() }

// Notices says what had to be repaired or dropped so far.
func (s *Session) Notices() []string { return slices.Concat(s.notices, s.set.Notices()) }

// Rows lists what is pending, each folder before its content. The list never
// changes, and the caller must not change it.
func (s *Session) Rows() []Row { return s.rows }

// Stat counts a row's lines. It keeps nothing in memory, so it suits a pass over all rows.
func (s *Session) Stat(row int) (change.Stat, error) {
	text, err := s.peekText(row)
	added, removed := diff.Count(text.Edits)
	return change.Stat{Change: *s.rows[row].Change, Added: added, Removed: removed, Binary: text.Binary() || text.TooLarge}, err
}

// Flags finds the added lines that hold a likely secret, or characters that cannot be seen.
func (s *Session) Flags(row int) ([]Flag, error) {
	if known := s.snapshot(row).flags; known != nil {
		return slices.Clone(*known), nil
	}
	text, err := s.peekText(row)
	if err != nil {
		return nil, err
	}
	var flags []Flag
	var line []byte
	for _, e := range text.Edits {
		for n := e.B0; n < e.B1; n++ {
			line = append(line[:0], text.Encoding.Decode(text.New[n])...)
			for _, flag := range risk.Line(line, n == 0) {
				flags = append(flags, Flag{Line: n + 1, Reason: flag.Reason})
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stateOf(row).flags = &flags
	return slices.Clone(flags), nil
}

func (s *Session) snapshot(row int) rowState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peekState(row)
}

// peekState and stateOf need the lock. Only stateOf takes memory for the row.
func (s *Session) peekState(row int) rowState {
	if state := s.state[row]; state != nil {
		return *state
	}
	return rowState{choice: whole(s.rows[row].startsSelected())}
}

func (s *Session) stateOf(row int) *rowState {
	if s.state[row] == nil {
		s.state[row] = new(s.peekState(row))
	}
	return s.state[row]
}

// peekText compares a row's content without keeping the outcome.
func (s *Session) peekText(row int) (delta.Text, error) {
	if text := s.snapshot(row).text; text != nil {
		return *text, nil
	}
	return s.set.Compare(*s.rows[row].Change)
}

// withText calls do, under the lock, once the row's text is loaded and divided into parts.
func (s *Session) withText(row int, do func(*rowState) error) error {
	text, err := s.peekText(row)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.stateOf(row)
	if state.text == nil {
		state.text, state.parts = &text, divide(text.Edits, state.content == Selected)
	}
	return do(state)
}
