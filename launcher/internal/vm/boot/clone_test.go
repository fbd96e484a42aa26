package boot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bromure/launcher/internal/disk/sparse"
)

func TestDisksAreClonedFromATemplateThatIsMadeAgainIfTouched(t *testing.T) {
	dir := t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	content, packed := "start"+strings.Repeat("\x00", 1<<16), filepath.Join(dir, "disk")
	raw, err := os.Create(filepath.Join(dir, "source"))
	check(err)
	defer raw.Close()
	_, err = raw.WriteString(content)
	check(err)
	check(sparse.Pack(raw, packed))
	check(os.Chtimes(packed, time.Time{}, time.Now().Add(-time.Hour)))

	// A link shares blocks too, and lets the test reach the template.
	clone := func(name string) os.FileInfo {
		t.Helper()
		path := filepath.Join(dir, name)
		cloned := cloneDisk(packed, path, os.Link)
		if got, _ := os.ReadFile(path); !cloned || string(got) != content {
			t.Fatalf("%s holds %.20q", name, got)
		}
		info, err := os.Stat(path)
		check(err)
		return info
	}
	if !os.SameFile(clone("first"), clone("second")) {
		t.Error("the template was made twice")
	}
	check(os.WriteFile(filepath.Join(dir, "first"), []byte("damage"), 0o600))
	clone("third")
	if cloneDisk(packed, filepath.Join(dir, "fourth"), func(string, string) error { return os.ErrInvalid }) {
		t.Error("a clone that failed was taken for a disk")
	}
}
