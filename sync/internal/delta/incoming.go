package delta

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"bromure/sync/internal/codec"
	"bromure/sync/statefile"
)

// An intake gives the guest the host's edits, which moves both result and base.
// Either one alone would pass the edits off as the guest's, or as undone. So its
// edits are noted before they are sent, and until both have moved the note says
// what to take back.

// Expect notes the edits that the guest is about to be sent.
func (s Store) Expect(edits []Step) error {
	return s.Locked(func() error {
		return incomingFormat.Save(s.path(incomingFile), func(e *codec.Encoder) { codec.PutList(e, edits, PutStep) })
	})
}

// Incoming returns the edits of an intake that was cut short.
func (s Store) Incoming() (edits []Step, err error) {
	// An intake that got as far as its arrival is whole, and must not be taken back.
	if s.arrivalIsUnfinished() {
		return nil, s.Locked(func() error { return nil })
	}
	err = incomingFormat.Load(s.path(incomingFile), func(d *codec.Decoder) { edits = codec.GetList(d, GetStep) })
	if errors.Is(err, statefile.ErrDamaged) {
		// The edits then look like the guest's, until the next intake finds them on the host.
		return nil, s.DropIncoming()
	}
	return edits, err
}

// DropIncoming forgets an intake whose edits have been taken back.
func (s Store) DropIncoming() error {
	if err := os.Remove(s.path(incomingFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return statefile.Sync(s.Dir)
}

// Arrive ends an intake: it replaces the result, and moves base with no record
// to undo. It passes over a path of base that has moved since s was opened.
func (s *Set) Arrive(result Result, entries []Entry) error {
	store := s.Store
	return store.Locked(func() error {
		b, _, err := store.loadBase()
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(entry Entry) bool {
			then, _ := Find(s.base.entries, entry.Path)
			now, _ := Find(b.entries, entry.Path)
			return then != now
		})
		// With the latest ID kept, an apply that was cut short is still recorded only once.
		b.apply(Commit{ID: b.last, Entries: entries})
		if err := baseFormat.Save(store.path(baseFile+nextSuffix), b.put); err != nil {
			return err
		}
		if err := resultFormat.Save(store.path(resultFile+nextSuffix), result.put); err != nil {
			return err
		}
		if err := statefile.Replace(store.path(arrivedFile), nil); err != nil {
			return err
		}
		return store.finishArrival()
	})
}

func (s Store) arrivalIsUnfinished() bool {
	_, err := os.Lstat(s.path(arrivedFile))
	return err == nil
}

// finishArrival puts the next base and result in place. It can be repeated.
func (s Store) finishArrival() error {
	base := s.path(baseFile)
	statefile.DropSpare(base)
	statefile.DropSpare(base + nextSuffix)
	for _, path := range []string{base, s.path(resultFile)} {
		if err := os.Rename(path+nextSuffix, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := s.DropIncoming(); err != nil {
		return err
	}
	statefile.RenewSpare(base)
	if err := os.Remove(s.path(arrivedFile)); err != nil {
		return err
	}
	return statefile.Sync(s.Dir)
}
