package supervisor

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bromure/guest/wire"
	"bromure/launcher/internal/state"
)

func TestOutputStoredInTheFirstFormatStillOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../state/testdata/v1")))
	all, _ := state.List(dir)
	want := []wire.Frame{
		{Kind: wire.FrameStdout, Data: []byte("out\n")},
		{Kind: wire.FrameStderr, Data: []byte("err\n")},
		{Kind: wire.FrameExit, Data: []byte{143}},
	}
	if diff := cmp.Diff(want, LastOutput(all[0])); diff != "" {
		t.Error(diff)
	}
}
