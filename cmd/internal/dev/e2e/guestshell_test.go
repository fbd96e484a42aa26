package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A guestShell runs one script after another in one sandbox, so that many
// checks share a VM and the host can act between them.
type guestShell struct {
	*job
	scripts int
}

// GuestShell starts a sandbox. The flags are run's.
func (w *world) GuestShell(flags ...string) *guestShell {
	w.T.Helper()
	return &guestShell{job: w.Start(slices.Concat([]string{"run"}, flags, []string{"--", "bash"})...)}
}

// Run runs a script with "bash -e". Its standard error is part of its Stdout.
func (s *guestShell) Run(t *testing.T, script string) result {
	t.Helper()
	return s.Begin(t, script)()
}

// Begin starts a script, and returns what waits for it.
func (s *guestShell) Begin(t *testing.T, script string) (wait func() result) {
	t.Helper()
	s.scripts++
	start, mark := len(s.Output()), fmt.Sprintf("<end of script %d>", s.scripts)
	_, err := fmt.Fprintf(s.Stdin, "(set -e\n%s\n) </dev/null 2>&1; printf '%%03d%s' $?\n", script, mark)
	must(t, err)
	return func() result {
		t.Helper()
		s.Expect(t, mark)
		output, _, _ := strings.Cut(s.Output()[start:], mark)
		status, err := strconv.Atoi(output[len(output)-3:])
		must(t, err)
		return result{t: t, command: []string{script}, Stdout: output[:len(output)-3], Status: status}
	}
}

// Expect waits for text from any script.
func (s *guestShell) Expect(t *testing.T, text string) {
	t.Helper()
	s.w.For(t).Eventually(strconv.Quote(text), func() bool { return s.Ended() || strings.Contains(s.Output(), text) })
	if !strings.Contains(s.Output(), text) {
		t.Fatalf("%q never came from %s", text, s.result())
	}
}

// Shows checks that standard output holds each of the parts.
func (r result) Shows(parts ...string) result {
	r.t.Helper()
	wantIn(r.t, r.Stdout, parts...)
	return r
}

// Fails ends the test if the command succeeded.
func (r result) Fails() result {
	r.t.Helper()
	if r.Status == 0 {
		r.t.Fatalf("want a failure from %s", r)
	}
	return r
}
