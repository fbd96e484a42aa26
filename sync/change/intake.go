package change

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"bromure/sync/internal/delta"
	"bromure/sync/statefile"
)

// Guest is what [Store.TakeIn] needs of a running sandbox.
type Guest struct {
	// Update opens a stream that [Update] serves.
	Update func() (io.ReadWriteCloser, error)
	// Export has the store receive an export, with a Flush.
	Export func(into *Store) error
	// Flush is as in [ExportOptions].
	Flush func() error
}

// Intake says what became of the host's edits. It counts no folders.
type Intake struct {
	// Taken counts the paths that the guest was given, and Merged those among
	// them that it had changed too.
	Taken, Merged int
	// Conflicts keep the guest's version and their old base, for the review to settle.
	Conflicts []string
}

// TakeIn gives the guest what has changed on the host, merged with the guest's
// own work. now is a mirror of the project as it stands.
//
// It is all or nothing. After a failure or a kill, the store is as it was, and
// [Store.TakeBack] must come before the guest runs or is exported again.
func (s *Store) TakeIn(ctx context.Context, now Lower, guest Guest) (Intake, error) {
	if err := statefile.MkdirAll(s.store.Dir); err != nil {
		return Intake{}, err
	}
	if err := s.TakeBack(ctx, guest); err != nil {
		return Intake{}, err
	}
	if err := guest.Export(s); err != nil {
		return Intake{}, err
	}
	set, err := s.store.Open()
	if err != nil {
		return Intake{}, err
	}
	defer set.Close()
	arrivals, err := s.planIntake(ctx, set, now)
	if err != nil || len(arrivals) == 0 {
		return Intake{}, err
	}
	edits, arrivalOf := orderEdits(arrivals)
	if len(edits) == 0 {
		intake, moved := summarize(arrivals)
		return intake, set.Arrive(set.Result, moved)
	}
	if err := s.store.Expect(edits); err != nil {
		return Intake{}, err
	}
	made, err := sendEdits(ctx, guest, set, edits)
	if err != nil {
		return Intake{}, err
	}
	for i, a := range arrivalOf {
		a.refused = a.refused || !made[i]
	}
	intake, moved := summarize(arrivals)
	arriving := *s
	arriving.arrival = func(result delta.Result) error { return set.Arrive(result, moved) }
	if err := guest.Export(&arriving); err != nil {
		return Intake{}, err
	}
	return intake, nil
}

// TakeBack reverses, in the guest, the edits of an intake that was cut short.
// When there is none, it only looks for one file.
func (s *Store) TakeBack(ctx context.Context, guest Guest) error {
	edits, err := s.store.Incoming()
	if err != nil || len(edits) == 0 {
		return err
	}
	set, err := s.store.OpenAnyway()
	if err != nil {
		return err
	}
	defer set.Close()
	// The result lists no path that the guest had left as the mirror has it.
	known := slices.Clone(set.Result.Entries)
	slices.Reverse(edits)
	for i, e := range edits {
		if _, listed := set.Base(e.Path); !listed {
			known = append(known, delta.Entry{Path: e.Path, Lower: e.Before})
		}
		edits[i].Before, edits[i].After = e.After, e.Before
	}
	earlier := set.With(delta.Result{Entries: known})
	if _, err := sendEdits(ctx, guest, earlier, slices.DeleteFunc(edits, func(e delta.Step) bool { return !earlier.CanRead(e.After) })); err != nil {
		return fmt.Errorf("take back the edits that were being sent in: %w", err)
	}
	if err := guest.Flush(); err != nil {
		return err
	}
	return s.store.DropIncoming()
}

// summarize also returns how base moves.
func summarize(arrivals []*arrival) (intake Intake, moved []delta.Entry) {
	for _, a := range arrivals {
		isFile := func(n Node) bool { return n.Type != Folder && n.Type != Absent }
		counts := isFile(a.host) || isFile(a.base.Node)
		if a.refused {
			if counts {
				intake.Conflicts = append(intake.Conflicts, a.base.Path)
			}
			continue
		}
		if counts && a.merged != a.guest {
			intake.Taken++
			if a.merged != a.host {
				intake.Merged++
			}
		}
		a.base.Node = a.host
		moved = append(moved, a.base)
	}
	return intake, moved
}

// An arrival is one path that the host has changed.
type arrival struct {
	base                delta.Entry
	host, guest, merged Node
	// refused is set for a conflict, and for an edit that the guest did not make.
	refused bool
}

// orderEdits empties folders before it removes them, and makes them before it fills them.
func orderEdits(arrivals []*arrival) (edits []delta.Step, arrivalOf []*arrival) {
	changes := func(a *arrival) bool { return !a.refused && a.merged != a.guest }
	removes := func(a *arrival) bool {
		return a.guest.Type != Absent && (a.merged.Type == Absent || (a.guest.Type == Folder) != (a.merged.Type == Folder))
	}
	for _, a := range slices.Backward(arrivals) {
		if changes(a) && removes(a) {
			edits, arrivalOf = append(edits, delta.Step{Path: a.base.Path, Before: a.guest}), append(arrivalOf, a)
		}
	}
	for _, a := range arrivals {
		if !changes(a) || a.merged.Type == Absent {
			continue
		}
		edit := delta.Step{Path: a.base.Path, Before: a.guest, After: a.merged}
		if removes(a) {
			edit.Before = Node{}
		}
		edits, arrivalOf = append(edits, edit), append(arrivalOf, a)
	}
	return edits, arrivalOf
}

// sendEdits reports which of them the guest made.
func sendEdits(ctx context.Context, guest Guest, set *delta.Set, edits []delta.Step) (made []bool, err error) {
	conn, err := guest.Update()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	stream := &watched{ctx: ctx, rw: conn, stall: 5 * time.Minute}
	out := encoder{bufio.NewWriterSize(stream, chunkSize)}
	for _, e := range edits {
		if err := out.edit(e, set); err != nil {
			return nil, fmt.Errorf("send %q to the guest: %w", e.Path, err)
		}
	}
	out.uint(tagEnd)
	if err := out.Flush(); err != nil {
		return nil, err
	}
	answers := make([]byte, len(edits)+1)
	if _, err := io.ReadFull(stream, answers); err != nil {
		return nil, fmt.Errorf("the guest did not take the edits: %w", err)
	}
	for _, answer := range answers[:len(edits)] {
		made = append(made, answer == 1)
	}
	return made, nil
}

func (e encoder) edit(step delta.Step, set *delta.Set) error {
	_ = e.node(step.Path, step.Before) // the writer remembers an error for the next call
	e.string(string(step.Before.Hash[:]))
	if err := e.node(step.Path, step.After); err != nil || step.After.Type != File {
		return err
	}
	content, err := set.Open(step.After)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(e, content)
	return err
}
