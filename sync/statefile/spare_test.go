package statefile_test

import (
	"bytes"
	"os"
	"testing"

	"bromure/sync/statefile"
)

func TestAnyDamageToOneCopyLeavesTheContent(t *testing.T) {
	path := t.TempDir() + "/file"
	if err := statefile.Write(path, []byte("content")); err != nil {
		t.Fatal(err)
	}
	sound := statefile.Seal([]byte("content"))
	for i := range sound {
		flipped := bytes.Clone(sound)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, sound[:i]} {
			for _, victim := range []string{path, statefile.Spare(path)} {
				if err := os.WriteFile(victim, damaged, 0o600); err != nil {
					t.Fatal(err)
				}
				got, err := statefile.Read(path)
				if err != nil || string(got.Bytes) != "content" || !got.Sealed || got.FromSpare != (victim == path) {
					t.Fatalf("with %q in %s: %+v, %v", damaged, victim, got, err)
				}
				if err := os.WriteFile(victim, sound, 0o600); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}
