package personal

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"bromure/detect/secret"
	"bromure/guest/wire"
	"bromure/launcher/internal/agent/folder"
	"bromure/launcher/internal/cache"
	"bromure/launcher/internal/disk/erofs"
)

// Mount is where the guest mounts the disk whole.
const Mount = "/opt/bromure/setup"

const (
	// diskRevision must rise when the same files would make another image.
	diskRevision = 3
	// clockGrain is how long after a write a file can change again and keep its time.
	clockGrain = 20 * time.Millisecond
)

// A Disk is the folders that the guest gets.
type Disk struct {
	parts []part
	scrubber
}

// A part is one folder. It is shown at each of its places.
type part struct {
	// capability is the host's path of a capability folder.
	capability string
	files      []folder.File
	places     []string
	extras     []extra
	writable   bool
	// hashes, by path, are set for a folder that must still be as it was approved.
	hashes map[string][sha256.Size]byte
}

// An extra is a folder of a part's that has a place of its own too.
type extra struct{ dir, place string }

// Empty reports whether there is no need for a disk.
func (d *Disk) Empty() bool { return len(d.parts) == 0 }

// Grafts say where the guest shows each folder.
func (d *Disk) Grafts() (grafts []wire.Graft) {
	for i, p := range d.parts {
		for _, place := range p.places {
			grafts = append(grafts, wire.Graft{From: strconv.Itoa(i), To: place, Writable: p.writable})
		}
		for _, e := range p.extras {
			grafts = append(grafts, wire.Graft{From: path.Join(strconv.Itoa(i), e.dir), To: e.place})
		}
	}
	return grafts
}

// Ensure returns the disk's image, which it builds unless cacheDir has it.
func (d *Disk) Ensure(ctx context.Context, cacheDir string, owner wire.User) (string, error) {
	disk, err := cache.Disks[struct{}]{Store: cache.Setups.In(cacheDir)}.Ensure(ctx, d.key(owner), cache.Build[struct{}]{
		Write: func(path string) (struct{}, error) { return struct{}{}, d.build(path, owner) },
	})
	if err != nil {
		return "", fmt.Errorf("copy your agent's skills and plugins: %w", err)
	}
	return disk.Path, nil
}

func (d *Disk) key(owner wire.User) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%d %s %d %d %q\n", diskRevision, secret.Revision, owner.UID, owner.GID, d.hidden)
	for i, p := range d.parts {
		fmt.Fprintln(hash, i, len(p.files))
		for _, file := range p.files {
			fmt.Fprintf(hash, "%q %q %t %d %d %x\n", file.Path, file.Source, file.Executable, file.Size, file.Modified.UnixNano(), p.hashes[file.Path])
			if time.Since(file.Modified).Abs() < clockGrain {
				fmt.Fprintln(hash, time.Now())
			}
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

func (d *Disk) build(image string, owner wire.User) error {
	builder, err := erofs.New(filepath.Dir(image))
	if err != nil {
		return err
	}
	defer builder.Close()
	header := func(name string, kind byte, mode int64) *tar.Header {
		return &tar.Header{Name: name, Typeflag: kind, Mode: mode, Uid: int(owner.UID), Gid: int(owner.GID)}
	}
	made := map[string]bool{".": true}
	var makeFolder func(name string) error
	makeFolder = func(name string) error {
		if made[name] {
			return nil
		}
		made[name] = true
		return errors.Join(makeFolder(path.Dir(name)), builder.Add(header(name, tar.TypeDir, 0o755), nil))
	}
	for i, p := range d.parts {
		if err := makeFolder(strconv.Itoa(i)); err != nil {
			return err
		}
		for _, file := range p.files {
			content, err := d.read(p, file)
			if p.hashes == nil && (missing(err) || errors.Is(err, os.ErrPermission)) {
				continue // the host's agent could not read it either
			}
			if err != nil {
				return err
			}
			entry := header(path.Join(strconv.Itoa(i), file.Path), tar.TypeReg, 0o644)
			if entry.Size, entry.ModTime = int64(len(content)), file.Modified; file.Executable {
				entry.Mode = 0o755
			}
			if err := errors.Join(makeFolder(path.Dir(entry.Name)), builder.Add(entry, bytes.NewReader(content))); err != nil {
				return err
			}
		}
	}
	return builder.Write(image)
}

func (d *Disk) read(p part, file folder.File) ([]byte, error) {
	content, err := folder.Read(file.Source, folder.MaxBytes)
	switch {
	case err != nil:
		return nil, err
	case p.hashes != nil && sha256.Sum256(content) != p.hashes[file.Path]:
		return nil, fmt.Errorf("%s changed as it was read; run again", file.Source)
	}
	// Installed code holds no credential of the user's, but much that looks like one.
	if strings.Contains(file.Path, "node_modules/") {
		return secret.RedactFrom(d.hidden.From(content), secret.Sure), nil
	}
	if content, err = withoutServerSecrets(file.Path, content); err != nil {
		return nil, err
	}
	return secret.RedactFile(file.Path, d.hidden.From(content)), nil
}
