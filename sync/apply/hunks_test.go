package apply

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"bromure/sync/internal/diff"
	"bromure/sync/internal/treetest"
)

// picks draws a row's hunks as "+" (selected), "-" or "e" (edited).
func picks(t *testing.T, s *Session, row int) (drawn string) {
	t.Helper()
	d, err := s.Diff(row)
	must(t, err)
	for _, hunk := range d.Hunks {
		switch {
		case !hunk.Selected:
			drawn += "-"
		case hunk.Edited:
			drawn += "e"
		default:
			drawn += "+"
		}
	}
	return drawn
}

func edit(t *testing.T, s *Session, row, hunk int, old, replacement string) {
	t.Helper()
	text, err := s.HunkText(row, hunk)
	must(t, err)
	must(t, s.EditHunk(row, hunk, []byte(strings.Replace(string(text), old, replacement, 1))))
}

func TestPartOfAFileLandsByteForByte(t *testing.T) {
	for name, encode := range map[string]func(string) string{
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":              func(s string) string { return "\ufeff" + s },
		"Latin-1":          func(s string) string { return strings.ReplaceAll(s, "e", "\xe9") },
		"UTF-16LE":         func(s string) string { return diff.UTF16LE.Encode("\ufeff\u0a00\u0100" + s) },
		"UTF-16BE":         func(s string) string { return diff.UTF16BE.Encode("\ufeff\u0100\u0a00" + s) },
		"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
	} {
		t.Run(name, func(t *testing.T) {
			version := func(replaced at) tree { return tree{"a": file(encode(lines(replaced).Data))} }
			b := newSandbox(t, version(nil))
			b.inGuest(version(at{1: "first", 30: "last"}))
			b.onHost(version(at{15: "host"}))
			s := b.open()
			must(t, s.SelectHunk(0, 0, false))
			treetest.Equal(t, "merged", b.apply(s).Merged, []string{"a"})
			b.wantHost(version(at{15: "host", 30: "last"}))
			treetest.Equal(t, "what remains", picks(t, b.open(), 0), "-")
			b.applyPaths()
			b.wantHost(version(at{1: "first", 15: "host", 30: "last"}))
		})
	}
}

func TestASplitHunkDividesItsContext(t *testing.T) {
	b := newSandbox(t, tree{"a": lines(nil)})
	b.inGuest(tree{"a": lines(at{5: "x\ny", 9: "z"})})
	s := b.open()
	must(t, s.Split(0, 0))
	d, err := s.Diff(0)
	must(t, err)
	treetest.Equal(t, "the second hunk", d.Hunks[1], Hunk{OldStart: 8, OldLines: 5, NewStart: 9, NewLines: 5, Selected: true, Lines: []Line{
		{' ', 8, 9, "line 8\n"}, {'-', 9, 0, "line 9\n"}, {'+', 0, 10, "z\n"},
		{' ', 10, 11, "line 10\n"}, {' ', 11, 12, "line 11\n"}, {' ', 12, 13, "line 12\n"},
	}})
	treetest.Equal(t, "the first hunk's end", d.Hunks[0].OldStart+d.Hunks[0].OldLines, 8)
	if s.Split(0, 0) == nil || s.SelectHunk(0, 2, true) == nil {
		t.Error("split a single edit, or selected a hunk that is not there")
	}
	must(t, s.SelectHunk(0, 0, false))
	treetest.Equal(t, "the state", s.State(0), Partial)
	b.apply(s)
	b.wantHost(tree{"a": lines(at{9: "z"})})
}

func TestAModeIsChosenApartFromContent(t *testing.T) {
	b := newSandbox(t, tree{"a": file("1"), "b": file("1")})
	b.inGuest(tree{"a": file("2").Perm(0o755), "b": file("2").Perm(0o755)})
	s := b.open()
	must(t, s.SelectMode(0, false))
	must(t, s.SelectHunk(1, 0, false))
	b.apply(s)
	b.wantHost(tree{"a": file("2"), "b": file("1").Perm(0o755)})
	b.wantPending("mode a", "modified b")
}

func TestAnEditedHunkIsNotOfferedAgain(t *testing.T) {
	b := newSandbox(t, tree{"a": lines(nil)})
	b.inGuest(tree{"a": lines(at{5: "guest"})})
	s := b.open()
	edit(t, s, 0, 0, "guest", "oops")
	must(t, s.ResetHunk(0, 0))
	treetest.Equal(t, "the state after a reset", s.State(0), Selected)
	edit(t, s, 0, 0, "guest", "user")
	edit(t, s, 0, 0, "line 8\n", "line 8")
	b.apply(s)
	b.wantHost(tree{"a": lines(at{5: "user"})})
	b.wantPending()
	b.undo()
	b.wantHost(b.mirror)
}

func TestLinesEditedOutOfAHunkStayPending(t *testing.T) {
	b := newSandbox(t, nil)
	b.inGuest(tree{"new": file("keep\nlater\nend")})
	s := b.open()
	edit(t, s, 0, 0, "later\nend", "end\n")
	b.apply(s)
	b.wantHost(tree{"new": file("keep\nend")})
	b.applyPaths()
	b.wantHost(b.guest)
}

func TestChoicesSurviveAQuitAndAnExport(t *testing.T) {
	b := newSandbox(t, tree{"a": lines(nil), "b": file("b")})
	b.inGuest(tree{"a": lines(at{10: "no", 12: "yes", 25: "edit"}), "b": file("no"), "c/.envrc": file("seen"), "d/.envrc": file("seen!")})
	s := selectAll(b.open())
	must(t, s.Split(0, 0))
	must(t, s.SelectHunk(0, 0, false))
	edit(t, s, 0, 2, "edit", "user")
	s.Select(1, false)
	must(t, s.Save())
	treetest.Equal(t, "after a quit", picks(t, b.open(), 0), "-+e")

	b.inGuest(tree{"a": lines(at{1: "new\nlines", 10: "no", 12: "yes", 25: "edit"}), "d/.envrc": file("unseen")})
	s = b.open()
	treetest.Equal(t, "after an export", picks(t, s, 0), "+-+e")
	b.apply(s)
	b.wantHost(tree{"a": lines(at{1: "new\nlines", 12: "yes", 25: "user"}), "b": file("b"), "c/.envrc": file("seen")})
	s = b.open()
	treetest.Equal(t, "after the apply", []State{s.State(0), s.State(1), s.State(2)}, []State{Unselected, Unselected, Unselected})
}

func TestAnEditThatNoLongerFitsIsReported(t *testing.T) {
	b := newSandbox(t, tree{"a": lines(nil)})
	b.inGuest(tree{"a": lines(at{5: "guest"})})
	s := b.open()
	edit(t, s, 0, 0, "guest", "user")
	must(t, s.Save())
	b.inGuest(tree{"a": lines(at{5: "rewritten"})})
	if s = b.open(); picks(t, s, 0) != "+" || len(s.Notices()) != 1 {
		t.Errorf("hunks %q, notices %q", picks(t, s, 0), s.Notices())
	}
}

func conflicted(t *testing.T) (*sandbox, *Session) {
	b := newSandbox(t, tree{"a": lines(nil)})
	b.inGuest(tree{"a": lines(at{2: "guest", 15: "guest"})})
	b.onHost(tree{"a": lines(at{15: "host", 28: "host"})})
	s := b.open()
	status, err := s.Status(0)
	must(t, err)
	treetest.Equal(t, "the status", status, Status{Conflict: "the same lines were changed on the host", Markers: true})
	return b, s
}

func TestMineAndTheirsDecideOnlyTheClash(t *testing.T) {
	for how, winner := range map[Resolution]string{Mine: "host", Theirs: "guest"} {
		b, s := conflicted(t)
		must(t, s.Resolve(0, how))
		must(t, s.Save())
		wantHeld(t, b.applyPaths())
		b.wantHost(tree{"a": lines(at{2: "guest", 15: winner, 28: "host"})})
		b.wantPending()
	}
}

func TestAConflictIsResolvedInAnEditor(t *testing.T) {
	b, s := conflicted(t)
	marked, err := s.Markers(0)
	must(t, err)
	clash := fmt.Sprintf("%s\nhost\n||||||| base\nline 15\n=======\nguest\n%s", diff.MarkerMine, diff.MarkerTheirs)
	treetest.Equal(t, "the markers", string(marked), lines(at{2: "guest", 15: clash, 28: "host"}).Data)
	if err := s.ResolveWith(0, marked); !errors.Is(err, ErrMarkersRemain) {
		t.Errorf("got %v", err)
	}
	resolved := lines(at{2: "guest", 15: "both", 28: "host"})
	must(t, s.ResolveWith(0, []byte(resolved.Data)))
	wantHeld(t, b.apply(s))
	b.wantHost(tree{"a": resolved})
	b.wantPending()
}

func TestAResolutionLapsesWhenTheHostChangesAgain(t *testing.T) {
	b, s := conflicted(t)
	_, err := s.Markers(0)
	must(t, err)
	later := tree{"a": lines(at{15: "host again"})}
	must(t, s.Resolve(0, Theirs))
	b.onHost(later)
	if s.ResolveWith(0, []byte("stale")) == nil {
		t.Error("took text that was edited from an older version")
	}
	wantHeld(t, b.apply(s), "a")
	b.wantHost(later)
}

func TestAddedLinesAreFlagged(t *testing.T) {
	b := newSandbox(t, tree{"a": file("old \u202e\nsame\n")})
	b.inGuest(tree{"a": file("old \u202e\nsame\nplain\nnew \u202e\n")})
	flags, err := b.open().Flags(0)
	if err != nil || len(flags) != 1 || flags[0].Line != 4 {
		t.Errorf("got %v, %v", flags, err)
	}
}

func TestASessionServesSeveralGoroutines(t *testing.T) {
	b, s := conflicted(t)
	var running sync.WaitGroup
	for range 4 {
		running.Go(func() {
			_, statusErr := s.Status(0)
			_, statErr := s.Stat(0)
			_, flagsErr := s.Flags(0)
			if err := errors.Join(statusErr, statErr, flagsErr, s.SelectHunk(0, 1, false), s.Save()); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	wantHeld(t, b.apply(s))
	b.wantHost(tree{"a": lines(at{2: "guest", 15: "host", 28: "host"})})
}

func TestTheApplyCommandHonoursAReviewThatWasQuit(t *testing.T) {
	b := newSandbox(t, tree{"a": lines(nil), "b": file("b")})
	b.inGuest(tree{"a": lines(at{1: "no", 20: "yes"}), "b": file("no"), "c": file("yes")})
	s := b.open()
	must(t, s.SelectHunk(0, 0, false))
	s.Select(1, false)
	must(t, s.Save())
	for range 2 {
		treetest.Equal(t, "skipped", pathsOf(b.applyPaths().Skipped), []string{"a", "b"})
		b.wantHost(tree{"a": lines(at{20: "yes"}), "b": file("b"), "c": file("yes")})
	}
	b.applyPaths("a", "b")
	b.wantHost(b.guest)
}

func TestAFileOfTooManyLinesIsTakenWhole(t *testing.T) {
	b := newSandbox(t, nil)
	b.inGuest(tree{"a": file(strings.Repeat("\n", 1_000_001))})
	s := b.open()
	if d, err := s.Diff(0); err != nil || !d.TooLarge || len(d.Hunks) > 0 {
		t.Fatalf("too large: %v, %d hunks, %v", d.TooLarge, len(d.Hunks), err)
	}
	b.apply(s)
	b.wantHost(b.guest)
}

func TestStatCountsLines(t *testing.T) {
	b := newSandbox(t, tree{"a": file("1\n2\n3\n")})
	b.inGuest(tree{"a": file("0\n1\ntwo\n3\n"), "b": file("\x00")})
	s := b.open()
	text, err := s.Stat(0)
	must(t, err)
	binary, err := s.Stat(1)
	must(t, err)
	if len(s.Rows()) != 2 || text.Added != 2 || text.Removed != 1 || text.Binary || !binary.Binary {
		t.Errorf("got %+v and %+v", text, binary)
	}
}
