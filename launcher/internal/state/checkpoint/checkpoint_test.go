package checkpoint

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bromure/launcher/internal/dev/statetest"
	"bromure/launcher/internal/state"
)

var must = statetest.Must

const diskSize = 40*blockSize + 512

type fixture struct {
	*statetest.User
	sandbox *state.Sandbox
	random  *rand.ChaCha8
}

func newFixture(t *testing.T) fixture {
	u := statetest.NewUser(t)
	f := fixture{u, u.Sandbox("s", map[string]string{"a": "work"}), rand.NewChaCha8([32]byte{})}
	u.Write(f.sandbox.Disk(), "")
	must(t, os.Truncate(f.sandbox.Disk(), diskSize))
	return f
}

// scribble returns the whole disk as it then is.
func (f fixture) scribble(offset, size int64) []byte {
	data := make([]byte, size)
	_, _ = f.random.Read(data)
	disk, err := os.OpenFile(f.sandbox.Disk(), os.O_WRONLY, 0)
	must(f.T, err)
	_, err = disk.WriteAt(data, offset)
	must(f.T, errors.Join(err, disk.Close()))
	data, err = os.ReadFile(f.sandbox.Disk())
	must(f.T, err)
	return data
}

func (f fixture) save(point Point) Point {
	f.T.Helper()
	point, err := Save(f.T.Context(), f.sandbox, point, func(read func() error) error { return read() })
	must(f.T, err)
	return point
}

func (f fixture) restore(number int) (*state.Sandbox, error) {
	fork, lock, err := state.Create(f.Dirs.State)
	must(f.T, err)
	defer lock.Close()
	fork.Mirror = f.sandbox.Mirror
	return fork, Restore(f.T.Context(), f.sandbox, number, fork)
}

func (f fixture) wantRestored(number int, want []byte) {
	f.T.Helper()
	fork, err := f.restore(number)
	must(f.T, err)
	if got, _ := os.ReadFile(fork.Disk()); !bytes.Equal(got, want) {
		f.T.Errorf("checkpoint %d gives another disk", number)
	}
	if pending, err := fork.Pending(); err != nil || pending.Work != 1 {
		f.T.Errorf("checkpoint %d has %+v pending (%v)", number, pending, err)
	}
}

func TestACheckpointStoresOnlyWhatChanged(t *testing.T) {
	f := newFixture(t)
	f.scribble(diskSize-100, 100)
	first := f.scribble(blockSize+7, 9*blockSize)
	if point := f.save(Point{Name: "first"}); point.Number != 1 || point.Added != 11*blockSize {
		t.Errorf("the first is %+v", point)
	}
	f.Apply(f.sandbox)
	second := f.scribble(3*blockSize, 10)
	if point := f.save(Point{}); point.Number != 2 || point.Added != blockSize {
		t.Errorf("the second is %+v", point)
	}
	f.wantRestored(1, first)
	fork, err := f.restore(2)
	must(t, err)
	got, _ := os.ReadFile(fork.Disk())
	if pending, _ := fork.Pending(); !bytes.Equal(got, second) || pending.Work != 0 {
		t.Errorf("the second gives another disk, or offers %d applied changes again", pending.Work)
	}
}

func TestATimersOldCheckpointsMakeRoomForItsNewOnes(t *testing.T) {
	f := newFixture(t)
	disks := map[int][]byte{}
	for i := range 2 * keptAutomatic {
		disk := f.scribble(0, blockSize)
		disks[f.save(Point{Automatic: i > 0}).Number] = disk
	}
	points, err := List(f.sandbox)
	must(t, err)
	if len(points) != keptAutomatic+1 || points[0].Number != 1 || points[1].Number != keptAutomatic+1 {
		t.Errorf("the checkpoints are %+v", points)
	}
	for _, point := range points {
		f.wantRestored(point.Number, disks[point.Number])
	}
	if info, _ := os.Stat(filepath.Join(f.sandbox.CheckpointsDir(), poolFile)); info.Size() > (keptAutomatic+2)*blockSize {
		t.Errorf("the blocks take %d bytes", info.Size())
	}
}

func TestAFailureLeavesTheEarlierOnesAndDamageIsNoticed(t *testing.T) {
	f := newFixture(t)
	first := f.scribble(0, 2*blockSize)
	f.save(Point{})
	f.scribble(0, 4*blockSize)
	lost := errors.New("the VM has ended")
	if _, err := Save(t.Context(), f.sandbox, Point{}, func(read func() error) error { return errors.Join(read(), lost) }); !errors.Is(err, lost) {
		t.Errorf("the error is %v", err)
	}
	if points, _ := List(f.sandbox); len(points) != 1 {
		t.Errorf("the checkpoints are %+v", points)
	}
	f.wantRestored(1, first)

	f.Write(filepath.Join(f.sandbox.CheckpointsDir(), poolFile), strings.Repeat("x", 2*blockSize))
	if _, err := f.restore(1); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("the error is %v", err)
	}
}

func TestAVersionOneCheckpointIsRestored(t *testing.T) {
	f := fixture{User: statetest.NewUser(t)}
	must(t, os.CopyFS(f.Dirs.State, os.DirFS("../testdata/v1")))
	all, _ := state.List(f.Dirs.State)
	f.sandbox = all[0]
	if points, err := List(f.sandbox); err != nil || len(points) != 1 || points[0].Name != "first" {
		t.Fatalf("the checkpoints are %+v (%v)", points, err)
	}
	fork, err := f.restore(1)
	must(t, err)
	if disk, _ := os.ReadFile(fork.Disk()); string(disk) != strings.Repeat("disk", 100) {
		t.Errorf("the disk holds %q", disk)
	}
}
