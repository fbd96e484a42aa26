package image

import (
	"io/fs"
	"maps"
	"testing"

	"bromure/launcher/internal/dev/imagetest"
	"bromure/launcher/internal/disk/erofs"
	"bromure/launcher/internal/disk/image/debian"
)

func TestExtrasLeaveOutWhatTheImageHas(t *testing.T) {
	archive := imagetest.NewArchive(t)
	holding := func(name string) []imagetest.Entry { return []imagetest.Entry{imagetest.File(name, name)} }
	archive.Publish(suite, "amd64", "",
		imagetest.Package{Name: "shell", Version: "1", Fields: "Depends: libc\n"},
		imagetest.Package{Name: "libc", Version: "1", Data: holding("./usr/lib/libc")},
		imagetest.Package{Name: "compiler", Version: "2", Fields: "Depends: libc, linker\n", Data: holding("./usr/bin/compiler")},
		imagetest.Package{Name: "linker", Version: "3", Data: holding("./bin/linker")},
	)
	root, err := erofs.New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	suites := []*debian.Suite{{URL: archive.URL, Name: suite, Client: archive.Client(), Keys: archive.Keys}}
	versions, err := Extras{Arch: "amd64", Packages: []string{"compiler"}, Dir: t.TempDir()}.addFrom(t.Context(), suites, []string{"shell"}, root)
	if err != nil || !maps.Equal(versions, map[string]string{"compiler": "2", "linker": "3"}) {
		t.Fatalf("got %v, %v", versions, err)
	}
	for name, want := range map[string]bool{"usr/bin/compiler": true, "usr/bin/linker": true, "usr/lib/libc": false} {
		if _, err := fs.Stat(root.Files(), name); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
