package boot

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/cavaliergopher/cpio"

	"bromure/guest/wire"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/disk/image"
)

// libraryPath lets a guest program that links libc find its libraries.
const libraryPath = "LD_LIBRARY_PATH=" + wire.LibraryDir

// A Program is the guest's PID 1.
type Program interface {
	// Identity changes whenever Files would. It is cheap.
	Identity(arch string) (string, error)
	// Files returns the program as /init, with whatever it needs to run.
	Files(arch string) ([]wire.File, error)
}

func (p *preparer) initramfs(ctx context.Context, img image.Image) (string, error) {
	const name = "initramfs"
	identity, err := p.Program.Identity(p.Arch)
	if err != nil {
		return "", err
	}
	dir, err := p.cached(ctx, cache.Initramfs, identity+img.ID, func(dir string) error {
		files, err := p.Program.Files(p.Arch)
		if err != nil {
			return err
		}
		for i, module := range img.Modules {
			content, err := os.ReadFile(module)
			if err != nil {
				return err
			}
			files = append(files, wire.File{Path: fmt.Sprintf("%s/%03d-%s", wire.ModuleDir, i, filepath.Base(module)), Content: content})
		}
		return WriteInitramfs(filepath.Join(dir, name), files)
	})
	return filepath.Join(dir, name), err
}

// WriteInitramfs writes an uncompressed archive, which an emulated kernel unpacks fastest.
func WriteInitramfs(name string, files []wire.File) error {
	out, err := os.Create(name)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	archive := cpio.NewWriter(buffered)
	made := map[string]bool{"/": true}
	var makeFolder func(dir string) error
	makeFolder = func(dir string) error {
		if made[dir] {
			return nil
		}
		made[dir] = true
		return errors.Join(makeFolder(path.Dir(dir)), archive.WriteHeader(&cpio.Header{Name: dir[1:], Mode: cpio.TypeDir | 0o755}))
	}
	for _, file := range files {
		header := cpio.Header{Name: file.Path[1:], Mode: cpio.TypeReg | 0o755, Size: int64(len(file.Content))}
		if err = errors.Join(makeFolder(path.Dir(file.Path)), archive.WriteHeader(&header)); err == nil {
			_, err = archive.Write(file.Content)
		}
		if err != nil {
			break
		}
	}
	return errors.Join(err, archive.Close(), buffered.Flush(), out.Sync(), out.Close())
}
