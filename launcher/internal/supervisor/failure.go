package supervisor

import (
	"errors"
	"maps"
	"slices"
	"syscall"

	"bromure/sync/change"
)

// ErrNoFolder means that the guest lacks the folder in which a command was to start.
var ErrNoFolder = errors.New("the folder is not in the sandbox")

// kinds are the errors that callers tell apart. Their names are stored with a sandbox.
var kinds = map[string]error{
	"gone":      ErrGone,
	"no-folder": ErrNoFolder,
	"disk-full": syscall.ENOSPC,
	"too-large": change.ErrLimit,
}

// A Failure is an error that keeps its kind in another process, or in a sandbox's record.
type Failure struct{ Text, Kind string }

func (f *Failure) Error() string { return f.Text }
func (f *Failure) Unwrap() error { return kinds[f.Kind] }

func failureOf(err error) *Failure {
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		if errors.Is(err, kinds[name]) {
			return &Failure{err.Error(), name}
		}
	}
	return &Failure{Text: err.Error()}
}

// A CommandError says that a command could not be run at all.
type CommandError struct {
	// Status is 127 if it was not found, else 126.
	Status int
	Reason string
}

func (e *CommandError) Error() string { return e.Reason }

func replyFor(err error) reply {
	failure := failureOf(err)
	answer := reply{Error: failure.Text, Kind: failure.Kind}
	if unrunnable, ok := errors.AsType[*CommandError](err); ok {
		answer.Status = unrunnable.Status
	}
	return answer
}

// err is the reverse of replyFor.
func (r reply) err() error {
	switch {
	case r.Error == "":
		return nil
	case r.Status != 0:
		return &CommandError{Status: r.Status, Reason: r.Error}
	}
	return &Failure{r.Error, r.Kind}
}
