package supervisor

import (
	"os"
	"time"

	"bromure/launcher/internal/state"
)

// Why a supervisor stopped a command, as the record has it.
const (
	byTimeout = "timeout"
	byIdle    = state.StoppedIdle
	byUser    = "stop"
	// ByPause is a front end's stop, for a client that will come back.
	ByPause = "pause"
	// ByDiscard is seen only until the sandbox has been removed.
	ByDiscard = "discard"
)

// stopFor ends the command and keeps the sandbox even if nothing is pending,
// since whoever comes back will want to resume it.
func (s *supervisor) stopFor(reason string) {
	s.stoppedBy.CompareAndSwap(nil, &reason)
	_ = s.sandbox.Keep() // without the mark, only a sandbox with nothing pending is dropped
	s.stop()
}

// stopWhenIdle stops a sandbox that has gone for limit with no client, no
// output, no new connection and no write to its disk.
func (s *supervisor) stopWhenIdle(limit time.Duration, done <-chan struct{}) {
	const looks = 10
	var written time.Time
	// Counting looks, not time, leaves out the hours that a laptop is shut.
	for quiet := 0; quiet < looks; quiet++ {
		if !sleep(limit/looks, done) {
			return
		}
		now := s.diskWritten()
		active := s.active.Swap(false)
		if active || s.connected.Load() > 0 || !now.Equal(written) {
			quiet, written = -1, now
		}
	}
	s.stopFor(byIdle)
}

// sleep reports whether the time passed before done was closed.
func sleep(d time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	case <-time.After(d):
		return true
	}
}

func (s *supervisor) diskWritten() time.Time {
	info, err := os.Stat(s.sandbox.Disk())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
