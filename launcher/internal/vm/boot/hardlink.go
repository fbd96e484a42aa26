package boot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"bromure/launcher/internal/cache/download"
	"bromure/launcher/internal/disk/image"
	"bromure/launcher/internal/disk/sparse"
	"bromure/sync/statefile"
)

const manifestFile = "image.json"

var manifestFormat = statefile.Format{Version: 1, Encoding: statefile.JSON}

// A manifest lists a linked image's files, which lie beside it.
type manifest struct {
	statefile.Header
	ID      string   `json:"id"`
	Arch    string   `json:"arch"`
	Kernel  string   `json:"kernel"`
	BzImage string   `json:"bzimage,omitempty"`
	Root    string   `json:"root"`
	RootFS  string   `json:"root_fs"`
	Modules []string `json:"modules"`
}

// ImageDir is the folder that keeps an image for the sandboxes that use it.
func ImageDir(stateDir, imageID string) string {
	return filepath.Join(ImagesDir(stateDir), imageID)
}

// ImagesDir holds those folders.
func ImagesDir(stateDir string) string { return filepath.Join(stateDir, "images") }

func openLinked(dir string) (image.Image, error) {
	var m manifest
	if err := manifestFormat.Read(filepath.Join(dir, manifestFile), &m); err != nil {
		return image.Image{}, err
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

func linkImage(ctx context.Context, img image.Image, dir string) (image.Image, error) {
	if linked, err := openLinked(dir); err == nil && sameFile(linked.Root, img.Root) && sameFile(linked.Kernel, img.Kernel) {
		return linked, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return image.Image{}, err
	}
	unlock, err := download.Lock(ctx, filepath.Join(dir, ".lock"), func() {})
	if err != nil {
		return image.Image{}, err
	}
	defer unlock()
	m := manifest{ID: img.ID, Arch: img.Arch, Kernel: filepath.Base(img.Kernel), Root: filepath.Base(img.Root), RootFS: img.RootFS}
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
	if err := manifestFormat.Write(filepath.Join(dir, manifestFile), &m); err != nil {
		return image.Image{}, err
	}
	return openLinked(dir)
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
	_ = os.Remove(draft) // a draft that stays fails the link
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
	info, err := os.Stat(source)
	if err == nil {
		err = sparse.CopyFile(source, target, 0o666)
	}
	if err != nil {
		return err
	}
	return errors.Join(statefile.Sync(target), os.Chtimes(target, info.ModTime(), info.ModTime()))
}
