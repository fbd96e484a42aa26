package statefile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

type note struct {
	Header
	Text string
}

type laterNote struct {
	Header
	Text []int
}

func TestAFormatTellsANewerFileFromADamagedOne(t *testing.T) {
	for _, format := range []Format{{1, CBOR, 0}, {1, SizedCBOR, 1}, {1, JSON, 0}} {
		path := filepath.Join(t.TempDir(), "file")
		var got note
		if err := errors.Join(format.Write(path, &note{Text: "kept"}), format.Read(path, &got)); err != nil || got != (note{Header{1}, "kept"}) {
			t.Errorf("%v: read %v, %v", format, got, err)
		}
		later := format
		later.Version++
		if err := errors.Join(later.Write(path, &laterNote{Text: []int{1}}), format.Read(path, &got)); !errors.Is(err, ErrNewer) {
			t.Errorf("%v: a newer file gave %v", format, err)
		}
		DropSpare(path)
		if err := errors.Join(os.Truncate(path, 9), format.Read(path, &got)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%v: a short file gave %v", format, err)
		}
	}
}

func TestALabelIsChecked(t *testing.T) {
	label, path := Label{"note", 1}, filepath.Join(t.TempDir(), "file")
	for content, want := range map[string]error{string(label.Add([]byte("x"))): nil, "bromure note 2\nx": ErrNewer, "bromure note 1": ErrDamaged, "x\n": ErrDamaged} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := label.Read(path); !errors.Is(err, want) || err == nil && string(got) != "x" {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
}
