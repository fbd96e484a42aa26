package boot

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bromure/launcher/internal/disk/image"
)

func TestAVersion1PinOpens(t *testing.T) {
	const dir = "testdata/pin-v1"
	want := image.Image{
		ID: "0123456789abcdef", Arch: "amd64", Dir: dir, Kernel: dir + "/kernel", BzImage: dir + "/bzImage",
		Root: dir + "/root.img", RootFS: "erofs", Modules: []string{dir + "/virtio_blk.ko", dir + "/erofs.ko"},
	}
	got, err := openLinked(dir)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, difference:\n%s", err, diff)
	}
}

func TestAPinnedImageSurvivesTheCache(t *testing.T) {
	cache, dir := t.TempDir(), ImageDir(t.TempDir(), "id")
	file := func(name string) string {
		path := filepath.Join(cache, name)
		if err := os.WriteFile(path, []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	if _, err := linkImage(t.Context(), image.Image{ID: "id", Kernel: file("kernel"), Root: file("root"), Modules: []string{file("a.ko")}}, dir); err != nil {
		t.Fatal(err)
	}
	os.RemoveAll(cache)
	linked, err := openLinked(dir)
	if err != nil {
		t.Fatal(err)
	}
	for want, path := range map[string]string{"kernel": linked.Kernel, "root": linked.Root, "a.ko": linked.Modules[0]} {
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %q (%v)", path, got, err)
		}
	}
}
