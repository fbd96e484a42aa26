package clone

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"golang.org/x/sys/unix"
)

// objects answers which objects a folder has, without git.
type objects struct {
	loose   map[string]bool // by id, in hexadecimal
	packs   []pack
	partial bool // a remote has promised the rest
}

// openObjects passes over a pack or a folder that it cannot read, whose objects then count as absent.
func openObjects(dir string) (*objects, error) {
	o := &objects{loose: map[string]bool{}}
	folders, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		if len(folder.Name()) != 2 {
			continue
		}
		files, _ := os.ReadDir(filepath.Join(dir, folder.Name()))
		for _, file := range files {
			o.loose[folder.Name()+file.Name()] = true
		}
	}
	o.packs, o.partial = openPacks(dir)
	return o, nil
}

func (o *objects) has(id []byte) bool {
	return slices.ContainsFunc(o.packs, func(p pack) bool { return p.has(id) }) || o.loose[hex.EncodeToString(id)]
}

func (o *objects) hasHex(id string) bool {
	raw, err := hex.DecodeString(id)
	return err == nil && len(raw) > 0 && o.has(raw)
}

func (o *objects) close() { closePacks(o.packs) }

// A pack is its index, of version 2, mapped into memory.
type pack struct {
	path  string // without the extension
	index []byte
}

const (
	indexMagic = "\xfftOc\x00\x00\x00\x02"
	namesStart = len(indexMagic) + 256*4
)

func openPacks(objectsDir string) (packs []pack, partial bool) {
	entries, _ := os.ReadDir(filepath.Join(objectsDir, "pack")) // what cannot be read counts as absent
	for _, entry := range entries {
		partial = partial || strings.HasSuffix(entry.Name(), ".promisor")
		if name, isIndex := strings.CutSuffix(entry.Name(), ".idx"); isIndex {
			if p, ok := openPack(filepath.Join(objectsDir, "pack", name)); ok {
				packs = append(packs, p)
			}
		}
	}
	return packs, partial
}

func openPack(path string) (pack, bool) {
	file, err := os.Open(path + ".idx")
	if err != nil {
		return pack{}, false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() < int64(namesStart) {
		return pack{}, false
	}
	index, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return pack{}, false
	}
	if !bytes.HasPrefix(index, []byte(indexMagic)) {
		_ = unix.Munmap(index) // fails only for a bad address
		return pack{}, false
	}
	return pack{path, index}, true
}

func closePacks(packs []pack) {
	for _, p := range packs {
		_ = unix.Munmap(p.index) // fails only for a bad address
	}
}

// count is the number of objects, whose ids have that size.
func (p pack) count(size int) int {
	return min(int(binary.BigEndian.Uint32(p.index[namesStart-4:])), (len(p.index)-namesStart)/size)
}

func (p pack) id(i, size int) []byte { return p.index[namesStart+i*size:][:size] }

func (p pack) has(id []byte) bool {
	_, found := sort.Find(p.count(len(id)), func(i int) int { return bytes.Compare(id, p.id(i, len(id))) })
	return found
}
