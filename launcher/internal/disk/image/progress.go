package image

import "sync"

// progress lets many goroutines report to a callback that expects one.
type progress struct {
	mu     sync.Mutex
	report func(step string, done, total int64)
}

type step struct {
	*progress
	name        string
	done, total int64
}

// step announces a new step. A total of zero means that it is unknown.
func (p *progress) step(name string, total int64) *step {
	s := &step{progress: p, name: name, total: total}
	s.add(0)
	return s
}

func (s *step) add(n int64) { s.update(n, 0) }

func (s *step) finish() { s.update(s.total, 0) }

func (s *step) update(moreDone, moreTotal int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total += moreTotal
	s.done = min(s.done+moreDone, s.total)
	if s.report != nil {
		s.report(s.name, s.done, s.total)
	}
}

// part returns a callback for one of the step's downloads, of whose size the
// step's total already includes counted bytes.
func (s *step) part(counted int64) func(done, total int64) {
	var last int64
	return func(done, total int64) {
		s.update(done-last, total-counted)
		last, counted = done, total
	}
}
