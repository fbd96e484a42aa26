// Package gc removes what nobody needs any more: decided sandboxes past an age or
// a total size, and then whatever no sandbox uses.
//
// It never waits for a sandbox. One that is in use, undecided or unreadable is
// passed over, with all that it may need.
package gc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"bromure/detect/host"
	"bromure/launcher/internal/state"
	"bromure/launcher/internal/state/checkpoint"
	"bromure/sync/apply"
	"bromure/sync/worktree"
)

// Options say what is kept. A zero limit is none.
type Options struct {
	Dirs host.Dirs
	Age  time.Duration
	Size int64
	// DryRun only names the sandboxes that would go.
	DryRun bool

	automatic bool
}

// A Removal is a sandbox that went.
type Removal struct {
	ID, Name string
	// Reason is "age" or "size".
	Reason string
	Bytes  int64
}

// Names in the state folder.
const (
	lockFile = "gc.lock"
	// nextFile's time is the earliest at which the clean-up runs by itself again.
	nextFile = "gc.next"
)

// Run cleans up. It goes on past a failure, and returns what it did beside the error.
func Run(options Options) ([]Removal, error) {
	lock := flock.New(filepath.Join(options.Dirs.State, lockFile))
	defer lock.Close()
	if err := lock.Lock(); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return options.run()
}

// Due reports whether [Auto] should follow a run. One that left only its log
// has added nothing worth the trouble, so after it there is an hour's grace.
func Due(stateDir string, grew bool) bool {
	next, err := os.Stat(filepath.Join(stateDir, nextFile))
	if err != nil {
		return true
	}
	// A time far ahead is from a clock that has been put back.
	late := time.Since(next.ModTime())
	return (grew && late > 0) || late.Abs() > time.Hour
}

// Auto is Run for when nobody asked. It rests twenty times as long as it worked.
func Auto(options Options) error {
	const rest = 20
	lock := flock.New(filepath.Join(options.Dirs.State, lockFile))
	defer lock.Close()
	if held, err := lock.TryLock(); !held {
		return err
	}
	start := time.Now()
	options.automatic = true
	_, err := options.run()
	next := filepath.Join(options.Dirs.State, nextFile)
	return errors.Join(err, os.WriteFile(next, nil, 0o600), os.Chtimes(next, time.Time{}, time.Now().Add(rest*time.Since(start))))
}

func (o Options) run() (removed []Removal, err error) {
	for _, c := range o.choose() {
		if !o.DryRun {
			switch failure := c.Alone(func() error { return o.remove(c) }); {
			case errors.Is(failure, state.ErrBusy), errors.Is(failure, fs.ErrNotExist):
				continue
			case failure != nil:
				err = errors.Join(err, failure)
				continue
			}
		}
		removed = append(removed, Removal{ID: c.ID, Name: c.Name, Reason: c.reason, Bytes: c.size})
	}
	if o.DryRun {
		return removed, nil
	}
	return removed, errors.Join(err, o.sweepState(), o.sweepCache())
}

// remove looks again, now that nothing can change: an undo may have come between.
func (o Options) remove(c candidate) error {
	if err := c.Reload(); err != nil {
		return err
	}
	usedSince := lastUsed(c.Sandbox).After(c.used)
	wanted := c.reason == "size" && mayBeWanted(c.Sandbox)
	if !o.removable(c.Sandbox) || usedSince || wanted {
		return state.ErrBusy
	}
	return c.Remove()
}

// An undo that was cut short has yet to make its changes pending again.
func (o Options) removable(s *state.Sandbox) bool {
	if !s.Decided() {
		return false
	}
	return s.LogOnly() || !apply.Unfinished(state.ApplyDir(o.Dirs.State), s.Destination().Root)
}

// mayBeWanted reports whether a decided sandbox holds something that its user has
// had no say on, or saved on purpose. Only age removes such a one.
func mayBeWanted(s *state.Sandbox) bool {
	if s.LogOnly() {
		return false
	}
	if pending, err := s.Pending(); err != nil || pending.Ignored > 0 || s.StoppedBy == state.StoppedIdle {
		return true
	}
	points, err := checkpoint.List(s)
	return err != nil || slices.ContainsFunc(points, func(p checkpoint.Point) bool { return !p.Automatic })
}

// lastUsed counts an apply and a checkpoint, so that there is time to go back however old the run.
func lastUsed(s *state.Sandbox) time.Time {
	latest := s.Ended
	dirs := []string{s.ChangesDir(), s.HistoryDir(), s.CheckpointsDir()}
	worktrees, _ := worktree.List(s.WorktreesDir())
	for _, w := range worktrees {
		dirs = append(dirs, w.Dir)
	}
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest
}

type candidate struct {
	*state.Sandbox
	used   time.Time
	size   int64
	reason string
}

// choose returns the decided sandboxes that are past a limit.
func (o Options) choose() (chosen []candidate) {
	all, _ := state.List(o.Dirs.State) // one that cannot be read is kept
	var decided []candidate
	for _, s := range all {
		if o.removable(s) {
			decided = append(decided, candidate{Sandbox: s, used: lastUsed(s)})
		}
	}
	slices.SortFunc(decided, func(a, b candidate) int { return b.used.Compare(a.used) })
	var kept ledger
	sawWork := false
	for _, c := range decided {
		c.size = c.Usage()
		// The latest apply can be undone for an hour, even if its sandbox alone is too big.
		latestWork := !sawWork && !c.LogOnly()
		spared := o.automatic && latestWork && time.Since(c.used) <= time.Hour
		sawWork = sawWork || latestWork
		if c.reason = o.judge(c, &kept, spared); c.reason != "" {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

// judge returns why a sandbox goes, or "". One that counts towards the size and fits is added to kept.
func (o Options) judge(c candidate, kept *ledger, spared bool) (reason string) {
	if o.Age > 0 && time.Since(c.used) > o.Age {
		return "age"
	}
	if o.Size == 0 || mayBeWanted(c.Sandbox) {
		return ""
	}
	fits := kept.admit(c, o.Size)
	if fits || spared {
		return ""
	}
	return "size"
}

// A ledger totals what the sandboxes that stay take up.
type ledger struct {
	total int64
	meter state.Meter
	// first is, for each project, the first mirror to be admitted. It is free,
	// since one is kept for the next run anyway. The others cost what they add to it.
	first    map[string]string
	measured map[string]bool
}

// admit adds a sandbox to the total, if it fits.
func (l *ledger) admit(c candidate, limit int64) bool {
	cost := c.size
	if l.total+cost <= limit && !c.LogOnly() {
		cost += l.mirrorCost(c.Project.Root, c.MirrorDir())
	}
	if l.total+cost > limit {
		// Its mirror may have been measured, so no older one could be judged fairly.
		if cost > c.size {
			l.total = limit
		}
		return false
	}
	l.total += cost
	return true
}

func (l *ledger) mirrorCost(project, dir string) int64 {
	if l.first == nil {
		l.first, l.measured = map[string]string{}, map[string]bool{}
	}
	if l.first[project] == "" {
		l.first[project] = dir
	}
	if dir == l.first[project] {
		return 0
	}
	measure := func(dir string) int64 {
		if l.measured[dir] {
			return 0
		}
		l.measured[dir] = true
		return l.meter.Measure(dir)
	}
	measure(l.first[project])
	return measure(dir)
}
