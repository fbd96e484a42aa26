package boot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/disk/image"
	"bromure/launcher/internal/disk/sparse"
	"bromure/sync/statefile"
)

const (
	pinVersion  = 1
	pinManifest = "image.json"
)

// A manifest lists a pinned image's files, which lie beside it.
type manifest struct {
	Version int      `json:"version"`
	ID      string   `json:"id"`
	Arch    string   `json:"arch"`
	Kernel  string   `json:"kernel"`
	BzImage string   `json:"bzimage,omitempty"`
	Root    string   `json:"root"`
	RootFS  string   `json:"root_fs"`
	Modules []string `json:"modules"`
}

// PinDir is the folder that keeps an image for the sandboxes that use it.
func PinDir(stateDir, imageID string) string {
	return filepath.Join(stateDir, "images", imageID)
}

func openPin(dir string) (image.Image, error) {
	text, err := os.ReadFile(filepath.Join(dir, pinManifest))
	if err != nil {
		return image.Image{}, err
	}
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return image.Image{}, err
	}
	if m.Version != pinVersion {
		return image.Image{}, fmt.Errorf("%s was written by a newer bromure; upgrade it", dir)
	}
	img := image.Image{ID: m.ID, Arch: m.Arch, Dir: dir, Kernel: filepath.Join(dir, m.Kernel), Root: filepath.Join(dir, m.Root), RootFS: m.RootFS}
	if m.BzImage != "" {
		img.BzImage = filepath.Join(dir, m.BzImage)
	}
	for _, module := range m.Modules {
		img.Modules = append(img.Modules, filepath.Join(dir, module))
	}
	return img, nil
}

func pin(ctx context.Context, img image.Image, dir string) (image.Image, error) {
	if pinned, err := openPin(dir); err == nil && sameFile(pinned.Root, img.Root) && sameFile(pinned.Kernel, img.Kernel) {
		return pinned, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return image.Image{}, err
	}
	unlock, err := download.Lock(ctx, filepath.Join(dir, ".lock"), func() {})
	if err != nil {
		return image.Image{}, err
	}
	defer unlock()
	m := manifest{Version: pinVersion, ID: img.ID, Arch: img.Arch, Kernel: filepath.Base(img.Kernel), Root: filepath.Base(img.Root), RootFS: img.RootFS}
	files := slices.Concat(img.Modules, []string{img.Kernel, img.Root})
	if img.BzImage != "" {
		m.BzImage, files = filepath.Base(img.BzImage), append(files, img.BzImage)
	}
	for _, module := range img.Modules {
		m.Modules = append(m.Modules, filepath.Base(module))
	}
	for _, file := range files {
		if err := LinkOrCopy(file, filepath.Join(dir, filepath.Base(file))); err != nil {
			return image.Image{}, err
		}
	}
	text, err := json.Marshal(m)
	if err == nil {
		err = renameio.WriteFile(filepath.Join(dir, pinManifest), text, 0o600)
	}
	if err != nil {
		return image.Image{}, err
	}
	return openPin(dir)
}

// sameFile reports whether two paths are links to one file, or a file and the
// copy that LinkOrCopy made of it.
func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && first.Size() == second.Size() && first.ModTime().Equal(second.ModTime())
}

// LinkOrCopy gives a file that never changes a second name, on any file system.
func LinkOrCopy(source, target string) error {
	if sameFile(source, target) {
		return nil
	}
	draft := target + ".draft"
	_ = os.Remove(draft)
	defer os.Remove(draft)
	if os.Link(source, draft) != nil {
		if err := copyFile(source, draft); err != nil {
			return err
		}
	}
	if err := os.Rename(draft, target); err != nil {
		return err
	}
	// The folder is new too, and so may its parent be.
	dir := filepath.Dir(target)
	return statefile.Sync(dir, filepath.Dir(dir), filepath.Dir(filepath.Dir(dir)))
}

func copyFile(source, target string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.Create(target)
	if err != nil {
		return err
	}
	err = sparse.Copy(in, out)
	return errors.Join(err, out.Sync(), out.Close(), os.Chtimes(target, info.ModTime(), info.ModTime()))
}
