package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"bromure/guest/wire"
)

func receive[M any](t *testing.T, message M) error {
	t.Helper()
	var stream bytes.Buffer
	if err := wire.WriteMessage(&stream, message); err != nil {
		t.Fatal(err)
	}
	_, err := readReply(&stream)
	return err
}

func TestAnErrorKeepsItsKindInAnotherProcess(t *testing.T) {
	for _, kind := range kinds {
		sent := fmt.Errorf("do something: %w", kind)
		if got := receive(t, replyFor(sent)); !errors.Is(got, kind) || got.Error() != sent.Error() {
			t.Errorf("sent %v, and got %v", sent, got)
		}
	}
}

func TestAnErrorFromASupervisorOfTheFirstReleaseIsAnError(t *testing.T) {
	if err := receive(t, struct{ Error string }{"it failed"}); err == nil || err.Error() != "it failed" {
		t.Errorf("got %v", err)
	}
}
