package sparse

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

func packOf(t rapid.TB, dir string, size int64, writes map[int64][]byte) (path string, content []byte) {
	source, err := os.Create(filepath.Join(dir, "source"))
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	err = source.Truncate(size)
	for offset, data := range writes {
		_, writeErr := source.WriteAt(data, offset)
		err = errors.Join(err, writeErr)
	}
	path = filepath.Join(dir, "pack")
	content, readErr := os.ReadFile(source.Name())
	if err := errors.Join(err, readErr, Pack(source, path)); err != nil {
		t.Fatal(err)
	}
	return path, content
}

func TestUnpackingGivesTheFileBack(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		run := rapid.Custom(func(t *rapid.T) []byte {
			return bytes.Repeat([]byte{rapid.ByteMax(2).Draw(t, "value")}, rapid.IntRange(0, 2*longestExtent).Draw(t, "length"))
		})
		path, want := packOf(t, dir, rapid.Int64Range(0, 1<<20).Draw(t, "size"), rapid.MapOfN(rapid.Int64Range(0, 1<<20), run, 0, 4).Draw(t, "writes"))
		target, err := os.Create(filepath.Join(dir, "target"))
		if err != nil {
			t.Fatal(err)
		}
		defer target.Close()
		err = Unpack(path, target)
		if got, _ := os.ReadFile(target.Name()); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%d bytes came back of %d (%v)", len(got), len(want), err)
		}
	})
}

func TestZerosTakeNoRoom(t *testing.T) {
	path, _ := packOf(t, t.TempDir(), 8<<20, map[int64][]byte{0: make([]byte, 1<<20), 2 << 20: {1}})
	if info, err := os.Stat(path); err != nil || info.Size() != pageSize+2*headerSize {
		t.Errorf("the pack is %v (%v)", info, err)
	}
}

func TestAnyDamageIsFound(t *testing.T) {
	path, _ := packOf(t, t.TempDir(), 3*pageSize, map[int64][]byte{3 * pageSize: []byte("the end")})
	whole, err := os.ReadFile(path)
	if err != nil || Check(path) != nil {
		t.Fatal("the pack does not read", err)
	}
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 0x10
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			if err := errors.Join(os.WriteFile(path, damaged, 0o600), Check(path)); !errors.Is(err, ErrDamaged) {
				t.Errorf("damage at byte %d gave %v", i, err)
			}
		}
	}
}
