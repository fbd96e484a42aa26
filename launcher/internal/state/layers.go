package state

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"bromure/guest/wire"
	"bromure/launcher/internal/vm/boot"
)

// A Layer is a read-only disk that the sandbox keeps for life.
type Layer struct {
	// Link names its folder among the state's layers.
	Link  string `cbor:"Pin"`
	Mount Mount
}

// A Mount says where a layer goes: at Path, or else into the root as Stack says.
type Mount struct {
	FS, Path string
	Stack    *Stack `cbor:",omitempty"`
}

// A Stack is the stored form of a [wire.Stack].
type Stack struct {
	Base, Lowest, Sealed bool
	Env                  []string
}

// MountOf returns the stored form of a mount.
func MountOf(layer wire.Layer) Mount { return Mount{layer.FS, layer.Path, (*Stack)(layer.Stack)} }

// Wire returns the mount as the guest is told of it, without the disk's position.
func (m Mount) Wire() wire.Layer {
	return wire.Layer{FS: m.FS, Path: m.Path, Stack: (*wire.Stack)(m.Stack)}
}

// ProjectLayers returns the disks that lie under the sandbox's project, from which
// a command may have moved folders. One that is lost is left out.
func (s *Sandbox) ProjectLayers() (layers []boot.Layer) {
	for _, layer := range s.Layers {
		disk := LayerDisk(s.StateDir(), layer.Link)
		if _, err := os.Stat(disk); err == nil && layer.Mount.Stack != nil && layer.Mount.Stack.Sealed {
			layers = append(layers, boot.Layer{Disk: disk, Mount: layer.Mount.Wire()})
		}
	}
	return layers
}

// LayersDir holds a folder for each read-only disk that sandboxes have linked.
// A folder's time is that of its latest use.
func LayersDir(stateDir string) string { return filepath.Join(stateDir, layersDir) }

// LayerDisk is where a linked disk lies.
func LayerDisk(stateDir, link string) string {
	return filepath.Join(LayersDir(stateDir), link, diskFile)
}

// LinkLayer links a disk from the cache into the state folder, so that a sandbox
// can resume after the cache has been deleted.
func LinkLayer(stateDir, disk string) (link string, err error) {
	info, err := os.Stat(disk)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(fmt.Append(nil, disk, info.Size(), info.ModTime().UnixNano()))
	link = fmt.Sprintf("%x", sum[:12])
	linked := LayerDisk(stateDir, link)
	dir := filepath.Dir(linked)
	if _, err := os.Stat(linked); err == nil {
		return link, os.Chtimes(dir, time.Time{}, time.Now())
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	return link, boot.LinkOrCopy(disk, linked)
}
