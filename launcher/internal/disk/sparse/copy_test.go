package sparse

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestCopyKeepsHoles(t *testing.T) {
	const size, at = 1 << 30, 1<<29 + 5
	source, sourceErr := os.Create(t.TempDir() + "/source")
	target, targetErr := os.Create(t.TempDir() + "/target")
	defer source.Close()
	defer target.Close()
	_, err := source.WriteAt([]byte("data"), at)
	if err := errors.Join(sourceErr, targetErr, err, source.Truncate(size), copyData(source, target)); err != nil {
		t.Fatal(err)
	}
	got := make([]byte, 4)
	_, readErr := target.ReadAt(got, at)
	info, err := target.Stat()
	if err := errors.Join(readErr, err); err != nil {
		t.Fatal(err)
	}
	if used := info.Sys().(*syscall.Stat_t).Blocks * 512; string(got) != "data" || info.Size() != size || used > size/16 {
		t.Errorf("the copy holds %q, and uses %d of %d bytes", got, used, info.Size())
	}
}
