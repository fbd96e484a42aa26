package image

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"bromure/launcher/internal/disk/erofs"
	"bromure/sync/statefile"
)

var manifestFormat = statefile.Format{Version: 1, Encoding: statefile.JSON}

// The files in an image's folder.
const (
	kernelFile   = "kernel"
	bzImageFile  = "bzImage"
	rootFile     = "root.img"
	moduleSuffix = ".ko"
)

// A manifest is the stored description of an image. It holds no absolute path,
// so a cache can be moved.
type manifest struct {
	statefile.Header
	ID            string       `json:"id"`
	Arch          string       `json:"arch"`
	Built         time.Time    `json:"built"`
	Suites        []string     `json:"suites"`
	KernelRelease string       `json:"kernel_release"`
	Modules       []string     `json:"modules"`
	Files         []storedFile `json:"files"`
}

type storedFile struct {
	Name    string `json:"name"`
	Size    int64  `json:"size"`
	ModTime int64  `json:"mtime_ns"`
	SHA256  string `json:"sha256"`
}

func (m manifest) image(dir string) Image {
	image := Image{
		ID: m.ID, Arch: m.Arch, Dir: dir, Built: m.Built, Suites: m.Suites, KernelRelease: m.KernelRelease,
		Kernel: filepath.Join(dir, kernelFile), Root: filepath.Join(dir, rootFile), RootFS: erofs.FS,
	}
	if m.Arch == "amd64" {
		image.BzImage = filepath.Join(dir, bzImageFile)
	}
	for _, name := range m.Modules {
		image.Modules = append(image.Modules, filepath.Join(dir, name+moduleSuffix))
	}
	return image
}

// measured returns the manifest with the files as they are in dir, and the ID
// that follows from them.
func (m manifest) measured(dir, recipe string) (manifest, error) {
	m.Files = nil
	id := sha256.New()
	fmt.Fprintln(id, recipe, m.Arch)
	for _, path := range m.image(dir).files() {
		file, err := measure(path)
		if err != nil {
			return m, err
		}
		m.Files = append(m.Files, file)
		fmt.Fprintln(id, file.Name, file.SHA256)
	}
	m.ID = fmt.Sprintf("%x", id.Sum(nil)[:8])
	return m, nil
}

func measure(path string) (storedFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return storedFile{}, err
	}
	defer file.Close()
	info, statErr := file.Stat()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil || statErr != nil {
		return storedFile{}, cmp.Or(err, statErr)
	}
	return storedFile{filepath.Base(path), info.Size(), info.ModTime().UnixNano(), fmt.Sprintf("%x", hash.Sum(nil))}, nil
}

// untouched reports whether every file has its recorded size and time.
func (m manifest) untouched(dir string) bool {
	paths := m.image(dir).files()
	if len(paths) != len(m.Files) {
		return false
	}
	for i, path := range paths {
		info, err := os.Stat(path)
		if file := m.Files[i]; err != nil || info.Size() != file.Size || info.ModTime().UnixNano() != file.ModTime {
			return false
		}
	}
	return true
}
